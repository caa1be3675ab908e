//! What planners start from and what they make: a [`Job`] and a [`Target`] become a [`Plan`].
//!
//! Most planners take the same steps. They order and merge the job's axes (`space`), choose how wide each access is
//! (`packing`), choose a work-group and a tile (`tuning`), and fill in a `Draft`. Finishing the draft splits it into
//! the [`Key`], which decides the source text, and the indices, which are passed at the launch.

pub(crate) mod columns;
mod doubles;
pub(crate) mod draft;
mod job;
pub(crate) mod key;
mod local_memory;
mod origins;
pub(crate) mod packing;
mod rates;
pub(crate) mod space;
pub(crate) mod staging;
pub(crate) mod target;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod tuning;

pub use draft::{Grouping, MultiPass, NARROW_REACH, Plan};
pub use job::{Axis, AxisSet, Job};
pub use key::Key;
pub use origins::ORIGIN_ALIGNMENT;
pub use rates::Rates;
pub use target::{KernelShape, ProductForm, Target};
pub use tuning::VECTOR_BYTES;
