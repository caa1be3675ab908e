//! Pieces of an allocation that different queues or devices use at once.
//!
//! OpenCL lets two devices write one buffer only through sub-buffers that do not overlap, and forbids
//! using the buffer itself meanwhile. So each piece has a sub-buffer and a history of its own, or is a
//! copy where it cannot. The whole takes its pieces back at its next use, when their borrows are over.
//! That needs no destructor to run, so forgetting a piece loses nothing.

use crate::Result;
use crate::backend::Driver;
use crate::runtime::allocation::{Allocation, Ownership, Part};
use crate::runtime::context::Context;
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use crate::runtime::recorder::check_not_recording;
use crate::runtime::timeline::Timeline;
use ::cluda_hal as hal;
use cluda_kernels::plan::VECTOR_BYTES;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

impl Queue {
    /// Gives each queue a range of the bytes of `whole`. For each, the result has an allocation and
    /// the offset of the range in it. The ranges do not overlap, and the caller holds off every
    /// other use of `whole` while the parts are in use.
    pub(crate) fn split(
        &self,
        whole: &Allocation,
        shares: &[(Queue, Range<usize>)],
        element_bytes: usize,
    ) -> Result<Vec<(Arc<Allocation>, usize)>> {
        check_not_recording("`split_across`")?;
        whole.claim.check(Use::Write)?;
        self.admit(&[(whole, Use::Read)])?;
        let context = self.context();
        let mut parts = whole.parts.lock();
        whole.is_split.store(true, Release);
        let lead =
            |(queue, bytes): &(Queue, _)| lead_of(whole, queue.context(), bytes, element_bytes);
        let mut shares: Vec<_> =
            shares.iter().map(|share| (share, lead(share))).enumerate().collect();
        // Copies read the whole, so they come before any sub-buffer.
        shares.sort_by_key(|(_, (_, lead))| lead.is_some());

        let mut pieces = vec![None; shares.len()];
        for (number, ((queue, bytes), lead)) in shares {
            let (user, timeline) = (queue.context(), queue.timeline());
            let memory = Arc::new(match lead {
                None => Allocation::new(user, bytes.len(), None)?,
                Some(lead) => user.check(
                    "make a sub-buffer",
                    whole.sub_buffer(user, bytes.start - lead..bytes.end),
                )?,
            });
            parts.push(Part {
                memory: memory.clone(),
                copy_of: lead.is_none().then_some(bytes.start),
            });
            if lead.is_none() {
                user.copy(timeline, (whole, bytes.start), (&memory, 0), bytes.len())?;
            } else if !Arc::ptr_eq(user, context) {
                user.check("move a sub-buffer", user.migrate(timeline, &memory))?;
            }
            pieces[number] = Some((memory, lead.unwrap_or(0)));
        }
        Ok(pieces.into_iter().flatten().collect())
    }
}

/// How many bytes before the range `bytes` a sub-buffer for `context` would start, in order to be
/// aligned. Gives nothing if there can be no sub-buffer, so that the part must be a copy.
fn lead_of(
    whole: &Allocation,
    context: &Context,
    bytes: &Range<usize>,
    element_bytes: usize,
) -> Option<usize> {
    if bytes.is_empty() || !context.is_sibling(whole.context()) {
        return None;
    }
    match context.info().region_alignment.max(whole.context().info().region_alignment) {
        // Such sub-buffers are only pointers, so they may overlap.
        1 => (0..=bytes.start)
            .step_by(element_bytes)
            .find(|lead| (bytes.start - lead).is_multiple_of(VECTOR_BYTES)),
        alignment => bytes.start.is_multiple_of(alignment.max(VECTOR_BYTES)).then_some(0),
    }
}

impl Allocation {
    fn sub_buffer(&self, context: &Arc<Context>, bytes: Range<usize>) -> hal::Result<Self> {
        // Kernels may read the whole word around an element.
        let end = bytes.end.next_multiple_of(4).min(self.buffer().byte_len());
        let buffer = context.driver.sub_buffer((self.buffer(), bytes.start), end - bytes.start)?;
        let sub_buffer = Self::of(context, buffer.into(), bytes.len(), Ownership::Borrowed);
        sub_buffer.history().lock().follow(&self.history().lock());
        Ok(sub_buffer)
    }

    /// Orders later uses of the whole after the uses of its sub-buffers.
    pub(in crate::runtime) fn follow_parts(&self, parts: &[Part]) {
        for part in parts.iter().filter(|part| part.copy_of.is_none()) {
            self.history().lock().follow(&part.memory.history().lock());
        }
    }

    /// Takes the parts back into the whole, on a timeline of the whole's device.
    #[cold]
    pub(super) fn join(&self, timeline: &Timeline) -> Result<()> {
        let context = self.context();
        let mut parts = self.parts.lock();
        // Some drivers lose another device's writes to a sub-buffer unless it is moved back.
        for Part { memory, .. } in parts.iter().filter(|part| part.copy_of.is_none()) {
            if !Arc::ptr_eq(memory.context(), context) {
                context.check("move a sub-buffer back", context.migrate(timeline, memory))?;
            }
        }
        self.follow_parts(&parts);
        if !parts.is_empty() {
            // One event now stands for those of all the parts, which would otherwise pile up with
            // each split.
            context
                .check("join an array's parts", context.take_turn(timeline, self, Use::Write))?;
        }
        for Part { memory, copy_of } in
            parts.iter().filter(|part| part.memory.is_written.load(Relaxed))
        {
            self.is_written.store(true, Relaxed);
            if let Some(start) = *copy_of {
                context.copy(timeline, (memory, 0), (self, start), memory.byte_len())?;
            }
        }
        parts.clear();
        self.is_split.store(false, Release);
        Ok(())
    }

    /// Waits for every device that may be using it, for when ordering by events has failed.
    pub(super) fn finish_users(&self) {
        let parts = self.parts.lock();
        for context in parts.iter().map(|part| part.memory.context()).chain([self.context()]) {
            let _ = context.finish();
        }
    }
}

impl Context {
    fn migrate(&self, timeline: &Timeline, memory: &Allocation) -> hal::Result<()> {
        // SAFETY: `submit` orders it as a write.
        let enqueue = || unsafe { self.driver.migrate(&timeline.queue, memory.buffer()) };
        self.submit(timeline, &[(memory, Use::Write)], enqueue)
    }
}
