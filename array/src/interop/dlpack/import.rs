//! Turns DLPack tensors into arrays.

use super::DlPack;
use super::abi::{self, Tensor};
use crate::error::{ensure, error};
use crate::layout::{Layout, MAX_RANK};
use crate::runtime::Use;
use crate::term::Storage;
use crate::{Array, ArrayView, Element, Foreign, Order, Queue, Refused, Result};
use cluda_kernels::ir::Type;

impl<T: Element> Array<T> {
    /// An array over a DLPack tensor's memory, with its shape and strides. Nothing is copied. The tensor
    /// is deleted as [foreign memory](Foreign::on_release) is released.
    ///
    /// Give the producer this queue's [`cuda_stream`](Queue::cuda_stream), so that its work comes first.
    ///
    /// # Errors
    /// If the type is not `T`, or the device cannot reach the memory. If the tensor is read-only or its
    /// elements overlap, it can only be an [`ArrayView`](ArrayView::from_dlpack).
    pub fn from_dlpack(on: impl Into<Queue>, tensor: DlPack) -> Result<Self, Refused<DlPack>> {
        tensor.import(on.into(), T::TYPE, Use::Write).map(Self::new)
    }
}

impl<T: Element> ArrayView<'static, T> {
    /// Like [`Array::from_dlpack`], for reading only. The tensor is deleted after the view's last clone.
    ///
    /// # Errors
    /// If the type is not `T`, or the device cannot reach the memory.
    pub fn from_dlpack(on: impl Into<Queue>, tensor: DlPack) -> Result<Self, Refused<DlPack>> {
        tensor.import(on.into(), T::TYPE, Use::Read).map(Self::new)
    }
}

impl DlPack {
    /// Where its elements are, counting from the lowest.
    fn layout(&self) -> Result<Layout> {
        let Tensor { ndim, shape, strides, .. } = self.managed().tensor;
        ensure!(
            (0..=MAX_RANK as i32).contains(&ndim),
            Shape,
            "an array can have {MAX_RANK} axes at most, not {ndim}"
        );
        // SAFETY: a valid tensor has a number for each axis.
        let read =
            |numbers: *const i64| (0..ndim as usize).map(move |axis| unsafe { *numbers.add(axis) });
        let shape: Vec<_> =
            read(shape).map(|extent| extent.try_into().unwrap_or(usize::MAX)).collect();
        if strides.is_null() || shape.contains(&0) {
            return Layout::contiguous(&shape, Order::C);
        }
        Layout::strided(&shape, &read(strides).map(|stride| stride as isize).collect::<Vec<_>>())
    }

    fn writable_layout(&self) -> Result<Layout> {
        let (layout, advice) = (self.layout()?, "import it with `ArrayView::from_dlpack`");
        ensure!(!self.is_read_only(), Invalid, "the DLPack tensor is read-only: {advice}");
        ensure!(
            !layout.may_overlap(),
            Invalid,
            "the DLPack tensor's strides {:?} repeat elements: {advice}",
            layout.strides()
        );
        Ok(layout)
    }

    /// Its memory as elements of the type `ty`, which it must hold, for reading alone or for writing too.
    pub(crate) fn import(
        self,
        queue: Queue,
        ty: Type,
        usage: Use,
    ) -> Result<Storage, Refused<Self>> {
        let layout = if usage == Use::Write { Self::writable_layout } else { Self::layout };
        // SAFETY: the memory is given the tensor to keep.
        let wrap = |tensor: &Self| unsafe { tensor.wrap(queue, ty, layout(tensor)?) };
        let (tensor, storage) = Refused::unless(self, wrap)?;
        storage.allocation().keep_until_returned(tensor);
        Ok(storage)
    }

    /// # Safety
    /// The tensor outlives the result's use of its memory, and has no other use.
    unsafe fn wrap(&self, queue: Queue, ty: Type, layout: Layout) -> Result<Storage> {
        let (Tensor { data, device_type, dtype, byte_offset, .. }, size) =
            (self.managed().tensor, ty.size());
        ensure!(
            self.has_type(ty),
            Invalid,
            "the DLPack tensor holds {}, not {}",
            dtype.name(),
            ty.name()
        );
        let bytes = if layout.len() == 0 { 0 } else { layout.span().len() * size };
        let lowest = (byte_offset as isize).wrapping_sub(layout.offset() * size as isize);
        let (memory, first) = match device_type {
            abi::CUDA | abi::CUDA_MANAGED => {
                (Foreign::cuda(data.wrapping_byte_offset(lowest) as u64, bytes), 0)
            }
            abi::CPU | abi::CUDA_HOST => {
                (Foreign::host(data.wrapping_byte_offset(lowest), bytes), 0)
            }
            // An empty tensor may have no buffer.
            abi::OPENCL if bytes == 0 => (Foreign::host(std::ptr::null_mut(), 0), 0),
            abi::OPENCL => {
                ensure!(
                    (0..isize::MAX / 2).contains(&lowest) && lowest % size as isize == 0,
                    Invalid,
                    "the DLPack tensor's elements cannot start {lowest} bytes into a buffer"
                );
                (Foreign::opencl(data), lowest as usize / size)
            }
            _ => {
                return Err(error!(
                    Unsupported,
                    "cannot use a DLPack tensor on a device of the type {device_type}"
                ));
            }
        };
        if let Some(other) = self.ready_on.as_ref().filter(|&ready_on| *ready_on != queue) {
            other.finish()?;
        }
        // SAFETY: whoever made the tensor vouches for its memory until it is deleted.
        unsafe { memory.wrap(queue, ty, layout.shifted(first)) }
    }
}
