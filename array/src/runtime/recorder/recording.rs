//! Commands as values, with the memory that they keep alive.

use super::Rights;
use crate::backend::{self, Argument, Buffer, Kernel};
use crate::error::ensure;
use crate::runtime::allocation::Allocation;
use crate::runtime::context::Context;
use crate::runtime::label::Label;
use crate::runtime::memory::Use;
use crate::{Error, Result};
use cluda_hal::{Launch, Sampling};
use rustc_hash::FxHashMap;
use std::ptr;
use std::sync::Arc;

pub(in crate::runtime) struct Recording {
    context: Arc<Context>,
    has_all_rights: bool,
    commands: Vec<Command>,
    memory: Vec<Held>,
    /// The slot of each allocation, by its address.
    slots: FxHashMap<usize, Slot>,
    /// The status words that launches share, and the last epoch. Each run clears them before their first use.
    status: Option<(Arc<Allocation>, i64)>,
    error: Option<Error>,
}

/// An index into a recording's `memory`. Commands name memory so, because a slot may later be given
/// a larger allocation.
type Slot = usize;

#[derive(Clone, Copy)]
pub(in crate::runtime) struct Place {
    slot: Slot,
    byte_offset: usize,
}

pub(in crate::runtime) enum Command {
    Launch { label: Label<String>, kernel: Arc<Kernel>, launch: Launch, operands: Vec<Operand> },
    Copy { from: Place, to: Place, len: usize },
    Clear(Slot),
}

/// A recorded [`Argument`].
pub(in crate::runtime) enum Operand {
    /// All of a slot, whose memory may yet grow.
    Buffer(Slot),
    Region {
        start: Place,
        byte_len: usize,
    },
    Value(Box<[u8]>),
    Local(usize),
    Image(Slot, Sampling),
    Sampler(Sampling),
}

struct Held {
    memory: Arc<Allocation>,
    hold: Hold,
    /// None until a command uses it.
    usage: Option<Use>,
}

/// How a recording came by some memory, and what [claim](crate::runtime::claim) it has on it.
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    /// Allocated while recording, and withheld from all other use for good.
    Temporary,
    /// Given to the recording to write, and withheld from all other use until the recording is
    /// finished.
    Lent,
    /// Only read by the recording, and frozen against writes until the recording is dropped.
    Captured,
    /// Not claimed: whoever runs the recording answers for it.
    Trusted,
}

impl Held {
    fn as_use(&self) -> Option<(&Arc<Allocation>, Use)> {
        Some((&self.memory, self.usage?))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if matches!(self.hold, Hold::Lent | Hold::Captured) {
            self.memory.claim.release();
        }
    }
}

impl Recording {
    pub(super) fn new(context: &Arc<Context>, rights: Rights<'_>) -> Result<Self> {
        let mut recording = Self {
            context: context.clone(),
            has_all_rights: matches!(rights, Rights::All),
            commands: Vec::new(),
            memory: Vec::new(),
            slots: FxHashMap::default(),
            status: None,
            error: None,
        };
        if let Rights::Over(lent) = rights {
            for memory in lent {
                memory.claim.withhold()?;
                recording.hold(memory, Hold::Lent);
            }
        }
        Ok(recording)
    }

    pub(super) fn spoil(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    pub(super) fn finished(mut self) -> Result<Self> {
        for held in self.memory.iter_mut().filter(|held| held.hold == Hold::Lent) {
            held.memory.claim.release();
            held.hold = Hold::Trusted;
        }
        self.error.take().map_or(Ok(self), Err)
    }

    fn hold(&mut self, memory: &Arc<Allocation>, hold: Hold) -> Slot {
        self.slots.insert(Arc::as_ptr(memory).addr(), self.memory.len());
        self.memory.push(Held { memory: memory.clone(), hold, usage: None });
        self.memory.len() - 1
    }

    fn check_device(&self, context: &Arc<Context>) -> Result<()> {
        ensure!(
            Arc::ptr_eq(context, &self.context),
            Invalid,
            "a `Replay` on {} cannot record work on {}{}",
            self.context.info(),
            context.info(),
            self.context.told_from(context)
        );
        Ok(())
    }

    /// Notes a command's use of some memory, and gives its slot. Fails if the recording may not use
    /// it so.
    fn enrol(&mut self, memory: &Arc<Allocation>, usage: Use) -> Result<Slot> {
        const ADVICE: &str =
            "give it to `Replay::record`, and use the view that the closure is lent";
        self.check_device(memory.context())?;
        let known = self.slots.get(&Arc::as_ptr(memory).addr()).copied();
        let may_write = self.has_all_rights
            || known.is_some_and(|slot| self.memory[slot].hold != Hold::Captured);
        ensure!(
            may_write || usage == Use::Read,
            Invalid,
            "a replay cannot write an array that its closure captures: {ADVICE}"
        );
        let slot = match known {
            Some(slot) => slot,
            None if self.has_all_rights => self.hold(memory, Hold::Trusted),
            None => {
                ensure!(
                    memory.is_own(),
                    Invalid,
                    "a replay cannot keep foreign memory, or a part of a split array, that its closure captures: {ADVICE}"
                );
                memory.claim.freeze()?;
                self.hold(memory, Hold::Captured)
            }
        };
        let before = &mut self.memory[slot].usage;
        *before = Some(before.map_or(usage, |before| before.min(usage)));
        Ok(slot)
    }

    /// Memory for a temporary, of at least `byte_len` bytes.
    ///
    /// Commands run in order, so it takes the slot of a dropped temporary if there is one of between half and twice its
    /// size. A slot that is too small is given more memory, which the earlier commands then use too.
    pub(in crate::runtime) fn allocate(
        &mut self,
        context: &Arc<Context>,
        byte_len: usize,
    ) -> Result<Arc<Allocation>> {
        self.check_device(context)?;
        let similar = byte_len / 2..=byte_len.saturating_mul(2);
        let free = self.memory.iter().enumerate().filter_map(|(slot, held)| {
            let is_free = held.hold == Hold::Temporary && Arc::strong_count(&held.memory) == 1;
            Some((slot, held.memory.byte_len()))
                .filter(|(_, size)| is_free && similar.contains(size))
        });
        let best = free.min_by_key(|&(_, size)| (size < byte_len, size.abs_diff(byte_len)));
        if let Some((slot, size)) = best
            && size >= byte_len
        {
            return Ok(self.memory[slot].memory.clone());
        }

        let memory = Arc::new(Allocation::new(context, byte_len, None)?);
        memory.claim.withhold()?;
        match best {
            Some((slot, _)) => {
                let outgrown = std::mem::replace(&mut self.memory[slot].memory, memory.clone());
                self.slots.remove(&Arc::as_ptr(&outgrown).addr());
                self.slots.insert(Arc::as_ptr(&memory).addr(), slot);
            }
            None => _ = self.hold(&memory, Hold::Temporary),
        }
        Ok(memory)
    }

    /// Status words for the next launch, and an epoch that none of them is tagged with.
    pub(in crate::runtime) fn status(&mut self, words: usize) -> Result<(Arc<Allocation>, i64)> {
        let (memory, epoch) = match self.status.take() {
            Some((memory, epoch)) if 8 * words <= memory.byte_len() => (memory, epoch),
            _ => {
                let memory = self.allocate(&self.context.clone(), 8 * words.next_power_of_two())?;
                let slot = self.enrol(&memory, Use::Write)?;
                self.commands.push(Command::Clear(slot));
                (memory, 0)
            }
        };
        Ok(self.status.insert((memory, epoch + 1)).clone())
    }

    /// Adds a launch, whose buffers are all among `uses`.
    pub(in crate::runtime) fn launch(
        &mut self,
        context: &Arc<Context>,
        label: Label<&str>,
        kernel: &Arc<Kernel>,
        launch: Launch,
        arguments: &[Argument<'_>],
        uses: &[(&Arc<Allocation>, Use)],
    ) -> Result<()> {
        self.check_device(context)?;
        let slots = uses
            .iter()
            .map(|&(memory, usage)| self.enrol(memory, usage))
            .collect::<Result<Vec<_>>>()?;
        let slot = |buffer| {
            *slots
                .iter()
                .find(|&&slot| ptr::eq(self.buffer(slot), buffer))
                .expect("a buffer is among the uses")
        };
        let operand = |argument: &Argument<'_>| match *argument {
            Argument::Buffer(buffer) => Operand::Buffer(slot(ptr::from_ref(buffer))),
            Argument::Region { start: (buffer, byte_offset), byte_len } => {
                Operand::Region { start: Place { slot: slot(buffer), byte_offset }, byte_len }
            }
            Argument::Value(bytes) => Operand::Value(bytes.into()),
            Argument::Local(bytes) => Operand::Local(bytes),
            Argument::Image(image, sampling) => Operand::Image(slot(image), sampling),
            Argument::Sampler(sampling) => Operand::Sampler(sampling),
        };
        let operands = arguments.iter().map(operand).collect();
        self.commands.push(Command::Launch {
            label: label.owned(),
            kernel: kernel.clone(),
            launch,
            operands,
        });
        Ok(())
    }

    pub(in crate::runtime) fn copy(
        &mut self,
        (from, start): (&Arc<Allocation>, usize),
        (to, at): (&Arc<Allocation>, usize),
        len: usize,
    ) -> Result<()> {
        let from = Place { slot: self.enrol(from, Use::Read)?, byte_offset: start };
        let to = Place { slot: self.enrol(to, Use::Write)?, byte_offset: at };
        if len > 0 {
            self.commands.push(Command::Copy { from, to, len });
        }
        Ok(())
    }

    pub(in crate::runtime) fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// What a run does with the recording's own temporaries.
    pub(in crate::runtime) fn uses_of_temporaries(
        &self,
    ) -> impl Iterator<Item = (&Arc<Allocation>, Use)> {
        self.memory.iter().filter(|held| held.hold == Hold::Temporary).filter_map(Held::as_use)
    }

    /// What a run does with all other memory.
    pub(in crate::runtime) fn uses_of_arrays(
        &self,
    ) -> impl Iterator<Item = (&Arc<Allocation>, Use)> {
        self.memory.iter().filter(|held| held.hold != Hold::Temporary).filter_map(Held::as_use)
    }

    fn buffer(&self, slot: Slot) -> &Buffer {
        self.memory[slot].memory.buffer()
    }

    /// One of its commands, as a back end takes it.
    #[inline]
    pub(in crate::runtime) fn resolve<'a>(&'a self, command: &'a Command) -> backend::Command<'a> {
        let place = |Place { slot, byte_offset }| (self.buffer(slot), byte_offset);
        let argument = |operand: &'a Operand| match *operand {
            Operand::Buffer(slot) => Argument::Buffer(self.buffer(slot)),
            Operand::Region { start, byte_len } => {
                Argument::Region { start: place(start), byte_len }
            }
            Operand::Value(ref bytes) => Argument::Value(bytes),
            Operand::Local(bytes) => Argument::Local(bytes),
            Operand::Image(slot, sampling) => Argument::Image(self.buffer(slot), sampling),
            Operand::Sampler(sampling) => Argument::Sampler(sampling),
        };
        match *command {
            Command::Launch { ref kernel, launch, ref operands, .. } => {
                backend::Command::Launch(kernel, launch, operands.iter().map(argument).collect())
            }
            Command::Copy { from, to, len } => {
                backend::Command::Copy { from: place(from), to: place(to), len }
            }
            Command::Clear(slot) => backend::Command::Clear(self.buffer(slot)),
        }
    }
}
