//! Plans sums into a few bins, on which atomic additions to global memory would queue up.
//!
//! The graph's input is a bin's number, a value and whether it counts. Its output adds the value in
//! [`Total(1)`](crate::graph::Variable::Total) to the bin [`Chunk`](crate::graph::Variable::Chunk),
//! atomically: it runs any number of times for each bin, but never with zero. If the graph has a table,
//! that is the bins, of 64 bits each, and the kernel clears them first.

use crate::access::{Packing, dividing_packet};
use crate::plan::Number::Plain;
use crate::plan::{Draft, Form};
use crate::scan::slot_words;
use crate::space::{Order, points};
use crate::target::{GROUP_SIZE, batch, floor_power_of_two};
use crate::{AxisSet, Job, Plan, Shape, Target, Type};

/// Enough for each lane of a subgroup to have its own copy of 256 bins of 32 bits.
const SLOT_BYTES: usize = 32 << 10;
/// The loads that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 64;
/// As many as a compute unit has the local memory for, so that each folds its copies only once.
const GROUPS_PER_UNIT: usize = 6;
/// Copies keep work-items from queueing for a bin. Past the fewest, each has to earn its clearing.
const FEWEST_COPIES: usize = 8;
const POINTS_PER_SLOT: usize = 8;

/// The most bins that values of this type can be summed into.
pub fn capacity(value: Type, target: &Target) -> usize {
    SLOT_BYTES.min(floor_power_of_two(target.local_memory_bytes.saturating_sub(1024)))
        / value.size()
}

/// Whether the kernel can clear the bins itself, which saves a launch but has its work-groups wait for one.
pub fn can_clear(target: &Target) -> bool {
    target.shape == Shape::Gpu
}

/// Plans a job that has at least one point, and at most [`capacity`] bins.
pub(crate) fn plan(job: Job, bins: usize, target: &Target) -> Plan {
    let graph = &job.graph;
    let space = job.space(AxisSet::all(job.axes.len()), Order::Free, job.leader());
    let (length, last) = (points(&space.inner), space.rank() - 1);
    let mut packet = target.packet(graph);
    if last > 0 {
        packet = dividing_packet(space.axis(last).extent, packet);
    }
    let batch = if target.is_cpu() { 1 } else { batch(graph, packet, BYTES_IN_FLIGHT) };
    let group_size = target.group_size(GROUP_SIZE, 0);
    let slots = capacity(graph.state().nth(1).expect("the input has a value"), target);

    // A chunk must be long for clearing and folding the copies to pay, and short for a 32-bit count.
    let round = group_size * batch * packet;
    let share = length.div_ceil(GROUPS_PER_UNIT * target.compute_units);
    let wanted = (share / (POINTS_PER_SLOT * bins)).max(FEWEST_COPIES);
    let copies = floor_power_of_two(wanted.min(slots / bins)).min(group_size);
    let chunk_len = share.clamp(bins * copies, 1 << 24).next_multiple_of(round);
    let (groups, clears) = (length.div_ceil(chunk_len), graph.lookups.table.is_some());
    let status_words = clears.then(|| 2 * slot_words(graph));
    let draft = Draft {
        form: Form::Bins { batch, slots, clears },
        packing: Packing::new(graph, &space, target, (last, packet), None),
        groups,
        group_size,
        numbers: &[
            Plain(length),
            Plain(chunk_len),
            Plain(groups),
            Plain(bins),
            Plain(copies.ilog2() as usize),
        ],
    };
    Plan { status_words, ..draft.finish(job, &space, target) }
}
