//! One closure's use of a graphics buffer.

use crate::backend::SharedMemory;
use crate::error::{ensure, finally};
use crate::layout::Layout;
use crate::runtime::check_not_recording;
use crate::term::Storage;
use crate::{ArrayViewMut, Element, Order, Queue, Result};
use cluda_kernels::plan::VECTOR_BYTES;
use std::marker::PhantomData;

/// Checks that work on a queue runs now, as whatever a graphics API is to wait for must.
pub(super) fn check_is_live(queue: &Queue) -> Result<()> {
    check_not_recording("sharing with graphics")?;
    queue.context().check("share with graphics", queue.timeline().check_not_captured())
}

/// An array that fits at the start of a buffer.
pub(super) struct Turn<T> {
    queue: Queue,
    layout: Layout,
    marker: PhantomData<T>,
}

impl<T: Element> Turn<T> {
    pub(super) fn new(queue: &Queue, shape: &[usize], buffer_bytes: usize) -> Result<Self> {
        check_is_live(queue)?;
        let layout = Layout::contiguous(shape, Order::C)?;
        let turn = Self { queue: queue.clone(), layout, marker: PhantomData };
        ensure!(
            turn.byte_len() <= buffer_bytes,
            Shape,
            "the shape {shape:?} of {} needs {} bytes, but the buffer has {buffer_bytes}",
            T::TYPE.name(),
            turn.byte_len()
        );
        Ok(turn)
    }

    pub(super) fn byte_len(&self) -> usize {
        self.layout.len().saturating_mul(size_of::<T>())
    }

    /// Lends the buffer itself.
    ///
    /// # Safety
    /// It is the queue's device's, and nothing else uses it meanwhile.
    pub(super) unsafe fn in_place<R>(
        &self,
        shared: &SharedMemory,
        f: impl FnOnce(ArrayViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller vouches for the buffer, and the view cannot outlive the closure.
        let memory = unsafe { self.queue.acquire(shared) }?;
        let lend = || {
            ensure!(
                self.byte_len() <= memory.byte_len(),
                Shape,
                "the buffer has shrunk to {} bytes",
                memory.byte_len()
            );
            // Where devices have pointers, kernels expect an array to start where a vector can.
            let is_aligned = self.queue.device().info().region_alignment > 1
                || memory.buffer().raw().addr().is_multiple_of(VECTOR_BYTES);
            ensure!(is_aligned, Unsupported, "the driver has not aligned the buffer for vectors");
            let (layout, queue) = (self.layout.clone(), self.queue.clone());
            f(ArrayViewMut::new(Storage::new(memory.clone(), layout, T::TYPE, queue)))
        };
        // SAFETY: it has just been acquired, and the view has gone.
        finally(lend, || unsafe { self.queue.release(shared, &memory) })
    }

    /// Lends a copy of some bytes that start with the array's, and copies that back over them.
    #[cfg(any(feature = "opengl", feature = "wgpu-31"))]
    pub(super) fn through_copy<R>(
        &self,
        bytes: &mut [u8],
        f: impl FnOnce(ArrayViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        use crate::ops::transfer;

        let bytes = &mut bytes[..self.byte_len()];
        let copy = Storage::uninit(&self.queue, T::TYPE, self.layout.shape())?;
        transfer::upload(&copy, bytes)?;
        finally(|| f(ArrayViewMut::new(copy.clone())), || transfer::download(&copy, bytes))
    }
}
