//! Page-locked host memory.

use crate::context::Context;
use crate::{Buffer, Queue};
use cluda_hal::{self as hal, Access, Error, ErrorKind, Queue as _, Region, Result};
use opencl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR};
use std::{ffi::c_void, ptr::NonNull, sync::Arc};

/// Page-locked host memory. OpenCL has no call for it, but drivers lock a host buffer that is mapped.
#[derive(Debug)]
pub struct Pinned {
    buffer: Buffer,
    address: NonNull<u8>,
    queue: Box<Queue>,
}

// SAFETY: the mapping belongs to this value, and is not tied to a thread.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// New memory if `host` is null.
    pub(crate) fn new(context: &Arc<Context>, byte_len: usize, host: *mut c_void) -> Result<Self> {
        let refused = |why| Error::new(ErrorKind::Unavailable, why);
        if context.info.shares_host_memory {
            return Err(refused("the device's memory is the host's, so there is nothing to lock"));
        }
        let flags = if host.is_null() { CL_MEM_ALLOC_HOST_PTR } else { CL_MEM_USE_HOST_PTR };
        let (buffer, queue) =
            (Buffer::create(context, byte_len, flags, host)?, Box::new(Queue::new(context)?));
        // SAFETY: nothing else has the buffer.
        let address = unsafe { queue.map(Region::whole(&buffer), Access::ReadWrite) }?;
        let pinned =
            Self { address: address.ok_or(refused("the driver cannot map it"))?, buffer, queue };
        pinned.queue.finish().map(|()| pinned)
    }
}

impl hal::Pinned for Pinned {
    fn address(&self) -> NonNull<u8> {
        self.address
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: this ends the mapping of `new`. The driver may read the memory until that has run.
        let _ = unsafe { self.queue.unmap(&self.buffer, self.address) };
        let _ = self.queue.finish();
    }
}
