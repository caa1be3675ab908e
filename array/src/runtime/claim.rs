//! What replays have to say about who may use some memory.
//!
//! A replay runs long after its closure's borrows are over. Operations rely on their operands staying as they are from
//! one launch to the next, and on what they have checked, so a claim stands in for those borrows.

use super::memory::Use;
use crate::Result;
use crate::error::ensure;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// The number of replays that read it, or else [`WITHHELD`].
#[derive(Default)]
pub(super) struct Claim(AtomicUsize);

/// It is a recording's alone.
const WITHHELD: usize = usize::MAX;

impl Claim {
    /// Checks that a command which runs now may use it so.
    #[inline]
    pub(super) fn check(&self, usage: Use) -> Result<()> {
        match self.0.load(Acquire) {
            0 => Ok(()),
            state => allows(state, usage),
        }
    }

    /// Keeps everything else from it.
    pub(super) fn withhold(&self) -> Result<()> {
        self.0
            .compare_exchange(0, WITHHELD, AcqRel, Acquire)
            .map_or_else(|state| allows(state, Use::Write), |_| Ok(()))
    }

    /// Keeps anything from writing it.
    pub(super) fn freeze(&self) -> Result<()> {
        let more = |state: usize| state.checked_add(1);
        self.0
            .fetch_update(AcqRel, Acquire, more)
            .map_or_else(|state| allows(state, Use::Read), |_| Ok(()))
    }

    /// Undoes one of those.
    pub(super) fn release(&self) {
        let less = |state| Some(if state == WITHHELD { 0 } else { state - 1 });
        let _ = self.0.fetch_update(AcqRel, Acquire, less);
    }
}

/// Whether a use is allowed of memory that is claimed.
#[cold]
fn allows(state: usize, usage: Use) -> Result<()> {
    ensure!(
        state != WITHHELD,
        Invalid,
        "an array that is made or lent in the closure of `Replay::record` cannot be used outside that closure or its \
         thread: write results to the arrays that `record` was given"
    );
    ensure!(
        usage == Use::Read,
        Invalid,
        "cannot write an array that a `Replay` has captured: drop the replay first, or give the array to `record` to \
         change it between runs"
    );
    Ok(())
}
