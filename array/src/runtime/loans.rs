//! Memory that belongs to someone else, who is told once the device has finished with it.

use super::allocation::Tenure;
use super::{Allocation, Context, Job, Stream, Use};
use crate::backend::{self, Buffer, Driver};
use crate::{Queue, Result};
use cluda_hal::{self as hal, Access, ErrorKind, ForeignMemory};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Tells an owner, when it is dropped, whether the memory was written.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) tell: Option<Box<dyn FnOnce(bool) + Send>>,
    is_written: bool,
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.tell.take().into_iter().for_each(|tell| tell(self.is_written));
    }
}

pub(super) struct Loan {
    /// Our lock on host memory. It must go before the owner can free that, so it is declared first.
    lock: Option<backend::Pinned>,
    owner: Owner,
    is_host: bool,
}

impl Queue {
    /// Wraps memory, after whatever is on this queue. The allocation starts `lead` bytes before it.
    ///
    /// # Safety
    /// As for [`hal::Device::wrap`], until the owner is told.
    pub(crate) unsafe fn borrow(
        &self,
        memory: ForeignMemory,
        lead: usize,
        owner: Owner,
    ) -> Result<Allocation> {
        let context = self.context();
        // SAFETY: the caller keeps the same contract.
        let (buffer, lock) =
            context.check("wrap foreign memory", unsafe { wrap(context, memory, lead) })?;
        let loan = Loan { lock, owner, is_host: matches!(memory, ForeignMemory::Host(..)) };
        let byte_len = buffer.byte_len();
        let memory = Allocation::of(context, buffer.into(), byte_len, Tenure::Foreign(loan.into()));
        let ordered = context.take_turn(self.stream(), &memory, Use::Write);
        // After an error, the caller is free to let the memory go.
        context
            .check("wrap foreign memory", ordered)
            .inspect_err(|_| drop(self.give_back(&memory)))?;
        Ok(memory)
    }

    /// Waits until nothing uses the memory, and tells its owner if it has one.
    pub(crate) fn give_back(&self, memory: &Allocation) -> Result<()> {
        let context = memory.context();
        let stream = if Arc::ptr_eq(context, self.context()) {
            self.stream()
        } else {
            &context.default_stream
        };
        let mut loan = match &mut *memory.tenure.lock() {
            tenure @ Tenure::Foreign(_) => std::mem::take(tenure),
            _ => Tenure::Borrowed,
        };
        let loan = if let Tenure::Foreign(loan) = &mut loan { Some(&mut **loan) } else { None };
        let settled = memory.settle(stream, loan).and_then(|()| context.finish_stream(stream));
        settled.inspect_err(|_| memory.finish_users())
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
    /// Gives foreign memory that has no owner yet a value, to drop when the device has finished.
    pub(crate) fn keep_until_returned(&self, value: impl Send + 'static) {
        if let Tenure::Foreign(loan) = &mut *self.tenure.lock() {
            loan.owner.tell = Some(Box::new(move |_| drop(value)));
        }
    }

    /// Enqueues what leaves the memory as its owner expects to find it.
    fn settle(&self, stream: &Stream, loan: Option<&mut Loan>) -> Result<()> {
        let (context, joined) = (self.context(), self.join(stream));
        let is_written = self.is_written.load(Relaxed) || joined.is_err();
        let needs_mapping = loan.is_some_and(|loan| {
            loan.owner.is_written = is_written;
            loan.is_host && is_written && self.byte_len() > 0
        });
        joined?;
        let enqueue = || {
            // A driver may cache host memory, and need write it back only for a mapping.
            let (driver, queue, buffer) = (&context.driver, &stream.queue, self.buffer());
            // SAFETY: `submit` orders it after every use, and the address is never used.
            unsafe {
                let address = needs_mapping
                    .then(|| driver.map(queue, (buffer, 0), self.byte_len(), Access::Read));
                address
                    .transpose()?
                    .flatten()
                    .map_or(Ok(()), |address| driver.unmap(queue, buffer, address))
            }
        };
        context.check(
            "give memory back",
            context.ordering.submit(context, stream, &[(self, Use::Write)], enqueue),
        )
    }

    /// Has the owner told once nothing uses the memory, without waiting for that.
    pub(super) fn return_later(&self, mut loan: Loan) {
        let (context, stream) = (self.context(), &self.context().default_stream);
        let end = self
            .settle(stream, Some(&mut loan))
            .and_then(|()| context.check("give memory back", context.driver.record(&stream.queue)));
        let job = end.map(|end| Job::after(Arc::new(end))).unwrap_or_else(|cause| {
            tracing::warn!(%cause, "waiting for the device instead");
            self.finish_users();
            Job::default()
        });
        let Loan { lock, owner, .. } = loan;
        context.watcher.add(job.keeping(lock).then(move || drop(owner)));
    }
}
