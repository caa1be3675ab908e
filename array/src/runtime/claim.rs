//! A borrow flag for each allocation, like a `RefCell`'s, through which replays keep others from
//! its memory.
//!
//! A replay runs long after its closure's borrows are over. But its operations rely on their
//! operands staying unchanged from one launch to the next, and on what they checked when they were
//! recorded. So a claim stands in for those borrows at run time.

use super::memory::Use;
use crate::Result;
use crate::error::ensure;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// The number of replays that read the allocation, or else [`WITHHELD`].
#[derive(Default)]
pub(super) struct Claim(AtomicUsize);

/// The allocation is for one recording's use alone.
const WITHHELD: usize = usize::MAX;

impl Claim {
    /// Checks that a command which runs now may use the allocation in this way.
    #[inline]
    pub(super) fn check(&self, usage: Use) -> Result<()> {
        match self.0.load(Acquire) {
            0 => Ok(()),
            state => allows(state, usage),
        }
    }

    pub(super) fn is_taken(&self) -> bool {
        self.0.load(Acquire) != 0
    }

    /// Takes an exclusive claim, which forbids every other use.
    pub(super) fn withhold(&self) -> Result<()> {
        self.0
            .compare_exchange(0, WITHHELD, AcqRel, Acquire)
            .map_or_else(|state| allows(state, Use::Write), |_| Ok(()))
    }

    /// Takes a shared claim, which forbids writes.
    pub(super) fn freeze(&self) -> Result<()> {
        let more = |state: usize| state.checked_add(1);
        self.0
            .fetch_update(AcqRel, Acquire, more)
            .map_or_else(|state| allows(state, Use::Read), |_| Ok(()))
    }

    /// Gives up a claim of either kind.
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
