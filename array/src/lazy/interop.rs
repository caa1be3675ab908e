//! Exports arrays to other libraries, and imports theirs.

use super::array::Array;
use super::graph::Graph;
use super::node::exported_among;
use super::sharing::Sharing;
use crate::error::ensure;
use crate::layout::Layout;
use crate::runtime::Use;
use crate::term::Storage;
use crate::{Api, DlPack, Foreign, Queue, Result};
use cluda_kernels::ir::Type;
use std::ffi::c_void;

/// Who is to use an exported array first.
#[derive(Clone, Copy)]
pub enum Consumer {
    /// The host, or a stream that is not known. The export waits.
    Any,
    CudaStream(*mut c_void),
}

// SAFETY: a stream is not tied to a thread.
unsafe impl Send for Consumer {}

impl Array {
    /// Stores the array, and marks its variable as exported.
    fn export(&self) -> Result<Storage> {
        let (mut graph, own) = (Graph::lock_and_trim()?, self.elements());
        let storage = graph.open_all_for_writing(&own)?;
        storage.queue().take_turn(storage.allocation(), Use::Write)?;
        if !matches!(own.node.state().sharing, Sharing::Exported(_)) {
            own.node.state().sharing = Sharing::exported(own.queue.device())?;
        }
        storage.allocation().escape();
        exported_among([&own.node].into_iter()).in_turn(&own.queue, || Ok(()))?;
        Ok(storage)
    }

    /// A tensor over the array's memory.
    ///
    /// # Safety
    /// A consumer's stream is valid during the call.
    pub unsafe fn to_dlpack(&self, consumer: Consumer) -> Result<DlPack> {
        let storage = self.export()?;
        let tensor = match consumer {
            Consumer::Any => DlPack::export(&storage)?,
            Consumer::CudaStream(stream) => {
                // SAFETY: the caller vouches for the stream, and this queue is dropped at once.
                unsafe { Queue::adopt_cuda_on(storage.queue().device(), stream) }?
                    .take_turn(storage.allocation(), Use::Write)?;
                DlPack::export_for(&storage, storage.queue())?
            }
        };
        Ok(if self.is_writable() { tensor } else { tensor.read_only() })
    }

    /// The `CUdeviceptr` of the element whose indices are all zero. It is ready on the legacy default stream.
    pub fn cuda_pointer(&self) -> Result<u64> {
        let device = self.queue().device();
        ensure!(device.info().id.api == Api::Cuda, Unsupported, "{device} is not a CUDA device");
        let storage = self.export()?;
        Ok(storage.allocation().buffer().raw().wrapping_byte_add(storage.byte_offset()) as u64)
    }

    /// An array over a tensor's memory. It is read-only if the tensor is, or if its elements overlap.
    pub fn from_dlpack(queue: &Queue, tensor: DlPack) -> Result<Self> {
        let (ty, is_read_only) = (tensor.element_type()?, tensor.is_read_only());
        let storage = tensor.import(queue.clone(), ty, Use::Read)?;
        let array = Self::imported(storage)?;
        Ok(if is_read_only { array.read_only() } else { array })
    }

    /// An array over CUDA memory, with strides in elements. `owner` is dropped once the device has finished with it.
    ///
    /// # Safety
    /// `address` is that of the element whose indices are all zero, and `owner` keeps every element alive.
    pub unsafe fn from_cuda_pointer(
        queue: &Queue,
        address: u64,
        ty: Type,
        (shape, strides): (&[usize], &[isize]),
        owner: impl Send + 'static,
    ) -> Result<Self> {
        ensure!(
            shape.len() == strides.len(),
            Shape,
            "the strides {strides:?} do not match the shape {shape:?}"
        );
        let layout = Layout::strided(shape, strides)?;
        let bytes = if layout.len() == 0 { 0 } else { layout.span().len() * ty.size() };
        let lowest = address.wrapping_sub((layout.offset() as usize * ty.size()) as u64);
        let memory = Foreign::cuda(lowest, bytes).on_release(move |_| drop(owner));
        // SAFETY: the caller vouches for the memory.
        Self::imported(unsafe { memory.wrap(queue.clone(), ty, layout) }?)
    }

    fn imported(storage: Storage) -> Result<Self> {
        let is_read_only = storage.layout().may_overlap();
        let sharing = Sharing::exported(storage.queue().device())?;
        let array = Self::stored(storage);
        array.node().state().sharing = sharing;
        Ok(if is_read_only { array.read_only() } else { array })
    }
}
