//! Dense linear algebra: checks types and shapes, allocates results, and runs the procedures of [`dense`](crate::engine::dense).
//!
//! None of these waits. Each gives its results with a status for every matrix, which [`check`] waits for.

mod call;
pub(crate) mod factors;
pub(crate) mod powers;
pub(crate) mod spectra;
mod status;
pub(crate) mod systems;

pub(crate) use call::Outcome;
pub(crate) use status::check;
