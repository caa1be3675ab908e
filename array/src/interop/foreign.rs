//! Arrays over memory that something else owns.

use crate::element::Repairing;
use crate::error::{ensure, error, finally};
use crate::layout::Layout;
use crate::runtime::Owner;
use crate::term::Storage;
use crate::{Array, ArrayViewMut, Element, Order, Queue, Result};
use cluda_hal::ForeignMemory;
use cluda_kernels::ir::Type;
use cluda_kernels::plan::VECTOR_BYTES;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

/// Memory that another library owns, for an [`Array`] to use in place.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// # if device.info().id.api == cluda::Api::OpenCl && !device.info().shares_host_memory { return Ok(()) }
/// let mut values = vec![1.0f32; 1000];
/// let (tell, told) = std::sync::mpsc::channel();
/// let memory = Foreign::host(values.as_mut_ptr().cast(), 4000).on_release(move |written| tell.send(written).unwrap());
/// // SAFETY: `values` is left alone until `release`.
/// let mut x = unsafe { Array::<f32>::from_foreign(&device, memory, [1000]) }?;
/// x.cumsum_in_place(0)?;
/// x.release()?;
/// assert_eq!((told.try_recv(), values[999]), (Ok(true), 1000.0));
/// # Ok::<(), cluda::Error>(())
/// ```
#[must_use]
pub struct Foreign {
    memory: ForeignMemory,
    owner: Owner,
}

impl Foreign {
    /// Memory on a CUDA device, anywhere within an allocation.
    pub fn cuda(pointer: u64, bytes: usize) -> Self {
        Self { memory: ForeignMemory::Cuda(pointer, bytes), owner: Owner::default() }
    }

    /// A `cl_mem`, which must be a buffer in the device's [context](crate::Queue::adopt_opencl).
    pub fn opencl(mem: *mut c_void) -> Self {
        Self { memory: ForeignMemory::OpenCl(mem), owner: Owner::default() }
    }

    /// The host's memory. An OpenCL device reaches it if it
    /// [shares the host's memory](crate::DeviceInfo::shares_host_memory), from a multiple of 16 bytes. A
    /// CUDA device reaches it across the bus, and pins it meanwhile.
    pub fn host(pointer: *mut c_void, bytes: usize) -> Self {
        Self { memory: ForeignMemory::Host(pointer, bytes), owner: Owner::default() }
    }

    /// Adds what tells an owner that the device has finished with the memory, and whether it wrote any.
    ///
    /// It is called once, even if the memory is never wrapped. [`Array::release`] calls it on the calling
    /// thread. After a drop, it is called later, on another thread or when the device closes.
    /// [`Device::finish_releases`](crate::Device::finish_releases) waits for that.
    pub fn on_release(mut self, tell: impl FnOnce(bool) + Send + 'static) -> Self {
        let earlier = self.owner.tell.take();
        self.owner.tell = Some(Box::new(move |is_written| {
            if let Some(earlier) = earlier {
                earlier(is_written);
            }
            tell(is_written);
        }));
        self
    }

    /// Elements of the memory, whose offsets count from its start.
    ///
    /// # Safety
    /// As for [`Array::from_foreign`].
    pub(crate) unsafe fn wrap(self, queue: Queue, ty: Type, layout: Layout) -> Result<Storage> {
        let size = ty.size();
        let points_anywhere = queue.device().info().region_alignment == 1;
        // Kernels expect memory to start where a vector can, so it is taken to start that much earlier.
        let lead = match self.memory {
            ForeignMemory::Cuda(address, 1..) if points_anywhere => lead_of(address as usize, ty)?,
            ForeignMemory::Host(address, 1..) if points_anywhere => lead_of(address.addr(), ty)?,
            _ => 0,
        };
        // SAFETY: the caller vouches for the memory, and no layout reaches the lead.
        let memory = Arc::new(unsafe { queue.borrow(self.memory, lead * size, self.owner) }?);
        let needed =
            if layout.len() == 0 { 0 } else { (layout.span().end as usize).saturating_mul(size) };
        let room = memory.byte_len() - lead * size;
        if needed > room {
            queue.give_back(&memory)?;
            return Err(error!(
                Shape,
                "the shape {:?} of {} needs {needed} bytes, but the foreign memory has {room}",
                layout.shape(),
                ty.name()
            ));
        }
        Ok(Storage::new(memory, layout.shifted(lead), ty, queue))
    }
}

/// The fewest elements before an address that reach a multiple of a vector's size.
fn lead_of(address: usize, ty: Type) -> Result<usize> {
    let lead = (0..VECTOR_BYTES)
        .find(|lead| address.wrapping_sub(lead * ty.size()).is_multiple_of(VECTOR_BYTES));
    ensure!(lead.is_some(), Invalid, "the address {address:#x} is not aligned for {}", ty.name());
    Ok(lead.unwrap_or_default())
}

impl fmt::Debug for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Foreign").field(&self.memory).finish()
    }
}

impl<T: Element> Array<T> {
    /// An array over the start of foreign memory, in row-major order. Nothing is copied.
    ///
    /// # Safety
    /// A handle is valid. The memory is initialised, and nothing else uses it until its owner is told,
    /// apart from work that is already on the queue.
    ///
    /// # Errors
    /// If the driver does not know the memory as this device's, or it is too small or misaligned.
    pub unsafe fn from_foreign(
        on: impl Into<Queue>,
        memory: Foreign,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        let layout = Layout::contiguous(shape.as_ref(), Order::C)?;
        // SAFETY: the caller keeps the same contract.
        unsafe { memory.wrap(on.into(), T::TYPE, layout) }.map(Self::new)
    }

    /// Lends foreign memory to a closure. The device has finished with it, and its owner has been told,
    /// before this returns or unwinds.
    ///
    /// # Safety
    /// As for [`from_foreign`](Self::from_foreign).
    ///
    /// # Errors
    /// As for `from_foreign` and [`release`](Self::release), or the closure's own.
    pub unsafe fn with_foreign<R>(
        on: impl Into<Queue>,
        memory: Foreign,
        shape: impl AsRef<[usize]>,
        f: impl FnOnce(ArrayViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller keeps the same contract.
        let lent = unsafe { Self::from_foreign(on, memory, shape) }?.storage;
        finally(|| f(ArrayViewMut::new(lent.clone())), || lent.queue().give_back(lent.allocation()))
    }

    /// Lends a slice to a closure, as [host memory](Foreign::host) that the device uses in place.
    ///
    /// # Errors
    /// If the device cannot reach it, or the closure's own.
    pub fn with_slice<R>(
        on: impl Into<Queue>,
        values: &mut [T],
        f: impl FnOnce(ArrayViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (len, mut values) = (values.len(), Repairing::new(values));
        let bytes = values.bytes();
        // SAFETY: the slice is borrowed until the device has finished.
        unsafe {
            Self::with_foreign(on, Foreign::host(bytes.as_mut_ptr().cast(), bytes.len()), [len], f)
        }
    }

    /// Waits until the device has finished with the array, and drops it. If its memory is foreign, the
    /// owner is told before this returns, on this thread.
    ///
    /// # Errors
    /// If earlier work has faulted. The owner is still told.
    pub fn release(self) -> Result<()> {
        self.storage.queue().give_back(self.storage.allocation())
    }
}
