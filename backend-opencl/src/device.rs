//! An open device, and its memory.

use crate::driver::{Owned, create};
use crate::{Event, Kernel, Program, Queue};
use cluda_hal::{self as hal, BuildOptions, DeviceInfo, Error, ErrorKind, Region, Result};
use opencl3::device::Device as ClDevice;
use opencl3::memory::{CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_READ_WRITE};
use std::ptr;

/// An OpenCL device with a context.
#[derive(Debug)]
pub struct Device {
    pub(crate) device: ClDevice,
    pub(crate) context: Owned,
    info: DeviceInfo,
}

impl Device {
    pub(crate) fn open(device: ClDevice, info: DeviceInfo) -> Result<Self> {
        let (properties, user_data) = (ptr::null(), ptr::null_mut());
        let context = create!(clCreateContext(properties, 1, &device.id(), None, user_data))?;
        Ok(Self { device, context: Owned::context(context), info })
    }
}

impl hal::Device for Device {
    type Buffer = Buffer;
    type Event = Event;
    type Kernel = Kernel;
    type Program = Program;
    type Queue = Queue;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, byte_len: usize) -> Result<Buffer> {
        let most = self.info.max_allocation_bytes;
        if byte_len as u64 > most {
            let message = format!("the driver allows at most {most} bytes in one buffer");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        // OpenCL refuses zero bytes.
        let (size, host) = (byte_len.max(1), ptr::null_mut());
        let raw = create!(clCreateBuffer(self.context.raw(), CL_MEM_READ_WRITE, size, host))?;
        Ok(Buffer { memory: Owned::memory(raw), byte_len })
    }

    fn new_queue(&self) -> Result<Queue> {
        Queue::new(self)
    }

    fn build(&self, source: &str, options: &BuildOptions) -> Result<Program> {
        Program::from_source(self, source, options)
    }

    unsafe fn load(&self, binary: &[u8], options: &BuildOptions) -> Result<Program> {
        Program::from_binary(self, binary, options)
    }
}

/// An OpenCL buffer.
#[derive(Debug)]
pub struct Buffer {
    pub(crate) memory: Owned,
    byte_len: usize,
}

impl hal::Buffer for Buffer {
    fn byte_len(&self) -> usize {
        self.byte_len
    }
}

/// A sub-buffer over a region that is not empty and has an aligned offset.
pub(crate) fn sub_buffer(region: Region<'_, Buffer>) -> Result<Owned> {
    let origin_and_size = [region.byte_offset(), region.byte_len()];
    let (root, range) = (region.root().memory.raw(), origin_and_size.as_ptr().cast());
    create!(clCreateSubBuffer(root, 0, CL_BUFFER_CREATE_TYPE_REGION, range)).map(Owned::memory)
}
