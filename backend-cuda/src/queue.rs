//! Streams and events.

use crate::context::{Context, Shared};
use crate::driver::{call, check, fetch, status};
use crate::graph::Graph;
use crate::memory::{address, host_address};
use crate::parameters::with_parameters;
use crate::{Buffer, Kernel, capture};
use cluda_hal::{self as hal, Access, Argument, Command, Error, ErrorKind, Launch, Region, Result};
use cudarc::driver::sys::{CUevent, CUevent_flags, CUresult, CUstream, CUstream_flags};
use std::ptr::NonNull;
use std::{ffi::c_void, sync::Arc, time::Duration};

/// A CUDA stream.
#[derive(Debug)]
pub struct Queue {
    context: Arc<Context>,
    raw: Shared<CUstream>,
    is_own: bool,
    /// Only `drop` takes it.
    watched: Option<capture::Watched>,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        // Other libraries' work on the legacy default stream must not hold this one up.
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current.
        let raw = context.enter_apart(|| unsafe { fetch!(cuStreamCreate(flags)) })?;
        // SAFETY: only the queue destroys the stream.
        let mut queue = unsafe { Self::borrowed(context, raw) };
        queue.is_own = true;
        Ok(queue)
    }

    /// # Safety
    /// The stream is the context's, and outlives the result.
    pub(crate) unsafe fn borrowed(context: &Arc<Context>, raw: CUstream) -> Self {
        let raw = Shared(raw);
        // SAFETY: the caller keeps the same contract.
        let watched = Some(unsafe { capture::Watched::new(context, &raw) });
        Self { context: context.clone(), raw, is_own: false, watched }
    }

    /// Makes a call with a region's length, unless there is nothing to do.
    fn unless_empty(
        &self,
        region: Region<'_, Buffer>,
        call: impl FnOnce(usize) -> Result<()>,
    ) -> Result<()> {
        if region.byte_len() == 0 { Ok(()) } else { self.context.enter(|| call(region.byte_len())) }
    }

    fn record_with(&self, flags: CUevent_flags) -> Result<Event> {
        // SAFETY: the context is current, and both handles belong to it.
        self.context.enter(|| unsafe {
            let raw = Shared(fetch!(cuEventCreate(flags as u32))?);
            let event = Event { context: self.context.clone(), raw };
            call!(cuEventRecord(event.raw.0, self.raw.0))?;
            Ok(event)
        })
    }
}

impl hal::Queue for Queue {
    type Buffer = Buffer;
    type Event = Event;
    type Kernel = Kernel;

    fn raw(&self) -> *mut c_void {
        self.raw.0.cast()
    }

    unsafe fn launch<'a>(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        arguments: impl Iterator<Item = Argument<'a, Buffer>>,
    ) -> Result<()> {
        if launch.is_empty() {
            return Ok(());
        }
        with_parameters(kernel, launch, arguments, |p| {
            // SAFETY: the driver copies the arguments during the call. The rest is the caller's duty.
            self.context.enter(|| unsafe {
                call!(cuLaunchKernel(
                    p.func,
                    p.gridDimX,
                    p.gridDimY,
                    p.gridDimZ,
                    p.blockDimX,
                    p.blockDimY,
                    p.blockDimZ,
                    p.sharedMemBytes,
                    self.raw.0,
                    p.kernelParams,
                    p.extra
                ))
            })
        })
    }

    unsafe fn write(&self, to: Region<'_, Buffer>, from: &[u8]) -> Result<()> {
        // SAFETY: the lengths agree. Were `from` pinned, the copy would outlast the call, so wait.
        unsafe { self.start_write(to, from.as_ptr()) }.and_then(|()| self.finish())
    }

    unsafe fn read(&self, from: Region<'_, Buffer>, to: &mut [u8]) -> Result<()> {
        // SAFETY: the lengths agree, and the copy is over before `to` is given back.
        unsafe { self.start_read(from, to.as_mut_ptr()) }.and_then(|()| self.finish())
    }

    unsafe fn start_write(&self, to: Region<'_, Buffer>, from: *const u8) -> Result<()> {
        // SAFETY: the caller vouches for both sides.
        self.unless_empty(to, |len| unsafe {
            call!(cuMemcpyHtoDAsync_v2(address(to), from.cast(), len, self.raw.0))
        })
    }

    unsafe fn start_read(&self, from: Region<'_, Buffer>, to: *mut u8) -> Result<()> {
        // SAFETY: the caller vouches for both sides.
        self.unless_empty(from, |len| unsafe {
            call!(cuMemcpyDtoHAsync_v2(to.cast(), address(from), len, self.raw.0))
        })
    }

    unsafe fn fill(&self, to: Region<'_, Buffer>, pattern: &[u8]) -> Result<()> {
        let (at, stream) = (address(to), self.raw.0);
        // SAFETY: the region is made of whole, aligned patterns.
        self.unless_empty(to, |len| unsafe {
            match *pattern {
                [a] => call!(cuMemsetD8Async(at, a, len, stream)),
                [a, b] => call!(cuMemsetD16Async(at, u16::from_le_bytes([a, b]), len / 2, stream)),
                [a, b, c, d] => {
                    call!(cuMemsetD32Async(at, u32::from_le_bytes([a, b, c, d]), len / 4, stream))
                }
                _ => Err(Error::new(ErrorKind::Invalid, "a pattern has 1, 2 or 4 bytes")),
            }
        })
    }

    unsafe fn map(&self, region: Region<'_, Buffer>, _: Access) -> Result<Option<NonNull<u8>>> {
        Ok(host_address(region))
    }

    unsafe fn unmap(&self, _: &Buffer, _: NonNull<u8>) -> Result<()> {
        Ok(())
    }

    unsafe fn migrate(&self, _: &Buffer) -> Result<()> {
        Ok(())
    }

    unsafe fn copy(&self, from: Region<'_, Buffer>, to: Region<'_, Buffer>) -> Result<()> {
        // SAFETY: the lengths agree, and the regions are apart.
        self.unless_empty(to, |len| unsafe {
            call!(cuMemcpyDtoDAsync_v2(address(to), address(from), len, self.raw.0))
        })
    }

    unsafe fn copy_to_image(&self, from: Region<'_, Buffer>, image: &Buffer) -> Result<()> {
        let copy = image.image()?.copy_from(address(from));
        // SAFETY: the caller vouches for both sides.
        self.context.enter(|| unsafe { call!(cuMemcpy3DAsync_v2(&copy, self.raw.0)) })
    }

    unsafe fn copy_from_image(&self, image: &Buffer, to: Region<'_, Buffer>) -> Result<()> {
        let copy = image.image()?.copy_to(address(to));
        // SAFETY: the caller vouches for both sides.
        self.context.enter(|| unsafe { call!(cuMemcpy3DAsync_v2(&copy, self.raw.0)) })
    }

    unsafe fn new_graph(
        &self,
        commands: &[Command<'_, Buffer, Kernel>],
    ) -> Result<Option<Box<dyn hal::Graph<Self>>>> {
        // SAFETY: the caller keeps the same contract.
        Ok(Some(Box::new(unsafe { Graph::new(&self.context, commands) }?)))
    }

    fn record(&self) -> Result<Event> {
        self.record_with(CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    fn record_timed(&self) -> Result<Event> {
        self.record_with(CUevent_flags::CU_EVENT_DEFAULT)
    }

    fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive.
        self.context.enter(|| unsafe { call!(cuStreamWaitEvent(self.raw.0, event.raw.0, 0)) })
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.context.enter_apart(|| unsafe { call!(cuStreamSynchronize(self.raw.0)) })
    }

    fn is_captured(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        self.context.enter(|| unsafe { capture::is_active(self.raw.0) })
    }

    fn keep_with_graph(&self, kept: Box<dyn Send>) -> Result<()> {
        // SAFETY: the stream is alive.
        self.context.enter(|| unsafe { capture::keep(self.raw.0, kept) })
    }
}

impl hal::Graph<Queue> for Graph {
    unsafe fn launch(&mut self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.launch_on(queue.raw.0) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        drop(self.watched.take());
        if self.is_own {
            // SAFETY: the stream is ours. The driver lets its pending work finish.
            self.context.release(|| unsafe { call!(cuStreamDestroy_v2(self.raw.0)) });
        }
    }
}

/// A CUDA event.
#[derive(Debug)]
pub struct Event {
    context: Arc<Context>,
    raw: Shared<CUevent>,
}

impl hal::Event for Event {
    fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        let query = || match unsafe { status!(cuEventQuery(self.raw.0)) } {
            status if status == CUresult::CUDA_ERROR_NOT_READY as u32 => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        };
        self.context.enter_apart(query)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        self.context.enter_apart(|| unsafe { call!(cuEventSynchronize(self.raw.0)) })
    }

    fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        // SAFETY: both events are alive.
        let milliseconds: f32 = self
            .context
            .enter_apart(|| unsafe { fetch!(cuEventElapsedTime(start.raw.0, self.raw.0)) })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours. The driver keeps it until pending waits are over.
        self.context.release(|| unsafe { call!(cuEventDestroy_v2(self.raw.0)) });
    }
}
