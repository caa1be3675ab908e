# shellcheck shell=bash
# What the other scripts share. They source this. Installing prints only to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}

# Runs cargo on this workspace, from any folder.
cargo_here() {
    cargo "$1" --manifest-path "$root/Cargo.toml" "${@:2}"
}

# Builds with these arguments, and prints the path of each program.
executables() {
    cargo_here build "$@" --message-format=json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# Installs Debian packages. The first argument says why.
install_packages() {
    echo "$1: installing ${*:2}" >&2
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt-get. Install their equivalents, and run this again." >&2
        return 1
    fi
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${@:2}" >&2
}

need_linker() {
    command -v cc >/dev/null || install_packages "Rust needs a linker" gcc libc6-dev
}

# Installs PoCL if no device opens. The arguments go to cargo, which builds the probe.
need_device() {
    need_linker
    local probe
    probe=$(executables "$@" --example devices)
    "$probe" >/dev/null 2>&1 ||
        install_packages "There is no CUDA or OpenCL device, but PoCL runs OpenCL on the CPU" \
            pocl-opencl-icd ocl-icd-libopencl1
}

# Installs what the feature `mpi` needs to build and to run.
need_mpi() {
    if ! command -v mpicc >/dev/null || ! command -v mpirun >/dev/null ||
        ! compgen -G '/usr/lib*/llvm*/lib*/libclang.so' >/dev/null && [ -z "${LIBCLANG_PATH:-}" ]; then
        install_packages "The feature mpi needs Open MPI and libclang" libopenmpi-dev openmpi-bin libclang-dev
    fi
}

# Installs PETSc's library, whose package has its version in its name.
need_petsc() {
    compgen -G '/usr/lib/*/libpetsc_real.so*' >/dev/null ||
        install_packages "An example needs PETSc" '^libpetsc-real[0-9.]+(t64)?$'
}

# Installs Mesa, whose OpenGL and Vulkan run on the CPU.
need_graphics() {
    compgen -G '/usr/lib/*/libEGL_*.so.0' >/dev/null && compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null ||
        install_packages "The tests share arrays with OpenGL and wgpu" libegl1 libgl1-mesa-dri mesa-vulkan-drivers
}

# Puts a Python with the packages of scripts/requirements.txt first on the path.
need_python() {
    local wanted=$root/scripts/requirements.txt home=$target/python
    if ! cmp -s "$wanted" "$home/requirements.txt"; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages "The tests need Python" python3-venv
        python3 -m venv --clear "$home"
        "$home/bin/pip" install --quiet --requirement "$wanted" >&2
        cp "$wanted" "$home/"
    fi
    export VIRTUAL_ENV=$home PATH=$home/bin:$PATH
}

# Installs all that the tests need, builds them, and sets `suite` to the conformance suite's path and `packages` to cargo's
# arguments for that build. With --full among the arguments, that is for every case.
build_suite() {
    packages=(--workspace --exclude cluda-benches --features cluda/cli)
    need_python
    if [[ " $* " == *" --full "* || " $* " == *" --exhaustive "* ]]; then
        packages+=(--all-features)
        need_mpi
        need_petsc
        need_graphics
        command -v oclgrind >/dev/null || install_packages "The tests look for races in kernels" oclgrind
    else
        # These take minutes to optimise, which the quick cases would not win back.
        packages+=(--config=profile.dev.package.{cluda,cluda-cuda,cluda-kernels,cluda-opencl,cluda-python,cluda-tests}.opt-level=0)
    fi
    [ "$(uname)" != Linux ] || export CLUDA_NVRTC=${CLUDA_NVRTC:-$VIRTUAL_ENV}
    need_linker
    suite=$(executables "${packages[@]}" --lib --bins --examples --test conformance | grep /conformance-)
    need_device "${packages[@]}"
}

# Puts the compiled module that `build_suite` has built beside the package's Python, and that on Python's path.
use_python_package() {
    install -m 755 "$(compgen -G "$target/debug/libcluda_python.*" | grep -E '\.(so|dylib)$')" "$root/python/cluda/_core.abi3.so"
    export PYTHONPATH=$root/python
}
