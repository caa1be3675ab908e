//! Memory that belongs to someone else, who is told once the device has finished with it.

use crate::Result;
use crate::backend::{self, Buffer, Driver};
use crate::runtime::allocation::{Allocation, Loan, Owner, Ownership};
use crate::runtime::context::Context;
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use crate::runtime::recorder::check_not_recording;
use crate::runtime::timeline::Timeline;
use crate::runtime::watcher::Chore;
use cluda_hal::{self as hal, Access, ErrorKind, ForeignMemory};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

impl Queue {
    /// Wraps foreign memory as an allocation, whose uses come after all that is on this queue so
    /// far. The allocation starts `lead` bytes before the memory.
    ///
    /// # Safety
    /// As for [`hal::Device::wrap`], until the owner is told.
    pub(crate) unsafe fn borrow(
        &self,
        memory: ForeignMemory,
        lead: usize,
        owner: Owner,
    ) -> Result<Allocation> {
        check_not_recording("the wrapping of foreign memory")?;
        let context = self.context();
        // SAFETY: the caller keeps the same contract.
        let (buffer, lock) =
            context.check("wrap foreign memory", unsafe { wrap(context, memory, lead) })?;
        let loan = Loan { lock, owner, is_host: matches!(memory, ForeignMemory::Host(..)) };
        let byte_len = buffer.byte_len();
        let memory =
            Allocation::of(context, buffer.into(), byte_len, Ownership::Foreign(loan.into()));
        let ordered = context.take_turn(self.timeline(), &memory, Use::Write);
        // After an error, the caller is free to let the memory go.
        context
            .check("wrap foreign memory", ordered)
            .inspect_err(|_| drop(self.give_back(&memory)))?;
        Ok(memory)
    }

    /// Waits until nothing uses the memory, and tells its owner if it has one.
    pub(crate) fn give_back(&self, memory: &Allocation) -> Result<()> {
        let context = memory.context();
        let timeline = if Arc::ptr_eq(context, self.context()) {
            self.timeline()
        } else {
            &context.default_timeline
        };
        let mut loan = match &mut *memory.ownership.lock() {
            ownership @ Ownership::Foreign(_) => std::mem::take(ownership),
            _ => Ownership::Borrowed,
        };
        let loan = if let Ownership::Foreign(loan) = &mut loan { Some(&mut **loan) } else { None };
        let finished =
            memory.prepare_return(timeline, loan).and_then(|()| context.finish_timeline(timeline));
        finished.inspect_err(|_| memory.finish_users())
    }
}

/// # Safety
/// As for [`hal::Device::wrap`].
unsafe fn wrap(
    context: &Context,
    memory: ForeignMemory,
    lead: usize,
) -> hal::Result<(Buffer, Option<backend::Pinned>)> {
    let driver = &context.driver;
    if let ForeignMemory::Cuda(_, 0) | ForeignMemory::Host(_, 0) = memory {
        return Ok((driver.allocate(0)?, None));
    }
    // SAFETY: the caller keeps the memory alive until the owner is told, which is after the lock goes.
    unsafe {
        match (driver.wrap(memory, lead), memory) {
            (Err(cause), ForeignMemory::Host(start, len))
                if cause.kind() == ErrorKind::Unavailable =>
            {
                let start = NonNull::new(start.cast()).ok_or(cause)?;
                let lock = driver.pin(NonNull::slice_from_raw_parts(start, len))?;
                Ok((driver.wrap(memory, lead)?, Some(lock)))
            }
            (buffer, _) => Ok((buffer?, None)),
        }
    }
}

impl Allocation {
    /// Makes a value the owner of foreign memory that has none yet. The value is dropped once the
    /// device has finished with the memory.
    pub(crate) fn keep_until_returned(&self, value: impl Send + 'static) {
        if let Ownership::Foreign(loan) = &mut *self.ownership.lock() {
            loan.owner.tell = Some(Box::new(move |_| drop(value)));
        }
    }

    /// Enqueues what makes the memory's contents visible to its owner, after every use of it: its
    /// parts are joined, and host memory is written back.
    fn prepare_return(&self, timeline: &Timeline, loan: Option<&mut Loan>) -> Result<()> {
        let context = self.context();
        let joined = self.join(timeline);
        let is_written = self.is_written.load(Relaxed) || joined.is_err();
        // A driver may keep its own copy of host memory, and need write that back only when it is
        // mapped.
        let mut needs_mapping = false;
        if let Some(loan) = loan {
            loan.owner.is_written = is_written;
            needs_mapping = loan.is_host && is_written && self.byte_len() > 0;
        }
        joined?;
        let (driver, queue) = (&context.driver, &timeline.queue);
        // SAFETY: `submit` orders it after every use, and the address is never used.
        let enqueue = || unsafe {
            if needs_mapping
                && let Some(address) =
                    driver.map(queue, (self.buffer(), 0), self.byte_len(), Access::Read)?
            {
                driver.unmap(queue, self.buffer(), address)?;
            }
            Ok(())
        };
        context.check("give memory back", context.submit(timeline, &[(self, Use::Write)], enqueue))
    }

    /// Arranges for the owner to be told once nothing uses the memory, without waiting for that.
    pub(in crate::runtime) fn return_later(&self, mut loan: Loan) {
        let (context, timeline) = (self.context(), &self.context().default_timeline);
        let end = self.prepare_return(timeline, Some(&mut loan)).and_then(|()| {
            context.check("give memory back", context.driver.record(&timeline.queue))
        });
        let chore = end.map(|end| Chore::after(Arc::new(end))).unwrap_or_else(|cause| {
            tracing::warn!(%cause, "waiting for the device instead");
            self.finish_users();
            Chore::default()
        });
        let Loan { lock, owner, .. } = loan;
        context.watcher.add(chore.keeping(lock).then(move || drop(owner)));
    }
}
