//! Turns source text into programs, through the cache on disk.

use super::disk_cache::{Digest, DiskCache};
use super::planner::{Loaded, Planner};
use crate::Config;
use crate::backend::{self, Driver, Program};
use cluda_hal::{self as hal, BuildOptions, DeviceInfo, ErrorKind};
use cluda_kernels::emit;
use cluda_kernels::plan::{Key, Target};
use cluda_kernels::user::explain;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};
use std::{fs, panic, thread};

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
    pub(crate) planner: Planner,
    /// Whether to print the time of each launch.
    pub(crate) profiles: bool,
    cache: Option<DiskCache>,
    dump_dir: Option<PathBuf>,
}

impl Compiler {
    pub(crate) fn new(target: Target, device: &DeviceInfo, config: &Config) -> Self {
        let wanted = config.cache_dir.is_some() || !device.caches_programs;
        let cache = DiskCache::new(config.cache_dir.as_deref()).filter(|_| wanted);
        Self {
            planner: Planner::new(device.clone(), target),
            profiles: config.profile,
            cache,
            dump_dir: config.dump_dir.clone(),
        }
    }

    /// Writes a key's source, and compiles it.
    pub(crate) fn generate(&self, driver: &backend::Device, key: &Key) -> hal::Result<Loaded> {
        let source = emit::prelude(&self.planner.target) + "\n" + &emit::source(key);
        let mut options = BuildOptions::new(key.floats());
        options.exact_architecture = key.exact_architecture();
        options.uses_few_built_ins = key.graph().shared_text().is_none();
        // Some compilers print their warnings, of unused functions say, to the user's terminal.
        options.flags.push("-w".into());
        let mut caching = Caching::Allowed;
        if let Some(shared_text) = key.graph().shared_text() {
            // A user's preamble may have been written for OpenCL.
            options.has_unmarked_functions = true;
            options.flags.extend_from_slice(&shared_text.options);
            if shared_text.is_open {
                caching = Caching::Forbidden;
            }
        }
        let program = self.build(driver, &source, &options, caching);
        self.dump(key.name(), if program.is_ok() { "cl" } else { "failed" }, &source);
        let (kernel, info) = driver.kernel(&program?, &emit::entry_point(key))?;
        Ok(Loaded { kernel: kernel.into(), info })
    }

    pub(crate) fn build(
        &self,
        driver: &backend::Device,
        source: &str,
        options: &BuildOptions,
        caching: Caching,
    ) -> hal::Result<Program> {
        let cache = self.cache.as_ref().filter(|_| caching == Caching::Allowed);
        let device = driver.info();
        let start = Instant::now();
        let build = format!("{options:?} cluda {}", env!("CARGO_PKG_VERSION"));
        let parts = [source, &build, &device.name, &device.platform, &device.driver];
        let digest = Digest::of(&parts.map(str::as_bytes));

        let cached = cache.and_then(|cache| cache.get(digest));
        // SAFETY: the checksum and the file's owner show that this is what the driver once gave us.
        if let Some(Ok(program)) = cached.map(|binary| unsafe { driver.load(&binary, options) }) {
            tracing::debug!(device = %device.id, took = ?start.elapsed(), "loaded a cached program");
            return Ok(program);
        }
        // Drivers' own caches go by the text, so a comment with the time makes them miss.
        let unique = (caching == Caching::Forbidden)
            .then(|| format!("{source}\n// {:?}\n", SystemTime::now()));
        let explain = |cause: hal::Error| match cause.kind() {
            ErrorKind::Compile => {
                hal::Error::new(ErrorKind::Compile, explain(&cause.to_string(), source))
            }
            _ => cause,
        };
        let program = build_on_large_stack(driver, unique.as_deref().unwrap_or(source), options)
            .map_err(explain)?;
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

/// Calls the driver's compiler on a thread that has enough stack for it. A compiler recurses for each operator of an
/// expression, and a template can write one with many thousands.
fn build_on_large_stack(
    driver: &backend::Device,
    source: &str,
    options: &BuildOptions,
) -> hal::Result<Program> {
    const STACK_PER_SOURCE_BYTE: usize = 2 << 10;
    let stack_bytes = source.len().saturating_mul(STACK_PER_SOURCE_BYTE).clamp(8 << 20, 1 << 30);
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("cluda compiler".into()).stack_size(stack_bytes);
        let compiler =
            builder.spawn_scoped(scope, || driver.build(source, options)).map_err(|cause| {
                hal::Error::new(
                    ErrorKind::OutOfMemory,
                    format!("cannot start the compiler's thread: {cause}"),
                )
            })?;
        compiler.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}
