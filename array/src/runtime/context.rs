//! The state that all handles of one device share.

use super::compiler::Kernels;
use super::hazards::Ordering;
use super::pool::Pool;
use super::staging::Staging;
use super::tile_status::TileStatus;
use super::watcher::Watcher;
use crate::backend::{self, Driver};
use crate::{Config, Error, Result};
use bytesize::ByteSize;
use cluda_hal::{self as hal, DeviceId, DeviceInfo, ErrorKind};
use parking_lot::Mutex;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

pub(crate) struct Context {
    pub(crate) driver: backend::Device,
    pub(crate) default_stream: Stream,
    pub(crate) pool: Pool,
    pub(crate) watcher: Watcher,
    pub(super) staging: Staging,
    pub(super) ordering: Ordering,
    pub(super) kernels: Kernels,
    /// The first sign that a kernel has faulted, which is the cause of every failure after it.
    fault: OnceLock<hal::Error>,
    /// The other streams that are alive or still have work.
    streams: Mutex<Vec<Arc<Stream>>>,
}

/// A driver's queue, with what the runtime keeps for it.
pub(crate) struct Stream {
    pub(crate) id: u64,
    pub(crate) queue: backend::Queue,
    pub(super) tile_status: Mutex<TileStatus>,
    /// The end of its latest operation, once the device has several streams.
    pub(super) latest: Mutex<Option<Arc<backend::Event>>>,
    /// Whether another library has its handle.
    pub(super) is_exposed: AtomicBool,
}

impl Stream {
    pub(crate) fn new(queue: backend::Queue) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Self {
            id,
            queue,
            tile_status: Mutex::default(),
            latest: Mutex::default(),
            is_exposed: AtomicBool::new(false),
        }
    }

    /// A queue that another library has made.
    pub(crate) fn foreign(queue: backend::Queue) -> Self {
        Self { is_exposed: AtomicBool::new(true), ..Self::new(queue) }
    }

    fn is_busy(&self) -> bool {
        self.latest.lock().as_ref().is_some_and(|end| !end.is_complete().unwrap_or(false))
    }
}

/// The contexts that are open.
static OPEN: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

struct Entry {
    /// The device, and the address of the driver's context.
    key: (DeviceId, usize),
    /// Whether opening the device by a selector gives this.
    is_default: bool,
    context: Weak<Context>,
}

impl Context {
    /// Opens a device, or finds it already open.
    pub(crate) fn open(id: DeviceId, config: &Config) -> hal::Result<Arc<Self>> {
        let mut open = OPEN.lock();
        let mut defaults = open.iter().filter(|entry| entry.is_default && entry.key.0 == id);
        if let Some(context) = defaults.find_map(|entry| entry.context.upgrade()) {
            return Ok(context);
        }
        let (context, entry) = Self::find_or_add(&mut open, backend::open(id, config)?)?;
        entry.is_default = true;
        Ok(context)
    }

    /// Opens devices in a new context of the driver's.
    pub(crate) fn open_together(ids: &[DeviceId]) -> hal::Result<Vec<Arc<Self>>> {
        let open = |driver| {
            let context = Self::find_or_add(&mut OPEN.lock(), driver)?.0;
            // The other devices will have to wait for this one's work.
            context.ordering.admit(&context, &context.default_stream).map(|()| context)
        };
        backend::open_together(ids)?.into_iter().map(open).collect()
    }

    /// The context around a device that has been opened in another library's.
    pub(crate) fn adopt(driver: backend::Device) -> hal::Result<Arc<Self>> {
        Ok(Self::find_or_add(&mut OPEN.lock(), driver)?.0)
    }

    fn find_or_add(
        open: &mut Vec<Entry>,
        driver: backend::Device,
    ) -> hal::Result<(Arc<Self>, &mut Entry)> {
        let key = (driver.info().id, driver.raw_context().addr());
        open.retain(|entry| entry.context.strong_count() > 0);
        let mut same = open.iter().enumerate().filter(|(_, entry)| entry.key == key);
        if let Some((at, context)) =
            same.find_map(|(at, entry)| Some((at, entry.context.upgrade()?)))
        {
            return Ok((context, &mut open[at]));
        }
        let context = Arc::new(Self {
            default_stream: Stream::new(driver.new_queue()?),
            pool: Pool::new(driver.info().memory_bytes),
            watcher: Watcher::default(),
            ordering: Ordering::default(),
            kernels: Kernels::default(),
            staging: Staging::default(),
            fault: OnceLock::new(),
            streams: Mutex::default(),
            driver,
        });
        let entry = Entry { key, is_default: false, context: Arc::downgrade(&context) };
        Ok((context, open.push_mut(entry)))
    }

    /// What an error that names both must add to tell this from another.
    pub(crate) fn told_from(&self, other: &Self) -> &'static str {
        if self.info().id == other.info().id { " in another context" } else { "" }
    }

    /// Whether each can use the other's buffers and events.
    pub(super) fn is_sibling(&self, other: &Self) -> bool {
        self.info().id.api == other.info().id.api
            && self.driver.raw_context() == other.driver.raw_context()
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    /// Adds to a back end's error what was being attempted, and on which device.
    #[inline]
    pub(crate) fn check<T>(&self, attempt: impl Display, result: hal::Result<T>) -> Result<T> {
        result.map_err(|cause| self.explain(&attempt, cause))
    }

    #[cold]
    fn explain(&self, attempt: &dyn Display, cause: hal::Error) -> Error {
        // After a fault, NVIDIA's OpenCL fails every build as if the source were wrong.
        let can_probe = cause.kind() == ErrorKind::Compile && !self.is_captured();
        let probe = can_probe.then(|| self.default_stream.queue.finish().err());
        let mut causes = probe.flatten().into_iter().chain([cause.clone()]);
        if let Some(fault) = causes.find(|cause| cause.kind() == ErrorKind::DeviceLost) {
            self.fault.get_or_init(|| fault);
        }
        let mut error =
            Error::from_hal(self.fault.get().cloned().unwrap_or(cause), attempt, self.info());
        if let Error::OutOfMemory { message } = &mut error {
            let usage = self.pool.usage();
            let [held, limit] = [usage.in_use, usage.limit].map(ByteSize);
            *message += &format!(
                ". Arrays hold {held} of the {limit} allowed: drop some, or work in smaller pieces"
            );
        }
        error
    }

    pub(crate) fn add_stream(&self, stream: Stream) -> Result<Arc<Stream>> {
        self.check("make a queue", self.ordering.admit(self, &stream))?;
        let stream = Arc::new(stream);
        let mut streams = self.streams.lock();
        streams.retain(|old| Arc::strong_count(old) > 1 || old.is_busy());
        streams.push(stream.clone());
        Ok(stream)
    }

    pub(crate) fn finish_stream(&self, stream: &Stream) -> Result<()> {
        self.check(
            "wait for a queue",
            stream.check_not_captured().and_then(|()| stream.queue.finish()),
        )
    }

    pub(super) fn any_stream(&self, test: impl Fn(&Stream) -> bool) -> bool {
        test(&self.default_stream) || self.streams.lock().iter().any(|stream| test(stream))
    }

    pub(crate) fn finish(&self) -> Result<()> {
        let streams = self.streams.lock().clone();
        let all = streams.iter().map(Arc::as_ref).chain([&self.default_stream]);
        // A failure on one stream is no reason to leave the others running.
        all.map(|stream| self.finish_stream(stream)).reduce(Result::and).unwrap_or(Ok(()))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A driver that is still compiling or running a kernel can crash the process as it exits.
        let _ = self.finish();
        self.watcher.drain();
    }
}
