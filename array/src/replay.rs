//! Device work that is recorded once, and run again and again without the host.

use crate::error::error;
use crate::random::Draws;
use crate::runtime::{Player, Rights};
use crate::term::Storage;
use crate::{Array, ArrayViewMut, Element, Queue, Random, Refused, Result};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A closure's device work, which can be run any number of times. It owns the arrays that the work changes.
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
    /// It lets go of the state's memory before that is dropped.
    player: Player,
    /// One for each generator of the state.
    draws: Vec<Draws>,
    state: S,
}

impl<S: Recordable> Replay<S> {
    /// Calls a closure with views of the state, and writes its device work down. None of that runs yet.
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

    /// Enqueues the work so many times, in order with other work on its arrays.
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

/// What a [`Replay`] can own: an [`Array`], a [`Random`], and tuples, vectors and `&mut` references of those.
///
/// Its views have the same form, with an [`ArrayViewMut`] for each array and a `&mut Random` for each generator. They
/// cannot swap or replace an array, which would be the host's doing, and not repeated.
pub trait Recordable: Lends {
    #[doc(hidden)]
    fn views(&mut self) -> Self::Views<'_>;

    #[doc(hidden)]
    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>);
}

/// Kept apart from the methods, so that `Views` need not be bounded by `Self`, and a closure can take any.
pub trait Lends {
    type Views<'v>;
}

/// All that a state holds, in order.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Parts<'a> {
    arrays: Vec<&'a Storage>,
    generators: Vec<&'a mut Random>,
}

impl<'a> Parts<'a> {
    fn of(state: &'a mut impl Recordable) -> Self {
        let mut parts = Self::default();
        state.add_to(&mut parts);
        parts
    }

    fn queue(&self) -> Result<Queue> {
        let mut queues = self.arrays.iter().map(|array| array.queue());
        let first =
            queues.next().ok_or_else(|| error!(Invalid, "a `Replay` needs an array to write"))?;
        queues
            .chain(self.generators.iter().map(|generator| generator.queue()))
            .try_fold(first.clone(), Queue::join)
    }
}

impl<T: Element> Lends for Array<T> {
    type Views<'v> = ArrayViewMut<'v, T>;
}

impl<T: Element> Recordable for Array<T> {
    fn views(&mut self) -> ArrayViewMut<'_, T> {
        self.view_mut()
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.arrays.push(&self.storage);
    }
}

impl Lends for Random {
    type Views<'v> = &'v mut Self;
}

impl Recordable for Random {
    fn views(&mut self) -> &mut Self {
        self
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.generators.push(self);
    }
}

impl<S: Lends> Lends for &mut S {
    type Views<'v> = S::Views<'v>;
}

impl<S: Recordable> Recordable for &mut S {
    fn views(&mut self) -> S::Views<'_> {
        S::views(self)
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        S::add_to(self, parts);
    }
}

impl<S: Lends> Lends for Vec<S> {
    type Views<'v> = Vec<S::Views<'v>>;
}

impl<S: Recordable> Recordable for Vec<S> {
    fn views(&mut self) -> Self::Views<'_> {
        self.iter_mut().map(S::views).collect()
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        self.iter_mut().for_each(|state| state.add_to(parts));
    }
}

/// Implements the traits for a tuple of these, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        impl<$First: Lends, $($Rest: Lends),*> Lends for ($First, $($Rest,)*) {
            type Views<'v> = ($First::Views<'v>, $($Rest::Views<'v>,)*);
        }

        impl<$First: Recordable, $($Rest: Recordable),*> Recordable for ($First, $($Rest,)*) {
            fn views(&mut self) -> Self::Views<'_> {
                let ($first, $($rest,)*) = self;
                ($First::views($first), $($Rest::views($rest),)*)
            }

            fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
                let ($first, $($rest,)*) = self;
                $First::add_to($first, parts);
                $($Rest::add_to($rest, parts);)*
            }
        }

        tuples!($($Rest $rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h);
