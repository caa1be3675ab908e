//! Where a launch goes: to the device, into a replay's recording, or into a graph that another library is capturing.
//!
//! The three differ in how they keep memory alive, and in where a kernel's status words come from.

use super::launch::{Dispatch, STATUS_WORD_BYTES};
use crate::Result;
use crate::backend::Driver;
use crate::error::ensure;
use crate::runtime::allocation::Allocation;
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use crate::runtime::recorder;
use std::sync::Arc;

pub(super) trait Sink {
    /// # Safety
    /// The arguments match the kernel, which touches only the memory in its uses, as they say.
    unsafe fn launch(&self, queue: &Queue, dispatch: &Dispatch<'_>) -> Result<()>;
}

impl Queue {
    /// Where this thread's launches on it go at present.
    #[inline]
    pub(super) fn sink(&self) -> Result<&'static dyn Sink> {
        if recorder::is_active() {
            return Ok(&Recorded);
        }
        let is_captured = self.context().check("launch a kernel", self.timeline().is_captured())?;
        Ok(if is_captured { &Captured } else { &Live })
    }

    /// Memory for what this queue will write. `byte_len` is at most `isize::MAX`, and flags are the driver's.
    #[inline]
    pub(crate) fn allocate(&self, byte_len: usize, flags: Option<u64>) -> Result<Arc<Allocation>> {
        if recorder::is_active() {
            // Flags are for what the host does with memory, which it can never do with a recording's.
            return recorder::with(|recording| recording.allocate(self.context(), byte_len));
        }
        Allocation::new(self.context(), byte_len, flags).map(Arc::new)
    }
}

/// Launches share their timeline's status words, and each tags them with a new epoch.
struct Live;

impl Sink for Live {
    unsafe fn launch(&self, queue: &Queue, dispatch: &Dispatch<'_>) -> Result<()> {
        let (driver, timeline) = (&queue.context().driver, queue.timeline());
        // SAFETY: the caller vouches for the arguments, and `submit` orders the launch.
        queue.submit(dispatch, dispatch.uses, || unsafe {
            let Some(status) = dispatch.status else {
                return dispatch.enqueue(queue, dispatch.arguments);
            };
            let mut shared = timeline.backlog.tile_status.lock();
            let words = shared.next(driver, &timeline.queue, status.words)?;
            status.with_arguments(dispatch.arguments, words, |all| dispatch.enqueue(queue, all))
        })
    }
}

/// Launches share the recording's status words, which each run clears.
struct Recorded;

impl Sink for Recorded {
    unsafe fn launch(&self, queue: &Queue, dispatch: &Dispatch<'_>) -> Result<()> {
        let &Dispatch { label, kernel, grid, arguments, uses, status, .. } = dispatch;
        recorder::with(|recording| {
            let Some(status) = status else {
                return recording.launch(queue.context(), label, kernel, *grid, arguments, uses);
            };
            let (words, epoch) = recording.status(status.words)?;

            let uses = [uses, &[(&words, Use::Write)]].concat();
            status.with_arguments(arguments, (words.buffer(), epoch), |all| {
                recording.launch(queue.context(), label, kernel, *grid, all, &uses)
            })
        })
    }
}

/// Each run of a graph repeats the same epoch, so a launch has status words of its own, which the graph clears first.
struct Captured;

impl Sink for Captured {
    unsafe fn launch(&self, queue: &Queue, dispatch: &Dispatch<'_>) -> Result<()> {
        // A generator's position is an argument of the kernel, which the graph would freeze.
        ensure!(
            !dispatch.draws_random_values,
            Invalid,
            "the queue is being captured into a CUDA graph, whose every launch would repeat a random expression's \
             values: capture work that reads an array, and refill that before each launch, as in \
             `noise.assign(random.normal(shape))`, or give the generator to `Replay::record`"
        );
        let (context, timeline) = (queue.context(), queue.timeline());
        context.check(
            "capture a kernel",
            context.keep_with_graph(timeline, dispatch.kernel.clone()),
        )?;
        let Some(status) = dispatch.status else {
            // SAFETY: the caller keeps the same contract.
            return unsafe { Live.launch(queue, dispatch) };
        };
        let words = queue.allocate(STATUS_WORD_BYTES * status.words, None)?;
        let uses = [dispatch.uses, &[(&words, Use::Write)]].concat();
        // SAFETY: the caller vouches for the arguments, and `submit` orders both commands.
        queue.submit(dispatch, &uses, || unsafe {
            context.driver.clear(&timeline.queue, words.buffer())?;
            status.with_arguments(dispatch.arguments, (words.buffer(), 1), |all| {
                dispatch.enqueue(queue, all)
            })
        })
    }
}
