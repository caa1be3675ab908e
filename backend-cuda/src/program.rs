//! Loaded modules and their kernels.

use crate::context::{Context, Shared};
use crate::driver::{call, fetch};
use cluda_hal::{self as hal, Error, ErrorKind, KernelInfo, Result};
use cudarc::driver::sys::{CUfunction, CUfunction_attribute::*, CUmodule};
use std::{ffi::CString, sync::Arc};

/// A program loaded on a CUDA device.
#[derive(Debug)]
pub struct Program {
    module: Arc<Module>,
    binary: Vec<u8>,
}

#[derive(Debug)]
struct Module {
    context: Arc<Context>,
    raw: Shared<CUmodule>,
}

impl Program {
    /// # Safety
    /// `binary` is a whole CUBIN, fat binary or PTX text.
    pub(crate) unsafe fn load(context: &Arc<Context>, binary: &[u8]) -> Result<Self> {
        // The driver reads PTX up to a terminator, and ignores one after a CUBIN.
        let image = [binary, &[0]].concat();
        // SAFETY: the context is current, and the caller vouches for the image.
        let raw = context.enter(|| unsafe { fetch!(cuModuleLoadData(image.as_ptr().cast())) })?;
        let module = Arc::new(Module { context: context.clone(), raw: Shared(raw) });
        Ok(Self { module, binary: binary.to_vec() })
    }
}

impl hal::Program for Program {
    type Kernel = Kernel;

    fn kernel(&self, name: &str) -> Result<Kernel> {
        let c_name = CString::new(name)
            .map_err(|_| Error::new(ErrorKind::Invalid, "a kernel's name holds a zero byte"))?;
        // SAFETY: the module is loaded in the current context, and the name is terminated.
        self.module.context.enter(|| unsafe {
            let raw = fetch!(cuModuleGetFunction(self.module.raw.0, c_name.as_ptr()))?;
            let get = |what| fetch!(cuFuncGetAttribute(what, raw)).map(|n| n as usize);
            let mut info = KernelInfo::default();
            info.max_group_size = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
            info.local_memory_bytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            info.private_memory_bytes = get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?;
            Ok(Kernel { _module: self.module.clone(), raw: Shared(raw), info })
        })
    }

    fn binary(&self) -> Result<Vec<u8>> {
        Ok(self.binary.clone())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and once the context is idle none of its kernels runs.
        self.context.release(|| unsafe {
            let idle = call!(cuCtxSynchronize());
            call!(cuModuleUnload(self.raw.0)).and(idle)
        });
    }
}

/// A kernel on a CUDA device.
#[derive(Debug)]
pub struct Kernel {
    _module: Arc<Module>,
    pub(crate) raw: Shared<CUfunction>,
    info: KernelInfo,
}

impl hal::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}
