//! The idle blocks that a pool keeps for reuse, and the policy for evicting them.
//!
//! Blocks are evicted only when a new one has to be allocated, which is slow anyway. If the idle
//! bytes would exceed the peak of bytes in use, the new block replaces a smaller one. Then
//! the oldest blocks go, until no more than `2 × peak + earned_bytes` are idle.
//!
//! A steady loop can need more than twice its peak, if its steps use very different sizes. That
//! shows when a size that was evicted is asked for again, and that size is then added to
//! `earned_bytes`. A new peak resets those, since arrays that are growing will not come back to
//! their old sizes.

use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;

/// The most capacities that are remembered as having been evicted.
const MOST_REMEMBERED: usize = 4096;

pub(crate) struct Idle<B> {
    /// The blocks of each capacity, from the oldest on.
    blocks: FxHashMap<usize, Vec<Entry<B>>>,
    /// A clock, which counts the blocks that have been put here.
    time: u64,
    bytes: u64,
    /// The capacities of the blocks that have been evicted.
    evicted: FxHashSet<usize>,
    earned_bytes: u64,
}

struct Entry<B> {
    idle_since: u64,
    block: B,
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
        self.blocks.entry(capacity).or_default().push(Entry { idle_since: self.time, block });
    }

    /// The newest block of exactly this capacity.
    #[inline]
    pub(crate) fn take(&mut self, capacity: usize) -> Option<B> {
        let Entry { block, .. } = self.blocks.get_mut(&capacity)?.pop()?;
        self.bytes -= capacity as u64;
        Some(block)
    }

    /// The capacities within a range of which there are blocks.
    pub(crate) fn capacities(&self, range: RangeInclusive<usize>) -> impl Iterator<Item = usize> {
        let held = self.blocks.iter().filter(|(_, blocks)| !blocks.is_empty());
        held.map(|(&capacity, _)| capacity).filter(move |capacity| range.contains(capacity))
    }

    /// Evicts blocks before a new one is allocated, and gives them to the caller to free. `served`
    /// has the sizes that the new block could be reused for, and ends at its capacity.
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

    /// Evicts the oldest blocks until no more than `most` bytes are idle, and gives them to the
    /// caller to free.
    pub(crate) fn trim(&mut self, most: u64) -> Vec<B> {
        let mut evicted = Vec::new();
        while self.bytes > most {
            let firsts = self.blocks.iter_mut().filter(|(_, blocks)| !blocks.is_empty());
            let Some((&capacity, blocks)) = firsts.min_by_key(|(_, blocks)| blocks[0].idle_since)
            else {
                break;
            };
            let wanted = (self.bytes - most).div_ceil(capacity as u64) as usize;
            let count = wanted.min(blocks.len());
            evicted.extend(blocks.drain(..count).map(|entry| entry.block));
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
