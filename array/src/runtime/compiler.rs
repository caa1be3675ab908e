//! Turns keys into kernels, through the caches in memory and on disk.

use super::Context;
use super::disk_cache::{Digest, DiskCache};
use super::memo::Memo;
use super::plans::Plans;
use crate::backend::{self, Driver, Program};
use crate::error::ensure;
use crate::{Config, Result};
use cluda_hal::{self as hal, BuildOptions, DeviceInfo, ErrorKind, KernelInfo};
use cluda_kernels::{Key, Target, prelude, user};
use std::{
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Instant, SystemTime},
};

/// The generated kernels that a device keeps loaded.
pub(super) type Kernels = Memo<Key, Arc<Kernel>, 2048>;

pub(super) struct Kernel {
    pub(super) kernel: backend::Kernel,
    pub(super) info: KernelInfo,
}

/// Which caches may keep a program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caching {
    Allowed,
    DriverOnly,
    /// The compiler reads files that no cache would see change.
    Forbidden,
}

/// How one handle of a device has its kernels written and built.
pub(crate) struct Compiler {
    pub(crate) target: Target,
    pub(super) plans: Plans,
    /// Whether to print the time of each launch.
    pub(super) profiles: bool,
    cache: Option<DiskCache>,
    dump_dir: Option<PathBuf>,
}

impl Compiler {
    pub(crate) fn new(target: Target, device: &DeviceInfo, config: &Config) -> Self {
        let wanted = config.cache_dir.is_some() || !device.caches_programs;
        let cache = DiskCache::new(config.cache_dir.as_deref()).filter(|_| wanted);
        Self {
            target,
            plans: Plans::default(),
            profiles: config.profile,
            cache,
            dump_dir: config.dump_dir.clone(),
        }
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
            let whole = prelude(&self.target) + "\n" + &source;
            let mut options = BuildOptions::new(key.floats());
            // Some compilers print their warnings, of unused functions say, to the user's terminal.
            options.flags.push("-w".into());
            let program = self.build(context, &whole, &options, Caching::Allowed);
            self.dump(name, if program.is_ok() { "cl" } else { "failed" }, &source);
            let kernel = program.and_then(|program| context.driver.kernel(&program, name));
            let (kernel, info) =
                context.check(format_args!("compile the kernel `{name}`"), kernel)?;
            Ok(Arc::new(Kernel { kernel, info }))
        })
    }

    pub(crate) fn build(
        &self,
        context: &Context,
        source: &str,
        options: &BuildOptions,
        caching: Caching,
    ) -> hal::Result<Program> {
        let cache = self.cache.as_ref().filter(|_| caching == Caching::Allowed);
        let (driver, device, start) = (&context.driver, context.info(), Instant::now());
        let build = format!("{options:?} cluda {}", env!("CARGO_PKG_VERSION"));
        let parts = [source, &build, &device.name, &device.platform, &device.driver];
        let digest = Digest::of(&parts.map(str::as_bytes));

        let cached = cache.and_then(|cache| cache.get(digest));
        // SAFETY: the checksum and the file's owner show that this is what the driver once gave us.
        if let Some(Ok(program)) = cached.map(|binary| unsafe { driver.load(&binary, options) }) {
            tracing::debug!(device = %device.id, took = ?start.elapsed(), "loaded a cached program");
            return Ok(program);
        }
        // Drivers' own caches go by the text, so text that is never the same gets past them.
        let unique = (caching == Caching::Forbidden)
            .then(|| format!("{source}\n// {:?}\n", SystemTime::now()));
        let program = driver.build(unique.as_deref().unwrap_or(source), options).map_err(
            |cause| match cause.kind() {
                ErrorKind::Compile => {
                    hal::Error::new(ErrorKind::Compile, user::explain(&cause.to_string(), source))
                }
                _ => cause,
            },
        )?;
        if let Some(cache) = cache
            && let Ok(binary) = driver.binary(&program)
        {
            cache.put(digest, &binary);
        }
        tracing::debug!(device = %device.id, took = ?start.elapsed(), "compiled a program");
        Ok(program)
    }

    /// Writes source to the folder that the settings name, if they do.
    pub(crate) fn dump(&self, name: &str, extension: &str, source: &str) {
        let Some(folder) = &self.dump_dir else { return };
        let path = folder
            .join(format!("{name}-{:.16}.{extension}", Digest::of(&[source.as_bytes()]).hex()));
        if let Err(error) = fs::create_dir_all(folder).and_then(|()| fs::write(&path, source)) {
            tracing::warn!(path = %path.display(), %error, "cannot dump a kernel's source");
        }
    }
}
