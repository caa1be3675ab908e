//! Elements in memory, whether that exists or a schedule will allocate it.

use super::{Kind, Term, Terms};
use crate::error::ensure;
use crate::layout::Layout;
use crate::runtime::{Allocation, Buffer};
use crate::{Order, Result};
use cluda_kernels::ir::Type;
use std::sync::Arc;

/// What a term reads or writes.
#[derive(Clone)]
pub(crate) enum Memory {
    Allocated(Arc<Allocation>),
    /// A buffer of the schedule that is being built. A term that has one means nothing outside that schedule.
    Planned(Arc<PlannedMemory>),
}

pub(crate) struct PlannedMemory {
    pub(crate) buffer: Buffer,
    byte_len: usize,
}

impl Memory {
    pub(super) fn planned(buffer: Buffer, byte_len: usize) -> Self {
        Self::Planned(Arc::new(PlannedMemory { buffer, byte_len }))
    }

    #[inline]
    pub(crate) fn byte_len(&self) -> usize {
        match self {
            Self::Allocated(allocation) => allocation.byte_len(),
            Self::Planned(planned) => planned.byte_len,
        }
    }
}

impl PartialEq for Memory {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Allocated(own), Self::Allocated(other)) => Arc::ptr_eq(own, other),
            (Self::Planned(own), Self::Planned(other)) => own.buffer == other.buffer,
            _ => false,
        }
    }
}

/// Some elements of some memory. The layout always lies within the memory.
#[derive(Clone)]
pub(crate) struct View {
    memory: Memory,
    layout: Layout,
    ty: Type,
}

impl View {
    /// # Panics
    /// If the layout reaches outside the memory.
    pub(crate) fn new(memory: Memory, layout: Layout, ty: Type) -> Self {
        let span = layout.span();
        let end = (span.end as usize).saturating_mul(ty.size());
        assert!(
            (span.start >= 0 && end <= memory.byte_len()) || layout.len() == 0,
            "{layout:?} reaches outside its memory"
        );
        Self { memory, layout, ty }
    }

    /// All of some new memory, which `allocate` is asked for by its size in bytes.
    #[inline]
    pub(super) fn filling(
        ty: Type,
        shape: &[usize],
        order: Order,
        allocate: impl FnOnce(usize) -> Result<Memory>,
    ) -> Result<Self> {
        let layout = Layout::contiguous(shape, order)?;
        let byte_len = layout.len().saturating_mul(ty.size());
        ensure!(
            byte_len <= isize::MAX as usize,
            Shape,
            "the shape {shape:?} is too large: its size overflows"
        );
        Ok(Self { memory: allocate(byte_len)?, layout, ty })
    }

    /// All of a schedule's buffer, in row-major order.
    pub(crate) fn planned(buffer: Buffer, ty: Type, shape: &[usize]) -> Result<Self> {
        Self::filling(ty, shape, Order::C, |byte_len| Ok(Memory::planned(buffer, byte_len)))
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn ty(&self) -> Type {
        self.ty
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.len()
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.len() * self.ty.size()
    }

    /// Another view of the same memory. `layout` must be derived from this view's, or the result
    /// could overlap a view that is borrowed elsewhere.
    ///
    /// # Panics
    /// If it reaches outside the memory.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self::new(self.memory.clone(), layout, self.ty)
    }

    /// `len` points of an axis, from `first` on.
    ///
    /// # Panics
    /// Unless they all exist.
    pub(crate) fn narrowed(&self, axis: usize, first: usize, len: usize) -> Self {
        self.with_layout(self.layout.clone().narrowed(axis, first, len, 1))
    }

    /// The same elements, in row-major order, under another shape.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.with_layout(self.layout.reshaped(shape)?))
    }
}

/// A load.
impl From<View> for Term {
    #[inline]
    fn from(View { memory, layout, ty }: View) -> Self {
        Self::new(Kind::Load(memory, layout), ty, Terms::new())
    }
}
