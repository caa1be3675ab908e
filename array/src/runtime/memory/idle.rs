//! The blocks that a pool keeps for reuse, and which of them to let go.
//!
//! Blocks are let go only when a new one has to be allocated, which is slow anyway. The new block replaces
//! one that it has outgrown, and the oldest go while over twice the peak of use is idle.
//!
//! A steady loop can need more than that, if its steps use very different sizes. That shows when a size that
//! was let go is asked for again, which earns room for it. A new peak cancels what has been earned, since
//! arrays that are growing will not come back to old sizes.

use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;

/// The most sizes that are remembered as having been let go.
const MOST_REMEMBERED: usize = 4096;

pub(crate) struct Idle<B> {
    /// For each capacity: its blocks from the oldest on, each with the time that it came.
    blocks: FxHashMap<usize, Vec<(u64, B)>>,
    /// The number of blocks that have come so far.
    time: u64,
    bytes: u64,
    evicted: FxHashSet<usize>,
    earned_bytes: u64,
}

impl<B> Default for Idle<B> {
    fn default() -> Self {
        Self {
            blocks: FxHashMap::default(),
            time: 0,
            bytes: 0,
            evicted: FxHashSet::default(),
            earned_bytes: 0,
        }
    }
}

impl<B> Idle<B> {
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn put(&mut self, capacity: usize, block: B) {
        self.time += 1;
        self.bytes += capacity as u64;
        self.blocks.entry(capacity).or_default().push((self.time, block));
    }

    /// The newest block of exactly this capacity.
    #[inline]
    pub(crate) fn take(&mut self, capacity: usize) -> Option<B> {
        let (_, block) = self.blocks.get_mut(&capacity)?.pop()?;
        self.bytes -= capacity as u64;
        Some(block)
    }

    /// The capacities within a range of which there are blocks.
    pub(crate) fn capacities(&self, range: RangeInclusive<usize>) -> impl Iterator<Item = usize> {
        let held = self.blocks.iter().filter(|(_, blocks)| !blocks.is_empty());
        held.map(|(&capacity, _)| capacity).filter(move |capacity| range.contains(capacity))
    }

    /// Gives up blocks to make way for a new one, which can serve the sizes in `served` up to its own.
    pub(crate) fn make_way(&mut self, served: RangeInclusive<usize>, peak: u64) -> Vec<B> {
        let capacity = *served.end();
        let is_crowded = self.bytes + capacity as u64 > peak + self.earned_bytes;
        let outgrown = self.capacities(served).max().filter(|_| is_crowded);
        if outgrown.is_none() && self.evicted.contains(&capacity) {
            self.earned_bytes += capacity as u64;
        }
        let outgrown = outgrown.and_then(|capacity| self.take(capacity));
        let mut evicted = self.trim(2 * peak + self.earned_bytes);
        evicted.extend(outgrown);
        evicted
    }

    pub(crate) fn note_new_peak(&mut self) {
        self.earned_bytes = 0;
    }

    /// Gives up the oldest blocks until no more than `most` bytes are left.
    pub(crate) fn trim(&mut self, most: u64) -> Vec<B> {
        let mut evicted = Vec::new();
        while self.bytes > most {
            let firsts = self.blocks.iter_mut().filter(|(_, blocks)| !blocks.is_empty());
            let Some((&capacity, blocks)) = firsts.min_by_key(|(_, blocks)| blocks[0].0) else {
                break;
            };
            let wanted = (self.bytes - most).div_ceil(capacity as u64) as usize;
            let count = wanted.min(blocks.len());
            evicted.extend(blocks.drain(..count).map(|(_, block)| block));
            self.bytes -= (count * capacity) as u64;
            if self.evicted.len() == MOST_REMEMBERED {
                self.evicted.clear();
            }
            self.evicted.insert(capacity);
        }
        self.blocks.retain(|_, blocks| !blocks.is_empty());
        evicted
    }
}
