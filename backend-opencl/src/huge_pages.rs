//! Large buffers of a CPU device, in Linux's transparent huge pages.
//!
//! Many systems give huge pages only to memory that asks for them, which a driver's `malloc` does not. A kernel that streams
//! through ordinary pages misses the TLB every 4 KiB.

use crate::context::Context;
use crate::driver::call;
use crate::memory::Buffer;
use cluda_hal::{Buffer as _, DeviceKind, Error, ErrorKind, Result};
use memmap2::{Advice, MmapMut};
use opencl3::memory::CL_MEM_USE_HOST_PTR;
use std::ffi::c_void;

/// The smallest buffer that is sure to hold a whole, aligned huge page of 2 MiB.
const FEWEST_BYTES: usize = 4 << 20;

pub(crate) fn suit(context: &Context, byte_len: usize) -> bool {
    context.info.kind == DeviceKind::Cpu
        && context.info.shares_host_memory
        && byte_len >= FEWEST_BYTES
}

/// A buffer over pages of its own, which are unmapped when the driver deletes the buffer.
pub(crate) fn allocate(context: &Context, byte_len: usize) -> Result<Buffer> {
    context.check_allocation(byte_len)?;
    let pages = MmapMut::map_anon(byte_len);
    let mut pages = pages.map_err(|cause| Error::new(ErrorKind::OutOfMemory, cause.to_string()))?;
    // A kernel that has no huge pages refuses the advice, and the memory serves all the same.
    pages.advise(Advice::HugePage).ok();
    let buffer = Buffer::create(context, byte_len, CL_MEM_USE_HOST_PTR, pages.as_mut_ptr().cast())?;

    let pages = Box::into_raw(Box::new(pages)).cast();
    match call!(clSetMemObjectDestructorCallback(buffer.raw(), Some(unmap), pages)) {
        Ok(()) => Ok(buffer),
        Err(error) => {
            drop(buffer);
            // SAFETY: the driver has not kept the pointer, and no command has used the buffer.
            unsafe { unmap(std::ptr::null_mut(), pages) };
            Err(error)
        }
    }
}

/// # Safety
/// `pages` is the box from [`allocate`], and nothing uses it or its memory any more.
unsafe extern "C" fn unmap(_buffer: *mut c_void, pages: *mut c_void) {
    // SAFETY: the caller gives the box up.
    drop(unsafe { Box::from_raw(pages.cast::<MmapMut>()) });
}
