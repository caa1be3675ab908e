//! Plans elementwise work: a graph's output at every point, in any order.

use crate::access::{Access, Packing, is_aligned};
use crate::graph::Role;
use crate::plan::Number::{Magic, Plain};
use crate::plan::{Draft, Form};
use crate::space::{Order, Space, points};
use crate::target::{GROUP_SIZE, batch, copies_of};
use crate::{Axis, AxisSet, Job, Plan, Target};

/// The loads that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 32;
/// Both sides of a transposition must be this long for tiles to pay.
const SHORTEST_TILED: i64 = 16;

/// Plans a job that has at least one point.
pub(crate) fn plan(job: Job, target: &Target) -> Plan {
    let written = job.graph.streams.iter().position(|stream| stream.role == Role::Write);
    let leader = written.or_else(|| job.leader());
    let mut space = job.space(AxisSet::all(job.axes.len()), Order::Free, leader);
    let mut last = space.inner.pop().expect("a space has an inner axis");
    std::mem::swap(&mut space.outer, &mut space.inner);
    if leader.is_some_and(|leader| last.strides[leader] < 0) {
        for (origin, stride) in space.origins.iter_mut().zip(&mut last.strides) {
            *origin += (last.extent - 1) * *stride;
            *stride = -*stride;
        }
    }
    let crossing = crossing_axis(&job, &space, &last);
    space.inner.extend(crossing.map(|axis| space.outer.remove(axis)));
    space.inner.push(last);
    match crossing {
        Some(_) => plan_tiles(job, &space, target),
        None => plan_rows(job, &space, target, written),
    }
}

/// An outer axis along which some input is contiguous, though it is not along the last.
fn crossing_axis(job: &Job, space: &Space, last: &Axis) -> Option<usize> {
    let streams = &job.graph.streams;
    let crosses = |axis: &Axis| {
        (0..streams.len()).any(|s| {
            streams[s].role == Role::Read && axis.strides[s].abs() == 1 && last.strides[s].abs() > 1
        })
    };
    (space.outer.iter())
        .rposition(|axis| axis.extent.min(last.extent) >= SHORTEST_TILED && crosses(axis))
}

fn plan_rows(job: Job, space: &Space, target: &Target, written: Option<usize>) -> Plan {
    let graph = &job.graph;
    let (rows, length) = (points(&space.outer), points(&space.inner));
    let mut packet = target.packet(graph);
    if rows > 1 && length < 4 * packet && length % packet != 0 {
        // Most packets would be cut short by the end of a row.
        packet = if target.is_cpu() && length >= 16 { 4 } else { 1 };
    }
    let anchor =
        written.filter(|&s| packet > 1 && !target.is_cpu() && space.inner[0].strides[s] == 1);
    let packing = Packing::for_writing(graph, space, target, (space.rank() - 1, packet), anchor);
    let packet = packing.len;

    let misaligned = |offset: i64| (offset & (packet as i64 - 1)) as usize;
    let lead = packing.anchor.map_or(0, |anchor| {
        let varies = space.outer.iter().any(|axis| misaligned(axis.strides[anchor]) != 0);
        if varies { packet - 1 } else { misaligned(space.origins[anchor]) }
    });
    let row_packets = (lead + length).div_ceil(packet);
    let packets = rows * row_packets;

    let group_size = target.group_size(GROUP_SIZE, 0);
    // Gathers are loads too, and the registers that they take are better spent on more work-items.
    let most = if packet == 1 { 8 } else { 2 } / if graph.pointers.is_empty() { 1 } else { 2 };
    let batch = if target.is_cpu() { 1 } else { batch(graph, packet, BYTES_IN_FLIGHT).min(most) };
    let draft = Draft {
        form: Form::Elementwise { batch },
        packing,
        groups: packets.div_ceil(group_size * batch),
        group_size,
        numbers: &[Plain(length), Plain(packets), Plain(row_packets), Magic(row_packets)],
    };
    draft.finish(job, space, target)
}

fn plan_tiles(job: Job, space: &Space, target: &Target) -> Plan {
    let graph = &job.graph;
    let (down, across) = (space.rank() - 2, space.rank() - 1);
    let side = target.packet(graph).min(8).min(1 << (copies_of(graph).ilog2() / 2));
    let mut packing = Packing::for_writing(graph, space, target, (across, side), None);
    let side = packing.len;
    for (index, stream) in graph.streams.iter().enumerate() {
        let turns = packing.access[index] == Access::Strided
            && stream.role == Role::Read
            && space.axis(down).strides[index] == 1
            && is_aligned(space, (index, stream), (down, side), None);
        if turns && side > 1 && !target.is_cpu() {
            packing.access[index] = Access::Transposed;
        }
    }
    // In squares. Single points need more of them for rows and columns to fill cache lines.
    let (tile_rows, tile_columns) = if side == 1 { (32, 32) } else { (32, 8) };
    let (rows, columns) = (space.axis(down).extent as usize, space.axis(across).extent as usize);
    let tiles_down = rows.div_ceil(tile_rows * side);
    let tiles_across = columns.div_ceil(tile_columns * side);
    let draft = Draft {
        form: Form::Transpose { tile_rows, tile_columns },
        packing,
        groups: points(&space.outer) * tiles_down * tiles_across,
        group_size: target.group_size(GROUP_SIZE, 0),
        numbers: &[
            Plain(rows),
            Plain(columns),
            Plain(tiles_down),
            Magic(tiles_down),
            Plain(tiles_across),
            Magic(tiles_across),
        ],
    };
    draft.finish(job, space, target)
}
