//! Streams that another library is capturing into a graph, as CUDA allows.
//!
//! A captured command does not run now, but whenever that library launches its graph. So the graph is given
//! the command's memory and kernel to keep, and the command leaves no event for others to wait for. What
//! needs the host is refused before the driver sees it, which leaves the capture whole.

use super::watcher::Watcher;
use super::{Allocation, Context, Job, Stream, Use};
use crate::backend::{Driver, Event};
use cluda_hal::{Error, ErrorKind, Result};
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

impl Stream {
    /// The driver's handle, for another library.
    pub(crate) fn expose(&self) -> *mut c_void {
        self.is_exposed.store(true, Relaxed);
        self.queue.raw()
    }

    /// Only a stream that another library knows can be captured, so the rest need not ask the driver.
    #[inline]
    pub(super) fn is_captured(&self) -> Result<bool> {
        if self.is_exposed.load(Relaxed) { self.queue.is_captured() } else { Ok(false) }
    }

    /// Checks that the host can wait for this stream.
    pub(crate) fn check_not_captured(&self) -> Result<()> {
        const WHY: &str = "the queue is being captured into a CUDA graph, which cannot hold a wait, an \
                           event or a copy to or from the host";
        if self.is_captured()? { Err(Error::new(ErrorKind::Invalid, WHY)) } else { Ok(()) }
    }
}

/// What a graph keeps. The driver drops it on a thread that may not call the driver, so it passes its
/// contents on to the watcher's.
struct Kept {
    watcher: Watcher,
    contents: Option<Box<dyn Send>>,
}

impl Drop for Kept {
    fn drop(&mut self) {
        let contents = self.contents.take();
        self.watcher.add(Job::default().then(move || drop(contents)));
    }
}

impl Context {
    /// Whether any stream of the device is being captured.
    pub(super) fn is_captured(&self) -> bool {
        self.any_stream(|stream| stream.is_captured().unwrap_or(false))
    }

    /// Puts a stream's later commands after an event. A graph cannot wait for work outside itself, so for
    /// a captured stream the host does.
    pub(super) fn wait_for(&self, stream: &Stream, event: &Event) -> Result<()> {
        if stream.is_captured()? {
            event.wait()
        } else {
            self.driver.wait_for(&stream.queue, event)
        }
    }

    /// Gives a value to the graph into which a stream is being captured.
    pub(super) fn keep_with_graph(
        &self,
        stream: &Stream,
        value: impl Send + 'static,
    ) -> Result<()> {
        let kept = Kept { watcher: self.watcher.clone(), contents: Some(Box::new(value)) };
        self.driver.keep_with_graph(&stream.queue, Box::new(kept))
    }

    /// Readies memory for a command on a captured stream.
    #[cold]
    pub(super) fn capture(&self, stream: &Stream, uses: &[(&Allocation, Use)]) -> Result<()> {
        let mut heirs = Vec::new();
        for &(memory, usage) in uses {
            let heir = memory.heir().ok_or_else(|| {
                Error::new(ErrorKind::Invalid, "a CUDA graph cannot keep a part of a split array")
            })?;
            heirs.push(heir);
            for event in memory.record().lock().conflicts(stream, usage) {
                event.wait()?;
            }
        }
        self.keep_with_graph(stream, heirs)
    }
}
