//! Comparison sorts of rows that fit in local memory, in one launch.
//!
//! What is sorted is each point's [`ENTRY`]: its keys and then its index. No two entries are equal, so the sort is
//! stable. The output then reads the operands again, at the point that an entry came from. It runs for each of a row's
//! first entries, or once for the row if the graph has [`RANKS`].
//!
//! | Kernel | Algorithm | For |
//! | --- | --- | --- |
//! | `merge_rows.cl` | A sorting network in each work-item's registers, and then merges by merge path | GPUs |
//! | `merge_serial.cl` | Batcher's merge exchange, with a row in each lane of a vector | Many short rows on a CPU |
//! | `merge_vectors.cl` | A merge sort whose steps are bitonic networks: [`MergeVectors`] | All other rows on a CPU, of any length |

mod bitonic;
mod network;
mod vectors;

pub use vectors::{
    Direction, KEY, MergePass, MergeScheme, MergeVectors, Payload, SCRATCH, SORTED,
    is_slower_than_digits,
};

use crate::ir::{Graph, Root, StateVariable, Type, Variable, Yield, struct_bytes};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Constant, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::{GROUP_SIZE, max_unroll};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};
use cluda_hal::DeviceKind;
pub use network::{Comparator, network};

/// Unsigned integers in the wanted order, from the most significant on. The low word of the last is [`INDEX`].
pub static ENTRY: Root = Root { name: "entry", yields: Yield::State };
/// For the entry: the point's index in its row.
pub static INDEX: Variable = Variable { name: "index", ty: Type::Index };
/// For an output that runs for each entry: its index in the sorted row.
pub static RANK: Variable = Variable { name: "rank", ty: Type::Index };

/// The ranks to pick from each sorted row, as for a median.
pub static RANKS: Root = Root { name: "ranks", yields: Yield::State };
/// For a graph with [`RANKS`]: the value of a point.
pub static VALUE: Root = Root { name: "value", yields: Yield::Value };
/// For an output that runs once for a row: the value at each of the ranks.
pub static PICKED: StateVariable = StateVariable { name: "picked" };

static MERGE_ROWS: Template = Template {
    name: "merge_rows",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("merging.cl"),
        include_str!("merge_rows.cl")
    ),
};
static MERGE_SERIAL: Template = Template {
    name: "merge_serial",
    text: concat!(include_str!("roots.cl"), include_str!("merge_serial.cl")),
};

/// The numbers of entries that a work-item may hold, if it has a whole row. Each is a kernel to compile, and each is
/// odd so that neighbouring work-items' entries start in different banks of local memory.
const WHOLE_ROWS: [usize; 4] = [5, 9, 17, 25];
/// The entries that a work-item holds of a longer row. It is also the most on a GPU with few registers.
const PART_OF_ROW: usize = 17;
/// If only the start of a row is kept: the entries that a work-item loads at once, and the points that it moves to the
/// output at once. A compiler keeps each one's address in registers until the batch is stored, so larger batches spill.
const LOAD_BATCH: usize = 9;
const MOVE_BATCH: usize = 6;
/// The registers of a GPU's compute unit, and those that a work-item needs besides its entries.
const UNIT_REGISTERS: usize = 1 << 16;
const OTHER_REGISTERS: usize = 46;
/// The rows that a CPU sorts at once, and the most local memory that it uses for them, which fits in its L2 cache.
const CPU_LANES: usize = 8;
const CPU_BYTES: usize = 512 << 10;

/// A work-group merges a shorter row in about the time of a launch.
const SHORTEST_RANKED: usize = 1024;
/// The comparisons that a GPU's compute unit makes in the time of a long row's merge.
const FREE_COMPARISONS: usize = 1 << 19;

/// Whether `len` points, in rows of `row_len`, are so few that a rank sort, which compares all pairs, would be quicker.
pub fn is_slower_than_ranking(len: usize, row_len: usize, target: &Target) -> bool {
    !target.is_cpu()
        && row_len > SHORTEST_RANKED
        && len.saturating_mul(row_len) <= FREE_COMPARISONS * target.compute_units
}

/// The request. It is declined if a row does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortRows {
    /// The axes along a row, in row-major order.
    pub axes: AxisSet,
    /// How many of a row's first entries the output runs for.
    pub kept: usize,
    /// Whether the output may overwrite what is read of its row. All entries are then kept.
    pub in_place: bool,
}

impl SortRows {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let space = job.space(self.axes, Traversal::RowMajor, job.leader()).with_outer_axis();
        let draft = match target.is_cpu() {
            true => self.draft_serial(&job.graph, &space, target),
            false => self.draft_merge_rows(&job, &space, target),
        };
        Ok(draft.ok_or(MultiPass::Decline)?.finish(job, &space, target))
    }

    fn draft_merge_rows(self, job: &Job, space: &Space, target: &Target) -> Option<Draft> {
        let fitting_entries = target.declarable_bytes() / struct_bytes(job.graph.types(&ENTRY));
        let (rows, length) = (points(&space.outer), points(&space.inner));
        let suits = |&items: &usize| {
            items >= length && (items <= PART_OF_ROW || !target.has_few_registers())
        };
        let wanted = WHOLE_ROWS.into_iter().find(suits).unwrap_or(PART_OF_ROW);
        let group_size =
            target.group_size(if wanted == PART_OF_ROW { GROUP_SIZE } else { GROUP_SIZE / 2 }, 0);
        // The tile has one spare entry, and the entries of a work-item are rounded down to an odd number.
        let most = (fitting_entries.saturating_sub(1) / group_size).min(8 * max_unroll(&job.graph));
        let items = wanted.min(most.checked_sub(1)? & !1 | 1);
        let team_size =
            Some(length.div_ceil(items)).filter(|&team_size| team_size <= group_size)?;
        let group_rows = group_size / team_size;
        // A sort that moves all of a row, or picks a few ranks of it, gains more from having all its loads in flight.
        let is_batched = self.kept < length;
        let [load_batch, move_batch] =
            [LOAD_BATCH, MOVE_BATCH].map(|batch| if is_batched { batch.min(items) } else { items });
        let registers = registers(&job.graph, items, move_batch);
        let comparator = |Comparator { low, high }| Constant::Fields(named![low, high]);
        Some(Draft {
            template: &MERGE_ROWS,
            constants: named![
                items,
                load_batch,
                move_batch,
                network = Constant::List(network(items).into_iter().map(comparator).collect()),
                groups_per_unit = (UNIT_REGISTERS / (group_size * registers)).max(1),
                across = space.runs_across(job.leader()),
            ],
            indices: named![
                rows,
                length,
                length_magic = Magic(length),
                kept = self.kept,
                kept_magic = Magic(self.kept),
                team_size,
                team_size_magic = Magic(team_size),
                group_rows,
                group_rows_magic = Magic(group_rows),
            ],
            packing: single_points(&job.graph, space, target),
            groups: rows.div_ceil(group_rows),
            group_size,
            status_tiles: None,
        })
    }

    fn draft_serial(self, graph: &Graph, space: &Space, target: &Target) -> Option<Draft> {
        let (rows, length) = (points(&space.outer), points(&space.inner));
        let (lanes, local_bytes) = match target.device_kind {
            DeviceKind::Cpu if target.local_memory_bytes > target.declarable_bytes() => {
                (CPU_LANES, target.local_memory_bytes.min(CPU_BYTES))
            }
            _ => (1, target.declarable_bytes()),
        };
        let capacity = local_bytes * 7 / 8 / (lanes * struct_bytes(graph.types(&ENTRY)));
        (length <= capacity).then(|| Draft {
            template: &MERGE_SERIAL,
            constants: named![lanes, capacity, in_place = self.in_place],
            indices: named![
                rows,
                length,
                top_bit = length.next_power_of_two() / 2,
                kept = self.kept
            ],
            packing: single_points(graph, space, target),
            groups: rows.div_ceil(lanes),
            group_size: 1,
            status_tiles: None,
        })
    }
}

/// The registers to allow a work-item that sorts `items` entries and moves `move_batch` points at once. It becomes the
/// kernel's launch bound, without which a compiler would take half as many again.
///
/// In a long batch, each point that is loaded again also keeps its address in a register. Entries of several fields get
/// no allowance for that. They spill, but on an H200 the lower occupancy would take a third longer.
fn registers(graph: &Graph, items: usize, move_batch: usize) -> usize {
    let loads_again = graph.output_streams().next().is_some() || !graph.root(&VALUE).is_empty();
    let keeps_addresses = move_batch > PART_OF_ROW && loads_again && graph.root(&ENTRY).len() == 1;
    items * (struct_bytes(graph.types(&ENTRY)) / 4 + usize::from(keeps_addresses)) + OTHER_REGISTERS
}

fn single_points(graph: &Graph, space: &Space, target: &Target) -> Packing {
    Packing::new(graph, space, target, (space.rank() - 1, 1), None)
}
