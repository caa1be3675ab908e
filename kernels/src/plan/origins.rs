//! Lets one cached plan serve an operand wherever it starts.
//!
//! A stream's *origin* is its offset at the first point. Planners look at an origin only for its alignment, and kernels
//! take it as an index. So a job is given just the low bits of each origin, and the rest is added to the plan's index
//! at each launch.

use super::key::{Key, SpaceIndex};
use super::tuning::VECTOR_BYTES;

/// A plan depends on an origin only modulo this many elements.
pub const ORIGIN_ALIGNMENT: i64 = VECTOR_BYTES as i64;

impl Key {
    /// For each stream, where its origin is among a plan's [indices](super::Plan::indices).
    pub fn origin_fields(&self) -> Vec<usize> {
        let indices = self.space_indices().into_iter().enumerate();
        let origins = indices.filter(|(_, index)| matches!(index, SpaceIndex::Origin { .. }));
        origins.map(|(field, _)| field).collect()
    }
}
