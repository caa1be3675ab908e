//! Moves a generator on with each run of a replay.
//!
//! While recording, a generator counts its blocks from zero, and adds a counter that is on the device. The recording ends
//! by moving that counter on.

use super::Random;
use crate::error::ensure;
use crate::term::Storage;
use crate::{ArrayViewMut, Result};
use cluda_kernels::ir::Type;
use std::mem::replace;
use std::sync::Arc;

/// What a replay draws from one generator.
pub(crate) struct Draws {
    /// The generator as it was given.
    given: Random,
    /// The first block of the next run.
    counter: Storage,
    /// What the counter will hold once the enqueued runs are over, if that is known.
    known: Option<u64>,
    blocks_per_run: u64,
}

impl Draws {
    pub(crate) fn new(generator: &Random) -> Result<Self> {
        let counter = Storage::uninit(&generator.queue, Type::U64, &[])?;
        Ok(Self { given: generator.clone(), counter, known: None, blocks_per_run: 0 })
    }

    pub(crate) fn counter(&self) -> &Storage {
        &self.counter
    }

    pub(crate) fn start_recording(&self, generator: &mut Random) {
        // A clone belongs to the recording that it is made in.
        *generator = Random { block: 0, counter: Some(self.counter.clone()), ..generator.clone() };
    }

    /// Puts the generator back as it was given, even if this fails.
    pub(crate) fn end_recording(&mut self, generator: &mut Random) -> Result<()> {
        let used = replace(generator, Random { recording: 0, ..self.given.clone() });
        ensure!(
            used.counter.is_some_and(|counter| Arc::ptr_eq(
                counter.allocation(),
                self.counter.allocation()
            )),
            Invalid,
            "the closure of `Replay::record` has replaced a generator, which its runs would not do"
        );
        self.blocks_per_run = used.block;
        match used.block {
            0 => Ok(()),
            blocks => self.view().update(|first| first + blocks),
        }
    }

    /// Makes the next run start where the generator is.
    pub(crate) fn prepare(&mut self, generator: &Random) -> Result<()> {
        ensure!(
            (generator.seed, generator.stream) == (self.given.seed, self.given.stream),
            Invalid,
            "a replay's generator has been given another seed or stream: record it again"
        );
        if self.known.take() == Some(generator.block) {
            Ok(())
        } else {
            self.view().fill(generator.block)
        }
    }

    /// Moves the generator past some runs that have been enqueued.
    pub(crate) fn count(&mut self, generator: &mut Random, runs: usize) {
        generator.block =
            generator.block.wrapping_add(self.blocks_per_run.wrapping_mul(runs as u64));
        self.known = Some(generator.block);
    }

    fn view(&mut self) -> ArrayViewMut<'_, u64> {
        ArrayViewMut::new(self.counter.clone())
    }
}
