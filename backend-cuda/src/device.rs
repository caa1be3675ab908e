//! Lists and opens devices, and allocates their memory.

use crate::context::Context;
use crate::driver::{self, call, fetch};
use crate::{Compiled, Event, Kernel, Nvrtc, Program, Queue};
use cluda_hal::{self as hal, Api, BuildOptions, DeviceId, DeviceInfo, DeviceKind, Result};
use cudarc::driver::sys::{CUdevice, CUdevice_attribute::*, CUdeviceptr};
use std::{ffi::CStr, path::PathBuf, sync::Arc};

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
        let (device, mut info) = describe(id.index)?;
        let nvrtc = Nvrtc::load(self.nvrtc.as_deref())?;
        let (major, minor) = nvrtc.version();
        info.driver += &format!(", NVRTC {major}.{minor}");
        let capability = info.compute_capability.unwrap_or_default();
        nvrtc.target(capability)?;
        Ok(Device { context: Arc::new(Context::retain(device)?), info, nvrtc, capability })
    }
}

fn describe(index: usize) -> Result<(CUdevice, DeviceInfo)> {
    let version = driver::load()?;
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
    let id = DeviceId { api: Api::Cuda, platform: 0, index };
    let mut info = DeviceInfo::new(id, name, DeviceKind::Gpu);
    info.vendor = "NVIDIA".into();
    info.platform = "CUDA".into();
    info.driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
    info.compute_units = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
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
    pub(crate) context: Arc<Context>,
    info: DeviceInfo,
    nvrtc: Arc<Nvrtc>,
    capability: u32,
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
        // SAFETY: the context is current. The driver refuses zero bytes, hence the `max`.
        let address = self.context.enter(|| unsafe { fetch!(cuMemAlloc_v2(byte_len.max(1))) })?;
        Ok(Buffer { context: self.context.clone(), address, byte_len })
    }

    fn new_queue(&self) -> Result<Queue> {
        Queue::new(&self.context)
    }

    fn build(&self, source: &str, options: &BuildOptions) -> Result<Program> {
        let Compiled { binary, symbol } = self.nvrtc.compile(source, options, self.capability)?;
        // SAFETY: the binary comes straight from the compiler.
        unsafe { Program::load(self, &binary, options.name_expression.clone().zip(symbol)) }
    }

    unsafe fn load(&self, binary: &[u8], _: &BuildOptions) -> Result<Program> {
        // SAFETY: the caller vouches for the binary.
        unsafe { Program::load(self, binary, None) }
    }
}

/// Memory on a CUDA device.
#[derive(Debug)]
pub struct Buffer {
    context: Arc<Context>,
    address: CUdeviceptr,
    byte_len: usize,
}

impl hal::Buffer for Buffer {
    fn byte_len(&self) -> usize {
        self.byte_len
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and once the context is idle no kernel uses it.
        self.context.release(|| unsafe {
            let idle = call!(cuCtxSynchronize());
            call!(cuMemFree_v2(self.address)).and(idle)
        });
    }
}

/// The device address at which a region starts.
pub(crate) fn address(region: hal::Region<'_, Buffer>) -> CUdeviceptr {
    region.root().address + region.byte_offset() as u64
}
