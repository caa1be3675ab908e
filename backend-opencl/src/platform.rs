//! Lists the platforms' devices, and describes each.

use crate::driver::{Owned, call, describe, invalid, query};
use crate::{Device, Queue, quirks};
use cluda_hal::{self as hal, Api, DeviceId, DeviceInfo, DeviceKind, Error, ErrorKind, Result};
use opencl3::command_queue::*;
use opencl3::device::{self as cl, Device as ClDevice};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use opencl3::platform::{Platform, get_platforms};
use parking_lot::Mutex;
use std::ffi::c_void;

/// The OpenCL drivers that the system's ICD loader knows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OpenCl {}

impl hal::Backend for OpenCl {
    type Device = Device;

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(list()?.into_iter().map(|(_, info)| info).collect())
    }

    fn open(&self, id: DeviceId) -> Result<Device> {
        Ok(self.open_together(&[id])?.remove(0))
    }

    fn open_together(&self, ids: &[DeviceId]) -> Result<Vec<Device>> {
        if ids.iter().any(|id| id.platform != ids[0].platform) {
            return Err(invalid("a context's devices must be of one platform"));
        }
        let all = list()?;
        let find = |id: &DeviceId| {
            let found = all.iter().find(|(_, info)| info.id == *id).cloned();
            found.ok_or_else(|| {
                Error::new(ErrorKind::Unavailable, format!("there is no device {id}"))
            })
        };
        Device::open_all(ids.iter().map(find).collect::<Result<_>>()?)
    }

    unsafe fn adopt(&self, raw: *mut c_void) -> Result<(Device, Queue)> {
        let all = list()?;
        call!(clRetainCommandQueue(raw))
            .map_err(|cause| invalid(format!("it is not a queue ({cause})")))?;
        let queue = Owned::queue(raw);
        let properties = query!(clGetCommandQueueInfo(raw, CL_QUEUE_PROPERTIES) -> u64)?;
        if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(invalid("it runs its commands out of order"));
        }
        let id = query!(clGetCommandQueueInfo(raw, CL_QUEUE_DEVICE) -> *mut c_void)?;
        let found = all.into_iter().find(|(device, _)| device.id() == id);
        let (device, info) = found.ok_or_else(|| invalid("its device is a sub-device"))?;
        let context = query!(clGetCommandQueueInfo(raw, CL_QUEUE_CONTEXT) -> *mut c_void)?;
        call!(clRetainContext(context))?;
        let device = Device::new(device, Owned::context(context).into(), info)?;
        let queue = Queue::over(&device.context, queue);
        Ok((device, queue))
    }
}

fn list() -> Result<Vec<(ClDevice, DeviceInfo)>> {
    // Some drivers set their devices up at the first query, and not safely across threads.
    static FIRST_QUERY: Mutex<()> = Mutex::new(());
    let _one_at_a_time = FIRST_QUERY.lock();

    let unavailable = |message: &str| Error::new(ErrorKind::Unavailable, message);
    if cl3::load_library().is_err() {
        return Err(unavailable("the OpenCL loader (libOpenCL) is not installed"));
    }
    let platforms = match get_platforms() {
        Ok(platforms) if !platforms.is_empty() => platforms,
        Ok(_) | Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => {
            return Err(unavailable("no OpenCL driver is installed (PoCL runs on any CPU)"));
        }
        Err(ClError(status)) => return Err(describe("clGetPlatformIDs", status)),
    };
    // One broken driver or device must not hide the others, nor change their numbers.
    let (mut devices, mut failure) = (Vec::new(), None);
    for (number, platform) in platforms.iter().enumerate() {
        let ids = platform.get_devices(cl::CL_DEVICE_TYPE_ALL).unwrap_or_else(|ClError(status)| {
            failure = Some(describe("clGetDeviceIDs", status));
            Vec::new()
        });
        for (index, device) in ids.into_iter().map(ClDevice::new).enumerate() {
            let id = DeviceId::new(Api::OpenCl, number, index);
            match inspect(id, platform, device) {
                Ok(info) => devices.push((device, info)),
                Err(ClError(status)) => failure = Some(describe("clGetDeviceInfo", status)),
            }
        }
    }
    failure.filter(|_| devices.is_empty()).map_or(Ok(devices), Err)
}

fn inspect(id: DeviceId, platform: &Platform, device: ClDevice) -> Result<DeviceInfo, ClError> {
    let kind = match device.dev_type()? & !cl::CL_DEVICE_TYPE_DEFAULT {
        cl::CL_DEVICE_TYPE_GPU => DeviceKind::Gpu,
        cl::CL_DEVICE_TYPE_CPU => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let exact = cl::CL_FP_DENORM | cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;

    let mut info = DeviceInfo::new(id, device.name()?.trim(), kind);
    info.extensions = device.extensions()?.split_whitespace().map(String::from).collect();
    info.vendor = device.vendor()?;
    info.platform = platform.name()?;
    info.driver = format!("{}, driver {}", platform.version()?, device.driver_version()?);
    quirks::adjust_capabilities(&mut info);
    if info.has_extension("cl_khr_device_uuid") {
        info.uuid = device.uuid_khr().ok();
        // NVIDIA's driver answers with the device's UUID, which is not what its Vulkan gives.
        info.driver_uuid = device.driver_uuid_khr().ok().filter(|&uuid| Some(uuid) != info.uuid);
    }
    info.compute_units = device.max_compute_units()? as usize;
    let megahertz = device.max_clock_frequency().ok().filter(|&megahertz| megahertz > 0);
    info.clock_hz = megahertz.map(|megahertz| 1_000_000 * u64::from(megahertz));
    info.memory_bytes = device.global_mem_size()?;
    info.max_allocation_bytes = device.max_mem_alloc_size()?;
    info.local_memory_bytes = device.local_mem_size()? as usize;
    info.max_group_size = device.max_work_group_size()?;
    for (limit, size) in info.max_group_shape.iter_mut().zip(device.max_work_item_sizes()?) {
        *limit = size;
    }
    info.max_parameter_bytes = device.max_parameter_size()?;
    info.region_alignment = (device.mem_base_addr_align()? as usize / 8).max(1);
    if kind == DeviceKind::Cpu {
        info.vector_bytes = 4 * device.native_vector_width_float()?.max(1) as usize;
    }
    info.fp64 = info.has_extension("cl_khr_fp64");
    info.atomics64 = info.has_extension("cl_khr_int64_base_atomics");
    info.exact_f32 = device.single_fp_config()? & exact == exact;
    info.shares_host_memory = device.host_unified_memory().unwrap_or(false);
    // NVIDIA's own compiler takes inline PTX, which gives it everything that CUDA has.
    if info.has_extension("cl_nv_device_attribute_query")
        && info.has_extension("cl_nv_compiler_options")
    {
        let major = device.compute_capability_major_nv()?;
        info.set_compute_capability(major, device.compute_capability_minor_nv()?);
        info.max_groups = [i32::MAX as usize, 65535, 65535];
    }
    Ok(info)
}
