//! Queues that another library is capturing into a graph, as CUDA allows.
//!
//! A captured command does not run now, but whenever that library launches its graph. So the graph is given
//! the command's memory and kernel to keep, and the command leaves no event for others to wait for. What
//! needs the host, or would not replay rightly, is refused before the driver sees it, which leaves the
//! capture whole.

use crate::backend::Driver;
use crate::runtime::allocation::Allocation;
use crate::runtime::context::Context;
use crate::runtime::memory::Use;
use crate::runtime::timeline::Timeline;
use crate::runtime::watcher::{Chore, Watcher};
use cluda_hal::{Error, ErrorKind, Result};

/// A value that a graph keeps alive. The driver drops this on a thread that may not call the
/// driver, so the contents are passed to the watcher's thread to be dropped.
struct Kept {
    watcher: Watcher,
    contents: Option<Box<dyn Send>>,
}

impl Drop for Kept {
    fn drop(&mut self) {
        let contents = self.contents.take();
        self.watcher.add(Chore::default().then(move || drop(contents)));
    }
}

impl Context {
    /// Gives a value to the graph into which a timeline is being captured.
    pub(super) fn keep_with_graph(
        &self,
        timeline: &Timeline,
        value: impl Send + 'static,
    ) -> Result<()> {
        let kept = Kept { watcher: self.watcher.clone(), contents: Some(Box::new(value)) };
        self.driver.keep_with_graph(&timeline.queue, Box::new(kept))
    }

    /// Readies memory for a command on a captured timeline. The graph keeps the memory alive, and
    /// the host waits for conflicting commands, since a graph cannot wait for events outside
    /// itself.
    #[cold]
    pub(super) fn capture<'a>(
        &self,
        timeline: &Timeline,
        uses: impl Iterator<Item = (&'a Allocation, Use)>,
    ) -> Result<()> {
        let mut kept = Vec::new();
        for (memory, usage) in uses {
            let keep_alive = memory.keep_alive().ok_or_else(|| {
                Error::new(ErrorKind::Invalid, "a CUDA graph cannot keep a part of a split array")
            })?;
            kept.push(keep_alive);
            for event in memory.history().lock().conflicts(timeline, usage) {
                event.wait()?;
            }
        }
        self.keep_with_graph(timeline, kept)
    }
}
