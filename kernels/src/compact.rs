//! Plans compaction: a count of chosen points, whose output runs only at those.
//!
//! The graph's input is 1 at a chosen point and 0 elsewhere, and its operator adds. Its output runs
//! with the count so far at each chosen point, and then once with
//! [`HasPrevious`](crate::graph::Variable::HasPrevious) and the count of all.

use crate::access::{Packing, dividing_packet};
use crate::plan::Number::Plain;
use crate::plan::{Draft, Form};
use crate::scan::slot_words;
use crate::space::{Order, points};
use crate::target::{GROUP_SIZE, copies_of};
use crate::{AxisSet, Job, Plan, Shape, Target};

/// The local memory in which a tile's chosen points are packed.
const STAGING_BYTES: usize = 40 << 10;
/// The most bytes that a work-item loads.
const BYTES_IN_FLIGHT: usize = 160;
/// How many earlier tiles a work-group watches at once.
const WINDOW: usize = 64;

/// Plans a job that has at least one point, in row-major order. None if the target cannot look back
/// or has no room: a scan then does the same work.
pub(crate) fn plan(job: Job, target: &Target) -> Option<Plan> {
    let graph = &job.graph;
    let group_size = target.group_size(GROUP_SIZE, 0);
    let staged: usize = graph.output_streams().map(|stream| graph.streams[stream].ty.size()).sum();
    let room = STAGING_BYTES.min(target.local_memory_bytes * 7 / 8) / (group_size * staged.max(1));
    let items = room.min(BYTES_IN_FLIGHT / graph.read_bytes().max(2)).min(copies_of(graph));
    if target.shape != Shape::Gpu || items == 0 {
        return None;
    }
    let space = job.space(AxisSet::all(job.axes.len()), Order::RowMajor, None);
    let (length, last) = (points(&space.inner), space.rank() - 1);
    let mut packet = target.packet(graph).min(1 << items.ilog2());
    if last > 0 {
        packet = dividing_packet(space.axis(last).extent, packet);
    }
    let tiles = length.div_ceil(group_size * (items / packet) * packet);
    let status_words = Some((tiles + 1) * slot_words(graph));
    let draft = Draft {
        form: Form::Compact { batch: items / packet, window: WINDOW.min(group_size) },
        packing: Packing::new(graph, &space, target, (last, packet), None),
        groups: tiles,
        group_size,
        numbers: &[Plain(length), Plain(tiles)],
    };
    Some(Plan { status_words, ..draft.finish(job, &space, target) })
}
