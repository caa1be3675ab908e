//! Erases the types of what back ends share with graphics APIs.

use super::{Buffer, Device, Erased, Holds, Queue};
use cluda_hal::{self as hal, GraphicsMemory, Result};

pub(crate) type SharedMemory = Box<dyn hal::SharedMemory<Queue, Buffer>>;

impl<Q: 'static, B: 'static> hal::SharedMemory<Queue, Buffer>
    for Erased<dyn hal::SharedMemory<Q, B>>
where
    Queue: Holds<Q>,
    Buffer: From<B>,
{
    unsafe fn acquire(&self, queue: &Queue) -> Result<Buffer> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.0.acquire(queue.get()) }.map(Buffer::from)
    }

    unsafe fn release(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.0.release(queue.get()) }
    }
}

impl<Q: 'static> hal::Semaphore<Queue> for Erased<dyn hal::Semaphore<Q>>
where
    Queue: Holds<Q>,
{
    unsafe fn wait(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.0.wait(queue.get()) }
    }

    unsafe fn signal(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.0.signal(queue.get()) }
    }
}

/// Makes one of a device's calls, and erases what it gives.
macro_rules! erased {
    ($device:expr, $method:ident($argument:expr)) => {
        match $device {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => Ok(Box::new(Erased(hal::Device::$method(device, $argument)?))),
            #[cfg(feature = "opencl")]
            Device::OpenCl(device) => {
                Ok(Box::new(Erased(hal::Device::$method(device, $argument)?)))
            }
        }
    };
}

/// Each has the contract of its namesake in the HAL.
impl Device {
    pub(crate) unsafe fn share(&self, memory: GraphicsMemory) -> Result<SharedMemory> {
        // SAFETY: the caller keeps the same contract.
        unsafe { erased!(self, share(memory)) }
    }

    #[cfg(all(feature = "vulkan", target_os = "linux"))]
    pub(crate) unsafe fn import_semaphore(
        &self,
        fd: std::os::fd::OwnedFd,
    ) -> Result<Box<dyn hal::Semaphore<Queue>>> {
        // SAFETY: the caller keeps the same contract.
        unsafe { erased!(self, import_semaphore(fd)) }
    }
}
