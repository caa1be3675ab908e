//! Plans folds of the segments of a vector, in tiles of equal work however long the segments are.
//!
//! A walk along the vector takes a step for each point, and one for each segment's end. A tile is
//! [`TILE`] of those steps. The graph's `base` is where a segment starts, its `table` has the number of
//! segments that end before each tile and after the last, and its carry is the neutral state.
//!
//! Its output runs once for each segment, whose number is [`Chunk`]. If there are several tiles, it runs
//! instead with [`HasPrevious`] for the first and last piece of each, which may be part of a longer
//! segment. `Chunk` is then twice the tile's number, or one more. A tile in which no segment ends has
//! only a last piece, and a neutral first one.
//!
//! [`Chunk`]: crate::graph::Variable::Chunk
//! [`HasPrevious`]: crate::graph::Variable::HasPrevious

use crate::access::Packing;
use crate::plan::Number::Plain;
use crate::plan::{Draft, Form};
use crate::space::{Order, points};
use crate::target::GROUP_SIZE;
use crate::{AxisSet, Job, Plan, Target};

/// An odd number for each work-item spreads their runs over the banks of local memory.
pub const TILE: usize = 7 * GROUP_SIZE;

/// Plans a job that has one axis and at least one point.
pub(crate) fn plan(mut job: Job, segments: usize, target: &Target) -> Plan {
    let space = job.space(AxisSet::all(1), Order::RowMajor, None);
    let (length, fits) = (
        points(&space.inner),
        (TILE + 2 * GROUP_SIZE) * job.graph.state_bytes() <= target.local_memory_bytes,
    );
    let (steps, group_size) =
        (length + segments, if fits { target.group_size(GROUP_SIZE, 0) } else { 1 });
    job.reach = job.reach.max(steps as u64);
    let draft = Draft {
        form: Form::Segments { batch: TILE / group_size },
        packing: Packing::new(&job.graph, &space, target, (0, 1), None),
        groups: steps.div_ceil(TILE),
        group_size,
        numbers: &[Plain(length), Plain(steps)],
    };
    draft.finish(job, &space, target)
}
