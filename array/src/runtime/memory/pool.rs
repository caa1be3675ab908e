//! A caching allocator. Freed blocks wait for reuse, so that dropping an array never blocks and making
//! the next one costs no call to the driver.
//!
//! A block may be larger than its array, so that similar sizes share blocks. The bytes to spare are
//! rationed, and do not count against the limit, so they never keep out an array that fits.

use super::history::History;
use super::idle::Idle;
use crate::backend::{Buffer, Device, Driver};
use cluda_hal::{Error, ErrorKind, ImageFormat, Result};
use parking_lot::{Mutex, MutexGuard};

/// How much of a device's memory arrays are using, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// The memory of live arrays, rounded up as the pool does.
    pub in_use: u64,
    /// The memory that the pool keeps for reuse.
    pub idle: u64,
    /// The most that has been in use at once.
    pub peak: u64,
    /// The cap on `in_use + idle`: the setting `pool_limit`, or the size of the device's memory. Only
    /// the rounding of live arrays can pass it, and `pool_limit` by no more than a thousandth.
    pub limit: u64,
}

/// What a block is. Only plain ones are reused.
#[derive(Clone, Copy)]
pub(crate) enum Kind<'a> {
    Plain,
    /// A buffer with the driver's flags.
    Flagged(u64),
    Image(&'a ImageFormat),
}

pub(crate) struct Pool(Mutex<State>);

struct State {
    idle: Idle<Block>,
    /// The capacity of the blocks in use, in bytes.
    in_use: u64,
    /// The part of `in_use` that was asked for. The rest is spare.
    needed: u64,
    /// The most bytes that may be spare.
    most_spare: u64,
    peak: u64,
    limit: u64,
}

pub(crate) struct Block {
    pub(crate) buffer: Buffer,
    /// This stays with an idle block, so that the next array's work waits for the last array's.
    pub(crate) history: Mutex<History>,
}

impl From<Buffer> for Block {
    fn from(buffer: Buffer) -> Self {
        Self { buffer, history: Mutex::default() }
    }
}

/// Every capacity is a multiple of this, so kernels can read the whole word around any element.
const WORD: usize = 4;
/// The smallest difference between size classes.
const GRANULE: usize = 512;

/// The least capacity that an array can have.
fn needed_for(byte_len: usize) -> usize {
    byte_len.max(1).next_multiple_of(WORD)
}

/// Rounds a size up by at most an eighth, so that similar sizes share blocks.
fn size_class(byte_len: usize) -> usize {
    byte_len.max(1).next_multiple_of((1 << byte_len.max(1).ilog2() >> 3).max(GRANULE))
}

impl State {
    /// The largest block that an array may be given.
    fn most_for(&self, needed: usize) -> usize {
        let spare = self.most_spare.saturating_sub(self.in_use - self.needed);
        let under_limit = self.limit.saturating_sub(self.in_use + needed as u64);
        needed.saturating_add(spare.min(under_limit).try_into().unwrap_or(usize::MAX))
    }

    /// An idle block of the array's class, or else the smallest that is no more than twice that.
    #[inline]
    fn reuse(&mut self, needed: usize, class: usize) -> Option<Block> {
        self.idle.take(class).or_else(|| {
            let most = self.most_for(needed).min(class.saturating_mul(2));
            let smallest = self.idle.capacities(needed..=most).min()?;
            self.idle.take(smallest)
        })
    }

    fn add(&mut self, needed: usize, capacity: usize) {
        self.needed += needed as u64;
        self.in_use += capacity as u64;
    }

    fn remove(&mut self, needed: usize, capacity: usize) {
        self.needed -= needed as u64;
        self.in_use -= capacity as u64;
    }

    fn update_peak(&mut self) {
        if self.in_use > self.peak {
            self.peak = self.in_use;
            self.idle.note_new_peak();
        }
    }
}

/// Frees some blocks, and any more idle blocks that would exceed the limit.
fn free(mut state: MutexGuard<'_, State>, mut blocks: Vec<Block>) {
    let under_limit = state.limit.saturating_sub(state.in_use);
    blocks.extend(state.idle.trim(under_limit));
    // Freeing may wait for the device, which other threads should not have to.
    drop(state);
    drop(blocks);
}

impl Pool {
    pub(crate) fn new(limit: u64) -> Self {
        let (idle, most_spare) = (Idle::default(), limit / 16);
        Self(Mutex::new(State { idle, in_use: 0, needed: 0, most_spare, peak: 0, limit }))
    }

    pub(crate) fn usage(&self) -> MemoryUsage {
        let state = self.0.lock();
        let State { in_use, peak, limit, .. } = *state;
        MemoryUsage { in_use, idle: state.idle.bytes(), peak, limit }
    }

    pub(crate) fn set_limit(&self, limit: u64) {
        let mut state = self.0.lock();
        state.limit = limit;
        state.most_spare = limit / 1024;
        free(state, Vec::new());
    }

    pub(crate) fn release_idle(&self) {
        let mut state = self.0.lock();
        let all = state.idle.trim(0);
        free(state, all);
    }

    /// A block of at least `byte_len` bytes, which is at most `isize::MAX`.
    pub(crate) fn take(&self, driver: &Device, byte_len: usize, kind: Kind<'_>) -> Result<Block> {
        let needed = needed_for(byte_len);
        let attempt = |class| self.take_up_to(driver, needed, class, kind);
        match attempt(if matches!(kind, Kind::Plain) { size_class(needed) } else { needed }) {
            // Try again with nothing to spare, and then with nothing idle.
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => attempt(needed).or_else(|_| {
                self.release_idle();
                attempt(needed)
            }),
            result => result,
        }
    }

    /// An idle block, or else a new one. Its capacity is rounded up to `class` if the bytes can be
    /// spared.
    fn take_up_to(
        &self,
        driver: &Device,
        needed: usize,
        class: usize,
        kind: Kind<'_>,
    ) -> Result<Block> {
        let mut state = self.0.lock();
        if state.needed + needed as u64 > state.limit {
            return Err(Error::new(ErrorKind::OutOfMemory, "over the pool's limit"));
        }
        let capacity = if class <= state.most_for(needed) { class } else { needed };
        if let Kind::Plain = kind
            && let Some(block) = state.reuse(needed, capacity)
        {
            state.add(needed, block.buffer.byte_len());
            state.update_peak();
            return Ok(block);
        }

        let spare = state.most_for(needed) - needed;
        let served = (capacity / 2).max(capacity.saturating_sub(spare))..=capacity;
        state.add(needed, capacity);
        let peak = state.peak.max(state.in_use);
        let evicted = state.idle.make_way(served, peak);
        free(state, evicted);
        let buffer = match kind {
            Kind::Plain => driver.allocate(capacity),
            // SAFETY: flags come only from `Array::uninit_with_flags`, whose caller heeds them.
            Kind::Flagged(flags) => unsafe { driver.allocate_with_flags(capacity, flags) },
            Kind::Image(format) => driver.allocate_image(format),
        };
        let mut state = self.0.lock();
        match buffer {
            Ok(_) => state.update_peak(),
            Err(_) => state.remove(needed, capacity),
        }
        buffer.map(Block::from)
    }

    /// Takes back the block of an array of `byte_len` bytes.
    pub(crate) fn give_back(&self, block: Block, byte_len: usize) {
        let capacity = block.buffer.byte_len();
        let mut state = self.0.lock();
        state.remove(needed_for(byte_len), capacity);
        state.idle.put(capacity, block);
    }

    /// Like [`give_back`](Self::give_back), for a block that will not come back.
    pub(crate) fn write_off(&self, block: &Block, byte_len: usize) {
        // An image is counted in whole words, though it may be shorter.
        self.0.lock().remove(needed_for(byte_len), needed_for(block.buffer.byte_len()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_class_wastes_at_most_an_eighth_or_a_granule() {
        for size in (0..62).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]) {
            let class = size_class(size);
            assert!(class >= size && class - size <= (size / 8).max(GRANULE), "{size}: {class}");
            assert_eq!(class % GRANULE, 0);
        }
    }
}
