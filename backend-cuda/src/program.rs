//! Loaded programs, their variables, and the look-up of their kernels.

use crate::context::{Context, Shared};
use crate::driver::{call, fetch};
use crate::kernel::{Kernel, Module};
use crate::{Queue, capture, nvrtc::c_string};
use cluda_hal::{self as hal, DeviceInfo, Error, ErrorKind, KernelInfo, Queue as _, Result};
use cudarc::driver::sys::{CUdeviceptr, CUfunction_attribute::*};
use std::{ffi::CString, sync::Arc};

/// A program loaded on a CUDA device.
#[derive(Debug)]
pub struct Program {
    module: Arc<Module>,
    binary: Vec<u8>,
    /// A name expression, and its symbol.
    alias: Option<(String, CString)>,
    local_memory_bytes: usize,
}

impl Program {
    /// # Safety
    /// `binary` is a whole CUBIN, fat binary or PTX text.
    pub(crate) unsafe fn load(
        context: &Arc<Context>,
        device: &DeviceInfo,
        binary: &[u8],
        alias: Option<(String, CString)>,
    ) -> Result<Self> {
        let local_memory_bytes = device.local_memory_bytes;
        // The driver reads PTX up to a terminator, and ignores one after a CUBIN.
        let image = [binary, &[0]].concat();
        // SAFETY: the context is current, and the caller vouches for the image.
        let raw =
            context.enter_apart(|| unsafe { fetch!(cuModuleLoadData(image.as_ptr().cast())) })?;
        let module = Arc::new(Module { context: context.clone(), raw: Shared(raw) });
        Ok(Self { module, binary: binary.to_vec(), alias, local_memory_bytes })
    }

    /// The address and size of a variable. The context must be current.
    fn variable(&self, name: &str) -> Result<(CUdeviceptr, usize)> {
        let (symbol, mut size) = (c_string(name)?, 0);
        // SAFETY: the module is loaded, and the name is terminated.
        let address =
            unsafe { fetch!(cuModuleGetGlobal_v2(&mut size, self.module.raw.0, symbol.as_ptr())) }?;
        Ok((address, size))
    }
}

impl hal::Program for Program {
    type Kernel = Kernel;

    fn kernel(&self, name: &str) -> Result<Kernel> {
        let c_name = match &self.alias {
            Some((expression, symbol)) if expression == name => symbol.clone(),
            _ => c_string(name)?,
        };
        // SAFETY: the module is loaded in the current context, and the name is terminated.
        self.module.context.enter_apart(|| unsafe {
            let raw = fetch!(cuModuleGetFunction(self.module.raw.0, c_name.as_ptr()))?;
            let get = |what| fetch!(cuFuncGetAttribute(what, raw)).map(|n| n as usize);
            let mut info = KernelInfo::default();
            info.max_group_size = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
            info.local_memory_bytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            info.private_memory_bytes = get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?;
            info.registers = Some(get(CU_FUNC_ATTRIBUTE_NUM_REGS)?);
            // Without this, a kernel can have no more than 48 KiB.
            let spare = self.local_memory_bytes.saturating_sub(info.local_memory_bytes) as i32;
            call!(cuFuncSetAttribute(raw, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, spare))?;
            Ok(Kernel { module: self.module.clone(), raw: Shared(raw), info })
        })
    }

    fn binary(&self) -> Result<Vec<u8>> {
        Ok(self.binary.clone())
    }

    fn read_variable(&self, name: &str) -> Result<Vec<u8>> {
        // A copy on the default stream would wait for others, which may be being captured.
        let queue = Queue::new(&self.module.context)?;
        self.module.context.enter_apart(|| {
            let (address, size) = self.variable(name)?;
            let mut bytes = vec![0u8; size];
            // SAFETY: both sides have that size, and the copy is over before the bytes are used or dropped.
            unsafe {
                call!(cuMemcpyDtoHAsync_v2(
                    bytes.as_mut_ptr().cast(),
                    address,
                    size,
                    queue.raw().cast()
                ))
            }?;
            queue.finish().map(|()| bytes)
        })
    }

    fn write_variable(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.module.context.enter_apart(|| {
            if capture::is_any_active(&self.module.context) {
                let why = "a queue is being captured into a CUDA graph, which cannot hold a wait for the device";
                return Err(Error::new(ErrorKind::Invalid, why));
            }
            let (address, size) = self.variable(name)?;
            if bytes.len() > size {
                return Err(Error::new(
                    ErrorKind::Invalid,
                    format!("it has {size} bytes, not {}", bytes.len()),
                ));
            }
            // SAFETY: the bytes fit. The waits keep the copy apart from kernels on every stream.
            unsafe {
                call!(cuCtxSynchronize())?;
                call!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()))?;
                call!(cuCtxSynchronize())
            }
        })
    }
}
