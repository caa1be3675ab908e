//! Buffers that both wgpu 31 and cluda see, on Linux.
//!
//! A buffer is shared when wgpu runs on Vulkan, both are on one device, and cluda's driver can
//! [import](super::vulkan) it. Elsewhere the same calls work through a copy on the host, and `why_not_shared` says why.
//!
//! ```no_run
//! # use cluda::{graphics::wgpu_31, prelude::*};
//! # async fn start(adapter: wgpu::Adapter) -> Result<(), Box<dyn std::error::Error>> {
//! let device = Device::from_uuid(wgpu_31::uuid(&adapter).ok_or("wgpu is not on Vulkan")?)?;
//! let (graphics, queue) = wgpu_31::request_device(&adapter, &Default::default()).await?;
//! // SAFETY: nothing is submitted during `with_array`.
//! let mut vertices = unsafe { wgpu_31::Buffer::new(&device, &graphics, &queue, 8000) }?;
//!
//! // For each frame:
//! vertices.with_array::<f32, _>([1000, 2], |mut points| points.update(|p| p * 0.99))?;
//! let for_a_render_pass = vertices.as_wgpu().slice(..);
//! # Ok(())
//! # }
//! ```

mod adapter;
mod export;

pub use adapter::{request_device, uuid};
pub use wgpu;

use super::turn::Turn;
use super::vulkan;
use crate::error::{error, finally};
use crate::{ArrayViewMut, Device, Element, Error, Queue, Result};
use ash::vk;
use export::{Semaphore, To};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::fmt;
use wgpu::BufferUsages as For;
use wgpu::hal::api::Vulkan;
use wgpu::util::DownloadBuffer;

const USAGE: For = (For::VERTEX.union(For::INDEX).union(For::INDIRECT))
    .union(For::UNIFORM.union(For::STORAGE))
    .union(For::COPY_SRC.union(For::COPY_DST));

/// What orders the two sides on the device.
struct Signals {
    to_cluda: Semaphore,
    to_wgpu: Semaphore,
    /// The submission that began the latest turn.
    last_turn: Option<wgpu::SubmissionIndex>,
}

impl Signals {
    fn new(graphics: &wgpu::Device, device: &Device) -> Result<Self> {
        let new = || Semaphore::new(graphics, device);
        Ok(Self { to_cluda: new()?, to_wgpu: new()?, last_turn: None })
    }
}

/// A buffer of wgpu's that is also an array's memory. Dropping it may wait for both sides.
pub struct Buffer {
    /// Without them the host waits instead.
    signals: Mutex<Option<Signals>>,
    shared: Result<vulkan::Memory>,
    buffer: wgpu::Buffer,
    graphics: wgpu::Device,
    graphics_queue: wgpu::Queue,
    queue: Queue,
}

impl Buffer {
    /// Makes one of zeros, whose size is rounded up to a multiple of 4. wgpu may use it for vertices, indices, indirect
    /// commands, uniforms, storage and copies.
    ///
    /// # Safety
    /// `graphics_queue` is the queue of `graphics`. The buffer is not destroyed while the result lives, and during
    /// [`with_array`](Self::with_array) nothing that uses it is submitted.
    ///
    /// # Errors
    /// If it is over the limit of wgpu's device, or memory runs out.
    pub unsafe fn new(
        on: impl Into<Queue>,
        graphics: &wgpu::Device,
        graphics_queue: &wgpu::Queue,
        bytes: usize,
    ) -> Result<Self> {
        let (queue, most) = (on.into(), graphics.limits().max_buffer_size);
        let size = (bytes.max(1) as u64).checked_next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let size = size.filter(|&size| size <= most).ok_or_else(|| {
            error!(Shape, "a buffer of {bytes} bytes is over the `max_buffer_size` of wgpu's device, which is {most}")
        })?;
        let wanted = wgpu::BufferDescriptor {
            label: Some("cluda"),
            size,
            usage: USAGE,
            mapped_at_creation: false,
        };
        // SAFETY: it is cleared below, `with_array` orders both sides, and the caller keeps wgpu away meanwhile.
        let (buffer, shared) = match unsafe { export::buffer(graphics, &wanted, &queue) } {
            Ok((buffer, memory)) => (buffer, Ok(memory)),
            Err(error @ Error::OutOfMemory { .. }) => return Err(error),
            Err(why) => (graphics.create_buffer(&wanted), Err(why)),
        };
        let mut clear = graphics.create_command_encoder(&Default::default());
        clear.clear_buffer(&buffer, 0, None);
        graphics_queue.submit([clear.finish()]);

        let signals = shared.is_ok().then(|| Signals::new(graphics, queue.device()));
        let signals = signals.and_then(|made| {
            made.inspect_err(|cause| tracing::debug!(%cause, "the host will wait for wgpu")).ok()
        });
        let (graphics, graphics_queue) = (graphics.clone(), graphics_queue.clone());
        Ok(Self { signals: signals.into(), shared, buffer, graphics, graphics_queue, queue })
    }

    /// The buffer, for wgpu's calls.
    pub fn as_wgpu(&self) -> &wgpu::Buffer {
        &self.buffer
    }

    /// Whether the device uses it in place, rather than through a copy on the host.
    pub fn is_shared(&self) -> bool {
        self.shared.is_ok()
    }

    /// What keeps the device from using it in place, if anything does.
    pub fn why_not_shared(&self) -> Option<&Error> {
        self.shared.as_ref().err()
    }

    /// Lends the start of the buffer to a closure, as an array in row-major order. The closure's work on it, on any
    /// queue, comes after wgpu's earlier submissions and writes, and before its later ones. This first waits until the
    /// device has reached the previous call.
    ///
    /// # Errors
    /// If the shape does not fit, or the closure's own.
    pub fn with_array<T: Element, R>(
        &mut self,
        shape: impl AsRef<[usize]>,
        f: impl FnOnce(ArrayViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let turn = Turn::new(&self.queue, shape.as_ref(), self.buffer.size() as usize)?;
        let Ok(memory) = &self.shared else {
            let bytes = RefCell::new(self.read(turn.byte_len())?);
            let write_back = || {
                self.graphics_queue.write_buffer(&self.buffer, 0, &bytes.borrow());
                self.submit([]).map(drop)
            };
            return finally(|| turn.through_copy(&mut bytes.borrow_mut(), f), write_back);
        };
        self.hand_over(To::Cluda)?;
        // SAFETY: it has been handed over, its maker keeps wgpu away, and `&mut` keeps other turns away.
        finally(|| unsafe { turn.in_place(&memory.shared, f) }, || self.hand_over(To::Wgpu))
    }

    /// Puts one side's later work after the other's earlier work.
    fn hand_over(&self, to: To) -> Result<()> {
        let commands = export::hand_over(&self.graphics, &self.buffer, to)?;
        let mut signals = self.signals.lock();
        match (&mut *signals, to) {
            // After a failure their state is unknown.
            (Some(own), _) => self.signal(own, commands, to).inspect_err(|_| {
                let _ = self.queue.finish();
                *signals = None;
            }),
            (None, To::Cluda) => self.wait_for(self.submit([commands])?),
            (None, To::Wgpu) => {
                self.queue.finish().and_then(|()| self.submit([commands]).map(drop))
            }
        }
    }

    fn signal(&self, signals: &mut Signals, commands: wgpu::CommandBuffer, to: To) -> Result<()> {
        // SAFETY: no handle is destroyed, and each signal is followed by one wait for it.
        unsafe {
            let raw_queue =
                self.graphics_queue.as_hal::<Vulkan>().expect("it has exported from Vulkan");
            if to == To::Wgpu {
                let Semaphore { imported, raw, .. } = &signals.to_wgpu;
                imported.signal(&self.queue)?;
                raw_queue.add_wait_semaphore(*raw, None, vk::PipelineStageFlags::ALL_COMMANDS);
                let submitted = self.submit([commands]);
                return submitted
                    .map(drop)
                    .inspect_err(|_| _ = raw_queue.remove_wait_semaphore(*raw));
            }
            // A host that ran far ahead would pile up commands without bound.
            signals.last_turn.take().map_or(Ok(()), |last| self.wait_for(last))?;
            let Semaphore { imported, raw, .. } = &signals.to_cluda;
            raw_queue.add_signal_semaphore(*raw, None);
            let submitted = self.submit([commands]);
            signals.last_turn =
                Some(submitted.inspect_err(|_| _ = raw_queue.remove_signal_semaphore(*raw))?);
            imported.wait(&self.queue)
        }
    }

    fn submit<const N: usize>(
        &self,
        commands: [wgpu::CommandBuffer; N],
    ) -> Result<wgpu::SubmissionIndex> {
        let submitted = self.graphics_queue.submit(commands);
        submitted
            .ok_or_else(|| error!(Driver, "wgpu has refused a submission: is its device lost?"))
    }

    fn wait_for(&self, submission: wgpu::SubmissionIndex) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: Some(submission), timeout: None };
        self.graphics
            .poll(wait)
            .map(drop)
            .map_err(|cause| error!(Driver, "cannot wait for wgpu: {cause}"))
    }

    /// Waits for the whole words that hold the first bytes.
    fn read(&self, bytes: usize) -> Result<Vec<u8>> {
        let size = (bytes.max(1) as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let ((tell, told), words) = (std::sync::mpsc::channel(), self.buffer.slice(..size));
        DownloadBuffer::read_buffer(&self.graphics, &self.graphics_queue, &words, move |mapped| {
            drop(tell.send(mapped.map(|bytes| bytes.to_vec())))
        });
        self.wait_for(self.submit([])?)?;
        // Another thread's poll may be the one that maps it.
        let bytes = told.recv().ok().and_then(Result::ok);
        bytes.ok_or_else(|| error!(Driver, "wgpu cannot map {size} bytes"))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // wgpu does not know that the last hand-over uses the buffer.
        if self.is_shared() {
            let _ = self.graphics.poll(wgpu::PollType::wait_indefinitely());
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Buffer"))
            .field("bytes", &self.buffer.size())
            .field("is_shared", &self.is_shared())
            .field("has_semaphores", &self.signals.lock().is_some())
            .field("queue", &self.queue)
            .finish()
    }
}
