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

/// A block of memory, held until this is dropped. It starts with whatever was there before.
pub(crate) struct Allocation {
    /// Only `drop` takes it.
    block: Option<Block>,
    byte_len: usize,
    context: Arc<Context>,
    pub(super) tenure: Mutex<Tenure>,
    /// Pieces that are in use apart, and have to be joined before its own next use.
    pub(super) parts: Mutex<Vec<Part>>,
    /// Whether there are any. Every use asks, so this takes no lock.
    pub(super) is_split: AtomicBool,
    pub(super) is_written: AtomicBool,
    pub(super) claim: Claim,
    heir: OnceLock<Heir>,
}

/// A dropped allocation moves its memory in here, where it lasts until the last clone of this is dropped.
pub(super) type Heir = Arc<Mutex<Option<Allocation>>>;

/// What becomes of a block afterwards.
#[derive(Default)]
pub(super) enum Tenure {
    /// The pool reuses it.
    Pooled,
    /// The pool counts it, but the driver gets it back.
    Single,
    /// Its owner is told.
    Foreign(Box<Loan>),
    /// Nothing: it is part of another, or has been given back.
    #[default]
    Borrowed,
}

/// Memory that belongs to someone else.
pub(super) struct Loan {
    /// Our lock on host memory. It must go before the owner can free that, so it is declared first.
    pub(super) lock: Option<backend::Pinned>,
    pub(super) owner: Owner,
    pub(super) is_host: bool,
}

/// Tells an owner, when it is dropped, whether the memory was written.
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
    /// Where in the whole it goes back to, if it is a copy.
    pub(super) copy_of: Option<usize>,
}

impl Allocation {
    /// `byte_len` is at most `isize::MAX`. Flags are the driver's.
    pub(crate) fn new(context: &Arc<Context>, byte_len: usize, flags: Option<u64>) -> Result<Self> {
        let tenure = if flags.is_some() { Tenure::Single } else { Tenure::Pooled };
        let block = context.take_block(byte_len, flags.map_or(Kind::Plain, Kind::Flagged));
        let attempt = format_args!("allocate {byte_len} bytes ({})", ByteSize(byte_len as u64));
        Ok(Self::of(context, context.check(attempt, block)?, byte_len, tenure))
    }

    pub(super) fn image(context: &Arc<Context>, format: &ImageFormat) -> Result<Self> {
        let (byte_len, extents) = (format.byte_len(), format.extents().map(|n| n.to_string()));
        let block = context.take_block(byte_len, Kind::Image(format));
        let attempt =
            format!("make an image of {} pixels", extents[..format.dimensions()].join(" × "));
        Ok(Self::of(context, context.check(attempt, block)?, byte_len, Tenure::Single))
    }

    pub(super) fn of(
        context: &Arc<Context>,
        block: Block,
        byte_len: usize,
        tenure: Tenure,
    ) -> Self {
        Self {
            block: Some(block),
            byte_len,
            context: context.clone(),
            tenure: Mutex::new(tenure),
            parts: Mutex::default(),
            is_split: AtomicBool::new(false),
            is_written: AtomicBool::new(false),
            claim: Claim::default(),
            heir: OnceLock::new(),
        }
    }

    /// A way to keep the memory for longer. There is none for memory that is part of another's.
    pub(super) fn heir(&self) -> Option<Heir> {
        let is_whole = !matches!(*self.tenure.lock(), Tenure::Borrowed);
        is_whole.then(|| self.heir.get_or_init(Heir::default).clone())
    }

    /// Whether it came from the pool, so that nobody else can take it away.
    pub(super) fn is_own(&self) -> bool {
        matches!(*self.tenure.lock(), Tenure::Pooled | Tenure::Single)
    }

    /// Keeps the pool from reusing it, since work that we know nothing of may outlast it.
    pub(crate) fn escape(&self) {
        if let tenure @ Tenure::Pooled = &mut *self.tenure.lock() {
            *tenure = Tenure::Single;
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
        Argument::Region(self.buffer(), if byte_len == 0 { 0 } else { byte_offset }, byte_len)
    }

    pub(super) fn history(&self) -> &Mutex<History> {
        &self.block().history
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(heir) = self.heir.take() {
            *heir.lock() = Some(Self {
                block: self.block.take(),
                byte_len: self.byte_len,
                context: self.context.clone(),
                tenure: take(&mut self.tenure),
                parts: take(&mut self.parts),
                is_split: take(&mut self.is_split),
                is_written: take(&mut self.is_written),
                claim: Claim::default(),
                heir: OnceLock::new(),
            });
        }
        match take(self.tenure.get_mut()) {
            Tenure::Pooled => {
                if *self.is_split.get_mut() {
                    self.follow_parts(&self.parts.lock());
                }
                if let Some(block) = self.block.take() {
                    self.context.pool.give_back(block, self.byte_len);
                }
            }
            Tenure::Single => {
                self.context.pool.write_off(self.block(), self.byte_len);
                // Freeing may wait for the device.
                self.context.watcher.add(Chore::default().keeping(self.block.take()));
            }
            Tenure::Foreign(loan) => self.return_later(*loan),
            Tenure::Borrowed => {}
        }
    }
}
