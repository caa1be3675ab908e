//! An OpenCL library that forwards to the system's, fails the calls that a test chooses, counts
//! handles, checks how buffers are shared, and can pass for a lesser driver. The suite loads it through `OPENCL_DYLIB_PATH`.
//!
//! Every argument of OpenCL's is an integer or a pointer, so all are passed on as words.
#![allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]

mod control;
mod pretence;
mod semaphores;
mod sharing;

use control::STATE;
use libloading::Library;
use std::ffi::{CStr, CString};
use std::sync::LazyLock;

// SAFETY: loading the system's OpenCL loader runs only its own initialisers.
static REAL: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libOpenCL.so.1") }.expect("the loader"));

/// Calls the system's entry point.
macro_rules! real {
    ($name:ident($($argument:expr),*)) => {{
        let function = REAL.get::<unsafe extern "C" fn($(real!(@word $argument)),*) -> usize>(stringify!($name));
        function.expect("an entry point of OpenCL 1.2")($($argument),*)
    }};
    (@word $argument:expr) => { usize };
}

/// Each row is an entry point, and what it returns: a `status`, or a `handle` and its status last.
macro_rules! entry_points {
    ($($returns:ident $name:ident($($argument:ident)*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: usize),*) -> usize {
            let (name, arguments) = (stringify!($name), [$($argument),*]);
            // SAFETY: the caller keeps OpenCL's contract.
            unsafe { forward(name, &arguments, stringify!($returns) == "handle", |[$($argument),*]| real!($name($($argument),*))) }
        }
    )*};
}

entry_points! {
    status clGetPlatformIDs(a b c);
    status clGetPlatformInfo(a b c d e);
    status clGetDeviceIDs(a b c d e);
    status clGetDeviceInfo(a b c d e);
    handle clCreateContext(a b c d e f);
    status clGetContextInfo(a b c d e);
    status clRetainContext(a);
    status clReleaseContext(a);
    handle clCreateCommandQueue(a b c d);
    status clGetCommandQueueInfo(a b c d e);
    status clRetainCommandQueue(a);
    status clReleaseCommandQueue(a);
    handle clCreateBuffer(a b c d e);
    handle clCreateSubBuffer(a b c d e);
    status clGetMemObjectInfo(a b c d e);
    status clRetainMemObject(a);
    status clReleaseMemObject(a);
    status clSetMemObjectDestructorCallback(a b c);
    handle clCreateProgramWithSource(a b c d e);
    handle clCreateProgramWithBinary(a b c d e f g);
    status clBuildProgram(a b c d e f);
    status clGetProgramInfo(a b c d e);
    status clGetProgramBuildInfo(a b c d e f);
    status clReleaseProgram(a);
    handle clCreateKernel(a b c);
    status clGetKernelInfo(a b c d e);
    status clGetKernelArgInfo(a b c d e f);
    status clGetKernelWorkGroupInfo(a b c d e f);
    status clSetKernelArg(a b c d);
    status clReleaseKernel(a);
    status clEnqueueNDRangeKernel(a b c d e f g h i);
    status clEnqueueReadBuffer(a b c d e f g h i);
    status clEnqueueWriteBuffer(a b c d e f g h i);
    status clEnqueueCopyBuffer(a b c d e f g h i);
    status clEnqueueFillBuffer(a b c d e f g h i);
    handle clEnqueueMapBuffer(a b c d e f g h i j);
    status clEnqueueUnmapMemObject(a b c d e f);
    status clEnqueueMigrateMemObjects(a b c d e f g);
    status clEnqueueMarkerWithWaitList(a b c d);
    status clEnqueueBarrierWithWaitList(a b c d);
    status clGetEventInfo(a b c d e);
    status clGetEventProfilingInfo(a b c d e);
    status clWaitForEvents(a b);
    status clReleaseEvent(a);
    status clFlush(a);
    status clFinish(a);
}

unsafe fn forward<const N: usize>(
    name: &'static str,
    arguments: &[usize; N],
    returns_handle: bool,
    real: impl FnOnce([usize; N]) -> usize,
) -> usize {
    let (failure, mut passed) = (STATE.lock().admit(name), *arguments);
    // SAFETY: the arguments are those of the entry point that is named.
    unsafe {
        let status_at = arguments[N - 1] as *mut i32;
        // A release that fails still happens, or the leak would be ours.
        if let Some(status) = failure.filter(|_| !name.starts_with("clRelease")) {
            return if returns_handle {
                status_at.write(status);
                0
            } else {
                status as usize
            };
        }
        let pretence = STATE.lock().pretence;
        if let Some(status) = pretence.intercept(name, arguments) {
            return status as usize;
        }
        if name == "clEnqueueNDRangeKernel" && is_idle(arguments[1]) {
            return 0;
        }
        // The check on sharing asks which parameters are `const`.
        let options = (name == "clBuildProgram").then(|| {
            let own = CStr::from_ptr(passed[3] as _).to_bytes();
            STATE.lock().exact_builds += i64::from(own.starts_with(b"-cl-fp32-correctly-rounded"));
            CString::new([own, b" -cl-kernel-arg-info"].concat()).expect("text")
        });
        options.iter().for_each(|options| passed[3] = options.as_ptr().addr());

        let before = STATE.lock().sharing.before(name, arguments);
        let result = real(passed);
        if (if returns_handle { status_at.read() } else { result as i32 }) == 0 {
            let mut state = STATE.lock();
            state.count_handles(name);
            state.sharing.after(name, arguments, result, before);
            pretence.amend(name, arguments);
        }
        failure.map_or(result, |status| status as usize)
    }
}

/// Whether a kernel's parameter points to `const`.
unsafe fn is_const(kernel: usize, index: usize) -> bool {
    const TYPE_QUALIFIER: usize = 0x1199;
    let mut qualifiers = 0u64;
    // SAFETY: the caller vouches for the kernel, and the answer has 8 bytes.
    unsafe {
        real!(clGetKernelArgInfo(
            kernel,
            index,
            TYPE_QUALIFIER,
            8,
            (&raw mut qualifiers).expose_provenance(),
            0
        ))
    };
    qualifiers & 1 != 0
}

/// Whether `STAND_IN_IDLE_KERNEL` names a kernel, whose launches then succeed and do nothing.
unsafe fn is_idle(kernel: usize) -> bool {
    const FUNCTION_NAME: usize = 0x1190;
    let Ok(idle) = std::env::var("STAND_IN_IDLE_KERNEL") else { return false };
    let mut name = [0u8; 256];
    // SAFETY: the caller vouches for the kernel, and the answer has that much room.
    unsafe {
        real!(clGetKernelInfo(
            kernel,
            FUNCTION_NAME,
            name.len(),
            name.as_mut_ptr().expose_provenance(),
            0
        ))
    };
    CStr::from_bytes_until_nul(&name).is_ok_and(|name| name.to_bytes() == idle.as_bytes())
}
