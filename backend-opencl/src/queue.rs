//! Command queues and events.

use crate::context::Context;
use crate::driver::{Owned, call, create, invalid, query};
use crate::{Buffer, Kernel, exit, fill};
use cluda_hal::{
    self as hal, Access, Argument, Buffer as _, Error, ErrorKind, Launch, Region, Result,
};
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_bool, cl_event};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::ptr::{self, NonNull};
use std::{ffi::c_void, sync::Arc, time::Duration};

/// The wait list of a command that follows only its own queue.
const NO_WAITS: *const cl_event = ptr::null();
/// Tells the driver to make no event for a command.
const NO_EVENT: *mut cl_event = ptr::null_mut();
/// An image's first pixel.
static CORNER: [usize; 3] = [0; 3];

/// An in-order OpenCL command queue.
#[derive(Debug)]
pub struct Queue {
    queue: Arc<Owned>,
    context: Arc<Context>,
    /// Compiled once the driver's own fill has failed.
    fill: Mutex<Option<Kernel>>,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let id = context.device.id();
        let raw = create!(clCreateCommandQueue(context.raw(), id, CL_QUEUE_PROFILING_ENABLE))?;
        Ok(Self::over(context, Owned::queue(raw)))
    }

    pub(crate) fn over(context: &Arc<Context>, queue: Owned) -> Self {
        let queue = Arc::new(queue);
        if context.quirks.compiles_late {
            exit::watch(&queue);
        }
        Self { queue, context: context.clone(), fill: Mutex::default() }
    }

    /// # Safety
    /// `from` has the region's length. Until the copy has finished, nothing writes it, and nothing uses the region.
    unsafe fn enqueue_write(
        &self,
        to: Region<'_, Buffer>,
        from: *const u8,
        blocks: cl_bool,
    ) -> Result<()> {
        let (queue, (memory, at, len)) = (self.queue.raw(), parts(to));
        if len == 0 {
            return Ok(());
        }
        call!(clEnqueueWriteBuffer(
            queue,
            memory,
            blocks,
            at,
            len,
            from.cast(),
            0,
            NO_WAITS,
            NO_EVENT
        ))
    }

    /// # Safety
    /// `to` has the region's length. Until the copy has finished, nothing uses it, and nothing writes the region.
    unsafe fn enqueue_read(
        &self,
        from: Region<'_, Buffer>,
        to: *mut u8,
        blocks: cl_bool,
    ) -> Result<()> {
        let (queue, (memory, at, len)) = (self.queue.raw(), parts(from));
        if len == 0 {
            return Ok(());
        }
        call!(clEnqueueReadBuffer(queue, memory, blocks, at, len, to.cast(), 0, NO_WAITS, NO_EVENT))
    }
}

/// A region as commands take it: a handle, an offset and a length.
fn parts(region: Region<'_, Buffer>) -> (*mut c_void, usize, usize) {
    (region.root().raw(), region.byte_offset(), region.byte_len())
}

fn set_handle(kernel: *mut c_void, index: u32, handle: *mut c_void) -> Result<()> {
    call!(clSetKernelArg(kernel, index, size_of_val(&handle), (&raw const handle).cast()))
}

/// Sets the arguments that are only part of their buffers, and gives the sub-buffers that they needed.
///
/// A part at a buffer's start can be passed as the buffer, unless another part of it is a sub-buffer:
/// OpenCL leaves it undefined for a kernel to write with both.
fn set_parts(kernel: *mut c_void, parts: &[(u32, Region<'_, Buffer>)]) -> Result<Vec<Buffer>> {
    let is_offset = |part: Region<'_, Buffer>| part.byte_offset() > 0 && part.byte_len() > 0;
    let mut sub_buffers = Vec::new();
    for &(index, part) in parts {
        let mut siblings =
            parts.iter().filter(|(_, other)| other.root().raw() == part.root().raw());
        let buffer = match part.byte_len() > 0 && siblings.any(|&(_, other)| is_offset(other)) {
            true => sub_buffers.push_mut(Buffer::part(part)?),
            false => part.root(),
        };
        set_handle(kernel, index, buffer.raw())?;
    }
    Ok(sub_buffers)
}

impl hal::Queue for Queue {
    type Buffer = Buffer;
    type Event = Event;
    type Kernel = Kernel;

    fn raw(&self) -> *mut c_void {
        self.queue.raw()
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
        let mut state = kernel.state.lock();
        let (queue, kernel) = (self.queue.raw(), state.kernel.raw());
        let mut parts = SmallVec::<[_; 4]>::new();
        for (index, argument) in (0..).zip(arguments) {
            let known = state
                .values
                .get_mut(index as usize)
                .ok_or_else(|| invalid("there are too many arguments"))?;
            if matches!(argument, Argument::Value(bytes) if !known.is_empty() && known == bytes) {
                continue;
            }
            known.clear();
            match argument {
                Argument::Value(bytes) => {
                    call!(clSetKernelArg(kernel, index, bytes.len(), bytes.as_ptr().cast()))?;
                    known.extend_from_slice(bytes);
                }
                Argument::Local(len) => {
                    call!(clSetKernelArg(kernel, index, len.max(1), ptr::null()))?;
                }
                Argument::Region(region) if region.byte_len() == region.root().byte_len() => {
                    set_handle(kernel, index, region.root().raw())?;
                }
                Argument::Region(region) => parts.push((index, region)),
                Argument::Image(image, _) => set_handle(kernel, index, image.raw())?,
                Argument::Sampler(sampling) => {
                    let Context { samplers, handle, .. } = &*self.context;
                    set_handle(kernel, index, samplers.get(handle, sampling)?)?;
                }
                _ => return Err(invalid("unknown kind of argument")),
            }
        }
        let _sub_buffers = set_parts(kernel, &parts)?;
        let items = [0, 1, 2].map(|d| launch.groups[d].saturating_mul(launch.group_shape[d]));
        let (origin, items, shape) = (ptr::null(), items.as_ptr(), launch.group_shape.as_ptr());
        call!(clEnqueueNDRangeKernel(
            queue, kernel, 3, origin, items, shape, 0, NO_WAITS, NO_EVENT
        ))?;
        if self.context.quirks.compiles_late {
            exit::watch(&self.queue);
        }
        if self.context.quirks.needs_flush {
            // The kernel is enqueued either way, and the next wait reports what is wrong.
            let _ = call!(clFlush(queue));
        }
        Ok(())
    }

    unsafe fn write(&self, to: Region<'_, Buffer>, from: &[u8]) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.enqueue_write(to, from.as_ptr(), CL_BLOCKING) }
    }

    unsafe fn read(&self, from: Region<'_, Buffer>, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.enqueue_read(from, to.as_mut_ptr(), CL_BLOCKING) }
    }

    unsafe fn start_write(&self, to: Region<'_, Buffer>, from: *const u8) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.enqueue_write(to, from, CL_NON_BLOCKING) }
    }

    unsafe fn start_read(&self, from: Region<'_, Buffer>, to: *mut u8) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.enqueue_read(from, to, CL_NON_BLOCKING) }
    }

    unsafe fn fill(&self, to: Region<'_, Buffer>, pattern: &[u8]) -> Result<()> {
        let (queue, (memory, at, len)) = (self.queue.raw(), parts(to));
        let (bytes, size) = (pattern.as_ptr().cast(), pattern.len());
        if ![1, 2, 4].contains(&size) {
            return Err(invalid("a pattern has 1, 2 or 4 bytes"));
        }
        if len == 0
            || call!(clEnqueueFillBuffer(
                queue, memory, bytes, size, at, len, 0, NO_WAITS, NO_EVENT
            ))
            .is_ok()
        {
            return Ok(());
        }
        let mut fallback = self.fill.lock();
        let kernel = match &mut *fallback {
            Some(kernel) => kernel,
            none => none.insert(fill::compile(&self.context)?),
        };
        // SAFETY: the caller keeps the same contract.
        unsafe { fill::launch(self, kernel, to, pattern) }
    }

    unsafe fn map(
        &self,
        region: Region<'_, Buffer>,
        access: Access,
    ) -> Result<Option<NonNull<u8>>> {
        let (queue, (memory, at, len)) = (self.queue.raw(), parts(region));
        let flags = if access == Access::Read { CL_MAP_READ } else { CL_MAP_READ | CL_MAP_WRITE };
        create!(clEnqueueMapBuffer(
            queue,
            memory,
            CL_NON_BLOCKING,
            flags,
            at,
            len,
            0,
            NO_WAITS,
            NO_EVENT
        ))
        .map(|address| NonNull::new(address.cast()))
    }

    unsafe fn unmap(&self, buffer: &Buffer, address: NonNull<u8>) -> Result<()> {
        let (queue, address) = (self.queue.raw(), address.as_ptr().cast());
        call!(clEnqueueUnmapMemObject(queue, buffer.raw(), address, 0, NO_WAITS, NO_EVENT))
    }

    unsafe fn migrate(&self, buffer: &Buffer) -> Result<()> {
        call!(clEnqueueMigrateMemObjects(
            self.queue.raw(),
            1,
            &buffer.raw(),
            0,
            0,
            NO_WAITS,
            NO_EVENT
        ))
    }

    unsafe fn copy(&self, from: Region<'_, Buffer>, to: Region<'_, Buffer>) -> Result<()> {
        let (queue, (from, start, _), (to, at, len)) = (self.queue.raw(), parts(from), parts(to));
        if len == 0 {
            return Ok(());
        }
        call!(clEnqueueCopyBuffer(queue, from, to, start, at, len, 0, NO_WAITS, NO_EVENT))
    }

    unsafe fn copy_to_image(&self, from: Region<'_, Buffer>, image: &Buffer) -> Result<()> {
        let (queue, (from, at, _), all) = (self.queue.raw(), parts(from), image.image_extents()?);
        let (to, corner, all) = (image.raw(), CORNER.as_ptr(), all.as_ptr());
        call!(clEnqueueCopyBufferToImage(queue, from, to, at, corner, all, 0, NO_WAITS, NO_EVENT))
    }

    unsafe fn copy_from_image(&self, image: &Buffer, to: Region<'_, Buffer>) -> Result<()> {
        let (queue, (to, at, _), all) = (self.queue.raw(), parts(to), image.image_extents()?);
        let (from, corner, all) = (image.raw(), CORNER.as_ptr(), all.as_ptr());
        call!(clEnqueueCopyImageToBuffer(queue, from, to, corner, all, at, 0, NO_WAITS, NO_EVENT))
    }

    fn record(&self) -> Result<Event> {
        let mut raw = ptr::null_mut();
        call!(clEnqueueMarkerWithWaitList(self.queue.raw(), 0, NO_WAITS, &mut raw))?;
        let event = Event { event: Owned::event(raw) };
        // Another queue may only wait for an event whose own queue has been flushed.
        call!(clFlush(self.queue.raw()))?;
        Ok(event)
    }

    fn record_timed(&self) -> Result<Event> {
        self.record()
    }

    fn wait_for(&self, event: &Event) -> Result<()> {
        call!(clEnqueueBarrierWithWaitList(self.queue.raw(), 1, &event.event.raw(), NO_EVENT))
    }

    fn finish(&self) -> Result<()> {
        call!(clFinish(self.queue.raw()))
    }
}

/// An OpenCL event.
#[derive(Debug)]
pub struct Event {
    event: Owned,
}

impl Event {
    fn end_nanoseconds(&self) -> Result<u64> {
        query!(clGetEventProfilingInfo(self.event.raw(), CL_PROFILING_COMMAND_END) -> u64)
    }
}

impl hal::Event for Event {
    fn is_complete(&self) -> Result<bool> {
        let status =
            query!(clGetEventInfo(self.event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS) -> i32)?;
        if status < 0 {
            let message = format!("a command ended with status {status}");
            return Err(Error::new(ErrorKind::DeviceLost, message));
        }
        Ok(status == CL_COMPLETE)
    }

    fn wait(&self) -> Result<()> {
        call!(clWaitForEvents(1, &self.event.raw()))
    }

    fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        Ok(Duration::from_nanos(self.end_nanoseconds()?.saturating_sub(start.end_nanoseconds()?)))
    }
}
