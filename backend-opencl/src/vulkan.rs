//! Memory and semaphores that Vulkan has exported as file descriptors, through Khronos's extensions.

use crate::context::Context;
use crate::driver::{Owned, call, check, create, describe, query};
use crate::{Buffer, Queue};
use cl3::context::CL_CONTEXT_NUM_DEVICES;
use cl3::ext::*;
use cluda_hal::{
    self as hal, Error, ErrorKind, Queue as _, Result, SharedMemory, import_descriptor,
};
use opencl3::error_codes::ClError;
use std::ffi::{CStr, c_void};
use std::os::fd::{OwnedFd, RawFd};
use std::ptr::{null, null_mut};
use std::{mem, sync::Arc};

/// An entry point of an extension's.
struct Entry<F> {
    name: &'static CStr,
    function: F,
}

impl<F> Entry<F> {
    /// # Safety
    /// `F` is the entry point's type.
    unsafe fn find(context: &Context, extension: &str, name: &'static CStr) -> Result<Self> {
        let lacks = |what| Error::new(ErrorKind::Unavailable, format!("its driver lacks {what}"));
        if !context.info.has_extension(extension) {
            return Err(lacks(extension.into()));
        }
        let platform = context.device.platform();
        let platform = platform.map_err(|ClError(status)| describe("clGetDeviceInfo", status))?;
        let address = (cl3::load_library().as_ref().ok())
            .and_then(|cl| cl.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()))
            .filter(|address| !address.is_null())
            .ok_or_else(|| lacks(name.to_string_lossy()))?;
        // SAFETY: the caller vouches for the type.
        Ok(Self { name, function: unsafe { mem::transmute_copy(&address) } })
    }

    fn check(&self, status: cl_int) -> Result<()> {
        check(&self.name.to_string_lossy(), Some(status))
    }
}

type Handle = *mut c_void;
type HandOver =
    unsafe extern "C" fn(Handle, u32, *const Handle, u32, *const Handle, *mut Handle) -> cl_int;
type WaitOrSignal = unsafe extern "C" fn(
    Handle,
    u32,
    *const Handle,
    *const u64,
    u32,
    *const Handle,
    *mut Handle,
) -> cl_int;

pub(crate) struct Memory {
    memory: Arc<Owned>,
    byte_len: usize,
    acquire: Entry<HandOver>,
    release: Entry<HandOver>,
}

impl Memory {
    /// # Safety
    /// As for [`hal::Device::share`].
    pub(crate) unsafe fn import(context: &Context, fd: OwnedFd, byte_len: usize) -> Result<Self> {
        // SAFETY: both have this type.
        let find = |name| unsafe { Entry::find(context, "cl_khr_external_memory_opaque_fd", name) };
        let acquire = find(c"clEnqueueAcquireExternalMemObjectsKHR")?;
        let release = find(c"clEnqueueReleaseExternalMemObjectsKHR")?;
        let raw = import_descriptor(fd, |fd| {
            let properties = [
                CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR.into(),
                fd as u64,
                CL_MEM_DEVICE_HANDLE_LIST_KHR,
                context.device.id().addr() as u64,
                CL_MEM_DEVICE_HANDLE_LIST_END_KHR,
                0,
            ];
            let (context, properties) = (context.raw(), properties.as_ptr());
            let flags = CL_MEM_READ_WRITE;
            create!(clCreateBufferWithProperties(context, properties, flags, byte_len, null_mut()))
        })?;
        Ok(Self { memory: Arc::new(Owned::memory(raw)), byte_len, acquire, release })
    }

    /// # Safety
    /// As for the method of [`SharedMemory`] that the entry point is for.
    unsafe fn hand_over(&self, entry: &Entry<HandOver>, queue: &Queue) -> Result<()> {
        let memory = self.memory.raw();
        // SAFETY: the handles are alive, and the rest is the caller's duty.
        entry.check(unsafe { (entry.function)(queue.raw(), 1, &memory, 0, null(), null_mut()) })
    }
}

impl SharedMemory<Queue, Buffer> for Memory {
    unsafe fn acquire(&self, queue: &Queue) -> Result<Buffer> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.hand_over(&self.acquire, queue) }
            .map(|()| Buffer::whole(self.memory.clone(), self.byte_len))
    }

    unsafe fn release(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.hand_over(&self.release, queue) }
    }
}

pub(crate) struct Semaphore {
    raw: Handle,
    wait: Entry<WaitOrSignal>,
    signal: Entry<WaitOrSignal>,
    release: Entry<unsafe extern "C" fn(Handle) -> cl_int>,
}

// SAFETY: the calls on semaphores are thread-safe.
unsafe impl Send for Semaphore {}
// SAFETY: as for `Send`.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    /// # Safety
    /// As for [`hal::Device::import_semaphore`].
    pub(crate) unsafe fn import(context: &Context, fd: OwnedFd) -> Result<Self> {
        const EXTENSION: &str = "cl_khr_external_semaphore_opaque_fd";
        type Create = unsafe extern "C" fn(Handle, *const u64, *mut cl_int) -> Handle;
        // SAFETY: these are the entry points' types, and the caller vouches for the descriptor.
        unsafe {
            let wait = Entry::find(context, EXTENSION, c"clEnqueueWaitSemaphoresKHR")?;
            let signal = Entry::find(context, EXTENSION, c"clEnqueueSignalSemaphoresKHR")?;
            let release = Entry::find(context, EXTENSION, c"clReleaseSemaphoreKHR")?;
            let create =
                Entry::<Create>::find(context, EXTENSION, c"clCreateSemaphoreWithPropertiesKHR")?;
            let raw = import_descriptor(fd, |fd| {
                let (properties, mut status) = (semaphore_properties(context, fd)?, 0);
                let raw = (create.function)(context.raw(), properties.as_ptr(), &mut status);
                create.check(status).map(|()| raw)
            })?;
            Ok(Self { raw, wait, signal, release })
        }
    }

    /// # Safety
    /// As for the method of [`hal::Semaphore`] that the entry point is for.
    unsafe fn enqueue(&self, entry: &Entry<WaitOrSignal>, queue: &Queue) -> Result<()> {
        // SAFETY: the handles are alive, a binary semaphore has no payload, and the rest is the caller's duty.
        entry.check(unsafe {
            (entry.function)(queue.raw(), 1, &self.raw, null(), 0, null(), null_mut())
        })
    }
}

/// The properties that import a binary semaphore for a device.
fn semaphore_properties(context: &Context, fd: RawFd) -> Result<Vec<u64>> {
    let mut properties = vec![
        CL_SEMAPHORE_TYPE_KHR.into(),
        CL_SEMAPHORE_TYPE_BINARY_KHR.into(),
        CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR.into(),
        fd as u64,
    ];
    // A context of several devices needs this property. The extension's drafts lacked it, so others go without.
    if query!(clGetContextInfo(context.raw(), CL_CONTEXT_NUM_DEVICES) -> u32)? > 1 {
        properties.extend([
            CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR.into(),
            context.device.id().addr() as u64,
            CL_SEMAPHORE_DEVICE_HANDLE_LIST_END_KHR.into(),
        ]);
    }
    properties.push(0);
    Ok(properties)
}

impl hal::Semaphore<Queue> for Semaphore {
    unsafe fn wait(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.enqueue(&self.wait, queue) }
    }

    unsafe fn signal(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.enqueue(&self.signal, queue) }?;
        // Vulkan may only wait for a signal that has reached the device.
        call!(clFlush(queue.raw()))
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: this is our one reference. The driver keeps the semaphore for commands that need it.
        unsafe { (self.release.function)(self.raw) };
    }
}
