//! A device in an OpenCL context, which its buffers, programs and queues are made from.

use crate::driver::Owned;
use crate::quirks::Quirks;
use crate::sampler::Samplers;
use cluda_hal::{DeviceInfo, Error, ErrorKind, Result};
use opencl3::device::Device as ClDevice;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) device: ClDevice,
    /// The driver's context. Devices that were opened together share it.
    pub(crate) handle: Arc<Owned>,
    pub(crate) info: DeviceInfo,
    pub(crate) quirks: Quirks,
    pub(crate) samplers: Samplers,
    /// Whether the driver can build for the device's exact architecture, once that has been tried.
    pub(crate) builds_exactly: OnceLock<bool>,
}

impl Context {
    pub(crate) fn new(device: ClDevice, handle: Arc<Owned>, info: DeviceInfo) -> Self {
        Self {
            device,
            handle,
            quirks: Quirks::of(device, &info),
            info,
            samplers: Samplers::default(),
            builds_exactly: OnceLock::new(),
        }
    }

    pub(crate) fn raw(&self) -> *mut c_void {
        self.handle.raw()
    }

    pub(crate) fn check_allocation(&self, byte_len: usize) -> Result<()> {
        let most = self.info.max_allocation_bytes;
        if byte_len as u64 > most {
            let message = format!("the driver allows at most {most} bytes in one buffer");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(())
    }
}
