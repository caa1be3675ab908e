//! The state that all handles of one device share.

use super::compile::Kernels;
use super::memory::{Block, Caches, Kind, Pool, Staging};
use super::timeline::{Backlog, Timeline};
use super::watcher::Watcher;
use crate::backend::{self, Driver};
use crate::{Config, Error, Result};
use bytesize::ByteSize;
use cluda_hal::{self as hal, DeviceId, DeviceInfo, ErrorKind};
use parking_lot::{Mutex, RwLock};
use std::fmt::Display;
use std::sync::{Arc, OnceLock, Weak};

pub(crate) struct Context {
    pub(crate) driver: backend::Device,
    pub(crate) default_timeline: Timeline,
    pub(crate) pool: Pool,
    pub(crate) watcher: Watcher,
    pub(super) staging: Staging,
    /// None while the device has one timeline, and so keeps no histories of memory. From the second
    /// on, it is an event that follows all the work from before then.
    pub(super) untracked: RwLock<Option<backend::Event>>,
    pub(super) kernels: Kernels,
    pub(super) caches: Caches,
    /// The first sign that a kernel has faulted, which is the cause of every failure after it.
    fault: OnceLock<hal::Error>,
    /// The timelines other than the default that are alive or still have work.
    timelines: Mutex<Vec<OtherTimeline>>,
}

#[derive(Clone)]
struct OtherTimeline {
    timeline: Weak<Timeline>,
    /// This outlives the timeline, until its commands have finished.
    backlog: Arc<Backlog>,
}

/// The contexts that are open.
static OPEN: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

struct Entry {
    device: DeviceId,
    /// The address of the driver's context.
    raw_context: usize,
    /// Whether opening the device by a selector gives this.
    is_default: bool,
    context: Weak<Context>,
}

impl Context {
    /// Opens a device, or finds it already open.
    pub(crate) fn open(id: DeviceId, config: &Config) -> hal::Result<Arc<Self>> {
        let mut open = OPEN.lock();
        let mut defaults = open.iter().filter(|entry| entry.is_default && entry.device == id);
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
            context.start_tracking(&context.default_timeline).map(|()| context)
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
        let (device, raw_context) = (driver.info().id, driver.raw_context().addr());
        open.retain(|entry| entry.context.strong_count() > 0);
        let mut same = open
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.device == device && entry.raw_context == raw_context);
        if let Some((at, context)) =
            same.find_map(|(at, entry)| Some((at, entry.context.upgrade()?)))
        {
            return Ok((context, &mut open[at]));
        }
        let context = Arc::new(Self {
            default_timeline: Timeline::new(driver.new_queue()?),
            pool: Pool::new(driver.info().memory_bytes),
            watcher: Watcher::default(),
            untracked: RwLock::default(),
            kernels: Kernels::default(),
            caches: Caches::default(),
            staging: Staging::default(),
            fault: OnceLock::new(),
            timelines: Mutex::default(),
            driver,
        });
        let entry =
            Entry { device, raw_context, is_default: false, context: Arc::downgrade(&context) };
        Ok((context, open.push_mut(entry)))
    }

    /// The words that an error adds when it names two contexts of one device.
    pub(crate) fn told_from(&self, other: &Self) -> &'static str {
        if self.info().id == other.info().id { " in another context" } else { "" }
    }

    /// Whether two devices share a context of the driver's, so that each can use the other's
    /// buffers and events.
    pub(super) fn is_sibling(&self, other: &Self) -> bool {
        self.info().id.api == other.info().id.api
            && self.driver.raw_context() == other.driver.raw_context()
    }

    /// The most bytes that its arrays may take.
    pub(crate) fn memory_limit(&self) -> u64 {
        self.pool.usage().limit
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    /// A block from the pool. If memory has run out, the caches are cleared and it is tried again.
    #[inline]
    pub(super) fn take_block(&self, byte_len: usize, kind: Kind<'_>) -> hal::Result<Block> {
        match self.pool.take(&self.driver, byte_len, kind) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                self.caches.clear();
                self.pool.take(&self.driver, byte_len, kind)
            }
            result => result,
        }
    }

    /// Gives the driver back all the memory that is kept only for reuse.
    pub(super) fn release_idle(&self) {
        self.caches.clear();
        self.pool.release_idle();
    }

    /// Adds to a back end's error what was being attempted, and on which device.
    #[inline]
    pub(crate) fn check<T>(&self, attempt: impl Display, result: hal::Result<T>) -> Result<T> {
        result.map_err(|cause| self.explain(&attempt, cause))
    }

    #[cold]
    fn explain(&self, attempt: &dyn Display, cause: hal::Error) -> Error {
        // After a fault, NVIDIA's OpenCL fails every build as if the source were wrong.
        let can_probe = cause.kind() == ErrorKind::Compile
            && self.default_timeline.check_not_captured().is_ok();
        let probed = can_probe.then(|| self.default_timeline.queue.finish().err()).flatten();
        let is_fault = |cause: &&hal::Error| cause.kind() == ErrorKind::DeviceLost;
        if let Some(fault) = probed.iter().chain([&cause]).find(is_fault) {
            self.fault.get_or_init(|| fault.clone());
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

    pub(crate) fn add_timeline(&self, timeline: Timeline) -> Result<Arc<Timeline>> {
        self.check("make a queue", self.start_tracking(&timeline))?;
        let timeline = Arc::new(timeline);
        let mut timelines = self.timelines.lock();
        timelines.retain(|old| old.timeline.strong_count() > 0 || old.backlog.is_busy());
        timelines.push(OtherTimeline {
            timeline: Arc::downgrade(&timeline),
            backlog: timeline.backlog.clone(),
        });
        Ok(timeline)
    }

    pub(crate) fn finish_timeline(&self, timeline: &Timeline) -> Result<()> {
        self.check(
            "wait for a queue",
            timeline.check_not_captured().and_then(|()| timeline.queue.finish()),
        )
    }

    /// Starts keeping histories, and puts a new timeline after all the work that went before them.
    fn start_tracking(&self, timeline: &Timeline) -> hal::Result<()> {
        let mut untracked = self.untracked.write();
        let end = match &mut *untracked {
            Some(end) => end,
            none => {
                self.default_timeline.check_not_captured()?;
                none.insert(self.driver.record(&self.default_timeline.queue)?)
            }
        };
        // A graph cannot wait for work outside itself, so for a captured timeline the host does.
        if timeline.is_captured()? {
            end.wait()
        } else {
            self.driver.wait_for(&timeline.queue, end)
        }
    }

    pub(crate) fn finish(&self) -> Result<()> {
        let others = self.timelines.lock().clone();
        let mut result = Ok(());
        // A failure on one timeline is no reason to leave the others running.
        for OtherTimeline { timeline, backlog } in others {
            result = result.and(match timeline.upgrade() {
                Some(timeline) => self.finish_timeline(&timeline),
                None => self.check("wait for a queue", backlog.wait()),
            });
        }
        result.and(self.finish_timeline(&self.default_timeline))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A driver that is still compiling or running a kernel can crash the process as it exits.
        let _ = self.finish();
        self.watcher.drain();
    }
}
