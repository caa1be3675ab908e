//! Orders commands that touch the same memory from different timelines.
//!
//! Each block has a history: the events of its last write and of the reads since. A command waits
//! for those that conflict with it (read after write, write after read, write after write) and that
//! ran on another timeline. A device with one timeline keeps no histories, since a queue runs in
//! order.

use crate::Result;
use crate::backend::Driver;
use crate::error::ensure;
use crate::runtime::allocation::Allocation;
use crate::runtime::context::Context;
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use crate::runtime::recorder::check_not_recording;
use crate::runtime::timeline::Timeline;
use cluda_hal::{self as hal, ErrorKind};
use smallvec::SmallVec;
use std::borrow::Borrow;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

impl Queue {
    /// Checks that each allocation is on this device and that no replay forbids its use. Then joins
    /// any that is split, and notes which are written.
    #[inline]
    pub(super) fn admit(&self, uses: &[(&impl Borrow<Allocation>, Use)]) -> Result<()> {
        for &(allocation, usage) in uses {
            let allocation: &Allocation = allocation.borrow();
            ensure!(
                Arc::ptr_eq(allocation.context(), self.context()),
                Invalid,
                "an array on {} cannot use a queue of {}{}: copy it there with `to_device`",
                allocation.context().info(),
                self.device(),
                self.context().told_from(allocation.context())
            );
            allocation.claim.check(usage)?;
            if allocation.is_split.load(Acquire) {
                allocation.join(self.timeline())?;
            }
            if usage == Use::Write {
                allocation.is_written.store(true, Relaxed);
            }
        }
        Ok(())
    }

    /// Counts as a use of `memory` at this point of the queue, though it enqueues no work. The
    /// queue waits for earlier uses that conflict, and later conflicting uses wait for all that is
    /// on the queue so far.
    pub(crate) fn take_turn(&self, memory: &Allocation, usage: Use) -> Result<()> {
        check_not_recording("lending an array to the host or to another library")?;
        self.admit(&[(memory, usage)])?;
        self.context()
            .check("order a queue", self.context().take_turn(self.timeline(), memory, usage))
    }
}

impl Context {
    /// Waits for conflicting commands, calls `enqueue` and adds it to the histories, all as one atomic step.
    pub(super) fn submit(
        &self,
        timeline: &Timeline,
        uses: &[(&impl Borrow<Allocation>, Use)],
        enqueue: impl FnOnce() -> hal::Result<()>,
    ) -> hal::Result<()> {
        let uses =
            uses.iter().map(|&(memory, usage)| (Borrow::<Allocation>::borrow(memory), usage));
        if timeline.is_captured()? {
            return self.capture(timeline, uses).and_then(|()| enqueue());
        }
        timeline.throttle.admit(&self.driver, &timeline.queue, 1)?;
        let untracked = self.untracked.read();
        if untracked.is_none() {
            return enqueue();
        }
        drop(untracked);

        // Locking in order of address cannot deadlock. If a block is both read and written, the
        // write sorts first, and is the use that is kept.
        let mut uses: SmallVec<[_; 8]> = uses.collect();
        uses.sort_by_key(|&(allocation, usage)| (ptr::from_ref(allocation), usage));
        uses.dedup_by_key(|(allocation, _)| ptr::from_ref(*allocation));
        let mut histories: SmallVec<[_; 8]> =
            uses.iter().map(|&(allocation, usage)| (allocation.history().lock(), usage)).collect();

        for (history, usage) in &histories {
            for event in history.conflicts(timeline, *usage) {
                self.driver.wait_for(&timeline.queue, event)?;
            }
        }
        enqueue()?;
        let mut latest = timeline.backlog.latest.lock();
        let end = match self.driver.record(&timeline.queue) {
            Ok(event) => latest.insert(Arc::new(event)),
            // Later commands would have no event to wait for, so the host waits now.
            Err(_) => return timeline.queue.finish(),
        };
        for (history, usage) in &mut histories {
            history.add(timeline, *usage, end);
        }
        Ok(())
    }

    /// Submits an empty command that uses `memory`. A blocking command is enqueued after a call of
    /// this, rather than through [`submit`](Self::submit), so that no history is locked while it
    /// waits.
    pub(super) fn take_turn(
        &self,
        timeline: &Timeline,
        memory: &Allocation,
        usage: Use,
    ) -> hal::Result<()> {
        self.submit(timeline, &[(memory, usage)], || Ok(()))
    }

    /// Runs a command. If the driver is out of memory, frees the idle memory and tries once more,
    /// because some drivers allocate a buffer only at its first use.
    pub(super) fn retrying(&self, command: impl Fn() -> hal::Result<()>) -> hal::Result<()> {
        match command() {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                self.finish().map_err(|_| cause)?;
                self.release_idle();
                command()
            }
            result => result,
        }
    }
}
