//! Sequences of commands that a driver takes whole.

use crate::{Argument, Launch, Region, Result};

/// One command of a [`Graph`], on buffers `B` and kernels `K`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Command<'a, B, K> {
    /// As [`Queue::launch`](crate::Queue::launch).
    Launch(&'a K, Launch, Vec<Argument<'a, B>>),
    /// As [`Queue::copy`](crate::Queue::copy): from the first region to the second.
    Copy(Region<'a, B>, Region<'a, B>),
    /// Fills a region with zeros.
    Clear(Region<'a, B>),
}

/// Commands that run one after another, on queues `Q`, for the cost of one call. It keeps neither their buffers nor
/// their kernels alive.
pub trait Graph<Q>: Send + Sync + 'static {
    /// Enqueues all the commands.
    ///
    /// # Safety
    /// Their buffers and kernels are alive, and each command could be enqueued on this queue by itself.
    unsafe fn launch(&mut self, queue: &Q) -> Result<()>;
}
