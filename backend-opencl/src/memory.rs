//! Buffers, and page-locked host memory.

use crate::driver::{Owned, call, create, invalid, query};
use crate::{Device, Queue, image};
use cluda_hal::{
    self as hal, Access, Device as _, Error, ErrorKind, ForeignMemory, ImageFormat, Queue as _,
    Region, Result,
};
use opencl3::memory::*;
use std::{ffi::c_void, ptr::NonNull, sync::Arc};

/// The widest vector that kernels expect a buffer to be aligned for.
const VECTOR_BYTES: usize = 16;

/// An OpenCL buffer or image.
#[derive(Debug)]
pub struct Buffer {
    memory: Arc<Owned>,
    byte_len: usize,
    /// What a sub-buffer is part of, and where. Sub-buffers cannot nest.
    parent: Option<(Arc<Owned>, usize)>,
    image_extents: Option<[usize; 3]>,
}

impl Buffer {
    pub(crate) fn create(
        device: &Device,
        byte_len: usize,
        flags: u64,
        host: *mut c_void,
    ) -> Result<Self> {
        device.check_allocation(byte_len)?;
        // OpenCL refuses zero bytes.
        let raw = create!(clCreateBuffer(device.raw_context(), flags, byte_len.max(1), host))?;
        Ok(Self::whole(Arc::new(Owned::memory(raw)), byte_len))
    }

    pub(crate) fn whole(memory: Arc<Owned>, byte_len: usize) -> Self {
        Self { memory, byte_len, parent: None, image_extents: None }
    }

    pub(crate) fn image(device: &Device, format: &ImageFormat) -> Result<Self> {
        let whole = Self::whole(Arc::new(image::allocate(device, format)?), format.byte_len());
        Ok(Self { image_extents: Some(format.extents()), ..whole })
    }

    pub(crate) fn image_extents(&self) -> Result<[usize; 3]> {
        self.image_extents.ok_or_else(|| invalid("it is not an image"))
    }

    /// A sub-buffer over a region that is not empty and has an aligned offset.
    pub(crate) fn part(region: Region<'_, Self>) -> Result<Self> {
        let whole = region.root();
        let (root, start) = whole.parent.clone().unwrap_or_else(|| (whole.memory.clone(), 0));
        let range @ [origin, byte_len] = [start + region.byte_offset(), region.byte_len()];
        let raw = create!(clCreateSubBuffer(
            root.raw(),
            0,
            CL_BUFFER_CREATE_TYPE_REGION,
            range.as_ptr().cast()
        ))?;
        let memory = Arc::new(Owned::memory(raw));
        Ok(Self { parent: Some((root, origin)), ..Self::whole(memory, byte_len) })
    }

    pub(crate) fn wrap(device: &Device, memory: ForeignMemory) -> Result<Self> {
        match memory {
            ForeignMemory::OpenCl(raw) => Self::retain(device, raw),
            ForeignMemory::Host(address, byte_len) if device.info().shares_host_memory => {
                check_alignment(address)?;
                Self::create(device, byte_len, CL_MEM_USE_HOST_PTR, address)
            }
            ForeignMemory::Host(..) => {
                Err(Error::new(ErrorKind::Unavailable, "the device cannot reach the host's memory"))
            }
            _ => Err(invalid("it is not OpenCL's or the host's")),
        }
    }

    fn retain(device: &Device, raw: *mut c_void) -> Result<Self> {
        let retain = |raw| call!(clRetainMemObject(raw)).map(|()| Arc::new(Owned::memory(raw)));
        let memory =
            retain(raw).map_err(|cause| invalid(format!("it is not a `cl_mem` ({cause})")))?;
        let word = |what| query!(clGetMemObjectInfo(raw, what) -> usize);
        if query!(clGetMemObjectInfo(raw, CL_MEM_TYPE) -> u32)? != CL_MEM_OBJECT_BUFFER {
            return Err(invalid("it is an image or a pipe, not a buffer"));
        }
        if word(CL_MEM_CONTEXT)? != device.raw_context().addr() {
            return Err(invalid("it belongs to another context: adopt one of its queues"));
        }
        if query!(clGetMemObjectInfo(raw, CL_MEM_FLAGS) -> u64)?
            & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)
            != 0
        {
            return Err(invalid("its flags do not let kernels both read and write it"));
        }
        check_alignment(word(CL_MEM_HOST_PTR)? as *mut c_void)?;
        let parent = match word(CL_MEM_ASSOCIATED_MEMOBJECT)? {
            0 => None,
            parent => Some((retain(parent as *mut c_void)?, word(CL_MEM_OFFSET)?)),
        };
        Ok(Self { parent, ..Self::whole(memory, word(CL_MEM_SIZE)?) })
    }
}

fn check_alignment(address: *mut c_void) -> Result<()> {
    match address.addr() % VECTOR_BYTES {
        0 => Ok(()),
        _ => Err(invalid(format!(
            "host memory must start at a multiple of {VECTOR_BYTES}, not at {address:p}"
        ))),
    }
}

impl hal::Buffer for Buffer {
    fn byte_len(&self) -> usize {
        self.byte_len
    }

    fn raw(&self) -> *mut c_void {
        self.memory.raw()
    }
}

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
    pub(crate) fn new(device: &Device, byte_len: usize, host: *mut c_void) -> Result<Self> {
        let refused = |why| Error::new(ErrorKind::Unavailable, why);
        if device.info().shares_host_memory {
            return Err(refused("the device's memory is the host's, so there is nothing to lock"));
        }
        let flags = if host.is_null() { CL_MEM_ALLOC_HOST_PTR } else { CL_MEM_USE_HOST_PTR };
        let (buffer, queue) =
            (Buffer::create(device, byte_len, flags, host)?, Box::new(device.new_queue()?));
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
