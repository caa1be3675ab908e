//! Buffers: new ones, parts of others, and those over foreign memory.

use crate::context::Context;
use crate::driver::{Owned, call, create, invalid, query};
use crate::image;
use cluda_hal::{self as hal, Error, ErrorKind, ForeignMemory, ImageFormat, Region, Result};
use opencl3::memory::*;
use std::{ffi::c_void, sync::Arc};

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
        context: &Context,
        byte_len: usize,
        flags: u64,
        host: *mut c_void,
    ) -> Result<Self> {
        context.check_allocation(byte_len)?;
        // OpenCL refuses zero bytes.
        let raw = create!(clCreateBuffer(context.raw(), flags, byte_len.max(1), host))?;
        Ok(Self::whole(Arc::new(Owned::memory(raw)), byte_len))
    }

    pub(crate) fn whole(memory: Arc<Owned>, byte_len: usize) -> Self {
        Self { memory, byte_len, parent: None, image_extents: None }
    }

    pub(crate) fn image(context: &Context, format: &ImageFormat) -> Result<Self> {
        let whole = Self::whole(Arc::new(image::allocate(context, format)?), format.byte_len());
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

    pub(crate) fn wrap(context: &Context, memory: ForeignMemory) -> Result<Self> {
        match memory {
            ForeignMemory::OpenCl(raw) => Self::retain(context, raw),
            ForeignMemory::Host(address, byte_len) if context.info.shares_host_memory => {
                check_alignment(address)?;
                Self::create(context, byte_len, CL_MEM_USE_HOST_PTR, address)
            }
            ForeignMemory::Host(..) => {
                Err(Error::new(ErrorKind::Unavailable, "the device cannot reach the host's memory"))
            }
            _ => Err(invalid("it is not OpenCL's or the host's")),
        }
    }

    fn retain(context: &Context, raw: *mut c_void) -> Result<Self> {
        let retain = |raw| call!(clRetainMemObject(raw)).map(|()| Arc::new(Owned::memory(raw)));
        let memory =
            retain(raw).map_err(|cause| invalid(format!("it is not a `cl_mem` ({cause})")))?;
        let word = |what| query!(clGetMemObjectInfo(raw, what) -> usize);
        if query!(clGetMemObjectInfo(raw, CL_MEM_TYPE) -> u32)? != CL_MEM_OBJECT_BUFFER {
            return Err(invalid("it is an image or a pipe, not a buffer"));
        }
        if word(CL_MEM_CONTEXT)? != context.raw().addr() {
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
