//! Keeps the host from running far ahead of a queue.
//!
//! Some drivers accept commands without limit, and each takes about a kilobyte of the host's memory
//! until it has run. So commands are counted off in batches. At the end of a batch, the host waits
//! for the batch before it to finish. The device then still has a whole batch to run, so it is
//! never left idle.

use crate::backend::{Device, Driver, Event, Queue};
use cluda_hal::Result;
use parking_lot::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The commands of a batch. That is several milliseconds of even the smallest kernels.
const BATCH_LEN: usize = 2048;

#[derive(Default)]
pub(super) struct Throttle {
    /// The commands so far of the current batch.
    commands: AtomicUsize,
    /// The end of the batch before it.
    last_end: Mutex<Option<Event>>,
}

impl Throttle {
    /// Counts some commands that are about to be put on a queue, and first waits if the host is too far ahead.
    #[inline]
    pub(super) fn admit(&self, driver: &Device, queue: &Queue, commands: usize) -> Result<()> {
        if self.commands.fetch_add(commands, Relaxed) < BATCH_LEN {
            return Ok(());
        }
        self.commands.store(commands, Relaxed);
        self.end_batch(driver, queue)
    }

    /// The lock is held during the wait, so that other threads on this queue stop at the end of the next batch.
    #[cold]
    fn end_batch(&self, driver: &Device, queue: &Queue) -> Result<()> {
        let mut last_end = self.last_end.lock();
        last_end.replace(driver.record(queue)?).map_or(Ok(()), |earlier| earlier.wait())
    }
}
