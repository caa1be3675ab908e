//! Scans (prefix sums, under any associative operator): a graph's input folded along some axes, and its output at every
//! point on the way.
//!
//! Where work-groups may wait for each other, a long row takes one pass, by decoupled look-back. Elsewhere the planner
//! asks for a split, and the caller runs reduce-then-scan: it reduces each chunk, scans those states, and launches
//! again with them as the [`CARRY`].
//!
//! | Kernel | For |
//! | --- | --- |
//! | `scan_tiles.cl` | Long rows that are contiguous in memory |
//! | `scan_sweep.cl` | Columns: inputs that are contiguous along an axis that is not scanned |
//! | `rows/staged.cl` | Large jobs that suit neither: tiles that are staged in local memory |
//! | `scan_serial.cl` | CPUs |

use super::rows::staged::{self, Cutting, Rival, StagedRows};
use crate::ir::{Graph, Root, StateVariable, Type, Variable, Yield};
use crate::plan::columns::{Columns, Preferred};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Template, named};
use crate::plan::packing::{Packing, dividing_packet};
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::{CPU_GRAIN, GROUP_SIZE, floor_power_of_two, max_unroll};
use crate::plan::{AxisSet, Grouping, Job, MultiPass, Plan, Target};

/// The state of everything before a chunk, if an earlier pass has left that in memory.
pub static CARRY: Root = Root { name: "carry", yields: Yield::State };
/// For the carry: the number of the chunk within its row. It is never the first.
pub static CHUNK: Variable = Variable { name: "chunk", ty: Type::Index };

/// For the output: the state up to and including this point.
pub static TOTAL: StateVariable = StateVariable { name: "total" };
/// For the output: the state before this point, if [`HAS_PREVIOUS`].
pub static PREVIOUS: StateVariable = StateVariable { name: "previous" };
/// For the output: whether any point of the row comes before this one.
pub static HAS_PREVIOUS: Variable = Variable { name: "has_previous", ty: Type::Bool };

static SCAN_TILES: Template = Template {
    name: "scan_tiles",
    text: concat!(include_str!("roots.cl"), include_str!("scan_tiles.cl")),
};
static SCAN_SWEEP: Template = Template {
    name: "scan_sweep",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("carries.cl"),
        include_str!("scan_sweep.cl")
    ),
};
static SCAN_STAGED: Template = Template { name: "scan_staged", text: staged::TEXT };
static SCAN_SERIAL: Template = Template {
    name: "scan_serial",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("carries.cl"),
        include_str!("scan_serial.cl")
    ),
};

/// The bytes of registers in which a work-item holds its part of a large tile.
const TILE_BYTES_PER_WORK_ITEM: usize = 256;
/// Rows shorter than this would leave most of a tile's work-items idle.
const SHORTEST_TILED_ROW: usize = 1024;
/// The size of the smallest job that fills a GPU with large tiles.
const BYTES_FOR_LARGE_TILES: usize = 8 << 20;
/// The look-back window covers the tiles of this many work-items. With a shorter window, prefixes cannot travel as fast
/// as memory delivers tiles. A longer one only adds traffic.
const WINDOW_WORK_ITEMS: usize = 8192;
/// With fewer points than this, all the tiles start at about once, so each has to look further back.
const ONE_WAVE: usize = 1 << 23;
/// The work-items of a group that lie side by side over columns.
const SWEEP_WIDTH: usize = 16;
/// The most columns that one of those work-items takes.
const SWEEP_PACKET: usize = 4;

/// The most points of a column that a work-item scans in each round of a sweep.
const SWEEP_BATCH: usize = 8;
/// The most points of a column that a CPU scans among themselves, before it combines them with its running state.
const SERIAL_BATCH: usize = 4;

/// The request. Short rows are declined: they are quicker as the segments of one long row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Accumulate {
    /// The axes to fold along, in row-major order.
    pub axes: AxisSet,
    /// For a job with a [`CARRY`]: the chunk length of the split that the planner asked for. Such a job is never split
    /// or declined.
    pub chunk_len: Option<usize>,
    /// Whether this is a segmented scan. The state's last field is then a head flag, and a state whose flag is set
    /// ignores those before it.
    pub is_segmented: bool,
}

impl Accumulate {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let leader = job.leader();
        let space = job.space(self.axes, Traversal::RowMajor, leader);
        let cutting = self.chunk_len.map_or(Cutting::IfQuicker, Cutting::Into);
        let suits_registers =
            suits_tiles(&job, &space, target) || suits_sweep(&job, &space, target);
        let rival = if suits_registers { Rival::Good } else { Rival::Poor };
        let form = StagedRows {
            template: &SCAN_STAGED,
            space: &space,
            scans: 1,
            once_a_row: false,
            cutting,
            rival,
        };
        if let Some(plan) = form.plan(&job, target) {
            return plan;
        }
        if space.runs_across(leader) {
            let most_columns = if target.is_cpu() { usize::MAX } else { SWEEP_PACKET };
            plan_columns(job, &space, most_columns, self.chunk_len, target)
        } else if target.is_cpu() {
            plan_columns(job, &space, 1, self.chunk_len, target)
        } else if !space.outer.is_empty() && points(&space.inner) < SHORTEST_TILED_ROW {
            Err(MultiPass::Decline)
        } else {
            plan_tiles(job, &space, self, target)
        }
    }
}

/// Whether the rows are long, and are written as whole vectors. A tile in registers is then quicker than a staged one.
fn suits_tiles(job: &Job, space: &Space, target: &Target) -> bool {
    let (graph, axis) = (&job.graph, space.rank() - 1);
    let packet = target.packet(graph);
    let is_whole =
        space.inner.len() == 1 || (space.axis(axis).extent as usize).is_multiple_of(packet);
    !space.runs_across(job.leader())
        && points(&space.inner) >= SHORTEST_TILED_ROW
        && is_whole
        && Packing::for_writing(graph, space, target, (axis, packet), None).len == packet
}

/// Whether the columns are long, fill the device, and are written as whole vectors. A sweep down each strip of them then needs
/// no look-back.
fn suits_sweep(job: &Job, space: &Space, target: &Target) -> bool {
    let (graph, strip) = (&job.graph, SWEEP_WIDTH * SWEEP_PACKET);
    let packet = target.packet(graph);
    space.runs_across(job.leader())
        && packet <= SWEEP_PACKET
        && points(&space.inner) >= SHORTEST_TILED_ROW
        && points(&space.outer) >= strip * target.compute_units
        && space.outer.last().is_some_and(|axis| axis.extent as usize >= strip)
        && Packing::for_writing(graph, space, target, (space.outer.len() - 1, packet), None).len
            == packet
}

/// The bytes of registers that one point takes up while its work-item holds it.
fn held_bytes(graph: &Graph) -> usize {
    graph.state().map(|ty| ty.size().max(4)).sum::<usize>().max(graph.read_bytes())
}

fn plan_tiles(
    job: Job,
    space: &Space,
    request: Accumulate,
    target: &Target,
) -> Result<Plan, MultiPass> {
    let chunk_len = request.chunk_len;
    let graph = &job.graph;
    let (rows, length) = (points(&space.outer), points(&space.inner));
    let look_back = target.groups_can_wait();
    // Without look-back, or with few tiles, smaller ones keep more of the device busy.
    let large = look_back
        && length >= 16 * SHORTEST_TILED_ROW
        && rows * length >= BYTES_FOR_LARGE_TILES / held_bytes(graph);
    let is_wide =
        if large { held_bytes(graph) <= 4 } else { look_back && length > 4 * SHORTEST_TILED_ROW };
    let wanted = if is_wide { GROUP_SIZE } else { GROUP_SIZE / 2 };
    // The chunks may have been cut for smaller work-groups.
    let group_size =
        target.group_size(wanted.min(chunk_len.unwrap_or(wanted)), graph.state_bytes());
    let items = match chunk_len {
        Some(tile) => tile / group_size,
        None => {
            let bytes = if large { TILE_BYTES_PER_WORK_ITEM } else { TILE_BYTES_PER_WORK_ITEM / 2 };
            floor_power_of_two((bytes / held_bytes(graph)).min(max_unroll(graph)))
        }
    };
    let tile = group_size * items;
    if !look_back && chunk_len.is_none() && length > tile {
        return Err(MultiPass::Split { chunk_len: tile, grouping: Grouping::ByChunk });
    }

    let mut packet = target.packet(graph).min(items);
    if space.inner.len() > 1 {
        packet = dividing_packet(space.axis(space.rank() - 1).extent, packet);
    }
    let packing = Packing::for_writing(graph, space, target, (space.rank() - 1, packet), None);
    let row_tiles = length.div_ceil(tile);
    let tiles = rows * row_tiles;
    let window =
        if rows * length < ONE_WAVE { GROUP_SIZE / 2 } else { WINDOW_WORK_ITEMS / group_size };
    let draft = Draft {
        template: &SCAN_TILES,
        constants: named![
            batch = items / packing.len,
            look_back,
            window = window.min(group_size),
            guarded = graph.is_observable(),
            segmented = request.is_segmented,
            scatters = graph.scatters()
        ],
        indices: named![length, tiles, row_tiles, row_magic = Magic(row_tiles)],
        packing,
        groups: tiles,
        group_size,
        status_tiles: look_back.then_some(tiles),
    };
    Ok(draft.finish(job, space, target))
}

fn plan_columns(
    job: Job,
    space: &Space,
    most_columns: usize,
    chunk_len: Option<usize>,
    target: &Target,
) -> Result<Plan, MultiPass> {
    let graph = &job.graph;
    let preferred = Preferred {
        longest_packet: most_columns,
        width: SWEEP_WIDTH,
        points_per_work_item: SWEEP_BATCH,
    };
    let columns = Columns::new(&job, space, target, preferred);
    let items = (TILE_BYTES_PER_WORK_ITEM / 2 / held_bytes(graph)).min(max_unroll(graph));
    let largest_batch = if target.is_cpu() { SERIAL_BATCH } else { SWEEP_BATCH };
    let batch = floor_power_of_two(items / columns.packet()).min(largest_batch);
    let (template, shortest) = if target.is_cpu() {
        (&SCAN_SERIAL, (CPU_GRAIN / columns.packet()).max(256))
    } else {
        (&SCAN_SWEEP, 32 * columns.team_size())
    };

    // Reduce-then-scan reads the input twice, so it is only for columns that are too few to fill the device.
    let length = points(&space.inner);
    let chunk_len = match chunk_len {
        Some(len) => len,
        None if columns.strips >= target.compute_units || length <= 4 * shortest => length,
        None => return Err(MultiPass::Split { chunk_len: shortest, grouping: Grouping::ByChunk }),
    };
    Ok(columns.draft(template, named![batch], chunk_len, space).finish(job, space, target))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::{Cpu, Gpu, Portable};
    use crate::plan::testing::{job, target};

    fn along(axis: usize) -> Accumulate {
        Accumulate { axes: AxisSet::only(axis), chunk_len: None, is_segmented: false }
    }

    #[test]
    fn a_long_row_looks_back_or_else_is_split_at_its_tiles() {
        let row = job(&[(1 << 20, [1, 1])]);
        let plan = along(0).plan(row.clone(), &target(Gpu)).unwrap();
        assert_eq!(plan.constant("look_back"), true.into());
        assert_eq!(plan.status_words, Some(4 * (plan.groups() + 1)));

        let Err(MultiPass::Split { chunk_len, .. }) = along(0).plan(row.clone(), &target(Portable))
        else {
            panic!("work-groups that cannot wait need the state before their tiles");
        };
        let carried = Accumulate { chunk_len: Some(chunk_len), ..along(0) };
        let plan = carried.plan(row, &target(Portable)).unwrap();
        assert_eq!((plan.groups() * chunk_len, plan.status_words), (1 << 20, None));
    }

    #[test]
    fn short_rows_are_declined_except_on_a_cpu() {
        let rows = job(&[(1000, [4, 4]), (4, [1, 1])]);
        assert_eq!(along(1).plan(rows.clone(), &target(Gpu)).unwrap_err(), MultiPass::Decline);
        assert_eq!(along(1).plan(rows, &target(Cpu)).unwrap().key.name(), "scan_serial");
    }

    #[test]
    fn columns_look_back_only_if_they_are_too_few_to_fill_the_device() {
        let columns = |count| job(&[(1 << 14, [count, count]), (count, [1, 1])]);
        assert_eq!(along(0).plan(columns(1 << 14), &target(Gpu)).unwrap().key.name(), "scan_sweep");
        assert_eq!(
            along(0).plan(columns(64), &target(Gpu)).unwrap().constant("looks_back"),
            true.into()
        );
        assert!(matches!(
            along(0).plan(columns(64), &target(Portable)),
            Err(MultiPass::Split { .. })
        ));
    }
}
