//! Recognises the like of a node in a later round of a loop, and remembers which have been needed twice.

use super::deferred::Deferred;
use crate::term::Formula;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many levels of operations a fingerprint covers.
const DEPTH: usize = 4;

/// Hashes of a node's operation and shape, and of those of the nodes under it, to each depth. They leave out all that changes
/// from one round of a loop to the next: arrays, scalars, offsets, and whether an operand has been stored.
#[derive(Clone, Copy, Default)]
pub(super) struct Fingerprint([u64; DEPTH]);

impl Fingerprint {
    /// That of a new node. A constant among its operands has none.
    pub(super) fn of(
        operation: &Deferred,
        operands: impl Iterator<Item = Option<Self>>,
        result: &Formula,
    ) -> Self {
        let own = FxBuildHasher.hash_one((operation.kind(), result.ty(), &result.shape[..]));
        let mut levels = [own; DEPTH];
        for operand in operands {
            let below = operand.map_or([1; DEPTH], |operand| operand.0);
            for depth in 1..DEPTH {
                levels[depth] = FxBuildHasher.hash_one((levels[depth], below[depth - 1]));
            }
        }
        Self(levels)
    }

    pub(super) fn value(self) -> u64 {
        self.0[DEPTH - 1]
    }

    /// Its place in a table of the fingerprints that have been needed twice.
    fn slot(self) -> &'static AtomicU64 {
        static REUSED: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];
        &REUSED[self.value() as usize % REUSED.len()]
    }

    pub(super) fn note_reuse(self) {
        self.slot().store(self.value(), Relaxed);
    }

    pub(super) fn was_reused(self) -> bool {
        self.slot().load(Relaxed) == self.value()
    }
}

/// The fingerprint on whose account a node was stored early, until the node is read again.
#[derive(Default)]
pub(super) struct Speculation(Option<Fingerprint>);

impl Speculation {
    pub(super) fn begin(&mut self, fingerprint: Fingerprint) {
        self.0 = Some(fingerprint);
    }

    pub(super) fn confirm(&mut self) {
        self.0 = None;
    }
}

impl Drop for Speculation {
    fn drop(&mut self) {
        if let Some(mistaken) = self.0.filter(|fingerprint| fingerprint.was_reused()) {
            mistaken.slot().store(0, Relaxed);
        }
    }
}
