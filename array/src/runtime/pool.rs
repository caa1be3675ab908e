//! A caching allocator. Freed blocks wait in size classes, so that dropping an array never blocks
//! and making the next one costs no call to the driver.

use super::Context;
use super::hazards::Record;
use crate::Result;
use crate::backend::{Buffer, Driver};
use bytesize::ByteSize;
use cluda_hal::{self as hal, ErrorKind};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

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
    /// The cap on `in_use + idle`: the setting `pool_limit`, or the size of the device's memory.
    pub limit: u64,
}

pub(crate) struct Pool(Mutex<State>);

struct State {
    idle: FxHashMap<usize, Vec<Block>>,
    usage: MemoryUsage,
}

pub(super) struct Block {
    pub(super) buffer: Buffer,
    /// It stays with an idle block, so the next owner waits for the last one's work.
    pub(super) record: Mutex<Record>,
}

impl From<Buffer> for Block {
    fn from(buffer: Buffer) -> Self {
        Self { buffer, record: Mutex::default() }
    }
}

/// Every capacity is a multiple of this, so kernels can read the whole word around any element.
const GRANULE: usize = 512;

/// Rounds a size up by at most an eighth, so that similar sizes share blocks.
fn size_class(byte_len: usize) -> usize {
    byte_len.max(1).next_multiple_of((1 << byte_len.max(1).ilog2() >> 3).max(GRANULE))
}

impl Pool {
    pub(super) fn new(limit: u64) -> Self {
        let usage = MemoryUsage { limit, ..MemoryUsage::default() };
        Self(Mutex::new(State { idle: FxHashMap::default(), usage }))
    }

    pub(crate) fn usage(&self) -> MemoryUsage {
        self.0.lock().usage
    }

    pub(crate) fn set_limit(&self, limit: u64) {
        self.0.lock().usage.limit = limit;
        self.make_room(0);
    }

    pub(crate) fn release_idle(&self) {
        let mut state = self.0.lock();
        state.usage.idle = 0;
        let idle = std::mem::take(&mut state.idle);
        // Freeing may wait for the device, which other threads should not have to.
        drop(state);
        drop(idle);
    }

    /// Frees the idle blocks if that many more bytes would pass the limit.
    fn make_room(&self, bytes: usize) {
        let usage = self.usage();
        if usage.in_use + usage.idle + bytes as u64 > usage.limit {
            self.release_idle();
        }
    }

    /// A block of at least `byte_len` bytes, which is at most `isize::MAX`. One with flags is new.
    pub(super) fn take(
        &self,
        context: &Context,
        byte_len: usize,
        flags: Option<u64>,
    ) -> Result<Block> {
        let block = self.take_exactly(context, size_class(byte_len), flags).or_else(|cause| {
            if cause.kind() != ErrorKind::OutOfMemory {
                return Err(cause);
            }
            // Try once more with nothing to spare.
            let exact = byte_len.max(1).next_multiple_of(GRANULE);
            self.take_exactly(context, exact, flags).or_else(|_| {
                self.release_idle();
                self.take_exactly(context, exact, flags)
            })
        });
        context
            .check(format_args!("allocate {byte_len} bytes ({})", ByteSize(byte_len as u64)), block)
    }

    fn take_exactly(
        &self,
        context: &Context,
        capacity: usize,
        flags: Option<u64>,
    ) -> hal::Result<Block> {
        let bytes = capacity as u64;
        let mut state = self.0.lock();
        if state.usage.in_use + bytes > state.usage.limit {
            return Err(hal::Error::new(ErrorKind::OutOfMemory, "over the pool's limit"));
        }
        state.usage.in_use += bytes;
        let block =
            match state.idle.get_mut(&capacity).filter(|_| flags.is_none()).and_then(Vec::pop) {
                Some(block) => {
                    state.usage.idle -= bytes;
                    block
                }
                None => {
                    drop(state);
                    self.make_room(0);
                    let buffer = match flags {
                        None => context.driver.allocate(capacity),
                        // SAFETY: flags come only from `Array::uninit_with_flags`, whose caller heeds them.
                        Some(flags) => unsafe {
                            context.driver.allocate_with_flags(capacity, flags)
                        },
                    };
                    state = self.0.lock();
                    buffer.inspect_err(|_| state.usage.in_use -= bytes)?.into()
                }
            };
        state.usage.peak = state.usage.peak.max(state.usage.in_use);
        Ok(block)
    }

    pub(super) fn give_back(&self, block: Block) {
        let (mut state, capacity) = (self.0.lock(), block.buffer.byte_len());
        state.usage.in_use -= capacity as u64;
        state.usage.idle += capacity as u64;
        state.idle.entry(capacity).or_default().push(block);
    }

    /// Stops counting a block that will not come back.
    pub(super) fn write_off(&self, block: &Block) {
        self.0.lock().usage.in_use -= block.buffer.byte_len() as u64;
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
