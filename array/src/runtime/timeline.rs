//! A driver's queue, with what the runtime keeps for it.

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
    pub(crate) queue: backend::Queue,
    pub(super) tile_status: Mutex<TileStatus>,
    /// The end of its latest command, once the device has several timelines.
    pub(super) latest: Mutex<Option<Arc<backend::Event>>>,
    /// Whether another library has its handle.
    is_exposed: AtomicBool,
}

impl Timeline {
    pub(crate) fn new(queue: backend::Queue) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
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

    pub(super) fn is_busy(&self) -> bool {
        self.latest.lock().as_ref().is_some_and(|end| !end.is_complete().unwrap_or(false))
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
