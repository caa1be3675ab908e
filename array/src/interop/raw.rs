//! The drivers' own pointers and handles, for other libraries' calls.

use crate::api::{for_readers, for_writers};
use crate::backend::{self, Driver};
use crate::error::{ensure, error};
use crate::runtime::{Context, Timeline, Use};
use crate::term::Storage;
use crate::{Api, Config, Device, Queue, Result};
use std::ffi::c_void;
use std::ptr;

/// An array's memory and queue, as the driver knows them. Those of the other back end are null.
#[derive(Debug)]
pub struct Raw {
    memory: *mut c_void,
    byte_offset: usize,
    queue: Queue,
}

impl Raw {
    /// The `CUdeviceptr` of the element whose indices are all zero.
    pub fn cuda_ptr(&self) -> u64 {
        only_on(Api::Cuda, self.queue.device(), self.memory.wrapping_byte_add(self.byte_offset))
            as u64
    }

    /// The `CUstream`, or `cudaStream_t`, on which to use it.
    pub fn cuda_stream(&self) -> *mut c_void {
        self.queue.cuda_stream()
    }

    /// The `cl_mem` that holds the elements.
    pub fn opencl_mem(&self) -> *mut c_void {
        only_on(Api::OpenCl, self.queue.device(), self.memory)
    }

    /// How many bytes into [`opencl_mem`](Self::opencl_mem) the element whose indices are all zero is.
    pub fn opencl_offset(&self) -> usize {
        self.byte_offset
    }

    /// The `cl_command_queue` on which to use it.
    pub fn opencl_queue(&self) -> *mut c_void {
        self.queue.opencl_queue()
    }
}

fn only_on(api: Api, device: &Device, handle: *mut c_void) -> *mut c_void {
    if device.info().id.api == api { handle } else { ptr::null_mut() }
}

macro_rules! reading {
    ($_view:lifetime) => {
        /// Lets another library read the elements. Work that `f` puts on the queue of [`Raw`] comes after
        /// earlier writes and before later ones, on any queue. The device's context is current meanwhile.
        ///
        /// # Errors
        /// If earlier work has faulted.
        pub fn with_raw<R>(&self, f: impl FnOnce(&Raw) -> R) -> Result<R> {
            with_raw(&self.storage, Use::Read, f)
        }
    };
}

macro_rules! writing {
    () => {
        /// Like [`with_raw`](Self::with_raw), for writing too.
        pub fn with_raw_mut<R>(&mut self, f: impl FnOnce(&Raw) -> R) -> Result<R> {
            with_raw(&self.storage, Use::Write, f)
        }
    };
}

for_readers!(reading);
for_writers!(writing);

fn with_raw<R>(storage: &Storage, usage: Use, f: impl FnOnce(&Raw) -> R) -> Result<R> {
    /// Puts the closure's work in the memory's history, even if it panics.
    struct Turn<'a>(&'a Storage, Use);

    impl Drop for Turn<'_> {
        fn drop(&mut self) {
            let Self(storage, usage) = *self;
            if storage.queue().take_turn(storage.allocation(), usage).is_err() {
                let _ = storage.queue().finish();
            }
        }
    }

    let queue = storage.queue();
    queue.take_turn(storage.allocation(), usage)?;
    let _turn = Turn(storage, usage);
    let raw = Raw {
        memory: storage.allocation().buffer().raw(),
        byte_offset: storage.byte_offset(),
        queue: queue.clone(),
    };
    queue.device().entered(|| f(&raw))
}

impl Device {
    /// The driver's `CUcontext` or `cl_context`, which lasts as long as the device is open.
    pub fn raw_context(&self) -> *mut c_void {
        self.context().driver.raw_context()
    }

    /// Runs another library's calls with this device's context current.
    pub(crate) fn entered<R>(&self, calls: impl FnOnce() -> R) -> Result<R> {
        let (mut calls, mut result) = (Some(calls), None);
        let entered =
            self.context().driver.enter(&mut || result = calls.take().map(|calls| calls()));
        self.context()
            .check("enter a context", entered)
            .map(|()| result.expect("`enter` makes the calls"))
    }
}

impl Queue {
    /// Takes up another library's `CUstream` or `cudaStream_t`. Null is the legacy default stream.
    ///
    /// Its [`device`](Self::device) is opened in the stream's context, so that library's memory can be
    /// [wrapped](crate::Foreign). If that is the primary context, its arrays mix with all others.
    ///
    /// The legacy default stream names no GPU. It is taken to be that of the thread's current context,
    /// which cluda's own calls may have set, or of `cuda:0` if there is none. Where there may be several
    /// GPUs, say which with [`adopt_cuda_on`](Self::adopt_cuda_on).
    ///
    /// # Safety
    /// The stream outlives this queue, its clones and the arrays on it. Its context outlives the device.
    ///
    /// # Errors
    /// If it is the per-thread default stream, or CUDA cannot be used.
    pub unsafe fn adopt_cuda(stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller keeps the same contract.
        unsafe { Self::adopt(Api::Cuda, stream) }
    }

    /// Like [`adopt_cuda`](Self::adopt_cuda), for a device that is open, whose settings the queue shares.
    /// The legacy default stream, which is null or 1, is then that device's.
    ///
    /// ```no_run
    /// # use cluda::{Queue, prelude::*};
    /// let x = Array::arange(&Device::open("cuda:1")?, 0..3)?;
    /// // SAFETY: a default stream lasts as long as its context.
    /// let consumer = unsafe { Queue::adopt_cuda_on(x.device(), std::ptr::null_mut()) }?;
    /// let tensor = x.into_dlpack_for(&consumer)?;
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Safety
    /// The stream outlives this queue, its clones and the arrays on it.
    ///
    /// # Errors
    /// If the device is not CUDA's, or the stream is in another context or is the per-thread default stream.
    pub unsafe fn adopt_cuda_on(device: &Device, stream: *mut c_void) -> Result<Self> {
        let id = device.info().id;
        ensure!(
            id.api == Api::Cuda,
            Invalid,
            "cannot adopt a CUDA stream on {id}, an OpenCL device"
        );
        let context = device.context();
        // SAFETY: the caller vouches for the stream, and the device keeps its context.
        let queue = unsafe { context.driver.adopt_queue(stream) };
        let queue = context.check("adopt a stream", queue)?;
        Ok(Self::new(device.clone(), Some(context.add_timeline(Timeline::foreign(queue))?)))
    }

    /// Takes up another library's `cl_command_queue`, and keeps a reference to it.
    ///
    /// Its [`device`](Self::device) is opened in the queue's context, so that library's buffers can be
    /// [wrapped](crate::Foreign). Its events can be timed only if the queue has profiling on.
    ///
    /// # Safety
    /// The handle is valid.
    ///
    /// # Errors
    /// If the queue runs its commands out of order.
    pub unsafe fn adopt_opencl(queue: *mut c_void) -> Result<Self> {
        // SAFETY: the caller keeps the same contract.
        unsafe { Self::adopt(Api::OpenCl, queue) }
    }

    unsafe fn adopt(api: Api, raw: *mut c_void) -> Result<Self> {
        let config = Config::from_environment()?;
        let failed = |cause| error!(Invalid, "cannot adopt the {api} queue {raw:p}: {cause}");
        // SAFETY: the caller vouches for the handle.
        let (driver, queue) = unsafe { backend::adopt(api, raw, &config) }.map_err(failed)?;
        let context = Context::adopt(driver).map_err(failed)?;
        let timeline = context.add_timeline(Timeline::foreign(queue))?;
        Ok(Self::new(Device::new(context, &config)?, Some(timeline)))
    }

    /// The driver's `CUstream`, or null on OpenCL. It lasts as long as this queue.
    pub fn cuda_stream(&self) -> *mut c_void {
        only_on(Api::Cuda, self.device(), self.timeline().expose())
    }

    /// The driver's `cl_command_queue`, or null on CUDA. It lasts as long as this queue.
    pub fn opencl_queue(&self) -> *mut c_void {
        only_on(Api::OpenCl, self.device(), self.timeline().expose())
    }
}
