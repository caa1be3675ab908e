//! Elementwise work: a graph's [`OUTPUT`](crate::ir::OUTPUT) at every point, in any order.
//!
//! | Kernel | For |
//! | --- | --- |
//! | `elementwise.cl` | Most jobs on a GPU: vector loads and stores along the destination's fastest axis |
//! | `transpose.cl` | Inputs that are contiguous along another axis: tiles that are transposed in registers |
//! | `rows/staged.cl` | Large jobs that neither of those can vectorise: tiles that are staged in local memory |
//! | `serial.cl` | CPUs |
//! | `join.cl`, `join_serial.cl` | Concatenation of many arrays |

mod join;
mod pieces;
mod serial;

pub use join::{FLAT_INDEX, JOINED, Join, PARTS};

use super::rows::staged::{self, Cutting, Rival, StagedRows};
use crate::ir::{Graph, Op, Role, Stream};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Template, named};
use crate::plan::packing::{Packing, Spacing, is_aligned};
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::{GROUP_SIZE, batch, floor_power_of_two, max_unroll};
use crate::plan::{Axis, AxisSet, Job, MultiPass, Plan, Target, VECTOR_BYTES};

static ELEMENTWISE: Template = Template {
    name: "elementwise",
    text: concat!(include_str!("roots.cl"), include_str!("elementwise.cl")),
};
static TRANSPOSE: Template = Template {
    name: "transpose",
    text: concat!(include_str!("roots.cl"), include_str!("transpose.cl")),
};
static STAGED: Template = Template { name: "elementwise_staged", text: staged::TEXT };

/// The bytes of loads that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 32;
/// A longer chain of dependent gathers is taken for a search. A GPU's cache serves those best if each work-item has one point.
const SHORTEST_SEARCH: usize = 12;
/// With this many gathers, the cache lines that a subgroup's loads touch limit a kernel more than its stores do.
const MANY_GATHERS: usize = 8;
/// The most gathers that a batch of single points has in all. More would only take registers.
const GATHERS_IN_FLIGHT: usize = 40;
/// With this many [position](Role::Position) streams, NVIDIA's compiler is slow over the loop for a partial packet,
/// unless that loop's index is hidden from it.
const MANY_POSITIONS: usize = 8;
/// The 32-bit values in a Philox block. On a CPU, only random jobs use `elementwise.cl`, with a block for each packet.
const PHILOX_VALUES: usize = 4;
/// With this many scalar loads at each point, coalescing them gains more than vector stores do.
const MANY_SINGLE_LOADS: usize = 3;
/// The points in an [`interleaved`] packet.
const INTERLEAVED_PACKET: usize = 4;
/// The shortest row for such packets. In a shorter one, a subgroup's accesses would not fill whole sectors.
const SHORTEST_INTERLEAVED: usize = 64;
/// Both sides of a transposition must be this long for tiles to pay.
const SHORTEST_TILED: i64 = 16;

/// The request. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ForEach;

impl ForEach {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        if target.is_cpu() && job.graph.draws() == 0 {
            return Ok(serial::plan(job, target));
        }
        let (mut space, last) = split_off_fastest_axis(&job);
        if let Some(plan) = try_staged(&job, &space, &last, target) {
            return plan;
        }
        let transposed_along = transposed_axis(&job, &space, &last).filter(|_| !target.is_cpu());
        space.inner.extend(transposed_along.map(|axis| space.outer.remove(axis)));
        space.inner.push(last);
        Ok(match transposed_along {
            Some(_) => plan_transpose(job, &space, target),
            None => draft_rows(&job, &space, target).finish(job, &space, target),
        })
    }
}

/// The plan that stages tiles in local memory, if that suits the job. It is for large jobs whose operands have
/// different fastest axes, or whose rows of narrow elements are too short for vectors. `last` is the space's fastest axis.
fn try_staged(
    job: &Job,
    space: &Space,
    last: &Axis,
    target: &Target,
) -> Option<Result<Plan, MultiPass>> {
    if space.outer.is_empty()
        || !target.is_worth_staging(points(&job.axes))
        || job.graph.draws() > 0
    {
        return None;
    }
    let (graph, packet) = (&job.graph, target.packet(&job.graph));
    let space = Space { inner: [last.clone()].into_iter().collect(), ..space.clone() };
    let is_short =
        (last.extent as usize) < 4 * packet && !(last.extent as usize).is_multiple_of(packet);
    let is_narrow = graph.element_sizes().all(|size| size < 4) && graph.pointers.is_empty();
    if let Some(down) = transposed_axis(job, &space, last) {
        let mut squares = space.clone();
        squares.inner.insert(0, squares.outer.remove(down));
        let is_square = squares.inner.iter().all(|axis| axis.extent >= 4 * SHORTEST_TILED);
        if is_square
            && square_packing(graph, &squares, target).spacing.contains(&Spacing::Transposed)
        {
            return None;
        }
    }
    let rival = if is_short && is_narrow { Rival::Poor } else { Rival::Good };
    let form = StagedRows {
        template: &STAGED,
        space: &space,
        scans: 0,
        once_a_row: false,
        cutting: Cutting::Anywhere,
        rival,
    };
    form.plan(job, target)
}

fn first_written(job: &Job) -> Option<usize> {
    job.graph.streams.iter().position(|stream| stream.role == Role::Write)
}

/// Orders the axes by the destination's strides. It returns the fastest axis, and a space that has all the others as
/// outer axes and no inner one yet.
fn split_off_fastest_axis(job: &Job) -> (Space, Axis) {
    let leader = first_written(job).or_else(|| job.leader());
    let mut space = job.space(AxisSet::all(job.axes.len()), Traversal::Free, leader);
    let mut last = space.inner.pop().expect("a space has an inner axis");
    std::mem::swap(&mut space.outer, &mut space.inner);
    if leader.is_some_and(|leader| last.strides[leader] < 0) {
        // Walk it the other way, so that the leader's packets run forwards.
        last.reverse(&mut space.origins);
    }
    (space, last)
}

/// An outer axis along which some input is contiguous, although it is strided along the `last`. Reading that input is
/// then a transposition.
fn transposed_axis(job: &Job, space: &Space, last: &Axis) -> Option<usize> {
    let streams = &job.graph.streams;
    let crosses = |axis: &Axis| {
        (0..streams.len()).any(|s| {
            streams[s].role == Role::Read && axis.strides[s].abs() == 1 && last.strides[s].abs() > 1
        })
    };
    (space.outer.iter())
        .rposition(|axis| axis.extent.min(last.extent) >= SHORTEST_TILED && crosses(axis))
}

/// Plans `elementwise.cl`, for a space whose one inner axis is the destination's fastest.
fn draft_rows(job: &Job, space: &Space, target: &Target) -> Draft {
    let graph = &job.graph;
    let (rows, length) = (points(&space.outer), points(&space.inner));
    let is_search = graph.gather_depth() > SHORTEST_SEARCH;
    let most = if target.is_cpu() { PHILOX_VALUES } else { longest_packet(job, &space.inner[0]) };
    let mut packet = if is_search { 1 } else { target.packet(graph).min(most) };
    if rows > 1 && length < 4 * packet && length % packet != 0 {
        // Most packets would be cut short by the end of a row.
        packet = 1;
    }
    let anchor = first_written(job)
        .filter(|&s| packet > 1 && !target.is_cpu() && space.inner[0].strides[s] == 1);
    let packing = Packing::for_writing(graph, space, target, (space.rank() - 1, packet), anchor);
    let packing = interleaved(graph, space, &packing, target).unwrap_or(packing);
    let packet = packing.len;

    // Packets start where the destination is aligned, so a row's first packet may start before the row does.
    let misaligned = |offset: i64| (offset & (packet as i64 - 1)) as usize;
    let points_before_row = packing.anchor.map_or(0, |anchor| {
        let varies = space.outer.iter().any(|axis| misaligned(axis.strides[anchor]) != 0);
        if varies { packet - 1 } else { misaligned(space.origins[anchor]) }
    });
    let row_packets = (points_before_row + length).div_ceil(packet);
    let packets = rows * row_packets;

    let group_size = target.group_size(GROUP_SIZE, 0);
    // Several gathers keep enough loads in flight by themselves, so a batch's registers are better spent on occupancy.
    let most = if packet == 1 { 8 } else { 2 };
    let most = if graph.pointers.is_empty() || graph.is_one_gather() { most } else { most / 2 };
    let batch = if target.is_cpu() || is_search {
        1
    } else {
        batch(graph, packet, BYTES_IN_FLIGHT)
            .min(most)
            .min(floor_power_of_two(GATHERS_IN_FLIGHT / graph.gathers().max(1)))
    };
    let positions = graph.streams.iter().filter(|stream| stream.role == Role::Position).count();
    Draft {
        template: &ELEMENTWISE,
        constants: named![batch, hides_tail_index = positions >= MANY_POSITIONS],
        indices: named![length, packets, row_packets, row_magic = Magic(row_packets)],
        packing,
        groups: packets.div_ceil(group_size * batch),
        group_size,
        status_tiles: None,
    }
}

/// Packets whose points are a quarter of a row apart, if those beat `packing`. Every access of a subgroup is then
/// coalesced, as with single points, while a work-item still divides to find its row only once for four points.
fn interleaved(
    graph: &Graph,
    space: &Space,
    packing: &Packing,
    target: &Target,
) -> Option<Packing> {
    let streams = graph.streams.iter().zip(&packing.spacing);
    let is_single = |(stream, spacing): &(&Stream, &Spacing)| {
        stream.role == Role::Read && **spacing == Spacing::Contiguous
    };
    let single_loads = streams.filter(is_single).count() + graph.gathers();
    // Strided stores would each write part of a sector, and the rest of it only much later.
    let mut strides = graph.streams.iter().zip(&space.inner[0].strides);
    let stores_neighbours =
        strides.all(|(stream, stride)| stream.role != Role::Write || stride.abs() == 1);
    let is_better = packing.len == 1 || single_loads >= MANY_SINGLE_LOADS;
    let suits = !target.is_cpu()
        && target.is_worth_staging(points(&space.outer) * points(&space.inner))
        && points(&space.inner) >= SHORTEST_INTERLEAVED
        && graph.draws() == 0
        && graph.gather_depth() <= SHORTEST_SEARCH
        && INTERLEAVED_PACKET <= max_unroll(graph).min(GATHERS_IN_FLIGHT / graph.gathers().max(1))
        && graph.element_sizes().all(|size| size <= VECTOR_BYTES);
    (is_better && stores_neighbours && suits)
        .then(|| Packing::interleaved(graph, space, target, (space.rank() - 1, INTERLEAVED_PACKET)))
}

/// The longest packet that suits a job's gathers and atomic operations on a GPU. Those are never vectors, and
/// neighbouring lanes are a packet apart, so each access of a subgroup touches a packet's length times as many cache lines.
fn longest_packet(job: &Job, last: &Axis) -> usize {
    let mut streams = job.graph.streams.iter().zip(&last.strides);
    let is_strided =
        streams.any(|(stream, stride)| stream.role == Role::Position && stride.abs() > 1);
    // The cache serves atomic operations a sector at a time, so a subgroup's should fall in few.
    let is_atomic = job.graph.nodes.iter().any(|node| matches!(node.op, Op::ScatterBy(..)));
    let mut positions = job.graph.streams.iter().zip(&last.strides);
    if is_atomic && positions.any(|(stream, &stride)| stream.role == Role::Position && stride != 0)
    {
        return 1;
    }
    match job.graph.gathers() {
        2.. if is_strided => 1,
        MANY_GATHERS.. => 2,
        _ => usize::MAX,
    }
}

/// The packing for `transpose.cl`, in which a work-item takes a square of points along the two inner axes and
/// transposes it in registers.
fn square_packing(graph: &Graph, space: &Space, target: &Target) -> Packing {
    let (down, across) = (space.rank() - 2, space.rank() - 1);
    let side = target.packet(graph).min(8).min(1 << (max_unroll(graph).ilog2() / 2));
    let mut packing = Packing::for_writing(graph, space, target, (across, side), None);
    let side = packing.len;
    for (index, stream) in graph.streams.iter().enumerate() {
        let is_transposed = packing.spacing[index] == Spacing::Strided
            && stream.role == Role::Read
            && space.axis(down).strides[index] == 1
            && is_aligned(space, (index, stream), (down, side), None);
        if is_transposed && side > 1 {
            packing.spacing[index] = Spacing::Transposed;
        }
    }
    packing
}

fn plan_transpose(job: Job, space: &Space, target: &Target) -> Plan {
    let (down, across) = (space.rank() - 2, space.rank() - 1);
    let packing = square_packing(&job.graph, space, target);
    let side = packing.len;
    // A tile is measured in squares. Squares of one point need a larger tile to fill cache lines both ways.
    let (tile_rows, tile_columns) = if side == 1 { (32, 32) } else { (32, 8) };
    let (rows, columns) = (space.axis(down).extent as usize, space.axis(across).extent as usize);
    let tiles_down = rows.div_ceil(tile_rows * side);
    let tiles_across = columns.div_ceil(tile_columns * side);
    let draft = Draft {
        template: &TRANSPOSE,
        constants: named![tile_rows, tile_columns],
        indices: named![
            rows,
            columns,
            tiles_down,
            down_magic = Magic(tiles_down),
            tiles_across,
            across_magic = Magic(tiles_across)
        ],
        packing,
        groups: points(&space.outer) * tiles_down * tiles_across,
        group_size: target.group_size(GROUP_SIZE, 0),
        status_tiles: None,
    };
    draft.finish(job, space, target)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::{Cpu, Gpu};
    use crate::plan::testing::{job, target};

    fn on_gpu(job: Job) -> Plan {
        ForEach.plan(job, &target(Gpu)).unwrap()
    }

    #[test]
    fn contiguous_operands_of_any_shape_share_one_kernel_of_vectors() {
        let vector = on_gpu(job(&[(1001, [1, 1])]));
        assert_eq!(vector.key.packing.len, 4);
        assert_eq!(vector.key.packing.spacing[..], [Spacing::Aligned; 2]);
        assert_eq!(vector.index("packets"), 251);
        for axes in [[(300, [7, 7]), (7, [1, 1])], [(300, [1, 1]), (7, [300, 300])]] {
            assert_eq!(on_gpu(job(&axes)).key, vector.key);
        }
    }

    #[test]
    fn packets_are_cut_where_the_destination_is_aligned() {
        let mut shifted = job(&[(1000, [1, 1])]);
        shifted.origins[1] = 3;
        let plan = on_gpu(shifted);
        assert_eq!(plan.key.packing.spacing[..], [Spacing::Contiguous, Spacing::Aligned]);
        assert_eq!(plan.index("packets"), 251);
    }

    #[test]
    fn a_transposition_takes_tiles_unless_a_side_is_short() {
        let transposed = |rows| on_gpu(job(&[(rows, [1, 64]), (64, [rows, 1])])).key.name();
        assert_eq!([transposed(64), transposed(8)], ["transpose", "elementwise"]);
    }

    #[test]
    fn indices_widen_only_for_huge_jobs() {
        let index_bytes = |len| on_gpu(job(&[(len, [1, 1])])).key.index_bytes();
        assert_eq!([index_bytes(1 << 30), index_bytes((1 << 30) + 1)], [4, 8]);
    }

    #[test]
    fn a_cpu_launches_few_groups_that_cover_all_those_planned() {
        let plan = ForEach.plan(job(&[(1_000_003, [1, 1])]), &target(Cpu)).unwrap();
        assert_eq!(plan.index("groups"), 1_000_003usize.div_ceil(plan.index("tile_columns")));
        assert!(plan.groups() <= 1_000_003 >> 14);
        assert_eq!(plan.index("groups").div_ceil(plan.index("coarsening")), plan.groups());
    }
}
