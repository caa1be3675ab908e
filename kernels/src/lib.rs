//! Plans and writes cluda's kernels. **This crate is internal to cluda**, and may change in any
//! release.
//!
//! Everything here is a pure function. A [`Job`] says what to compute over which points. A [`Request`]
//! to an engine ([`elementwise`], [`reduce`], [`scan`] or their kin) turns it into a [`Plan`] for a [`Target`].
//! The plan's [`Key`] is cheap to hash and settles the source text, which is the same for every
//! back end: only the [`prelude`] differs.

mod access;
pub mod bins;
mod cast;
mod columns;
pub mod compact;
pub mod elementwise;
mod function;
pub mod graph;
mod plan;
mod prelude;
pub mod radix;
mod record;
pub mod reduce;
mod render;
mod request;
pub mod scan;
pub mod segments;
mod space;
mod statements;
mod target;
mod types;
pub mod user;

pub use function::Function;
pub use plan::{Key, Plan};
pub use prelude::prelude;
pub use record::{Field, Record, records_in};
pub use request::{Detour, Request};
pub use space::{Axis, AxisSet, Job};
pub use target::{Shape, Target, VECTOR_BYTES};
pub use types::{Family, Type};
