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

/// What a graph keeps. The driver drops it on a thread that may not call the driver, so it passes its
/// contents on to the watcher's.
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

    /// Readies memory for a command on a captured timeline.
    #[cold]
    pub(super) fn capture<'a>(
        &self,
        timeline: &Timeline,
        uses: impl Iterator<Item = (&'a Allocation, Use)>,
    ) -> Result<()> {
        let mut heirs = Vec::new();
        for (memory, usage) in uses {
            let heir = memory.heir().ok_or_else(|| {
                Error::new(ErrorKind::Invalid, "a CUDA graph cannot keep a part of a split array")
            })?;
            heirs.push(heir);
            for event in memory.history().lock().conflicts(timeline, usage) {
                event.wait()?;
            }
        }
        self.keep_with_graph(timeline, heirs)
    }
}
