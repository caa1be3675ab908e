//! Memory whose address someone else has: another library, or a replay.
//!
//! Another library can read or write it unseen, for as long as the variable lasts, since some keep an address after they have
//! deleted its DLPack tensor. So each operation on it runs at once, and is ordered with that library's work. On CUDA that is work
//! on the legacy default stream, which CuPy, PyTorch and PETSc use unless they are told otherwise. Elsewhere the host waits.

use super::array::Array;
use super::graph::Graph;
use super::node::{Content, Node};
use crate::error::{ensure, error};
use crate::layout::Layout;
use crate::ops::evaluate::eval;
use crate::runtime::{Allocation, Use, is_recording, recorder};
use crate::term::{Formula, Storage};
use crate::{Api, Device, DlPack, Foreign, Queue, Result};
use cluda_kernels::ir::Type;
use std::ffi::c_void;
use std::sync::{Arc, Weak};

#[derive(Clone)]
pub(super) enum Sharing {
    Private,
    /// Replays have its address for as long as they keep this token, so its variable must keep the node.
    Fixed(Weak<()>),
    /// Another library has its address. On CUDA, this has the legacy default stream.
    Exported(Option<Queue>),
}

impl Sharing {
    pub(super) fn is_private(&self) -> bool {
        match self {
            Self::Private => true,
            Self::Fixed(token) => token.strong_count() == 0,
            Self::Exported(_) => false,
        }
    }

    /// Keeps a variable's node until the token is dropped.
    pub(super) fn fix(&mut self) -> Arc<()> {
        let known = if let Self::Fixed(token) = self { token.upgrade() } else { None };
        let token = known.unwrap_or_default();
        if self.is_private() {
            *self = Self::Fixed(Arc::downgrade(&token));
        }
        token
    }

    fn exported(device: &Device) -> Result<Self> {
        let is_cuda = device.info().id.api == Api::Cuda;
        // SAFETY: a default stream lasts as long as its context.
        let legacy = is_cuda.then(|| unsafe { Queue::adopt_cuda_on(device, std::ptr::null_mut()) });
        legacy.transpose().map(Self::Exported)
    }
}

/// The exported memory that an operation touches.
pub(super) struct Exported(Vec<(Arc<Allocation>, Option<Queue>)>);

pub(super) fn among<'a>(nodes: impl Iterator<Item = &'a Arc<Node>>) -> Exported {
    let exported = |node: &Arc<Node>| {
        let state = node.state();
        let (Sharing::Exported(legacy), Content::Stored(memory)) = (&state.sharing, &state.content)
        else {
            return None;
        };
        // A replay's state is claimed while it is recorded, and takes its turn at each run.
        if is_recording() && !memory.is_claimed() {
            recorder::spoil(error!(
                Invalid,
                "a replay cannot capture memory that another library shares: make it part of the state"
            ));
        }
        (!is_recording()).then(|| (memory.clone(), legacy.clone()))
    };
    Exported(nodes.filter_map(exported).collect())
}

impl Exported {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there are several allocations, which might then be the same memory, imported twice.
    pub(super) fn may_alias(&self) -> bool {
        self.0.iter().any(|(memory, _)| !Arc::ptr_eq(memory, &self.0[0].0))
    }

    /// A source for a write to some of this memory. It is copied if they [may alias](Self::may_alias).
    pub(super) fn unaliased(&self, source: Formula) -> Result<Formula> {
        if self.may_alias() && source.queue.is_some() {
            eval(source).map(Formula::from)
        } else {
            Ok(source)
        }
    }

    /// Puts some work on a queue, after what the other libraries have done so far and before what they do next.
    pub(super) fn in_turn<R>(
        &self,
        queue: &Queue,
        enqueue: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let mut on_cuda =
            self.0.iter().filter_map(|(memory, legacy)| Some((memory, legacy.as_ref()?)));
        let take_turn =
            |(memory, legacy): (&Arc<Allocation>, &Queue)| legacy.take_turn(memory, Use::Write);
        on_cuda.clone().try_for_each(take_turn)?;
        let result = enqueue()?;
        on_cuda.try_for_each(take_turn)?;
        if self.0.iter().any(|(_, legacy)| legacy.is_none()) {
            queue.finish()?;
        }
        Ok(result)
    }
}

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
        among([&own.node].into_iter()).in_turn(&own.queue, || Ok(()))?;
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
