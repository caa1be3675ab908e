//! Built programs and their kernels.

use crate::context::Context;
use crate::driver::{Owned, call, create, describe};
use crate::quirks::Quirks;
use cl3::{kernel as cl_kernel, program as cl_program};
use cluda_hal::{self as hal, BuildOptions, Error, ErrorKind, FloatMode};
use cluda_hal::{KernelInfo, Parameter, ParameterKind, Result};
use opencl3::device::Device as ClDevice;
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use std::{ffi::CString, ptr};

/// A program built for one OpenCL device.
#[derive(Debug)]
pub struct Program {
    program: Owned,
    device: ClDevice,
    describes_parameters: bool,
    quirks: Quirks,
}

/// Keeps other threads out of the driver's compiler, if the driver does not do that itself.
fn lock_compiler(quirks: &Quirks) -> Option<ReentrantMutexGuard<'static, ()>> {
    static COMPILER: ReentrantMutex<()> = ReentrantMutex::new(());
    quirks.has_unguarded_compiler.then(|| COMPILER.lock())
}

impl Program {
    pub(crate) fn from_source(
        context: &Context,
        text: &str,
        options: &BuildOptions,
    ) -> Result<Self> {
        let _lock = lock_compiler(&context.quirks);
        if options.uses_few_built_ins && context.quirks.parses_header {
            let mut short = options.clone();
            short.uses_few_built_ins = false;
            // Defining its guard skips Clang's header.
            short.flags.push("-D_OPENCL_H_".into());
            match Self::from_source(
                context,
                &[include_str!("short_header.h"), text].concat(),
                &short,
            ) {
                Err(error) if error.kind() == ErrorKind::Compile => {}
                built => return built,
            }
        }
        let text = c_string(text)?;
        let raw =
            create!(clCreateProgramWithSource(context.raw(), 1, &text.as_ptr(), ptr::null()))?;
        Self::build(context, Owned::program(raw), options)
    }

    pub(crate) fn from_binary(
        context: &Context,
        code: &[u8],
        options: &BuildOptions,
    ) -> Result<Self> {
        let _lock = lock_compiler(&context.quirks);
        let (id, status) = (context.device.id(), ptr::null_mut());
        let (len, code) = (code.len(), code.as_ptr());
        let raw = create!(clCreateProgramWithBinary(context.raw(), 1, &id, &len, &code, status))?;
        Self::build(context, Owned::program(raw), options)
    }

    fn build(context: &Context, program: Owned, options: &BuildOptions) -> Result<Self> {
        let floats = match options.floats {
            FloatMode::Exact if context.quirks.rounds_division => {
                "-cl-fp32-correctly-rounded-divide-sqrt"
            }
            // Not `-cl-fast-relaxed-math`, which also assumes that NaN and infinity never occur.
            FloatMode::Fast => "-cl-mad-enable -cl-denorms-are-zero",
            _ => "",
        };
        let describe = if options.describe_parameters { "-cl-kernel-arg-info" } else { "" };
        let flags = c_string(&format!("{floats} {describe} {}", options.flags.join(" ")))?;
        let (raw, id) = (program.raw(), context.device.id());
        let built = call!(clBuildProgram(raw, 1, &id, flags.as_ptr(), None, ptr::null_mut()));
        if let Err(error) = built {
            let log = cl_program::get_program_build_data(raw, id, cl_program::CL_PROGRAM_BUILD_LOG);
            let log = String::from_utf8_lossy(&log.unwrap_or_default()).into_owned();
            let log = log.trim_end_matches(['\0', '\n', ' ']);
            return Err(if log.is_empty() { error } else { Error::new(ErrorKind::Compile, log) });
        }
        Ok(Self {
            program,
            device: context.device,
            describes_parameters: options.describe_parameters,
            quirks: context.quirks,
        })
    }
}

impl hal::Program for Program {
    type Kernel = Kernel;

    fn kernel(&self, name: &str) -> Result<Kernel> {
        let _lock = lock_compiler(&self.quirks);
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
        let required = get(cl_kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_vec_size();
        info.required_group_shape = required.try_into().ok().filter(|shape| *shape != [0; 3]);
        let count = cl_kernel::get_kernel_info(kernel.raw(), cl_kernel::CL_KERNEL_NUM_ARGS);
        let count = count.map_err(|status| describe("clGetKernelInfo", status))?.to_uint();
        info.parameter_count = Some(count as usize);
        if self.describes_parameters {
            info.parameters = (0..count).map(|index| parameter(&kernel, index)).collect();
        }
        let values = vec![Vec::new(); count as usize];
        Ok(Kernel { state: Mutex::new(KernelState { kernel, values }), info })
    }

    fn binary(&self) -> Result<Vec<u8>> {
        let _lock = lock_compiler(&self.quirks);
        let binaries =
            cl_program::get_program_info(self.program.raw(), cl_program::CL_PROGRAM_BINARIES)
                .map_err(|status| describe("clGetProgramInfo", status))?;
        (binaries.to_vec_vec_uchar().into_iter().find(|binary| !binary.is_empty()))
            .ok_or_else(|| Error::new(ErrorKind::Driver, "the driver keeps no program binary"))
    }

    fn read_variable(&self, _: &str) -> Result<Vec<u8>> {
        Err(no_variables())
    }

    fn write_variable(&self, _: &str, _: &[u8]) -> Result<()> {
        Err(no_variables())
    }
}

fn no_variables() -> Error {
    let message = "OpenCL gives the host no access to a program's variables: pass an array to a \
                   CONSTANT_MEM_ARG parameter";
    Error::new(ErrorKind::Unavailable, message)
}

/// Drivers keep these only for programs that were built from source, and asked to.
fn parameter(kernel: &Owned, index: u32) -> Option<Parameter> {
    use cl3::kernel::*;
    let get = |what| get_kernel_arg_info(kernel.raw(), index, what).ok();
    let is_const =
        get(CL_KERNEL_ARG_TYPE_QUALIFIER)?.to_ulong() & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0;
    let type_name: String =
        String::from(get(CL_KERNEL_ARG_TYPE_NAME)?).trim_end_matches(['*', ' ']).into();
    let access = get(CL_KERNEL_ARG_ACCESS_QUALIFIER)?.to_uint();
    let kind = match get(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.to_uint() {
        _ if access == CL_KERNEL_ARG_ACCESS_READ_ONLY => ParameterKind::Image,
        _ if type_name == "sampler_t" => ParameterKind::Sampler,
        CL_KERNEL_ARG_ADDRESS_GLOBAL if !is_const => ParameterKind::Output,
        CL_KERNEL_ARG_ADDRESS_GLOBAL | CL_KERNEL_ARG_ADDRESS_CONSTANT => ParameterKind::Input,
        CL_KERNEL_ARG_ADDRESS_LOCAL => ParameterKind::Local,
        _ => ParameterKind::Value,
    };
    Some(Parameter::new(get(CL_KERNEL_ARG_NAME)?.into(), type_name, kind))
}

/// A kernel on an OpenCL device.
#[derive(Debug)]
pub struct Kernel {
    /// Arguments are state of the kernel object, so setting them and enqueueing is one step.
    pub(crate) state: Mutex<KernelState>,
    info: KernelInfo,
}

#[derive(Debug)]
pub(crate) struct KernelState {
    pub(crate) kernel: Owned,
    /// The value that each parameter has been set to, if it is one. Most stay the same between launches.
    pub(crate) values: Vec<Vec<u8>>,
}

impl hal::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn resident_groups(&self, _: usize, _: usize) -> Result<Option<usize>> {
        Ok(None)
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| {
        Error::new(ErrorKind::Invalid, "kernel source, a name or an option holds a zero byte")
    })
}
