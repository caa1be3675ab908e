//! Where there is no CUDA device, compiles every kernel that the cases generated for one anyway.

use cluda_cuda::Nvrtc;
use cluda_hal::{Api, BuildOptions, DeviceId, DeviceInfo, DeviceKind, FloatMode};
use cluda_kernels::emit::{END_OF_PRELUDE, prelude};
use cluda_kernels::plan::{KernelShape, Target};
use libtest_mimic::{Failed, Trial};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// It is skipped without NVRTC, unless `CLUDA_NVRTC` says that there is one, and if a filter has chosen only cases that
/// generate no kernels.
pub fn trial(sources: PathBuf, is_filtered: bool) -> Trial {
    let path = env::var_os("CLUDA_NVRTC").map(PathBuf::from);
    let nvrtc = Nvrtc::load(path.as_deref());
    let has_no_kernels = generated_kernels(&sources).is_ok_and(|kernels| kernels.is_empty());
    let ignored = (nvrtc.is_err() && path.is_none()) || (is_filtered && has_no_kernels);
    Trial::test("nvrtc::compiles_every_generated_kernel", move || compile_all(&*nvrtc?, &sources))
        .with_ignored_flag(ignored)
}

/// The text before a kernel for an NVIDIA GPU of some compute capability.
pub fn prelude_for(capability: u32) -> String {
    let mut info = DeviceInfo::new(DeviceId::new(Api::Cuda, 0, 0), "", DeviceKind::Gpu);
    info.set_compute_capability(capability / 10, capability % 10);
    (info.fp64, info.atomics64) = (true, true);
    prelude(&Target::new(&info, KernelShape::Gpu, FloatMode::Exact))
}

/// Hopper, and also Maxwell, Pascal and Volta if this version knows them.
pub fn capabilities(nvrtc: &Nvrtc) -> &'static [u32] {
    if nvrtc.version() < (13, 0) { &[50, 61, 70, 90] } else { &[90] }
}

/// The file and the text after the prelude of each generated kernel in a folder that a CUDA device might ask for.
fn generated_kernels(sources: &Path) -> Result<Vec<(PathBuf, String)>, Failed> {
    let mut kernels = Vec::new();
    for entry in fs::read_dir(sources)? {
        let path = entry?.path();
        // The rest are users' own programs.
        if path.extension().is_none_or(|extension| extension != "cl") {
            continue;
        }
        let whole = fs::read_to_string(&path)?;
        let (_, kernel) =
            whole.split_once(END_OF_PRELUDE).ok_or("a kernel starts with the prelude")?;
        let has_cpu_vectors =
            kernel.contains("#define LANES ") && !kernel.contains("#define LANES 1\n");
        if !has_cpu_vectors {
            // A lone work-item declares all the local memory that it can, which is less on CUDA than on a CPU.
            let [on_cpu, on_cuda] =
                [1023 << 10, 47 << 10].map(|bytes| format!("({bytes} / sizeof"));
            kernels.push((path, kernel.replace(&on_cpu, &on_cuda)));
        }
    }
    Ok(kernels)
}

/// Compiles each generated kernel that has been dumped to a folder, on all cores. There must be some.
pub fn compile_all(nvrtc: &Nvrtc, sources: &Path) -> Result<(), Failed> {
    let kernels = generated_kernels(sources)?;
    if kernels.is_empty() {
        return Err(format!("there are no kernels in {}", sources.display()).into());
    }
    println!("NVRTC has {} kernels to compile", kernels.len());
    let compile = |(path, kernel): &(PathBuf, String)| {
        compile(nvrtc, kernel).err().map(|why| format!("{} {why}", path.display()))
    };
    let failures: Vec<_> = kernels.par_iter().filter_map(compile).collect();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}

fn compile(nvrtc: &Nvrtc, kernel: &str) -> Result<(), String> {
    let mut options = BuildOptions::new(FloatMode::Exact);
    options.flags.push("-w".into());
    if nvrtc.version() >= (13, 0) {
        // The code is never run, and optimising it fully would take three times as long.
        options.flags.push("--Ofast-compile=mid".into());
    }
    options.uses_few_built_ins = !kernel.contains("cluda_user_");
    options.has_unmarked_functions = !options.uses_few_built_ins;
    for &capability in capabilities(nvrtc) {
        let source = format!("{}\n{kernel}", prelude_for(capability));
        let built = nvrtc
            .compile(&source, &options, capability)
            .map_err(|log| format!("for sm_{capability}: {log}"))?;
        if !built.binary.starts_with(b"\x7fELF") {
            return Err(format!("did not become a CUBIN for sm_{capability}"));
        }
    }
    Ok(())
}
