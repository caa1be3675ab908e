//! Takes turns with a graphics API at its memory.

use crate::Result;
use crate::backend::SharedMemory;
use crate::runtime::allocation::{Allocation, Ownership};
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use std::sync::Arc;

impl Queue {
    /// Takes the memory from the graphics API, for later commands on any queue.
    ///
    /// # Safety
    /// It is this device's, and not taken already. The result is not used once it has been released.
    pub(crate) unsafe fn acquire(&self, shared: &SharedMemory) -> Result<Arc<Allocation>> {
        let context = self.context();
        // SAFETY: the caller keeps the same contract.
        let buffer = unsafe { shared.acquire(&self.timeline().queue) };
        let buffer = context.check("take memory from graphics", buffer)?;
        let byte_len = buffer.byte_len();
        let memory = Allocation::of(context, buffer.into(), byte_len, Ownership::Borrowed);
        if let Err(error) = self.take_turn(&memory, Use::Write) {
            // SAFETY: it has been taken, and nothing has used it.
            let _ = unsafe { shared.release(&self.timeline().queue) };
            return Err(error);
        }
        Ok(Arc::new(memory))
    }

    /// Gives the memory back after its uses on every queue, without waiting for them.
    ///
    /// # Safety
    /// It came from acquiring `shared`, and is not used again.
    pub(crate) unsafe fn release(&self, shared: &SharedMemory, memory: &Allocation) -> Result<()> {
        let ordered = self.take_turn(memory, Use::Write).inspect_err(|_| memory.finish_users());
        // SAFETY: every use comes before this point.
        let released = unsafe { shared.release(&self.timeline().queue) };
        ordered.and(self.context().check("give memory back to graphics", released))
    }
}
