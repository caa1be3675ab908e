//! OpenGL's buffers as arrays, and arrays into its textures.
//!
//! CUDA shares them with a context on the same GPU. Elsewhere the same calls work through a copy on the host, and
//! `why_not_shared` says why. Either way each side sees all that the other did before, with no waits of your own.
//!
//! ```no_run
//! # use cluda::{graphics::opengl::Context, prelude::*};
//! # fn frame(get_proc_address: fn(&str) -> *const std::ffi::c_void, vertex_buffer: u32) -> cluda::Result<()> {
//! let device = Device::from_config()?;
//! // SAFETY: the context stays current, and the buffer keeps its store.
//! let mut vertices = unsafe { Context::current(&device, get_proc_address)?.buffer(vertex_buffer) }?;
//!
//! // For each frame:
//! vertices.with_array::<f32, _>([1000, 2], |mut points| points.update(|p| p * 0.99))?;
//! # Ok(())
//! # }
//! ```

mod calls;
mod texture;

pub use texture::Texture;

use super::turn::Turn;
use crate::backend::SharedMemory;
use crate::error::finally;
use crate::{ArrayViewMut, Element, Error, Queue, Result};
use calls::Calls;
use cluda_hal::GraphicsMemory;
use std::ffi::c_void;
use std::rc::Rc;
use std::{fmt, slice};

/// An OpenGL context, with the queue on which its memory is used. cluda leaves its bindings as it finds them.
#[derive(Clone)]
pub struct Context {
    calls: Rc<Calls>,
    queue: Queue,
}

impl Context {
    /// Takes up this thread's current context, of OpenGL 3.2 or OpenGL ES 3.1 or later. `find` gives a function's
    /// address by its name, as `eglGetProcAddress` and every window library do.
    ///
    /// # Safety
    /// The addresses are those functions', or null. While the result or what is made from it is used or dropped, no
    /// other context is current.
    ///
    /// # Errors
    /// If no context is current, or it is too old.
    pub unsafe fn current(
        on: impl Into<Queue>,
        find: impl FnMut(&str) -> *const c_void,
    ) -> Result<Self> {
        // SAFETY: the caller keeps the same contract.
        Ok(Self { calls: Rc::new(unsafe { Calls::load(find) }?), queue: on.into() })
    }

    /// Registers a buffer by its name. That is slow, so keep the result.
    ///
    /// # Safety
    /// While the result lives, the buffer is not deleted or given a new store. During
    /// [`with_array`](Buffer::with_array) nothing else uses it.
    ///
    /// # Errors
    /// If there is no such buffer, or it is empty or mapped.
    pub unsafe fn buffer(&self, name: u32) -> Result<Buffer> {
        let byte_len = self.calls.buffer_bytes(name)?;
        let context = self.queue.context();
        // SAFETY: the caller keeps the same contract.
        let shared = unsafe { context.driver.share(GraphicsMemory::OpenGl(name)) };
        let shared = context.check("share an OpenGL buffer", shared);
        Ok(Buffer { shared, name, byte_len, context: self.clone() })
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context(with {:?})", self.queue)
    }
}

/// A buffer of OpenGL's that has been registered. Drop it while its context is current.
pub struct Buffer {
    shared: Result<SharedMemory>,
    name: u32,
    byte_len: usize,
    context: Context,
}

impl Buffer {
    /// Whether the device uses it in place, rather than through a copy on the host.
    pub fn is_shared(&self) -> bool {
        self.shared.is_ok()
    }

    /// What keeps the device from using it in place, if anything does.
    pub fn why_not_shared(&self) -> Option<&Error> {
        self.shared.as_ref().err()
    }

    /// Lends the start of the buffer to a closure, as an array in row-major order. The closure's work on it, on any
    /// queue, comes after OpenGL's earlier commands and before its later ones.
    ///
    /// # Errors
    /// If the shape does not fit or the context is not current, or the closure's own.
    pub fn with_array<T: Element, R>(
        &mut self,
        shape: impl AsRef<[usize]>,
        f: impl FnOnce(ArrayViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (Context { calls, queue }, name) = (&self.context, self.name);
        let turn = Turn::new(queue, shape.as_ref(), calls.buffer_bytes(name)?)?;
        let bytes = match (&self.shared, turn.byte_len()) {
            // SAFETY: whoever registered it keeps OpenGL away, and `&mut` keeps other turns away.
            (Ok(shared), _) => return unsafe { turn.in_place(shared, f) },
            (_, 0) => return turn.through_copy(&mut [], f),
            (_, bytes) => bytes,
        };
        // Not every buffer can be mapped, but every one can be copied.
        let staging = calls.new_buffer(bytes, true)?;
        let lend = || {
            calls.copy(name, staging, bytes);
            // SAFETY: nothing else knows of the mapping, which has the bytes that were just copied.
            let mapped = unsafe { slice::from_raw_parts_mut(calls.map(staging, bytes)?, bytes) };
            // SAFETY: the slice has gone by then.
            let copy_back =
                || unsafe { calls.unmap(staging) }.map(|()| calls.copy(staging, name, bytes));
            finally(|| turn.through_copy(mapped, f), copy_back)
        };
        finally(lend, || {
            calls.delete_buffer(staging);
            Ok(())
        })
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Buffer"))
            .field("name", &self.name)
            .field("bytes", &self.byte_len)
            .field("is_shared", &self.is_shared())
            .finish()
    }
}
