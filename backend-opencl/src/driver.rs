//! Calls into the ICD loader, turns its status codes into errors, and owns its handles.

use cluda_hal::{Error, ErrorKind, Result};
use opencl3::error_codes::*;
use std::ffi::c_void;

/// Calls an entry point that returns a status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let status = cl3::load_library().as_ref().ok().and_then(|cl| cl.$name($($argument),*));
        $crate::driver::check(stringify!($name), status)
    }};
}

/// Calls an entry point that returns an object, and its status through a last parameter.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut status = 0;
        let cl = cl3::load_library().as_ref().ok();
        let object = cl.and_then(|cl| cl.$name($($argument,)* &mut status));
        $crate::driver::check(stringify!($name), object.map(|_| status))
            .map(|()| object.unwrap_or(std::ptr::null_mut()))
    }};
}

/// Asks an object for a fact of a fixed size.
macro_rules! query {
    ($name:ident($object:expr, $what:expr) -> $type:ty) => {{
        let mut value = <$type>::default();
        let (size, out) = (size_of::<$type>(), (&raw mut value).cast());
        $crate::driver::call!($name($object, $what, size, out, std::ptr::null_mut()))
            .map(|()| value)
    }};
}

pub(crate) use {call, create, query};

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// Checks the status of a call. There is none if the loader lacks the entry point.
#[inline]
pub(crate) fn check(call: &str, status: Option<i32>) -> Result<()> {
    match status {
        Some(CL_SUCCESS) => Ok(()),
        Some(status) => Err(describe(call, status)),
        None => Err(Error::new(ErrorKind::Unavailable, format!("the OpenCL loader lacks {call}"))),
    }
}

/// NVIDIA's status after a kernel's illegal access.
const NV_ILLEGAL_ACCESS: i32 = -9999;

#[cold]
pub(crate) fn describe(call: &str, status: i32) -> Error {
    let kind = match status {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => ErrorKind::OutOfMemory,
        CL_INVALID_KERNEL_NAME => ErrorKind::Invalid,
        // Our queues are always valid, so a driver that says otherwise has given up on them.
        NV_ILLEGAL_ACCESS
        | CL_INVALID_COMMAND_QUEUE
        | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => ErrorKind::DeviceLost,
        _ => ErrorKind::Driver,
    };
    Error::new(kind, format!("{call} returned {} ({status})", error_text(status)))
}

/// One reference to an OpenCL object. The driver keeps the object itself for as long as enqueued
/// commands and other objects need it.
#[derive(Debug)]
pub(crate) struct Owned {
    raw: *mut c_void,
    release: fn(*mut c_void) -> Result<()>,
}

macro_rules! constructors {
    ($($name:ident: $release:ident,)*) => {
        impl Owned {$(
            pub(crate) fn $name(raw: *mut c_void) -> Self {
                Self { raw, release: |raw| call!($release(raw)) }
            }
        )*}
    };
}

constructors! {
    context: clReleaseContext,
    event: clReleaseEvent,
    kernel: clReleaseKernel,
    memory: clReleaseMemObject,
    program: clReleaseProgram,
    queue: clReleaseCommandQueue,
    sampler: clReleaseSampler,
}

impl Owned {
    pub(crate) fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // A destructor has nobody to report a failure to.
        let _ = (self.release)(self.raw);
    }
}

// SAFETY: every OpenCL call is thread-safe but `clSetKernelArg`, which `Kernel` puts under a lock.
unsafe impl Send for Owned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owned {}
