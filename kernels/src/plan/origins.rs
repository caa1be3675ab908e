//! What lets one plan serve an operand wherever it starts.
//!
//! Planners look at where an operand starts only to see how it is aligned, and kernels take each origin as an index. So a
//! job is given just the low bits of an origin, and the rest is added to the plan's index at each launch.

use super::key::{Key, SpaceIndex};
use super::tuning::VECTOR_BYTES;

/// No plan depends on where an operand in memory starts, beyond the remainder after so many elements.
pub const ORIGIN_ALIGNMENT: i64 = VECTOR_BYTES as i64;

impl Key {
    /// For each stream, where its origin is among a plan's [indices](super::Plan::indices).
    pub fn origin_fields(&self) -> Vec<usize> {
        let indices = self.space_indices().into_iter().enumerate();
        let origins = indices.filter(|(_, index)| matches!(index, SpaceIndex::Origin { .. }));
        origins.map(|(field, _)| field).collect()
    }
}
