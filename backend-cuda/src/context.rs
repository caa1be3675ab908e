//! Contexts. A device is opened in its primary one, which other libraries share, so pointers mix.

use crate::driver::{call, check, fetch, status};
use cluda_hal::Result;
use cudarc::driver::sys::{CUcontext, CUdevice, CUresult, CUstream, CUstreamCaptureMode};

#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) device: CUdevice,
    pub(crate) raw: Shared<CUcontext>,
    /// Whether it is the device's primary context. The driver counts references to no other kind.
    is_primary: bool,
}

impl Context {
    pub(crate) fn retain(device: CUdevice) -> Result<Self> {
        // SAFETY: the driver checks the device number.
        let raw = Shared(unsafe { fetch!(cuDevicePrimaryCtxRetain(device)) }?);
        Ok(Self { device, raw, is_primary: true })
    }

    /// The context of another library's stream. That of a default stream is the thread's current one.
    ///
    /// # Safety
    /// The stream is valid, and its context outlives the result.
    pub(crate) unsafe fn of(stream: CUstream) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the caller vouches for the stream, and so for its context.
        unsafe {
            match status!(cuStreamGetCtx(stream, &mut raw)) {
                // A default stream, on a thread with no context: the CUDA runtime would take this one.
                status if status == CUresult::CUDA_ERROR_INVALID_CONTEXT as u32 => {
                    return Self::retain(fetch!(cuDeviceGet(0))?);
                }
                status => check("cuStreamGetCtx", status)?,
            }
            let mut context = Self { device: 0, raw: Shared(raw), is_primary: false };
            context.device = context.enter(|| fetch!(cuCtxGetDevice()))?;
            let (mut flags, mut is_active) = (0, 0);
            call!(cuDevicePrimaryCtxGetState(context.device, &mut flags, &mut is_active))?;
            let primary = (is_active != 0).then(|| Self::retain(context.device)).transpose()?;
            Ok(primary.filter(|primary| primary.raw.0 == raw).unwrap_or(context))
        }
    }

    /// Runs driver calls with this context current, then gives the thread its own context back.
    #[inline]
    pub(crate) fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: this context is alive, and `previous` is whatever the thread had before.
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

    /// Like [`enter`](Self::enter), for calls that enqueue nothing, such as allocations and waits. While any
    /// stream is being captured, the driver would otherwise refuse them, in case they were meant for its graph.
    pub(crate) fn enter_apart<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
        // SAFETY: a mode has 32 bits.
        let mut swap =
            || unsafe { call!(cuThreadExchangeStreamCaptureMode((&raw mut mode).cast())) };
        self.enter(|| {
            swap()?;
            let result = calls();
            swap().and(result)
        })
    }

    /// Like [`enter_apart`](Self::enter_apart), for destructors, which have nobody to report a failure to.
    pub(crate) fn release(&self, calls: impl FnOnce() -> Result<()>) {
        let _ = self.enter_apart(calls);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_primary {
            // SAFETY: this balances `retain`. Everything made in the context holds it, so is gone.
            let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
        }
    }
}

/// A handle of the driver's, wrapped so that it is `Send` and `Sync`.
#[derive(Debug)]
pub(crate) struct Shared<H>(pub(crate) H);

// SAFETY: the driver API is thread-safe, and its handles are not tied to a thread.
unsafe impl<T> Send for Shared<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Shared<*mut T> {}
