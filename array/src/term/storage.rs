//! The untyped core of arrays and views.

use crate::error::ensure;
use crate::layout::Layout;
use crate::runtime::Allocation;
use crate::{Order, Queue, Result};
use cluda_kernels::ir::Type;
use std::sync::Arc;

/// Some elements of an allocation, and the queue to use them on. Its layout always lies within the memory.
#[derive(Clone)]
pub(crate) struct Storage {
    memory: Arc<Allocation>,
    layout: Layout,
    ty: Type,
    queue: Queue,
}

impl Storage {
    /// # Panics
    /// If the layout reaches outside the memory.
    pub(crate) fn new(memory: Arc<Allocation>, layout: Layout, ty: Type, queue: Queue) -> Self {
        Self { memory, layout, ty, queue }.checked()
    }

    fn checked(self) -> Self {
        let span = self.layout.span();
        let end = (span.end as usize).saturating_mul(self.ty.size());
        assert!(
            (span.start >= 0 && end <= self.memory.byte_len()) || self.len() == 0,
            "{:?} reaches outside its memory",
            self.layout
        );
        self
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
        let layout = Layout::contiguous(shape, order)?;
        let byte_len = layout.len().saturating_mul(ty.size());
        ensure!(
            byte_len <= isize::MAX as usize,
            Shape,
            "the shape {shape:?} is too large: its size overflows"
        );
        let memory = queue.allocate(byte_len, flags)?;
        Ok(Self { memory, layout, ty, queue: queue.clone() })
    }

    pub(crate) fn memory(&self) -> &Arc<Allocation> {
        &self.memory
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn ty(&self) -> Type {
        self.ty
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.queue
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.len()
    }

    pub(crate) fn byte_offset(&self) -> usize {
        self.layout.offset().max(0) as usize * self.ty.size()
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.len() * self.ty.size()
    }

    /// Where its first element is.
    pub(crate) fn start(&self) -> (&Arc<Allocation>, usize) {
        (&self.memory, self.byte_offset())
    }

    /// The same elements, to be used on another queue.
    pub(crate) fn on(self, queue: &Queue) -> Self {
        Self { queue: queue.clone(), ..self }
    }

    /// A view of the same memory. To keep clear of other views, `layout` must be made from this one's.
    ///
    /// # Panics
    /// If it reaches outside the memory.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        self.with_type(self.ty, layout)
    }

    /// Like [`with_layout`](Self::with_layout), with offsets that count elements of another type.
    pub(crate) fn with_type(&self, ty: Type, layout: Layout) -> Self {
        Self::new(self.memory.clone(), layout, ty, self.queue.clone())
    }

    /// A view of `len` points of an axis, from `first` on.
    ///
    /// # Panics
    /// Unless they all exist.
    pub(crate) fn narrowed(&self, axis: usize, first: usize, len: usize) -> Self {
        self.with_layout(self.layout.clone().narrowed(axis, first, len, 1))
    }

    /// A view of the same elements, in row-major order, under another shape.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.with_layout(self.layout.reshaped(shape)?))
    }
}
