//! Segmented reductions of a vector, or of each column of a matrix, in tiles of equal work however long the segments
//! are. A sparse matrix's rows are such segments.
//!
//! The tiles are those of merge-based SpMV (Merrill and Garland, 2016). Merging the points with the segments' ends
//! gives a path that has one *step* for each point and one for each end. Every tile has the same number of steps, which
//! the [`Tiling`] gives, and [`ENDS_BEFORE_TILE`] records where the path enters each tile.
//!
//! The graph's output runs once for each segment. If there are several tiles, a tile's first and last segments may
//! extend beyond it, so the output runs for the tile's *pieces* of those instead, and the caller combines the pieces. A
//! tile in which no segment ends has only a last piece, and a neutral first one.

mod tiling;

pub use tiling::{DenseTiling, Tiling};

use crate::ir::{Root, StateVariable, Type, Variable, Yield};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::GROUP_SIZE;
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};
use tiling::{TILE, Teams, WIDEST_TEAM};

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
/// For the output: whether the total is that of a piece.
pub static IS_PIECE: Variable = Variable { name: "is_piece", ty: Type::Bool };
/// For the output: the total's number among the segments, or among the pieces, of which each tile has two.
pub static SLOT: Variable = Variable { name: "slot", ty: Type::Index };
/// For the output: the total's column.
pub static COLUMN: Variable = Variable { name: "column", ty: Type::Index };

static SEGMENTS: Template = Template {
    name: "segments",
    text: concat!(include_str!("roots.cl"), include_str!("segments.cl")),
};
static SEGMENT_ROWS: Template = Template {
    name: "segment_rows",
    text: concat!(include_str!("roots.cl"), include_str!("segment_rows.cl")),
};
static SERIAL_ROWS: Template = Template {
    name: "segment_rows",
    text: concat!(include_str!("roots.cl"), include_str!("serial_rows.cl")),
};

/// The request, for a job of one axis, under the sparse tiling. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldSegments {
    /// The number of segments.
    pub segments: usize,
}

impl FoldSegments {
    pub(super) fn plan(self, mut job: Job, target: &Target) -> Result<Plan, MultiPass> {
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

/// The request for a job of two axes, whose first is cut into segments. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldSegmentRows {
    /// The number of segments.
    pub segments: usize,
    /// The tiling that [`ENDS_BEFORE_TILE`] was made for.
    pub tiling: Tiling,
    /// For the sparse tiling: whether the matrices that it reads and writes are contiguous along their rows.
    pub is_row_major: bool,
}

impl FoldSegmentRows {
    pub(super) fn plan(self, mut job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let (outer, inner) = (job.axes[..1].into(), job.axes[1..].into());
        let space = Space { outer, inner, origins: job.origins.clone() };
        let (total_steps, width) = (points(&space.outer) + self.segments, points(&space.inner));
        let Teams { group_size, team_size, share, batch } = match self.tiling {
            Tiling::Sparse => Teams::sparse(
                &job.graph,
                width,
                if self.is_row_major { WIDEST_TEAM } else { 1 },
                target,
            ),
            Tiling::Dense(tiling) => tiling.teams(&job.graph, target),
            Tiling::Lanes => Teams::alone(target.long_run(&job.graph)),
        };
        let (template, packet) =
            if self.tiling == Tiling::Lanes { (&SERIAL_ROWS, share) } else { (&SEGMENT_ROWS, 1) };
        let tile = self.tiling.tile();
        let strips = width.div_ceil(share * team_size);
        let groups = total_steps.div_ceil(tile) * strips;
        job.reach = job.reach.max(total_steps.max(groups) as u64);
        let draft = Draft {
            template,
            constants: named![tile, team_size, share, batch],
            indices: named![total_steps, columns = width, strips, strips_magic = Magic(strips)],
            packing: Packing::new(&job.graph, &space, target, (1, packet), None),
            groups,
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

    #[test]
    fn a_dense_matrix_has_work_items_side_by_side_along_its_rows_and_fills_a_gpu() {
        for (width, side_by_side) in [(2, 2), (5, 8), (32, 32), (100, 32), (5000, 32)] {
            let (rows, target) = ((1 << 25) / width, target(Gpu));
            let tiling = Tiling::along_rows(width as usize, &target);
            let request = FoldSegmentRows { segments: 9, tiling, is_row_major: true };
            let plan = request.plan(job(&[(rows, [width, 0]), (width, [1, 0])]), &target).unwrap();
            assert_eq!(plan.constant("team_size"), (side_by_side as usize).into());
            assert!(plan.groups() >= 8 * target.compute_units, "{width}: {}", plan.groups());
        }
    }
}
