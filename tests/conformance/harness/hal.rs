//! Opens a device through the HAL alone.

/// Calls a function that is generic over back ends with a new handle of a device.
macro_rules! with_hal {
    ($device:expr, $function:ident) => {{
        use cluda_hal::Backend;
        let id = $device.info().id;
        match id.api {
            cluda::Api::Cuda => {
                let cuda = std::env::var_os("CLUDA_NVRTC").map(cluda_cuda::Cuda::with_nvrtc);
                $function(&cuda.unwrap_or_default().open(id)?)
            }
            _ => $function(&cluda_opencl::OpenCl::default().open(id)?),
        }
    }};
}

pub(crate) use with_hal;
