//! Where there is no CUDA device, compiles every kernel that the cases generated for one anyway.

use cluda_cuda::Nvrtc;
use cluda_hal::{Api, BuildOptions, DeviceId, DeviceInfo, DeviceKind, FloatMode};
use cluda_kernels::{Shape, Target, prelude};
use libtest_mimic::{Failed, Trial};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// It is skipped without NVRTC, unless `CLUDA_NVRTC` says that there is one.
pub fn trial(sources: PathBuf) -> Trial {
    let path = env::var_os("CLUDA_NVRTC").map(PathBuf::from);
    let nvrtc = Nvrtc::load(path.as_deref());
    let ignored = nvrtc.is_err() && path.is_none();
    Trial::test("nvrtc::compiles_every_generated_kernel", move || compile_all(&*nvrtc?, &sources))
        .with_ignored_flag(ignored)
}

fn compile_all(nvrtc: &Nvrtc, sources: &Path) -> Result<(), Failed> {
    let mut info = DeviceInfo::new(DeviceId::new(Api::Cuda, 0, 0), "H100", DeviceKind::Gpu);
    info.set_compute_capability(9, 0);
    (info.fp64, info.atomics64) = (true, true);
    let prelude = prelude(&Target::new(&info, Shape::Gpu, FloatMode::Exact));
    let mut count = 0;
    for entry in fs::read_dir(sources)? {
        let path = entry?.path();
        // The rest are users' own programs.
        if path.extension().is_none_or(|extension| extension != "cl") {
            continue;
        }
        let source = format!("{prelude}\n{}", fs::read_to_string(&path)?);
        let binary = nvrtc.compile(&source, &BuildOptions::new(FloatMode::Exact), 90);
        let binary = binary.map_err(|log| format!("{}: {log}", path.display()))?.binary;
        assert!(binary.starts_with(b"\x7fELF"), "{} did not become a CUBIN", path.display());
        count += 1;
    }
    print!("[{count} kernels] ");
    Ok(())
}
