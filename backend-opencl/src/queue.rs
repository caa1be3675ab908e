//! Command queues and events.

use crate::device::sub_buffer;
use crate::driver::{Owned, call, create};
use crate::{Buffer, Device, Kernel};
use cluda_hal::{self as hal, Argument, Error, ErrorKind, Launch, Region, Result};
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::event::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END};
use opencl3::types::{CL_BLOCKING, cl_event};
use std::{ffi::c_void, ptr, time::Duration};

/// The wait list of a command that follows only its own queue.
const NO_WAITS: *const cl_event = ptr::null();
/// Tells the driver to make no event for a command.
const NO_EVENT: *mut cl_event = ptr::null_mut();

/// An in-order OpenCL command queue.
#[derive(Debug)]
pub struct Queue {
    queue: Owned,
}

impl Queue {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let (context, id) = (device.context.raw(), device.device.id());
        let raw = create!(clCreateCommandQueue(context, id, CL_QUEUE_PROFILING_ENABLE))?;
        Ok(Self { queue: Owned::queue(raw) })
    }
}

impl hal::Queue for Queue {
    type Buffer = Buffer;
    type Event = Event;
    type Kernel = Kernel;

    unsafe fn launch<'a>(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        arguments: impl Iterator<Item = Argument<'a, Buffer>>,
    ) -> Result<()> {
        if launch.is_empty() {
            return Ok(());
        }
        let guard = kernel.kernel.lock();
        let (queue, kernel) = (self.queue.raw(), guard.raw());
        let mut sub_buffers = Vec::new();
        for (index, argument) in (0..).zip(arguments) {
            let memory;
            let (size, value): (usize, *const c_void) = match argument {
                Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Argument::Local(bytes) => (bytes.max(1), ptr::null()),
                Argument::Region(region) => {
                    memory = if region.byte_offset() == 0 || region.byte_len() == 0 {
                        region.root().memory.raw()
                    } else {
                        sub_buffers.push_mut(sub_buffer(region)?).raw()
                    };
                    (size_of_val(&memory), (&raw const memory).cast())
                }
                _ => return Err(Error::new(ErrorKind::Invalid, "unknown kind of argument")),
            };
            call!(clSetKernelArg(kernel, index, size, value))?;
        }
        let items = [0, 1, 2].map(|d| launch.groups[d].saturating_mul(launch.group_shape[d]));
        let (origin, items, shape) = (ptr::null(), items.as_ptr(), launch.group_shape.as_ptr());
        call!(clEnqueueNDRangeKernel(queue, kernel, 3, origin, items, shape, 0, NO_WAITS, NO_EVENT))
    }

    unsafe fn write(&self, to: Region<'_, Buffer>, from: &[u8]) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        let (queue, memory, at) = (self.queue.raw(), to.root().memory.raw(), to.byte_offset());
        let (len, host) = (from.len(), from.as_ptr().cast());
        call!(clEnqueueWriteBuffer(
            queue,
            memory,
            CL_BLOCKING,
            at,
            len,
            host,
            0,
            NO_WAITS,
            NO_EVENT
        ))
    }

    unsafe fn read(&self, from: Region<'_, Buffer>, to: &mut [u8]) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        let (queue, memory, at) = (self.queue.raw(), from.root().memory.raw(), from.byte_offset());
        let (len, host) = (to.len(), to.as_mut_ptr().cast());
        call!(clEnqueueReadBuffer(queue, memory, CL_BLOCKING, at, len, host, 0, NO_WAITS, NO_EVENT))
    }

    unsafe fn copy(&self, from: Region<'_, Buffer>, to: Region<'_, Buffer>) -> Result<()> {
        if to.byte_len() == 0 {
            return Ok(());
        }
        call!(clEnqueueCopyBuffer(
            self.queue.raw(),
            from.root().memory.raw(),
            to.root().memory.raw(),
            from.byte_offset(),
            to.byte_offset(),
            to.byte_len(),
            0,
            NO_WAITS,
            NO_EVENT,
        ))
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
        let (event, mut time) = (self.event.raw(), 0u64);
        let (out, size) = ((&raw mut time).cast(), ptr::null_mut());
        call!(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, out, size))?;
        Ok(time)
    }
}

impl hal::Event for Event {
    fn is_complete(&self) -> Result<bool> {
        let (event, mut status) = (self.event.raw(), 0i32);
        let (out, size) = ((&raw mut status).cast(), ptr::null_mut());
        call!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, out, size))?;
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
