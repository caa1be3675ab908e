//! Folds of the segments of a vector, in tiles of equal work however long the segments are.
//!
//! A walk along the vector takes a step for each point, and one for each segment's end. A tile is
//! [`TILE`] of those steps.
//!
//! The graph's output runs once for each segment. If there are several tiles, it runs instead for the first
//! and last piece of each tile, which may be part of a longer segment. A tile in which no segment ends has
//! only a last piece, and a neutral first one.

use crate::ir::{Root, StateVariable, Type, Variable, Yield};
use crate::plan::draft::Draft;
use crate::plan::key::{Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Traversal, points};
use crate::plan::tuning::GROUP_SIZE;
use crate::plan::{AxisSet, Detour, Job, Plan, Target};

/// The state of an empty segment.
pub static NEUTRAL: Root = Root { name: "neutral", yields: Yield::State };
/// The address of a table of `u32`: how many segments end before each tile, and before the end of the last.
pub static ENDS_BEFORE_TILE: Root = Root { name: "ends_before_tile", yields: Yield::Value };
/// The first point of [`SEGMENT`].
pub static SEGMENT_START: Root = Root { name: "segment_start", yields: Yield::Value };
/// For that root: a segment's number.
pub static SEGMENT: Variable = Variable { name: "segment", ty: Type::Index };

/// For the output: the fold of a segment or a piece.
pub static TOTAL: StateVariable = StateVariable { name: "total" };
/// For the output: whether it is a piece.
pub static IS_PIECE: Variable = Variable { name: "is_piece", ty: Type::Bool };
/// For the output: its number among the segments, or among the pieces, of which each tile has two.
pub static SLOT: Variable = Variable { name: "slot", ty: Type::Index };

static SEGMENTS: Template = Template { name: "segments", text: include_str!("segments.cl") };

/// An odd number for each work-item spreads their runs over the banks of local memory.
pub const TILE: usize = 7 * GROUP_SIZE;

/// The request, for a job of one axis. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldSegments {
    /// The number of segments.
    pub segments: usize,
}

impl FoldSegments {
    pub(super) fn plan(self, mut job: Job, target: &Target) -> Result<Plan, Detour> {
        let space = job.space(AxisSet::all(1), Traversal::RowMajor, None);
        let length = points(&space.inner);
        let total_steps = length + self.segments;
        let fits = (TILE + 2 * GROUP_SIZE) * job.graph.state_bytes() <= target.local_memory_bytes;
        let group_size = if fits { target.group_size(GROUP_SIZE, 0) } else { 1 };
        job.reach = job.reach.max(total_steps as u64);
        let draft = Draft {
            template: &SEGMENTS,
            constants: named![batch = TILE / group_size, tile = TILE],
            indices: named![length, total_steps],
            packing: Packing::new(&job.graph, &space, target, (0, 1), None),
            groups: total_steps.div_ceil(TILE),
            group_size,
            status_tiles: None,
        };
        Ok(draft.finish(job, &space, target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::Gpu;
    use crate::plan::testing::{job, target};

    #[test]
    fn empty_segments_take_tiles_as_points_do() {
        let plan = FoldSegments { segments: 3 * TILE }.plan(job(&[(1, [1, 0])]), &target(Gpu));
        assert_eq!(plan.unwrap().groups(), 4);
    }

    #[test]
    fn work_items_run_alone_if_a_tile_does_not_fit_in_local_memory() {
        let group_size = |local_memory_bytes| {
            let target = Target { local_memory_bytes, ..target(Gpu) };
            let plan = FoldSegments { segments: 5 }.plan(job(&[(9, [1, 0])]), &target);
            plan.unwrap().key.group_size
        };
        assert_eq!([group_size(16 << 10), group_size(4 << 10)], [GROUP_SIZE, 1]);
    }
}
