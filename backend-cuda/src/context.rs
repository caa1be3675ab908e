//! A device's primary context, which other libraries in the process share, so pointers mix.

use crate::driver::{call, fetch};
use cluda_hal::Result;
use cudarc::driver::sys::{CUcontext, CUdevice};

#[derive(Debug)]
pub(crate) struct Context {
    device: CUdevice,
    raw: Shared<CUcontext>,
}

impl Context {
    pub(crate) fn retain(device: CUdevice) -> Result<Self> {
        // SAFETY: the driver checks the device number.
        let raw = Shared(unsafe { fetch!(cuDevicePrimaryCtxRetain(device)) }?);
        Ok(Self { device, raw })
    }

    /// Runs driver calls with this context current, then gives the thread its own context back.
    #[inline]
    pub(crate) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: this context is retained, and `previous` is whatever the thread had before.
        unsafe {
            let previous = fetch!(cuCtxGetCurrent())?;
            if previous == self.raw.0 {
                return calls();
            }
            call!(cuCtxSetCurrent(self.raw.0))?;
            let result = calls();
            // A thread that had no context keeps this one, which makes its next call cheaper.
            if !previous.is_null() {
                call!(cuCtxSetCurrent(previous))?;
            }
            result
        }
    }

    /// Like [`enter`](Self::enter), for destructors, which have nobody to report a failure to.
    pub(crate) fn release(&self, calls: impl FnOnce() -> Result<()>) {
        let _ = self.enter(calls);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this balances `retain`. Everything made in the context holds it, so is gone.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

/// A handle of the driver's.
#[derive(Debug)]
pub(crate) struct Shared<H>(pub(crate) H);

// SAFETY: the driver API is thread-safe, and its handles are not tied to a thread.
unsafe impl<T> Send for Shared<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Shared<*mut T> {}
