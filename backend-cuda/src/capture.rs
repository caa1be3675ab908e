//! Streams that another library is capturing into a graph. The context must be current for all of these.
//!
//! A capture is ruined by any wait for the whole context, so what needs one is put off until it is over.

use crate::context::{Context, Shared};
use crate::driver::{call, fetch};
use cluda_hal::{Error, ErrorKind, Result};
use cudarc::driver::sys::{CUstream, CUstreamCaptureStatus, CUuserObject_flags};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What is known of captures, across all contexts.
struct Watch {
    /// The stream of each live queue.
    streams: Vec<Stream>,
    /// What is waiting to be freed.
    put_off: Vec<(Arc<Context>, Free)>,
}

/// The driver's handles of a stream and its context, as numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stream {
    context: usize,
    raw: usize,
}

type Free = Box<dyn FnOnce() -> Result<()> + Send>;

static WATCH: Mutex<Watch> = Mutex::new(Watch { streams: Vec::new(), put_off: Vec::new() });

fn watch() -> MutexGuard<'static, Watch> {
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A stream that is checked for captures until this is dropped.
#[derive(Debug)]
pub(crate) struct Watched(Stream);

impl Watched {
    /// # Safety
    /// The stream outlives the result.
    pub(crate) unsafe fn new(context: &Context, stream: &Shared<CUstream>) -> Self {
        let entry = Stream { context: context.raw.0 as usize, raw: stream.0 as usize };
        watch().streams.push(entry);
        Self(entry)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let streams = &mut watch().streams;
        if let Some(at) = streams.iter().position(|entry| *entry == self.0) {
            streams.swap_remove(at);
        }
    }
}

/// Whether any queue of a context is being captured.
pub(crate) fn is_any_active(context: &Context) -> bool {
    let watch = watch();
    let mut own = watch.streams.iter().filter(|stream| stream.context == context.raw.0 as usize);
    // SAFETY: a stream stays alive while it is listed.
    own.any(|stream| unsafe { is_active(stream.raw as CUstream) }.unwrap_or(false))
}

/// Frees something once no kernel can be using it. During a capture, a later call does that instead.
pub(crate) fn free_when_idle(
    context: &Arc<Context>,
    free: impl FnOnce() -> Result<()> + Send + 'static,
) {
    watch().put_off.push((context.clone(), Box::new(free)));
    catch_up(context);
}

/// Frees what has been put off in a context, unless a capture is still going on.
pub(crate) fn catch_up(context: &Context) {
    context.release(|| {
        if is_any_active(context) {
            return Ok(());
        }
        let due: Vec<_> =
            watch().put_off.extract_if(.., |(owner, _)| owner.raw.0 == context.raw.0).collect();
        for (_owner, free) in due {
            // SAFETY: the context is current. After a fault this fails, but then no kernel runs either.
            let _ = unsafe { call!(cuCtxSynchronize()) };
            let _ = free();
        }
        Ok(())
    });
}

/// Whether a stream is being captured. A capture that has failed counts until it is ended.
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
