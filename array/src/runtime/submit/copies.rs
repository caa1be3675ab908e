//! Moves bytes between the host and devices, in order with whatever else touches their memory.

use crate::Result;
use crate::backend::Driver;
use crate::error::error;
use crate::runtime::allocation::Allocation;
use crate::runtime::context::Context;
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use crate::runtime::recorder::{self, check_not_recording};
use crate::runtime::timeline::Timeline;
use cluda_hal::Access;
use std::ptr::{self, NonNull};
use std::sync::Arc;

/// A byte offset in an allocation.
type At<'a, A = Arc<Allocation>> = (&'a A, usize);

/// The most host memory that a copy between unrelated devices takes.
const RELAY_BYTES: usize = 256 << 20;

impl Queue {
    /// Copies from the host, and returns once `from` has been read.
    pub(crate) fn write(&self, to: At<'_>, from: &[u8]) -> Result<()> {
        if recorder::is_active() {
            return self.record_write(to, from);
        }
        self.admit(&[(to.0, Use::Write)])?;
        self.context().write(self.timeline(), (to.0, to.1), from)
    }

    /// Records a copy from the host: the bytes are uploaded now, and each run copies them on the
    /// device.
    #[cold]
    fn record_write(&self, to: At<'_>, from: &[u8]) -> Result<()> {
        let kept = recorder::aside(|| {
            let kept = self.allocate(from.len(), None)?;
            self.write((&kept, 0), from).map(|()| kept)
        })?;
        self.copy_from(self, (&kept, 0), to, from.len())
    }

    /// Copies to the host, and returns once `to` is filled.
    pub(crate) fn read(&self, from: At<'_>, to: &mut [u8]) -> Result<()> {
        check_not_recording("a copy to the host")?;
        self.admit(&[(from.0, Use::Read)])?;
        self.context().read(self.timeline(), (from.0, from.1), to)
    }

    /// Enqueues a copy: from the host if `usage` is to write, and otherwise to it.
    ///
    /// # Safety
    /// Nothing else uses `host` until the queue has finished the copy, even if this fails.
    pub(crate) unsafe fn start_copy(
        &self,
        (memory, at): At<'_>,
        usage: Use,
        host: *mut [u8],
    ) -> Result<()> {
        check_not_recording("`upload`, `download` or a message")?;
        let (context, queue) = (self.context(), &self.timeline().queue);
        let place = (memory.buffer(), at);
        tracing::trace!(
            bytes = host.len(),
            "{}",
            if usage == Use::Write { "upload" } else { "download" }
        );
        self.admit(&[(memory, usage)])?;
        // SAFETY: `submit` orders the copy, and the caller vouches for the host's side.
        let enqueue = || unsafe {
            match usage {
                Use::Write => context.driver.start_write(queue, place, host),
                Use::Read => context.driver.start_read(queue, place, host),
            }
        };
        let result = context.retrying(|| {
            self.timeline().check_not_captured()?;
            context.submit(self.timeline(), &[(memory, usage)], enqueue)
        });
        context.check(format_args!("start a copy of {} bytes", host.len()), result)
    }

    /// Copies from memory that `source` uses, on any device.
    pub(crate) fn copy_from(
        &self,
        source: &Queue,
        from: At<'_>,
        to: At<'_>,
        len: usize,
    ) -> Result<()> {
        if recorder::is_active() {
            return recorder::with(|recording| recording.copy(from, to, len));
        }
        source.admit(&[(from.0, Use::Read)])?;
        self.admit(&[(to.0, Use::Write)])?;
        self.context().copy(self.timeline(), (from.0, from.1), (to.0, to.1), len)
    }

    /// Waits for some bytes and lets the host use them in place, if the driver can.
    pub(crate) fn map(
        &self,
        memory: &Arc<Allocation>,
        at: usize,
        len: usize,
        usage: Use,
    ) -> Result<Option<Mapping>> {
        let (context, timeline) = (self.context(), self.timeline());
        let access = if usage == Use::Write { Access::ReadWrite } else { Access::Read };
        self.take_turn(memory, usage)?;
        // SAFETY: earlier uses are waited for, and the caller's borrow holds off later ones.
        let address =
            unsafe { context.driver.map(&timeline.queue, (memory.buffer(), at), len, access) };
        let mapping = context.check("map an array", address)?;
        let mapping = mapping.map(|address| Mapping {
            queue: self.clone(),
            memory: memory.clone(),
            usage,
            address: Some(address),
        });
        context.finish_timeline(timeline).map(|()| mapping)
    }
}

impl Context {
    fn write(&self, timeline: &Timeline, (to, at): At<'_, Allocation>, from: &[u8]) -> Result<()> {
        tracing::trace!(bytes = from.len(), "upload");
        let result = self.retrying(|| {
            timeline.check_not_captured()?;
            self.take_turn(timeline, to, Use::Write)?;
            // SAFETY: earlier uses are waited for, and the caller's `&mut` holds off later ones.
            unsafe { self.staging.write(&self.driver, &timeline.queue, (to.buffer(), at), from) }?;
            // The device may still be writing, so later uses need a mark after the copy.
            self.take_turn(timeline, to, Use::Write)
        });
        self.check(format_args!("copy {} bytes from the host", from.len()), result)
    }

    fn read(
        &self,
        timeline: &Timeline,
        (from, at): At<'_, Allocation>,
        to: &mut [u8],
    ) -> Result<()> {
        let len = to.len();
        tracing::trace!(bytes = len, "download");
        let result = timeline.check_not_captured().and_then(|()| {
            self.take_turn(timeline, from, Use::Read)?;
            // SAFETY: earlier writes are waited for, and the caller's borrow holds off later ones.
            unsafe { self.staging.read(&self.driver, &timeline.queue, (from.buffer(), at), to) }
        });
        self.check(format_args!("copy {len} bytes to the host"), result)
    }

    /// Copies to this device's memory from another allocation. From an unrelated device, this waits.
    pub(super) fn copy(
        &self,
        timeline: &Timeline,
        (from, start): At<'_, Allocation>,
        (to, at): At<'_, Allocation>,
        len: usize,
    ) -> Result<()> {
        let source = from.context();
        if len > 0 && self.is_sibling(source) {
            tracing::trace!(bytes = len, "copy");
            // SAFETY: `submit` orders the copy, and the allocations are apart.
            let enqueue = || unsafe {
                self.driver.copy(&timeline.queue, (from.buffer(), start), (to.buffer(), at), len)
            };
            let uses = [(from, Use::Read), (to, Use::Write)];
            let result = self.retrying(|| self.submit(timeline, &uses, enqueue));
            return self.check(format_args!("copy {len} bytes"), result);
        }
        let mut relay = bytemuck::try_zeroed_vec(len.min(RELAY_BYTES)).map_err(|()| {
            error!(OutOfMemory, "the host has no room to pass an array between devices")
        })?;
        for done in (0..len).step_by(RELAY_BYTES) {
            let piece = &mut relay[..RELAY_BYTES.min(len - done)];
            source.read(&source.default_timeline, (from, start + done), piece)?;
            self.write(timeline, (to, at + done), piece)?;
        }
        Ok(())
    }
}

/// Device memory that the host can use until this ends.
pub(crate) struct Mapping {
    queue: Queue,
    memory: Arc<Allocation>,
    usage: Use,
    /// None once it has ended.
    address: Option<NonNull<u8>>,
}

// SAFETY: a mapping is not tied to a thread.
unsafe impl Send for Mapping {}

impl Mapping {
    pub(crate) fn address(&self) -> *mut u8 {
        self.address.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    pub(crate) fn end(&mut self) -> Result<()> {
        let Some(address) = self.address.take() else { return Ok(()) };
        let (context, timeline) = (self.queue.context(), self.queue.timeline());
        // SAFETY: the address came from this buffer, and nothing can get it any more.
        let enqueue =
            || unsafe { context.driver.unmap(&timeline.queue, self.memory.buffer(), address) };
        context.check(
            "unmap an array",
            context.submit(timeline, &[(&self.memory, self.usage)], enqueue),
        )
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
