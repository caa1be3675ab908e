//! Kernels, and the loaded modules that they keep alive.

use crate::capture;
use crate::context::{Context, Shared};
use crate::driver::{call, fetch};
use cluda_hal::{self as hal, KernelInfo, Result};
use cudarc::driver::sys::{CUfunction, CUmodule};
use std::sync::Arc;

/// Loaded code, which a program shares with its kernels.
#[derive(Debug)]
pub(crate) struct Module {
    pub(crate) context: Arc<Context>,
    pub(crate) raw: Shared<CUmodule>,
}

impl Drop for Module {
    fn drop(&mut self) {
        let raw = Shared(self.raw.0);
        // SAFETY: the module is ours, and once the context is idle none of its kernels runs.
        capture::free_when_idle(&self.context, move || unsafe { call!(cuModuleUnload({ raw }.0)) });
    }
}

/// A kernel on a CUDA device.
#[derive(Debug)]
pub struct Kernel {
    pub(crate) module: Arc<Module>,
    pub(crate) raw: Shared<CUfunction>,
    pub(crate) info: KernelInfo,
}

impl hal::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn resident_groups(&self, group_size: usize, local_bytes: usize) -> Result<Option<usize>> {
        let size = group_size.try_into().unwrap_or(i32::MAX);
        // SAFETY: the function's module is loaded.
        let groups = self.module.context.enter(|| unsafe {
            fetch!(cuOccupancyMaxActiveBlocksPerMultiprocessor(self.raw.0, size, local_bytes))
        })?;
        Ok(Some(groups as usize))
    }
}
