//! The untyped core of arrays and views.

use crate::error::ensure;
use crate::expr::{Formula, Term};
use crate::layout::{Layout, Order};
use crate::runtime::Allocation;
use crate::{Queue, Result, engine};
use cluda_kernels::Type;
use std::{borrow::Cow, sync::Arc};

/// Some elements of an allocation, and the queue to use them on. The layout lies within the memory.
#[derive(Clone)]
pub(crate) struct Storage {
    pub(crate) memory: Arc<Allocation>,
    pub(crate) layout: Layout,
    pub(crate) ty: Type,
    pub(crate) queue: Queue,
}

impl Storage {
    /// New memory, which must be written in full before a user sees it.
    pub(crate) fn uninit(queue: Queue, ty: Type, shape: &[usize], order: Order) -> Result<Self> {
        Self::uninit_with_flags(queue, ty, shape, order, None)
    }

    #[inline]
    pub(crate) fn uninit_with_flags(
        queue: Queue,
        ty: Type,
        shape: &[usize],
        order: Order,
        flags: Option<u64>,
    ) -> Result<Self> {
        let layout = Layout::contiguous(shape, order)?;
        let bytes =
            layout.len().checked_mul(ty.size()).filter(|&bytes| bytes <= isize::MAX as usize);
        ensure!(bytes.is_some(), Shape, "the shape {shape:?} is too large: its size overflows");
        let memory = Arc::new(Allocation::new(queue.context(), bytes.unwrap_or_default(), flags)?);
        Ok(Self { memory, layout, ty, queue })
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// A view of the same memory. `layout` must be a view of this one's.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { memory: self.memory.clone(), layout, ty: self.ty, queue: self.queue.clone() }
    }

    pub(crate) fn formula(&self) -> Formula {
        Formula::new(Term::load(self), self.shape(), Some(self.queue.clone()))
    }

    /// The queue for an operation that writes this and reads `source`.
    pub(crate) fn queue_with(&self, source: &Formula) -> Result<Queue> {
        source.queue.iter().try_fold(self.queue.clone(), Queue::join)
    }

    pub(crate) fn byte_offset(&self) -> usize {
        self.layout.offset().max(0) as usize * self.ty.size()
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.layout.len() * self.ty.size()
    }

    /// Where its first element is.
    pub(crate) fn start(&self) -> (&Allocation, usize) {
        (&self.memory, self.byte_offset())
    }

    /// Itself if its elements lie in row-major order with no gaps, and otherwise such a copy.
    pub(crate) fn packed(&self) -> Result<Cow<'_, Self>> {
        match self.layout.is_contiguous(Order::C) {
            true => Ok(Cow::Borrowed(self)),
            false => self.formula().eval(Order::C).map(Cow::Owned),
        }
    }

    /// Overwrites the elements with what `fill` writes to all of some that are packed.
    pub(crate) fn write_packed(&self, fill: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        if self.layout.is_contiguous(Order::C) {
            return fill(self);
        }
        let staged = Self::uninit(self.queue.clone(), self.ty, self.shape(), Order::C)?;
        fill(&staged)?;
        engine::assign(&self.queue, &[self], &mut [Term::load(&staged)])
    }

    /// Copies the elements to the host, in row-major order. `to` has their size.
    pub(crate) fn download(&self, to: &mut [u8]) -> Result<()> {
        if to.is_empty() { Ok(()) } else { self.queue.read(self.packed()?.start(), to) }
    }

    /// Overwrites the elements from the host, in row-major order. `from` has their size.
    pub(crate) fn upload(&self, from: &[u8]) -> Result<()> {
        if from.is_empty() {
            Ok(())
        } else {
            self.write_packed(|to| self.queue.write(to.start(), from))
        }
    }
}
