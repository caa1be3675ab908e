//! The types that can be a replay's state, and the views of them that its closure is given.
//!
//! A recording holds the addresses of the state's arrays. So while a replay owns a state, users get only views of it, through
//! which no array can be replaced, moved out or swapped with another.

use crate::error::error;
use crate::term::Storage;
use crate::{Array, ArrayViewMut, Element, Queue, Random, Result};

/// What a [`Replay`](crate::Replay) can own: an [`Array`], a [`Random`], and tuples, vectors and `&mut` references of those.
/// To use a struct of your own, declare it with [`replay_state!`](crate::replay_state).
///
/// A state's views have the same form as the state, with an [`ArrayViewMut`] for each array and a `&mut Random` for each
/// generator. Views cannot swap or replace an array. That would happen on the host, so the runs would not repeat it.
///
/// # Safety
/// Only cluda and that macro may implement this trait, since its methods are not part of the API. They rely on `add_to` listing
/// the same arrays and generators at every call, on the type owning or exclusively borrowing those, and on neither its views nor
/// a shared reference to it being able to replace an array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a replay's state",
    note = "a state is made of arrays and generators, in tuples, in vectors, or in a struct that `cluda::replay_state!` declares",
    note = "let the closure capture a constant, and keep a number that changes in an array with no axes"
)]
pub unsafe trait Recordable {
    /// The state, with a view in place of each array.
    type Views<'v>;

    #[doc(hidden)]
    fn views(&mut self) -> Self::Views<'_>;

    #[doc(hidden)]
    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>);

    /// This is never called. If `views` were the only method to name `Views<'v>`, Rust would demand `Self: 'v` of that type,
    /// and a closure that takes the views for any `'v` could not be given a borrowed state.
    #[doc(hidden)]
    fn waive_outlives_bound(_: Self::Views<'_>) {}
}

/// Declares a struct that can be a [`Replay`](crate::Replay)'s state, and a second struct that holds views of its fields.
///
/// Each field is [`Recordable`]: an array, a generator, a tuple or a vector of those, or another such struct. The second struct
/// gets a lifetime and fields of the same names, with an [`ArrayViewMut`] for each array and a `&mut Random` for each generator.
/// It is what the closure of [`record`](crate::Replay::record) is given, and what [`views`](crate::Replay::views) returns.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// cluda::replay_state! {
///     struct Particles { position: Array<f32>, velocity: Array<f32> }
///     struct ParticleViews;
/// }
///
/// impl ParticleViews<'_> {
///     fn step(&mut self, dt: f32) -> cluda::Result<()> {
///         self.position.update(|position| position + dt * &self.velocity)
///     }
/// }
///
/// let particles = Particles { position: Array::zeros(&device, [100])?, velocity: Array::ones(&device, [100])? };
/// let mut steps = Replay::record(particles, |mut particles| particles.step(0.5))?;
/// steps.run(4)?;
/// steps.views().velocity.fill(-1.0)?;
/// steps.run(1)?;
/// assert_eq!(steps.into_inner().position.max()?.item()?, 1.5);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// Both structs take attributes and a visibility. The first may have type parameters with one bound each, as in
/// `struct Particles<T: Float>`, and the second then gets them too.
///
/// # Errors
/// A field of any other type does not compile. A plain number would be recorded as a constant, and later changes to it would be
/// ignored. Pass a constant to the step, as `dt` is above, and keep a number that changes in an array with no axes.
#[macro_export]
macro_rules! replay_state {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$($T:ident: $bound:path),+ $(,)?>)? {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $ty:ty),+ $(,)?
        }
        $(#[$views_meta:meta])*
        $views_vis:vis struct $views:ident;
    ) => {
        $(#[$meta])*
        $vis struct $name $(<$($T: $bound),+>)? { $($(#[$field_meta])* $field_vis $field: $ty),+ }

        $(#[$views_meta])*
        $views_vis struct $views<'v $($(, $T: $bound)+)?> {
            $(
                #[doc = concat!("A view of the state's `", stringify!($field), "`.")]
                $field_vis $field: <$ty as $crate::Recordable>::Views<'v>
            ),+
        }

        // SAFETY: both methods pass every field on to that field's own implementation, which keeps the same contract.
        unsafe impl $(<$($T: $bound),+>)? $crate::Recordable for $name $(<$($T),+>)? {
            type Views<'v> = $views<'v $($(, $T)+)?>;

            fn views(&mut self) -> Self::Views<'_> {
                let Self { $($field),+ } = self;
                $views { $($field: $crate::Recordable::views($field)),+ }
            }

            fn add_to<'a>(&'a mut self, parts: &mut $crate::__StateParts<'a>) {
                let Self { $($field),+ } = self;
                $($crate::Recordable::add_to($field, parts);)+
            }
        }
    };
}

/// The arrays and the generators of a state, in order. It is not part of the API.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "only a macro names it")]
pub struct Parts<'a> {
    pub(super) arrays: Vec<&'a Storage>,
    pub(super) generators: Vec<&'a mut Random>,
}

impl<'a> Parts<'a> {
    pub(super) fn of(state: &'a mut impl Recordable) -> Self {
        let mut parts = Self::default();
        state.add_to(&mut parts);
        parts
    }

    /// The queue on which the replay runs: the state's first that is not the default.
    pub(super) fn queue(&self) -> Result<Queue> {
        let mut queues = self.arrays.iter().map(|array| array.queue());
        let first =
            queues.next().ok_or_else(|| error!(Invalid, "a `Replay` needs an array to write"))?;
        queues
            .chain(self.generators.iter().map(|generator| generator.queue()))
            .try_fold(first.clone(), Queue::join)
    }
}

// SAFETY: an array owns its memory, and a view cannot replace it.
unsafe impl<T: Element> Recordable for Array<T> {
    type Views<'v> = ArrayViewMut<'v, T>;

    fn views(&mut self) -> ArrayViewMut<'_, T> {
        self.view_mut()
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.arrays.push(&self.storage);
    }
}

// SAFETY: there is one generator, and no array. Each run checks that the generator's seed and stream have not changed.
unsafe impl Recordable for Random {
    type Views<'v> = &'v mut Self;

    fn views(&mut self) -> &mut Self {
        self
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.generators.push(self);
    }
}

// SAFETY: the borrow is exclusive, and `S` keeps the same contract.
unsafe impl<S: Recordable> Recordable for &mut S {
    type Views<'v> = S::Views<'v>;

    fn views(&mut self) -> S::Views<'_> {
        S::views(self)
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        S::add_to(self, parts);
    }
}

// SAFETY: the views are a new vector, so they cannot change this one's items, each of which keeps the same contract.
unsafe impl<S: Recordable> Recordable for Vec<S> {
    type Views<'v> = Vec<S::Views<'v>>;

    fn views(&mut self) -> Self::Views<'_> {
        self.iter_mut().map(S::views).collect()
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        self.iter_mut().for_each(|state| state.add_to(parts));
    }
}

/// A state whose arrays have no static type. Its views are only the generators, since whoever made it has the arrays too, and
/// answers for their use between runs.
#[derive(Default)]
pub(crate) struct UntypedState {
    pub(crate) arrays: Vec<Storage>,
    pub(crate) generators: Vec<Random>,
}

// SAFETY: the storage keeps its memory, and the views cannot replace it.
unsafe impl Recordable for UntypedState {
    type Views<'v> = &'v mut [Random];

    fn views(&mut self) -> &mut [Random] {
        &mut self.generators
    }

    fn add_to<'a>(&'a mut self, parts: &mut Parts<'a>) {
        parts.arrays.extend(&self.arrays);
        parts.generators.extend(&mut self.generators);
    }
}

/// Implements the trait for a tuple of these, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        // SAFETY: each field keeps the same contract.
        unsafe impl<$First: Recordable, $($Rest: Recordable),*> Recordable for ($First, $($Rest,)*) {
            type Views<'v> = ($First::Views<'v>, $($Rest::Views<'v>,)*);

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
