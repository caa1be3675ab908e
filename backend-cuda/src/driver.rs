//! Loads the driver, and turns its status codes into errors.

use cluda_hal::{Error, ErrorKind, Result};
use cudarc::driver::sys::{self, CUresult};
use std::sync::OnceLock;

/// Declares every entry point that this crate calls. cudarc panics on a missing symbol, so
/// [`load`] looks all of them up first, and [`api`] is the only way to name them.
macro_rules! entry_points {
    ($($name:ident)*) => {
        pub(crate) mod api {
            pub(crate) use cudarc::driver::sys::{$($name),*};
        }
        const ENTRY_POINTS: &[&str] = &[$(stringify!($name)),*];
    };
}

entry_points! {
    cuInit cuDriverGetVersion
    cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceGetAttribute cuDeviceTotalMem_v2
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxGetState
    cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize cuCtxGetDevice cuStreamGetCtx
    cuMemHostAlloc cuMemFreeHost cuMemHostRegister_v2 cuMemHostUnregister cuPointerGetAttribute
    cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async
    cuMemAlloc_v2 cuMemFree_v2 cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2
    cuModuleLoadData cuModuleUnload cuModuleGetFunction cuFuncGetAttribute cuLaunchKernel
    cuModuleGetGlobal_v2 cuMemcpyHtoD_v2 cuMemcpyDtoH_v2 cuFuncSetAttribute
    cuOccupancyMaxActiveBlocksPerMultiprocessor
    cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent
    cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventQuery cuEventSynchronize
    cuEventElapsedTime
}

/// Calls an entry point and checks its status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check(stringify!($name), $crate::driver::api::$name($($argument),*))
    };
}

/// Calls an entry point whose first parameter receives its result.
macro_rules! fetch {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::MaybeUninit::zeroed();
        $crate::driver::call!($name(out.as_mut_ptr(), $($argument),*)).map(|()| out.assume_init())
    }};
}

pub(crate) use {call, fetch};

/// Loads and starts the driver, once, and returns its version: 12040 for 12.4.
pub(crate) fn load() -> Result<i32> {
    static VERSION: OnceLock<Result<i32>> = OnceLock::new();
    VERSION.get_or_init(start).clone()
}

fn start() -> Result<i32> {
    let unavailable = |message: String| Error::new(ErrorKind::Unavailable, message);
    // SAFETY: loading the system's CUDA driver runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable("the NVIDIA driver (libcuda) is not installed".into()));
    }
    for name in ENTRY_POINTS {
        // SAFETY: the library is present, and the symbol is looked up but not used.
        if unsafe { sys::culib().get::<*const ()>(*name) }.is_err() {
            return Err(unavailable(format!("the NVIDIA driver lacks {name}: update it")));
        }
    }
    // SAFETY: both symbols exist, and these calls have no preconditions.
    unsafe { call!(cuInit(0)).and_then(|()| fetch!(cuDriverGetVersion())) }
        .map_err(|error| unavailable(format!("the NVIDIA driver did not start: {error}")))
}

#[inline]
pub(crate) fn check(call: &str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(describe(call, status)) }
}

#[cold]
fn describe(call: &str, status: CUresult) -> Error {
    use CUresult::*;
    let kind = match status {
        CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        CUDA_ERROR_NOT_FOUND => ErrorKind::Invalid,
        // These come from a kernel that ran earlier, and every later call repeats them.
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ECC_UNCORRECTABLE => {
            return Error::new(ErrorKind::DeviceLost, format!("{status:?}"));
        }
        _ => ErrorKind::Driver,
    };
    Error::new(kind, format!("{call} returned {status:?}"))
}
