//! An open device.

use crate::context::Context;
use crate::driver::{Owned, create};
use crate::{Buffer, Event, Kernel, Pinned, Program, Queue, exact, probe};
use cluda_hal::{self as hal, BuildOptions, DeviceInfo, Error, ErrorKind, ForeignMemory};
use cluda_hal::{GraphicsMemory, ImageFormat, Region, Result, SharedMemory};
use opencl3::device::Device as ClDevice;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

/// An OpenCL device with a context. Clones are the same device.
#[derive(Clone, Debug)]
pub struct Device {
    pub(crate) context: Arc<Context>,
}

impl Device {
    /// Takes up a device in a context of the driver's, unless that driver is known to be unsound.
    pub(crate) fn new(device: ClDevice, handle: Arc<Owned>, info: DeviceInfo) -> Result<Self> {
        let context = Arc::new(Context::new(device, handle, info));
        probe::check_compiler(&context).map(|()| Self { context })
    }

    /// Opens devices of one platform in a new context.
    pub(crate) fn open_all(devices: Vec<(ClDevice, DeviceInfo)>) -> Result<Vec<Self>> {
        let ids: Vec<_> = devices.iter().map(|(device, _)| device.id()).collect();
        let (properties, count, user_data) = (ptr::null(), ids.len() as u32, ptr::null_mut());
        let raw = create!(clCreateContext(properties, count, ids.as_ptr(), None, user_data))?;
        let context = Arc::new(Owned::context(raw));
        devices.into_iter().map(|(device, info)| Self::new(device, context.clone(), info)).collect()
    }
}

impl hal::Device for Device {
    type Buffer = Buffer;
    type Event = Event;
    type Kernel = Kernel;
    type Pinned = Pinned;
    type Program = Program;
    type Queue = Queue;

    fn info(&self) -> &DeviceInfo {
        &self.context.info
    }

    fn raw_context(&self) -> *mut c_void {
        self.context.raw()
    }

    fn enter(&self, calls: &mut dyn FnMut()) -> Result<()> {
        calls();
        Ok(())
    }

    fn allocate(&self, byte_len: usize) -> Result<Buffer> {
        #[cfg(target_os = "linux")]
        if crate::huge_pages::suit(&self.context, byte_len) {
            return crate::huge_pages::allocate(&self.context, byte_len);
        }
        // With no flags, kernels may read and write it.
        Buffer::create(&self.context, byte_len, 0, ptr::null_mut())
    }

    unsafe fn allocate_with_flags(&self, byte_len: usize, flags: u64) -> Result<Buffer> {
        Buffer::create(&self.context, byte_len, flags, ptr::null_mut())
    }

    fn sub_buffer(&self, region: Region<'_, Buffer>) -> Result<Buffer> {
        Buffer::part(region)
    }

    unsafe fn wrap(&self, memory: ForeignMemory, _: usize) -> Result<Buffer> {
        Buffer::wrap(&self.context, memory)
    }

    fn allocate_image(&self, format: &ImageFormat) -> Result<Buffer> {
        Buffer::image(&self.context, format)
    }

    unsafe fn share(&self, memory: GraphicsMemory) -> Result<Box<dyn SharedMemory<Queue, Buffer>>> {
        match memory {
            #[cfg(unix)]
            GraphicsMemory::Vulkan { fd, byte_len, .. } => {
                // SAFETY: the caller keeps the same contract.
                Ok(Box::new(unsafe { crate::vulkan::Memory::import(&self.context, fd, byte_len) }?))
            }
            // `cl_khr_gl_sharing` needs a context that was made for one of OpenGL's, and arrays already have theirs.
            _ => Err(Error::new(
                ErrorKind::Unavailable,
                "through OpenCL, only Vulkan's memory is shared",
            )),
        }
    }

    #[cfg(unix)]
    unsafe fn import_semaphore(
        &self,
        fd: std::os::fd::OwnedFd,
    ) -> Result<Box<dyn hal::Semaphore<Queue>>> {
        // SAFETY: the caller keeps the same contract.
        Ok(Box::new(unsafe { crate::vulkan::Semaphore::import(&self.context, fd) }?))
    }

    fn allocate_pinned(&self, byte_len: usize) -> Result<Pinned> {
        Pinned::new(&self.context, byte_len.max(1), ptr::null_mut())
    }

    unsafe fn pin(&self, memory: NonNull<[u8]>) -> Result<Pinned> {
        if memory.is_empty() {
            return Err(crate::driver::invalid("there is no memory to lock"));
        }
        Pinned::new(&self.context, memory.len(), memory.cast().as_ptr())
    }

    fn new_queue(&self) -> Result<Queue> {
        Queue::new(&self.context)
    }

    fn build(&self, source: &str, options: &BuildOptions) -> Result<Program> {
        if options.exact_architecture {
            return exact::build(&self.context, source, options);
        }
        Program::from_source(&self.context, source, options)
    }

    unsafe fn load(&self, binary: &[u8], options: &BuildOptions) -> Result<Program> {
        Program::from_binary(&self.context, binary, options)
    }
}
