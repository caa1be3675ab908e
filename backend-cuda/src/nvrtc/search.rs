//! Where NVRTC may be installed: toolkits 12 and 13, conda environments and pip's wheels.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The library's names, newest first.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

/// The paths to try, in order: those under `given` if there is one, else the usual places.
pub(super) fn candidates(given: Option<&Path>) -> Vec<PathBuf> {
    match given {
        Some(folder) if folder.is_dir() => libraries_under(folder).collect(),
        Some(file) => vec![file.to_owned()],
        None => {
            let roots = |names: &'static [&str]| {
                names.iter().filter_map(env::var_os).map(PathBuf::from).filter(|p| p.is_absolute())
            };
            let chosen = roots(&["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"]);
            let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/local"].map(PathBuf::from);
            let usual = usual.into_iter().chain(roots(&["HOME"]).map(|home| home.join(".local")));
            let mut paths: Vec<_> = chosen.flat_map(|root| libraries_under(&root)).collect();
            // A bare name leaves the search to the system's loader.
            paths.extend(NAMES.iter().map(PathBuf::from));
            paths.extend(usual.flat_map(|root| libraries_under(&root)));
            paths
        }
    }
}

/// The NVRTC libraries in an installation prefix, its Python packages included.
fn libraries_under(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let pythons = entries(&root.join("lib"), "python");
    let packages = pythons.flat_map(|lib| ["site-packages", "dist-packages"].map(|p| lib.join(p)));
    let packages = packages.chain([root.to_owned(), root.join("Lib/site-packages")]);
    let wheels = packages.flat_map(|p| ["nvidia/cu13", "nvidia/cuda_nvrtc"].map(|w| p.join(w)));
    let folders = ["", "lib64", "lib", "bin", "bin/x64", "bin/x86_64", "Library/bin"];
    ([root.to_owned()].into_iter().chain(wheels))
        .flat_map(move |prefix| folders.map(|folder| prefix.join(folder)))
        .flat_map(|folder| NAMES.iter().map(move |name| folder.join(name)))
        .filter(|path| path.is_file())
}

/// The companion libraries that NVRTC opens by name, so finds only if they are already loaded or
/// on the loader's path.
pub(super) fn builtins_beside(library: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let prefix = if cfg!(windows) { "nvrtc-builtins64" } else { "libnvrtc-builtins.so." };
    entries(library.parent().unwrap_or(library), prefix)
}

fn entries(folder: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    (fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}
