//! Turns keys into kernels, through the caches in memory and on disk.

use super::Context;
use super::disk_cache::{Digest, DiskCache};
use super::memo::Memo;
use crate::backend::{self, Driver, Program};
use crate::error::ensure;
use crate::{Config, Result};
use cluda_hal::{self as hal, BuildOptions, DeviceInfo, KernelInfo};
use cluda_kernels::{Key, Target, prelude};
use std::{fs, path::PathBuf, sync::Arc, time::Instant};

/// The generated kernels that a device keeps loaded.
pub(super) type Kernels = Memo<Key, Arc<Kernel>, 2048>;

pub(super) struct Kernel {
    pub(super) kernel: backend::Kernel,
    pub(super) info: KernelInfo,
}

/// How one handle of a device has its kernels written and built.
pub(crate) struct Compiler {
    pub(crate) target: Target,
    cache: Option<DiskCache>,
    dump_dir: Option<PathBuf>,
}

impl Compiler {
    pub(crate) fn new(target: Target, device: &DeviceInfo, config: &Config) -> Self {
        let wanted = config.cache_dir.is_some() || !device.caches_programs;
        let cache = DiskCache::new(config.cache_dir.as_deref()).filter(|_| wanted);
        Self { target, cache, dump_dir: config.dump_dir.clone() }
    }

    pub(super) fn kernel(&self, context: &Context, key: &Key) -> Result<Arc<Kernel>> {
        context.kernels.get(key, || {
            let device = context.info();
            ensure!(
                device.fp64 || !key.graph().needs_fp64(),
                Unsupported,
                "{device} cannot compute with f64: use f32, or another device"
            );
            let (name, source) = (key.name(), key.source());
            self.dump(name, &source);
            let source = prelude(&self.target) + "\n" + &source;
            let mut options = BuildOptions::new(key.floats());
            // Some compilers print their warnings, of unused functions say, to the user's terminal.
            options.flags.push("-w".into());
            let program = self.build(context, &source, &options);
            let kernel = program.and_then(|program| context.driver.kernel(&program, name));
            let (kernel, info) =
                context.check(format_args!("compile the kernel `{name}`"), kernel)?;
            Ok(Arc::new(Kernel { kernel, info }))
        })
    }

    fn build(
        &self,
        context: &Context,
        source: &str,
        options: &BuildOptions,
    ) -> hal::Result<Program> {
        let (driver, device, start) = (&context.driver, context.info(), Instant::now());
        let build = format!("{options:?} cluda {}", env!("CARGO_PKG_VERSION"));
        let parts = [source, &build, &device.name, &device.platform, &device.driver];
        let digest = Digest::of(&parts.map(str::as_bytes));

        let cached = self.cache.as_ref().and_then(|cache| cache.get(digest));
        // SAFETY: the checksum and the file's owner show that this is what the driver once gave us.
        if let Some(Ok(program)) = cached.map(|binary| unsafe { driver.load(&binary, options) }) {
            tracing::debug!(device = %device.id, took = ?start.elapsed(), "loaded a cached program");
            return Ok(program);
        }
        let program = driver.build(source, options)?;
        if let Some(cache) = &self.cache
            && let Ok(binary) = driver.binary(&program)
        {
            cache.put(digest, &binary);
        }
        tracing::debug!(device = %device.id, took = ?start.elapsed(), "compiled a program");
        Ok(program)
    }

    fn dump(&self, name: &str, source: &str) {
        let Some(folder) = &self.dump_dir else { return };
        let path = folder.join(format!("{name}-{:.16}.cl", Digest::of(&[source.as_bytes()]).hex()));
        if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, source)) {
            tracing::warn!(path = %path.display(), %error, "cannot dump a kernel's source");
        }
    }
}
