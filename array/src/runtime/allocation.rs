//! The memory behind an array, wherever it came from.

use super::claim::Claim;
use super::context::Context;
use super::memory::{Block, History, Kind};
use super::watcher::Chore;
use crate::Result;
use crate::backend::{self, Argument, Buffer};
use bytesize::ByteSize;
use cluda_hal::ImageFormat;
use parking_lot::Mutex;
use std::mem::take;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

/// A block of device memory, which is held until this is dropped. It starts out uninitialised.
pub(crate) struct Allocation {
    /// Only `drop` takes it.
    block: Option<Block>,
    byte_len: usize,
    context: Arc<Context>,
    pub(super) ownership: Mutex<Ownership>,
    /// The parts that other queues or devices have been given by `split_across`. They must be
    /// joined before the next use of the whole.
    pub(super) parts: Mutex<Vec<Part>>,
    /// Whether `parts` has any. Every use asks, so this takes no lock.
    pub(super) is_split: AtomicBool,
    pub(super) is_written: AtomicBool,
    pub(super) claim: Claim,
    keep_alive: OnceLock<KeepAlive>,
}

/// Lets a CUDA graph keep an array's memory without holding a reference to the array. A dropped
/// allocation moves its memory in here, where it lasts until the last clone of this is dropped.
pub(super) type KeepAlive = Arc<Mutex<Option<Allocation>>>;

/// Who owns an allocation's block, which decides what happens to it when the allocation is dropped.
#[derive(Default)]
pub(super) enum Ownership {
    /// The block goes back to the pool, for reuse.
    Pooled,
    /// The pool counts the block against its limit, but it is freed rather than reused.
    Unpooled,
    /// The block is another library's, which is told once the device has finished with it.
    Foreign(Box<Loan>),
    /// Nothing happens: the block is part of another, or has been given back already.
    #[default]
    Borrowed,
}

/// Memory that belongs to someone else.
pub(super) struct Loan {
    /// The pinning of host memory. That must end before the owner can free the memory, so this
    /// field is declared, and therefore dropped, first.
    pub(super) lock: Option<backend::Pinned>,
    pub(super) owner: Owner,
    pub(super) is_host: bool,
}

/// The owner of foreign memory. Dropping this calls `tell`, with whether the memory was written.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) tell: Option<Box<dyn FnOnce(bool) + Send>>,
    pub(super) is_written: bool,
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some(tell) = self.tell.take() {
            tell(self.is_written);
        }
    }
}

/// A piece of an allocation that another queue or device is using.
pub(super) struct Part {
    pub(super) memory: Arc<Allocation>,
    /// If the part is a copy rather than a sub-buffer: its byte offset in the whole.
    pub(super) copy_of: Option<usize>,
}

impl Allocation {
    /// `byte_len` is at most `isize::MAX`. Flags are the driver's.
    pub(crate) fn new(context: &Arc<Context>, byte_len: usize, flags: Option<u64>) -> Result<Self> {
        let ownership = if flags.is_some() { Ownership::Unpooled } else { Ownership::Pooled };
        let block = context.take_block(byte_len, flags.map_or(Kind::Plain, Kind::Flagged));
        let attempt = format_args!("allocate {byte_len} bytes ({})", ByteSize(byte_len as u64));
        Ok(Self::of(context, context.check(attempt, block)?, byte_len, ownership))
    }

    pub(super) fn image(context: &Arc<Context>, format: &ImageFormat) -> Result<Self> {
        let (byte_len, extents) = (format.byte_len(), format.extents().map(|n| n.to_string()));
        let block = context.take_block(byte_len, Kind::Image(format));
        let attempt =
            format!("make an image of {} pixels", extents[..format.dimensions()].join(" × "));
        Ok(Self::of(context, context.check(attempt, block)?, byte_len, Ownership::Unpooled))
    }

    pub(super) fn of(
        context: &Arc<Context>,
        block: Block,
        byte_len: usize,
        ownership: Ownership,
    ) -> Self {
        Self {
            block: Some(block),
            byte_len,
            context: context.clone(),
            ownership: Mutex::new(ownership),
            parts: Mutex::default(),
            is_split: AtomicBool::new(false),
            is_written: AtomicBool::new(false),
            claim: Claim::default(),
            keep_alive: OnceLock::new(),
        }
    }

    /// A handle that keeps the memory after this is dropped. There is none for part of another
    /// allocation.
    pub(super) fn keep_alive(&self) -> Option<KeepAlive> {
        let is_whole = !matches!(*self.ownership.lock(), Ownership::Borrowed);
        is_whole.then(|| self.keep_alive.get_or_init(KeepAlive::default).clone())
    }

    /// Whether the memory came from the pool, so that no other library can take it away.
    pub(super) fn is_own(&self) -> bool {
        matches!(*self.ownership.lock(), Ownership::Pooled | Ownership::Unpooled)
    }

    /// Whether a replay or a recording has a [claim](super::claim) on it.
    pub(crate) fn is_claimed(&self) -> bool {
        self.claim.is_taken()
    }

    /// Keeps the pool from reusing the memory, since another library's work on it may outlast this
    /// allocation.
    pub(crate) fn escape(&self) {
        if let ownership @ Ownership::Pooled = &mut *self.ownership.lock() {
            *ownership = Ownership::Unpooled;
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

    pub(crate) fn buffer(&self) -> &Buffer {
        &self.block().buffer
    }

    /// Some of its bytes, as a kernel's argument. An empty view's offset may be anything.
    pub(crate) fn region(&self, byte_offset: usize, byte_len: usize) -> Argument<'_> {
        let start = (self.buffer(), if byte_len == 0 { 0 } else { byte_offset });
        Argument::Region { start, byte_len }
    }

    pub(super) fn history(&self) -> &Mutex<History> {
        &self.block().history
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(keep_alive) = self.keep_alive.take() {
            *keep_alive.lock() = Some(Self {
                block: self.block.take(),
                byte_len: self.byte_len,
                context: self.context.clone(),
                ownership: take(&mut self.ownership),
                parts: take(&mut self.parts),
                is_split: take(&mut self.is_split),
                is_written: take(&mut self.is_written),
                claim: Claim::default(),
                keep_alive: OnceLock::new(),
            });
        }
        match take(self.ownership.get_mut()) {
            Ownership::Pooled => {
                if *self.is_split.get_mut() {
                    self.follow_parts(&self.parts.lock());
                }
                if let Some(block) = self.block.take() {
                    self.context.pool.give_back(block, self.byte_len);
                }
            }
            Ownership::Unpooled => {
                self.context.pool.write_off(self.block(), self.byte_len);
                // Freeing may wait for the device.
                self.context.watcher.add(Chore::default().keeping(self.block.take()));
            }
            Ownership::Foreign(loan) => self.return_later(*loan),
            Ownership::Borrowed => {}
        }
    }
}
