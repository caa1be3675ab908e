//! The untyped core of arrays and their views.

use super::view::{Memory, View};
use crate::layout::Layout;
use crate::runtime::Allocation;
use crate::{Order, Queue, Result};
use cluda_kernels::ir::Type;
use std::ops::Deref;
use std::sync::Arc;

/// A [`View`] of memory that has been allocated, and the queue to use it on.
#[derive(Clone)]
pub(crate) struct Storage {
    view: View,
    queue: Queue,
}

impl Storage {
    /// # Panics
    /// If the layout reaches outside the memory.
    pub(crate) fn new(memory: Arc<Allocation>, layout: Layout, ty: Type, queue: Queue) -> Self {
        Self { view: View::new(Memory::Allocated(memory), layout, ty), queue }
    }

    /// New memory in row-major order, which must be written in full before a user sees it.
    pub(crate) fn uninit(queue: &Queue, ty: Type, shape: &[usize]) -> Result<Self> {
        Self::uninit_with(queue, ty, shape, Order::C, None)
    }

    /// Like [`uninit`](Self::uninit), in either order, and perhaps with the driver's flags.
    #[inline]
    pub(crate) fn uninit_with(
        queue: &Queue,
        ty: Type,
        shape: &[usize],
        order: Order,
        flags: Option<u64>,
    ) -> Result<Self> {
        let allocate = |byte_len| queue.allocate(byte_len, flags).map(Memory::Allocated);
        Ok(Self { view: View::filling(ty, shape, order, allocate)?, queue: queue.clone() })
    }

    #[inline]
    pub(super) fn into_parts(self) -> (View, Queue) {
        (self.view, self.queue)
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    pub(crate) fn allocation(&self) -> &Arc<Allocation> {
        match self.view.memory() {
            Memory::Allocated(allocation) => allocation,
            Memory::Planned(_) => unreachable!("storage is only made of allocations"),
        }
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.queue
    }

    pub(crate) fn byte_offset(&self) -> usize {
        self.layout().offset().max(0) as usize * self.ty().size()
    }

    /// Where its first element is.
    pub(crate) fn start(&self) -> (&Arc<Allocation>, usize) {
        (self.allocation(), self.byte_offset())
    }

    /// The same elements, to be used on another queue.
    pub(crate) fn on(self, queue: &Queue) -> Self {
        Self { queue: queue.clone(), ..self }
    }

    /// As [`View::with_layout`].
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        self.with_type(self.ty(), layout)
    }

    /// Like [`with_layout`](Self::with_layout), with offsets that count elements of another type.
    pub(crate) fn with_type(&self, ty: Type, layout: Layout) -> Self {
        Self::new(self.allocation().clone(), layout, ty, self.queue.clone())
    }

    /// As [`View::narrowed`].
    pub(crate) fn narrowed(&self, axis: usize, first: usize, len: usize) -> Self {
        Self { view: self.view.narrowed(axis, first, len), queue: self.queue.clone() }
    }

    /// As [`View::reshaped`].
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        Ok(Self { view: self.view.reshaped(shape)?, queue: self.queue.clone() })
    }
}

impl Deref for Storage {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}
