//! Device work that is recorded once, and run again and again without the host.

mod state;

pub(crate) use state::UntypedState;
pub use state::{Parts, Recordable};

use crate::error::error;
use crate::random::Draws;
use crate::runtime::{Player, Rights};
use crate::{Refused, Result};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A closure's device work, which can be run any number of times. It owns the arrays that the work changes, which are its
/// [state](Recordable): one array, a tuple, or a struct from [`replay_state!`](crate::replay_state).
///
/// A small step takes less time on the device than the host needs to build and launch it. A replay is a CUDA graph on
/// CUDA, and elsewhere a list of ready launches. Its results have the same bits as plain calls'.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let (x, rate) = (Array::full(&device, [1000], 1.0f32)?, Array::full(&device, [], 2.0f32)?);
/// let mut steps = Replay::record((x, rate), |(mut x, rate)| x.update(|x| x * &rate))?;
/// steps.run(10)?;
/// steps.views().1.fill(0.5)?; // A value that changes between runs has to be in an array.
/// steps.run(3)?;
/// assert_eq!(steps.into_inner().0.max()?.item()?, 128.0);
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct Replay<S> {
    /// Declared before `state`, so that it releases the state's memory before the state is dropped.
    player: Player,
    /// One for each generator of the state.
    draws: Vec<Draws>,
    state: S,
}

impl<S: Recordable> Replay<S> {
    /// Calls a closure with views of the state, and records its device work. None of that work runs yet.
    ///
    /// **The closure is called only this once.** Whatever it does on the host is not repeated, and its scalars, shapes,
    /// branches and uploads are the same in every run. Random values from a generator of the state are new in each.
    ///
    /// - It may write the state, and arrays that it makes. Those are temporaries, which cannot be used outside it.
    /// - It may read arrays that it captures. Writing one is then an error until the replay is dropped.
    /// - It may not wait for the device, as `item`, `take` and `filter` do.
    ///
    /// Only this thread's work is recorded. It all runs on one queue: the state's first that is not the default.
    ///
    /// # Errors
    /// If the closure fails, panics or breaks those rules, or the state is empty or on several devices. The state is
    /// given back unchanged.
    pub fn record(
        mut state: S,
        closure: impl FnOnce(S::Views<'_>) -> Result<()>,
    ) -> Result<Self, Refused<S>> {
        match record(&mut state, closure) {
            Ok((player, draws)) => Ok(Self { player, draws, state }),
            Err(error) => Err(Refused::new(error, state)),
        }
    }

    /// Enqueues the work `times` times, in order with other work on its arrays.
    ///
    /// # Errors
    /// If the driver fails, which may leave a run half done, or a generator has been given another seed or stream.
    pub fn run(&mut self, times: usize) -> Result<()> {
        // Listing the state allocates, which a run without a generator has no need of.
        let generators =
            if self.draws.is_empty() { Vec::new() } else { Parts::of(&mut self.state).generators };
        for (draws, generator) in self.draws.iter_mut().zip(&generators) {
            draws.prepare(generator)?;
        }
        // SAFETY: the recording writes only the state and its own memory, which are both borrowed here.
        unsafe { self.player.run(times) }?;
        for (draws, generator) in self.draws.iter_mut().zip(generators) {
            draws.count(generator, times);
        }
        Ok(())
    }

    /// The state, to read or write between runs.
    pub fn views(&mut self) -> S::Views<'_> {
        self.state.views()
    }

    /// Gives the state back, and frees the temporaries.
    pub fn into_inner(self) -> S {
        self.state
    }
}

fn record<S: Recordable>(
    state: &mut S,
    closure: impl FnOnce(S::Views<'_>) -> Result<()>,
) -> Result<(Player, Vec<Draws>)> {
    let parts = Parts::of(state);
    let queue = parts.queue()?;
    let mut draws = parts
        .generators
        .iter()
        .map(|generator| Draws::new(generator))
        .collect::<Result<Vec<_>>>()?;
    let lent = parts.arrays.into_iter().chain(draws.iter().map(Draws::counter));
    let lent = Vec::from_iter(lent.map(|storage| storage.allocation().clone()));

    let player = Player::record(queue, Rights::Over(&lent), || {
        for (draws, generator) in draws.iter().zip(Parts::of(state).generators) {
            draws.start_recording(generator);
        }
        let mut result = catch_unwind(AssertUnwindSafe(|| closure(state.views())))
            .unwrap_or_else(|_| Err(error!(Invalid, "the closure of `Replay::record` panicked")));
        for (draws, generator) in draws.iter_mut().zip(Parts::of(state).generators) {
            result = result.and(draws.end_recording(generator));
        }
        result
    })?;
    Ok((player, draws))
}

impl<S: fmt::Debug> fmt::Debug for Replay<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Replay").field(&self.state).finish()
    }
}
