//! A *timeline* is a driver's queue, with the state that the runtime keeps for it.

use super::throttle::Throttle;
use super::tile_status::TileStatus;
use crate::backend;
use cluda_hal::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// What the clones of a [`Queue`](crate::Queue) share.
pub(crate) struct Timeline {
    pub(crate) id: u64,
    pub(crate) queue: Arc<backend::Queue>,
    pub(super) backlog: Arc<Backlog>,
    pub(super) throttle: Throttle,
    /// Whether another library has its handle.
    is_exposed: AtomicBool,
}

/// What a timeline's commands need until they have finished, which may be after it has been dropped.
#[derive(Default)]
pub(super) struct Backlog {
    pub(super) tile_status: Mutex<TileStatus>,
    /// The latest event, which follows every command once the device has several timelines.
    pub(super) latest: Mutex<Option<Arc<backend::Event>>>,
    /// The queue itself, since releasing a busy one may wait. Another library's queue is not kept,
    /// since its owner may destroy it.
    own_queue: Option<Arc<backend::Queue>>,
}

impl Backlog {
    pub(super) fn is_busy(&self) -> bool {
        self.latest.lock().as_ref().is_some_and(|end| !end.is_complete().unwrap_or(false))
    }

    pub(super) fn wait(&self) -> Result<()> {
        // Another library may have put work on it too.
        if let Some(queue) = &self.own_queue
            && !queue.is_captured()?
        {
            return queue.finish();
        }
        let latest = self.latest.lock().clone();
        latest.map_or(Ok(()), |end| end.wait())
    }
}

impl Timeline {
    pub(crate) fn new(queue: backend::Queue) -> Self {
        let own = Self::foreign(queue);
        let backlog = Backlog { own_queue: Some(own.queue.clone()), ..Backlog::default() };
        Self { backlog: Arc::new(backlog), is_exposed: AtomicBool::new(false), ..own }
    }

    /// A queue that another library has made.
    pub(crate) fn foreign(queue: backend::Queue) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            queue: Arc::new(queue),
            backlog: Arc::default(),
            throttle: Throttle::default(),
            is_exposed: AtomicBool::new(true),
        }
    }

    /// The driver's handle, for another library.
    pub(crate) fn expose(&self) -> *mut c_void {
        self.is_exposed.store(true, Relaxed);
        self.queue.raw()
    }

    /// Whether another library is capturing it into a CUDA graph. Only one that has the handle can.
    #[inline]
    pub(super) fn is_captured(&self) -> Result<bool> {
        if self.is_exposed.load(Relaxed) { self.queue.is_captured() } else { Ok(false) }
    }

    /// Checks that the host can wait for it.
    pub(crate) fn check_not_captured(&self) -> Result<()> {
        const WHY: &str = "the queue is being captured into a CUDA graph, which cannot hold a wait, an \
                           event or a copy to or from the host";
        if self.is_captured()? { Err(Error::new(ErrorKind::Invalid, WHY)) } else { Ok(()) }
    }
}
