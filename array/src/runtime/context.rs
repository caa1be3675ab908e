//! The state that all handles of one device share.

use super::compiler::Kernels;
use super::hazards::Ordering;
use super::pool::Pool;
use super::tile_status::TileStatus;
use crate::backend::{self, Driver};
use crate::{Config, Error, Result};
use cluda_hal::{self as hal, DeviceId, DeviceInfo};
use parking_lot::Mutex;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

pub(crate) struct Context {
    pub(crate) driver: backend::Device,
    pub(crate) default_stream: Stream,
    pub(crate) pool: Pool,
    pub(super) ordering: Ordering,
    pub(super) kernels: Kernels,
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
}

impl Stream {
    fn new(driver: &backend::Device) -> hal::Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let queue = driver.new_queue()?;
        Ok(Self { id, queue, tile_status: Mutex::default(), latest: Mutex::default() })
    }

    fn is_busy(&self, driver: &backend::Device) -> bool {
        self.latest.lock().as_ref().is_some_and(|end| matches!(driver.is_complete(end), Ok(false)))
    }
}

impl Context {
    /// Opens a device, or finds it already open.
    pub(crate) fn open(id: DeviceId, config: &Config) -> hal::Result<Arc<Self>> {
        static OPEN: Mutex<Vec<(DeviceId, Weak<Context>)>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        open.retain(|(_, context)| context.strong_count() > 0);
        if let Some(context) = open.iter().find(|entry| entry.0 == id).and_then(|e| e.1.upgrade()) {
            return Ok(context);
        }
        let driver = backend::open(id, config)?;
        let context = Arc::new(Self {
            default_stream: Stream::new(&driver)?,
            pool: Pool::new(driver.info().memory_bytes),
            ordering: Ordering::default(),
            kernels: Kernels::default(),
            streams: Mutex::default(),
            driver,
        });
        open.push((id, Arc::downgrade(&context)));
        Ok(context)
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    /// Adds to a back end's error what was being attempted, and on which device.
    #[inline]
    pub(crate) fn check<T>(&self, attempt: impl Display, result: hal::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::from_hal(cause, attempt, self.info()))
    }

    pub(crate) fn new_stream(&self) -> Result<Arc<Stream>> {
        let stream = self.check("make a queue", Stream::new(&self.driver))?;
        self.check("make a queue", self.ordering.admit(self, &stream))?;
        let stream = Arc::new(stream);
        let mut streams = self.streams.lock();
        streams.retain(|old| Arc::strong_count(old) > 1 || old.is_busy(&self.driver));
        streams.push(stream.clone());
        Ok(stream)
    }

    pub(crate) fn finish_stream(&self, stream: &Stream) -> Result<()> {
        self.check("wait for a queue", self.driver.finish(&stream.queue))
    }

    pub(crate) fn finish(&self) -> Result<()> {
        let streams = self.streams.lock().clone();
        let mut all = streams.iter().map(Arc::as_ref).chain([&self.default_stream]);
        all.try_for_each(|stream| self.finish_stream(stream))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A driver that is still compiling or running a kernel can crash the process as it exits.
        let _ = self.finish();
    }
}
