//! Lists the platforms' devices, and describes each.

use crate::Device;
use crate::driver::describe;
use cluda_hal::{self as hal, Api, DeviceId, DeviceInfo, DeviceKind, Error, ErrorKind, Result};
use opencl3::device::{self as cl, Device as ClDevice};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError};
use opencl3::platform::{Platform, get_platforms};
use parking_lot::Mutex;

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
        match list()?.into_iter().find(|(_, info)| info.id == id) {
            Some((device, info)) => Device::open(device, info),
            None => Err(Error::new(ErrorKind::Unavailable, format!("there is no device {id}"))),
        }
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
            let id = DeviceId { api: Api::OpenCl, platform: number, index };
            match query(id, platform, device) {
                Ok(info) => devices.push((device, info)),
                Err(ClError(status)) => failure = Some(describe("clGetDeviceInfo", status)),
            }
        }
    }
    failure.filter(|_| devices.is_empty()).map_or(Ok(devices), Err)
}

fn query(id: DeviceId, platform: &Platform, device: ClDevice) -> Result<DeviceInfo, ClError> {
    let kind = match device.dev_type()? & !cl::CL_DEVICE_TYPE_DEFAULT {
        cl::CL_DEVICE_TYPE_GPU => DeviceKind::Gpu,
        cl::CL_DEVICE_TYPE_CPU => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let extensions = device.extensions()?;
    let has = |name| extensions.split_whitespace().any(|extension| extension == name);
    let exact = cl::CL_FP_DENORM | cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;

    let mut info = DeviceInfo::new(id, device.name()?.trim(), kind);
    info.vendor = device.vendor()?;
    info.platform = platform.name()?;
    info.driver = format!("{}, driver {}", platform.version()?, device.driver_version()?);
    info.compute_units = device.max_compute_units()? as usize;
    info.memory_bytes = device.global_mem_size()?;
    info.max_allocation_bytes = device.max_mem_alloc_size()?;
    info.local_memory_bytes = device.local_mem_size()? as usize;
    info.max_group_size = device.max_work_group_size()?;
    for (limit, size) in info.max_group_shape.iter_mut().zip(device.max_work_item_sizes()?) {
        *limit = size;
    }
    info.max_parameter_bytes = device.max_parameter_size()?;
    info.region_alignment = (device.mem_base_addr_align()? as usize / 8).max(1);
    info.fp64 = has("cl_khr_fp64");
    info.atomics64 = has("cl_khr_int64_base_atomics");
    info.exact_f32 = device.single_fp_config()? & exact == exact;
    info.shares_host_memory = device.host_unified_memory().unwrap_or(false);
    // Asking PoCL for a binary makes it compile each kernel a second time, for any work-group size.
    info.caches_programs = info.platform == "Portable Computing Language";
    // NVIDIA's own compiler takes inline PTX, which gives it everything that CUDA has.
    if has("cl_nv_device_attribute_query") && has("cl_nv_compiler_options") {
        let major = device.compute_capability_major_nv()?;
        info.set_compute_capability(major, device.compute_capability_minor_nv()?);
        info.max_groups = [i32::MAX as usize, 65535, 65535];
    }
    Ok(info)
}
