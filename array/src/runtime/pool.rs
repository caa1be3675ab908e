//! A caching allocator. Freed blocks wait in size classes, so that dropping an array never blocks
//! and making the next one costs no call to the driver.

use super::Context;
use super::hazards::Record;
use crate::backend::{Argument, Buffer, Driver};
use crate::error::error;
use crate::{Error, Result};
use bytesize::ByteSize;
use cluda_hal::{self as hal, ErrorKind};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;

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

struct Block {
    buffer: Buffer,
    capacity: usize,
    /// It stays with an idle block, so the next owner waits for the last one's work.
    record: Mutex<Record>,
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

    fn take(&self, context: &Context, capacity: usize) -> hal::Result<Block> {
        let bytes = capacity as u64;
        let mut state = self.0.lock();
        if state.usage.in_use + bytes > state.usage.limit {
            return Err(hal::Error::new(ErrorKind::OutOfMemory, "over the pool's limit"));
        }
        state.usage.in_use += bytes;
        let block = match state.idle.get_mut(&capacity).and_then(Vec::pop) {
            Some(block) => {
                state.usage.idle -= bytes;
                block
            }
            None => {
                drop(state);
                self.make_room(0);
                let buffer = context.driver.allocate(capacity);
                state = self.0.lock();
                let buffer = buffer.inspect_err(|_| state.usage.in_use -= bytes)?;
                Block { buffer, capacity, record: Mutex::default() }
            }
        };
        state.usage.peak = state.usage.peak.max(state.usage.in_use);
        Ok(block)
    }

    fn give_back(&self, block: Block) {
        let mut state = self.0.lock();
        state.usage.in_use -= block.capacity as u64;
        state.usage.idle += block.capacity as u64;
        state.idle.entry(block.capacity).or_default().push(block);
    }
}

/// A block of the pool, on loan until this is dropped. It starts with whatever was there before.
pub(crate) struct Allocation {
    /// Only `drop` takes it.
    block: Option<Block>,
    byte_len: usize,
    context: Arc<Context>,
}

impl Allocation {
    /// `byte_len` is at most `isize::MAX`.
    pub(crate) fn new(context: &Arc<Context>, byte_len: usize) -> Result<Self> {
        let pool = &context.pool;
        let block = pool.take(context, size_class(byte_len)).or_else(|cause| {
            if cause.kind() != ErrorKind::OutOfMemory {
                return Err(cause);
            }
            // Try once more with nothing to spare.
            let exact = byte_len.max(1).next_multiple_of(GRANULE);
            pool.take(context, exact).or_else(|_| {
                pool.release_idle();
                pool.take(context, exact)
            })
        });
        match block {
            Ok(block) => Ok(Self { block: Some(block), byte_len, context: context.clone() }),
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                let MemoryUsage { in_use, limit, .. } = pool.usage();
                Err(error!(
                    OutOfMemory,
                    "cannot allocate {byte_len} bytes ({}) on {}, where arrays hold {} of the {} \
                     allowed ({cause}): drop some arrays, or work in smaller pieces",
                    ByteSize(byte_len as u64),
                    context.info(),
                    ByteSize(in_use),
                    ByteSize(limit)
                ))
            }
            Err(cause) => {
                Err(Error::from_hal(cause, format!("allocate {byte_len} bytes"), context.info()))
            }
        }
    }

    fn block(&self) -> &Block {
        self.block.as_ref().expect("an allocation has its block until it is dropped")
    }

    pub(crate) fn byte_len(&self) -> usize {
        self.byte_len
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(super) fn buffer(&self) -> &Buffer {
        &self.block().buffer
    }

    /// Some of its bytes, as a kernel's argument. An empty view's offset may be anything.
    pub(crate) fn region(&self, byte_offset: usize, byte_len: usize) -> Argument<'_> {
        Argument::Region(self.buffer(), if byte_len == 0 { 0 } else { byte_offset }, byte_len)
    }

    pub(super) fn record(&self) -> &Mutex<Record> {
        &self.block().record
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.context.pool.give_back(block);
        }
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
