//! Lists and opens devices.

use crate::context::Context;
use crate::driver::{self, call, fetch};
use crate::nvrtc::Needs;
use crate::{Buffer, Compiled, Event, Kernel, Nvrtc, Pinned, Program, Queue, opengl};
use cluda_hal::{self as hal, Api, BuildOptions, DeviceId, DeviceInfo, DeviceKind};
use cluda_hal::{Error, ErrorKind, ForeignMemory, GraphicsMemory, ImageFormat, Region};
use cluda_hal::{Result, SharedMemory};
use cudarc::driver::sys::{CUdevice, CUdevice_attribute::*};
use std::ffi::{CStr, c_void};
use std::{path::PathBuf, ptr::NonNull, sync::Arc};

/// The CUDA driver.
#[derive(Clone, Debug, Default)]
pub struct Cuda {
    nvrtc: Option<PathBuf>,
}

impl Cuda {
    /// Uses the NVRTC library at `path`, or in that folder, instead of searching for one.
    pub fn with_nvrtc(path: impl Into<PathBuf>) -> Self {
        Self { nvrtc: Some(path.into()) }
    }

    fn open_in(
        &self,
        index: usize,
        context: impl FnOnce(CUdevice) -> Result<Context>,
    ) -> Result<Device> {
        let (device, mut info) = describe(index)?;
        let needs = Needs { capability: info.compute_capability, driver: Some(driver_version()?) };
        let nvrtc = needs.choose(self.nvrtc.as_deref())?;
        let (major, minor) = nvrtc.version();
        info.driver += &format!(", NVRTC {major}.{minor}");
        let capability = info.compute_capability.unwrap_or_default();
        Ok(Device { context: Arc::new(context(device)?), info: info.into(), nvrtc, capability })
    }
}

impl hal::Backend for Cuda {
    type Device = Device;

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        driver::load()?;
        // SAFETY: the driver has started.
        let count = unsafe { fetch!(cuDeviceGetCount()) }?;
        (0..count as usize).map(|index| Ok(describe(index)?.1)).collect()
    }

    fn open(&self, id: DeviceId) -> Result<Device> {
        self.open_in(id.index, Context::retain)
    }

    fn open_together(&self, _: &[DeviceId]) -> Result<Vec<Device>> {
        Err(Error::new(ErrorKind::Unavailable, "a CUDA context has only one device"))
    }

    unsafe fn adopt(&self, queue: *mut c_void) -> Result<(Device, Queue)> {
        refuse_per_thread(queue)?;
        driver::load()?;
        // SAFETY: the caller vouches for the stream and its context.
        let context = unsafe { Context::of(queue.cast()) }?;
        let device = self.open_in(context.device as usize, |_| Ok(context))?;
        // SAFETY: the caller vouches for the stream, whose context this is.
        let queue = unsafe { Queue::borrowed(&device.context, queue.cast()) };
        Ok((device, queue))
    }
}

fn refuse_per_thread(stream: *mut c_void) -> Result<()> {
    /// `CU_STREAM_PER_THREAD`.
    const PER_THREAD: usize = 2;
    if stream.addr() == PER_THREAD {
        let message = "the per-thread default stream is another stream on each thread";
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(())
}

/// Loads the driver, and gives the major and minor version of CUDA that it supports.
fn driver_version() -> Result<(i32, i32)> {
    driver::load().map(|version| (version / 1000, version % 1000 / 10))
}

fn describe(index: usize) -> Result<(CUdevice, DeviceInfo)> {
    let (major, minor) = driver_version()?;
    let mut name = [0u8; 256];
    // SAFETY: the driver has started, and is told of one byte less than `name` holds.
    let (device, memory_bytes) = unsafe {
        let device = fetch!(cuDeviceGet(index.try_into().unwrap_or(-1)))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        (device, fetch!(cuDeviceTotalMem_v2(device))? as u64)
    };
    // SAFETY: the driver has started.
    let get = |what| unsafe { fetch!(cuDeviceGetAttribute(what, device)).map(|n| n as usize) };

    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let id = DeviceId::new(Api::Cuda, 0, index);
    let mut info = DeviceInfo::new(id, name, DeviceKind::Gpu);
    info.vendor = "NVIDIA".into();
    info.platform = "CUDA".into();
    info.driver = format!("CUDA {major}.{minor}");
    // SAFETY: the driver has started.
    info.uuid = Some(unsafe { fetch!(cuDeviceGetUuid(device)) }?.bytes.map(|byte| byte as u8));
    info.compute_units = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    // A GPU that shares the host's memory may give zero for these.
    let positive = |what| get(what).ok().filter(|&value| value > 0).map(|value| value as u64);
    info.clock_hz = positive(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).map(|kilohertz| 1000 * kilohertz);
    // Memory moves data on both edges of its clock.
    info.memory_bytes_per_second = positive(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)
        .zip(positive(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH))
        .map(|(kilohertz, bus_bits)| 2 * 1000 * kilohertz * (bus_bits / 8));
    info.memory_bytes = memory_bytes;
    info.max_allocation_bytes = memory_bytes;
    info.local_memory_bytes = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    info.max_group_size = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    info.max_group_shape = [
        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
    ];
    info.max_groups = [
        get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
    ];
    info.max_parameter_bytes = 4096;
    info.fp64 = true;
    info.atomics64 = true;
    info.exact_f32 = true;
    info.shares_host_memory = get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
    info.set_compute_capability(
        get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32,
        get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32,
    );
    Ok((device, info))
}

/// An open CUDA device.
#[derive(Debug)]
pub struct Device {
    context: Arc<Context>,
    info: Box<DeviceInfo>,
    nvrtc: Arc<Nvrtc>,
    capability: u32,
}

impl hal::Device for Device {
    type Buffer = Buffer;
    type Event = Event;
    type Kernel = Kernel;
    type Pinned = Pinned;
    type Program = Program;
    type Queue = Queue;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn raw_context(&self) -> *mut c_void {
        self.context.raw.0.cast()
    }

    fn enter(&self, calls: &mut dyn FnMut()) -> Result<()> {
        self.context.enter(|| {
            calls();
            Ok(())
        })
    }

    fn allocate(&self, byte_len: usize) -> Result<Buffer> {
        Buffer::allocate(&self.context, byte_len)
    }

    unsafe fn allocate_with_flags(&self, byte_len: usize, _: u64) -> Result<Buffer> {
        self.allocate(byte_len)
    }

    fn sub_buffer(&self, region: Region<'_, Buffer>) -> Result<Buffer> {
        Ok(Buffer::part(region))
    }

    unsafe fn wrap(&self, memory: ForeignMemory, lead: usize) -> Result<Buffer> {
        Buffer::wrap(&self.context, memory, lead)
    }

    fn allocate_image(&self, format: &ImageFormat) -> Result<Buffer> {
        Buffer::allocate_image(&self.context, format)
    }

    unsafe fn share(&self, memory: GraphicsMemory) -> Result<Box<dyn SharedMemory<Queue, Buffer>>> {
        let context = &self.context;
        // SAFETY: the caller keeps the same contract.
        unsafe {
            match memory {
                GraphicsMemory::OpenGl(name) => {
                    Ok(Box::new(opengl::Registered::new(context, name)?))
                }
                #[cfg(unix)]
                GraphicsMemory::Vulkan { fd, byte_len, is_dedicated } => Ok(Box::new(
                    crate::vulkan::Memory::import(context, fd, byte_len, is_dedicated)?,
                )),
                _ => Err(Error::new(ErrorKind::Unavailable, "CUDA cannot share such memory")),
            }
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
        Pinned::allocate(&self.context, byte_len)
    }

    unsafe fn pin(&self, memory: NonNull<[u8]>) -> Result<Pinned> {
        // SAFETY: the caller keeps the same contract.
        unsafe { Pinned::register(&self.context, memory.cast().as_ptr(), memory.len()) }
    }

    fn new_queue(&self) -> Result<Queue> {
        Queue::new(&self.context)
    }

    unsafe fn adopt_queue(&self, queue: *mut c_void) -> Result<Queue> {
        refuse_per_thread(queue)?;
        // SAFETY: the caller vouches for the stream. A default one is in whichever context is current.
        let owner = self.context.enter(|| unsafe { Context::of(queue.cast()) })?;
        if owner.raw.0 == self.context.raw.0 {
            // SAFETY: the caller vouches for the stream, whose context this is.
            return Ok(unsafe { Queue::borrowed(&self.context, queue.cast()) });
        }
        let message = format!("the stream belongs to another context, on cuda:{}", owner.device);
        Err(Error::new(ErrorKind::Invalid, message))
    }

    fn build(&self, source: &str, options: &BuildOptions) -> Result<Program> {
        let Compiled { binary, symbol } = self.nvrtc.compile(source, options, self.capability)?;
        // SAFETY: the binary comes straight from the compiler.
        unsafe {
            Program::load(
                &self.context,
                &self.info,
                &binary,
                options.name_expression.clone().zip(symbol),
            )
        }
    }

    unsafe fn load(&self, binary: &[u8], _: &BuildOptions) -> Result<Program> {
        // SAFETY: the caller vouches for the binary.
        unsafe { Program::load(&self.context, &self.info, binary, None) }
    }
}
