//! Streams that another library is capturing into a graph. The context must be current for all of these.

use crate::driver::{call, fetch};
use cluda_hal::{Error, ErrorKind, Result};
use cudarc::driver::sys::{
    CUstream, CUstreamCaptureMode, CUstreamCaptureStatus, CUuserObject_flags,
};
use std::ffi::c_void;
use std::ptr::null_mut;

/// A capture that has failed counts until it is ended.
///
/// # Safety
/// The stream is alive.
pub(crate) unsafe fn is_active(stream: CUstream) -> Result<bool> {
    // A newer driver may have more states than the enum, so this is read as a number.
    let mut state = 0u32;
    // SAFETY: the caller vouches for the stream, and the state has 32 bits.
    unsafe { call!(cuStreamIsCapturing(stream, (&raw mut state).cast())) }?;
    Ok(state != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as u32)
}

/// Gives a value to the graph that is being captured.
///
/// # Safety
/// The stream is alive.
pub(crate) unsafe fn keep(stream: CUstream, kept: Box<dyn Send>) -> Result<()> {
    unsafe extern "C" fn destroy(kept: *mut c_void) {
        // SAFETY: the driver calls this once, with the box below.
        drop(unsafe { Box::from_raw(kept.cast::<Box<dyn Send>>()) });
    }

    let (mut state, mut graph) = (0u32, null_mut());
    let state_out = (&raw mut state).cast();
    // SAFETY: the caller vouches for the stream, and the other results are optional.
    unsafe {
        call!(cuStreamGetCaptureInfo_v2(
            stream,
            state_out,
            null_mut(),
            &mut graph,
            null_mut(),
            null_mut()
        ))
    }?;
    if state != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE as u32 {
        return Err(Error::new(
            ErrorKind::Invalid,
            "the capture of the stream has failed or ended",
        ));
    }
    let kept = Box::into_raw(Box::new(kept)).cast();
    let flags = CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
    // SAFETY: the object owns the box once it exists. The graph takes a reference, and we give ours up.
    unsafe {
        let object = fetch!(cuUserObjectCreate(kept, Some(destroy), 1, flags))
            .inspect_err(|_| destroy(kept))?;
        let retained = call!(cuGraphRetainUserObject(graph, object, 1, 0));
        call!(cuUserObjectRelease(object, 1)).and(retained)
    }
}

/// Makes calls that touch no stream, such as allocations. The driver would otherwise take them as errors
/// during a capture, in case their caller meant them to be part of the graph.
pub(crate) fn apart<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
    // SAFETY: a mode has 32 bits.
    let mut swap = || unsafe { call!(cuThreadExchangeStreamCaptureMode((&raw mut mode).cast())) };
    swap()?;
    let result = calls();
    swap().and(result)
}
