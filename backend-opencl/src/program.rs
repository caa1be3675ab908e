//! Built programs and their kernels.

use crate::Device;
use crate::driver::{Owned, call, create, describe};
use cl3::{kernel as cl_kernel, program as cl_program};
use cluda_hal::{self as hal, BuildOptions, Device as _, Error, ErrorKind, FloatMode};
use cluda_hal::{KernelInfo, Result};
use opencl3::device::Device as ClDevice;
use parking_lot::Mutex;
use std::{ffi::CString, ptr};

/// A program built for one OpenCL device.
#[derive(Debug)]
pub struct Program {
    program: Owned,
    device: ClDevice,
}

impl Program {
    pub(crate) fn from_source(device: &Device, text: &str, options: &BuildOptions) -> Result<Self> {
        let text = c_string(text)?;
        let context = device.context.raw();
        let raw = create!(clCreateProgramWithSource(context, 1, &text.as_ptr(), ptr::null()))?;
        Self::build(device, Owned::program(raw), options)
    }

    pub(crate) fn from_binary(
        device: &Device,
        code: &[u8],
        options: &BuildOptions,
    ) -> Result<Self> {
        let (context, id, status) = (device.context.raw(), device.device.id(), ptr::null_mut());
        let (len, code) = (code.len(), code.as_ptr());
        let raw = create!(clCreateProgramWithBinary(context, 1, &id, &len, &code, status))?;
        Self::build(device, Owned::program(raw), options)
    }

    fn build(device: &Device, program: Owned, options: &BuildOptions) -> Result<Self> {
        let floats = match options.floats {
            FloatMode::Exact if device.info().exact_f32 => "-cl-fp32-correctly-rounded-divide-sqrt",
            // Not `-cl-fast-relaxed-math`, which also assumes that NaN and infinity never occur.
            FloatMode::Fast => "-cl-mad-enable -cl-denorms-are-zero",
            _ => "",
        };
        let flags = c_string(&format!("{floats} {}", options.flags.join(" ")))?;
        let (raw, id) = (program.raw(), device.device.id());
        let built = call!(clBuildProgram(raw, 1, &id, flags.as_ptr(), None, ptr::null_mut()));
        if let Err(error) = built {
            let log = cl_program::get_program_build_data(raw, id, cl_program::CL_PROGRAM_BUILD_LOG);
            let log = String::from_utf8_lossy(&log.unwrap_or_default()).into_owned();
            let log = log.trim_end_matches(['\0', '\n', ' ']);
            return Err(if log.is_empty() { error } else { Error::new(ErrorKind::Compile, log) });
        }
        Ok(Self { program, device: device.device })
    }
}

impl hal::Program for Program {
    type Kernel = Kernel;

    fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name)?;
        let kernel = Owned::kernel(create!(clCreateKernel(self.program.raw(), name.as_ptr()))?);
        let get = |what| {
            cl_kernel::get_kernel_work_group_info(kernel.raw(), self.device.id(), what)
                .map_err(|status| describe("clGetKernelWorkGroupInfo", status))
        };
        let mut info = KernelInfo::default();
        info.max_group_size = get(cl_kernel::CL_KERNEL_WORK_GROUP_SIZE)?.to_size();
        info.local_memory_bytes = get(cl_kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong() as usize;
        info.private_memory_bytes = get(cl_kernel::CL_KERNEL_PRIVATE_MEM_SIZE)?.to_ulong() as usize;
        Ok(Kernel { kernel: Mutex::new(kernel), info })
    }

    fn binary(&self) -> Result<Vec<u8>> {
        let binaries =
            cl_program::get_program_info(self.program.raw(), cl_program::CL_PROGRAM_BINARIES)
                .map_err(|status| describe("clGetProgramInfo", status))?;
        (binaries.to_vec_vec_uchar().into_iter().find(|binary| !binary.is_empty()))
            .ok_or_else(|| Error::new(ErrorKind::Driver, "the driver keeps no program binary"))
    }
}

/// A kernel on an OpenCL device.
#[derive(Debug)]
pub struct Kernel {
    /// Arguments are state of the kernel object, so setting them and enqueueing is one step.
    pub(crate) kernel: Mutex<Owned>,
    info: KernelInfo,
}

impl hal::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| {
        Error::new(ErrorKind::Invalid, "kernel source, a name or an option holds a zero byte")
    })
}
