//! Records a thread's commands for a `Replay`, instead of running them.

mod recording;

pub(super) use recording::{Command, Recording};

use super::allocation::Allocation;
use super::context::Context;
use crate::error::ensure;
use crate::{Error, Result};
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

thread_local! {
    /// The number of the recording that takes this thread's commands, or 0. Every command asks.
    static NUMBER: Cell<u64> = const { Cell::new(0) };
    static CURRENT: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// What a recording may do with memory that it did not allocate.
#[derive(Clone, Copy)]
pub(crate) enum Rights<'a> {
    /// It may write these allocations. It may read any other, which is then frozen against writes.
    Over(&'a [Arc<Allocation>]),
    /// It may read and write anything. Whoever runs it answers for the borrows.
    All,
}

/// A number that is unique to the recording that this thread is making, or 0 if it is making none.
#[inline]
pub(crate) fn number() -> u64 {
    NUMBER.get()
}

#[inline]
pub(crate) fn is_active() -> bool {
    number() != 0
}

/// Checks that a call which needs the device's results, or its memory, is not being recorded.
#[inline]
pub(crate) fn check_not_recording(call: &str) -> Result<()> {
    ensure!(
        !is_active(),
        Invalid,
        "a `Replay` cannot record {call}, which needs the host: do that between runs"
    );
    Ok(())
}

/// Makes the active recording fail, for a call that cannot return an error itself.
pub(crate) fn spoil(error: Error) {
    with(|recording| recording.spoil(error));
}

/// Adds to the active recording.
#[cold]
pub(super) fn with<R>(add: impl FnOnce(&mut Recording) -> R) -> R {
    CURRENT.with_borrow_mut(|recording| add(recording.as_mut().expect("a recording is active")))
}

/// Runs some calls for real, whether or not a recording is active.
pub(crate) fn aside<R>(calls: impl FnOnce() -> R) -> R {
    struct Resume(u64);

    impl Drop for Resume {
        fn drop(&mut self) {
            NUMBER.set(self.0);
        }
    }

    let _resume = Resume(NUMBER.replace(0));
    calls()
}

/// Records the commands that `calls` gives one device.
pub(super) fn record(
    context: &Arc<Context>,
    rights: Rights<'_>,
    calls: impl FnOnce() -> Result<()>,
) -> Result<Recording> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    struct Stop;

    impl Drop for Stop {
        fn drop(&mut self) {
            NUMBER.set(0);
            CURRENT.take();
        }
    }

    check_not_recording("`Replay::record`")?;
    CURRENT.set(Some(Recording::new(context, rights)?));
    let _stop = Stop;
    NUMBER.set(NEXT.fetch_add(1, Relaxed));
    calls()?;
    CURRENT.take().expect("the recording is still active").finished()
}
