//! OpenGL's buffers.

use crate::context::{Context, Shared};
use crate::driver::{call, fetch};
use crate::{Buffer, Queue};
use cluda_hal::{Error, ErrorKind, Queue as _, Result, SharedMemory};
use cudarc::driver::sys::CUgraphicsResource;
use std::sync::Arc;

pub(crate) struct Registered {
    context: Arc<Context>,
    resource: Shared<CUgraphicsResource>,
}

impl Registered {
    /// # Safety
    /// As for [`cluda_hal::Device::share`].
    pub(crate) unsafe fn new(context: &Arc<Context>, name: u32) -> Result<Self> {
        // SAFETY: both contexts are current. With no flags, kernels may read and write it.
        let resource =
            context.enter_apart(|| unsafe { fetch!(cuGraphicsGLRegisterBuffer(name, 0)) });
        let resource = resource.map_err(|cause| match cause.kind() {
            ErrorKind::Driver => {
                let message = format!("OpenGL may be on another GPU or driver ({cause})");
                Error::new(ErrorKind::Unavailable, message)
            }
            _ => cause,
        })?;
        Ok(Self { context: context.clone(), resource: Shared(resource) })
    }
}

impl SharedMemory<Queue, Buffer> for Registered {
    unsafe fn acquire(&self, queue: &Queue) -> Result<Buffer> {
        let (mut resource, mut byte_len) = (self.resource.0, 0);
        // SAFETY: the handles are alive, and the caller vouches that it is not mapped already.
        self.context.enter(|| unsafe {
            call!(cuGraphicsMapResources(1, &mut resource, queue.raw().cast()))?;
            let address = fetch!(cuGraphicsResourceGetMappedPointer_v2(&mut byte_len, resource));
            let address = address.inspect_err(|_| drop(self.release(queue)))?;
            Ok(Buffer::foreign(address, byte_len))
        })
    }

    unsafe fn release(&self, queue: &Queue) -> Result<()> {
        let mut resource = self.resource.0;
        // SAFETY: the handles are alive, and the caller vouches that it is mapped.
        self.context.enter(|| unsafe {
            call!(cuGraphicsUnmapResources(1, &mut resource, queue.raw().cast()))
        })
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: the registration is ours. The memory is OpenGL's, which waits for our work on it.
        self.context.release(|| unsafe { call!(cuGraphicsUnregisterResource(self.resource.0)) });
    }
}
