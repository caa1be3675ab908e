//! The commands on one block of memory that later ones may have to wait for.

use crate::backend::Event;
use crate::runtime::timeline::Timeline;
use smallvec::SmallVec;
use std::sync::Arc;

/// What a command does with some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    /// It writes, and may read too.
    Write,
    Read,
}

/// The end of one command: the timeline that it ran on, and an event just after it.
#[derive(Clone)]
struct Mark {
    timeline: u64,
    event: Arc<Event>,
}

/// A block's last write, and the reads since.
#[derive(Default)]
pub(crate) struct History {
    /// The last write. There are several only where parts of the block have been used on different
    /// queues.
    writes: SmallVec<[Mark; 1]>,
    /// The latest read on each timeline since that write.
    reads: Vec<Mark>,
}

/// With more readers than this, a history forgets those that have finished.
const MANY_READERS: usize = 16;

impl History {
    /// The ends of the commands on other timelines that a use must wait for.
    pub(crate) fn conflicts(
        &self,
        timeline: &Timeline,
        usage: Use,
    ) -> impl Iterator<Item = &Event> {
        let reads = self.reads.iter().filter(move |_| usage == Use::Write);
        let marks = self.writes.iter().chain(reads);
        marks.filter(|mark| mark.timeline != timeline.id).map(|mark| &*mark.event)
    }

    /// Adds a command, which has waited for its conflicts.
    pub(crate) fn add(&mut self, timeline: &Timeline, usage: Use, end: &Arc<Event>) {
        let mark = Mark { timeline: timeline.id, event: end.clone() };
        if usage == Use::Write {
            self.reads.clear();
            self.writes = [mark].into();
            return;
        }
        self.reads.retain(|read| read.timeline != timeline.id);
        if self.reads.len() >= MANY_READERS {
            self.reads.retain(|read| !read.event.is_complete().unwrap_or(false));
        }
        self.reads.push(mark);
    }

    /// Makes every later command on this block wait for all of those on another that overlaps it.
    pub(crate) fn follow(&mut self, other: &Self) {
        for mark in other.writes.iter().chain(&other.reads) {
            if !self.writes.iter().any(|own| Arc::ptr_eq(&own.event, &mark.event)) {
                self.writes.push(mark.clone());
            }
        }
    }
}
