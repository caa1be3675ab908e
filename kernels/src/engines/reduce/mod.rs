//! Reductions: a graph's input folded along some axes, and its output once for each result.
//!
//! Each work-item folds a few dozen states at most, and the work-items that share a row, its *team*, then combine
//! theirs in a tree. Long rows are cut into chunks whose states are reduced in turn, so rounding errors grow as in
//! pairwise summation.
//!
//! | Kernel | For |
//! | --- | --- |
//! | `reduce_rows.cl` | Inputs that are contiguous along the folded axes |
//! | `reduce_columns.cl` | Inputs that are contiguous along an axis that is kept |
//! | `rows/staged.cl` | Large jobs that neither of those can vectorise: tiles that are staged in local memory |
//! | The `window` engine | Inputs whose rows overlap, such as sliding windows |
//! | `serial_*.cl` | CPUs |

mod serial;

use super::rows::staged::{self, Cutting, Rival, StagedRows};
use super::window;
use crate::ir::{Role, StateVariable, Type, Variable};
use crate::plan::columns::{Columns, Preferred};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Template, named};
use crate::plan::packing::{Packing, Spacing, StreamAxis, dividing_packet};
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::{GROUP_SIZE, batch, floor_power_of_two};
use crate::plan::{AxisSet, Grouping, Job, MultiPass, Plan, Target};

/// For the output: the fold of one chunk of a row.
pub static TOTAL: StateVariable = StateVariable { name: "total" };
/// For the output: the number of that chunk within its row.
pub static CHUNK: Variable = Variable { name: "chunk", ty: Type::Index };

static REDUCE_ROWS: Template = Template {
    name: "reduce_rows",
    text: concat!(include_str!("roots.cl"), include_str!("reduce_rows.cl")),
};
static REDUCE_COLUMNS: Template = Template {
    name: "reduce_columns",
    text: concat!(include_str!("roots.cl"), include_str!("reduce_columns.cl")),
};
static REDUCE_STAGED: Template = Template { name: "reduce_staged", text: staged::TEXT };

/// The bytes of loads that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 128;
/// The most elements in flight on a GPU with few registers, where a compiler may give even a byte a register of its own.
const FEW_IN_FLIGHT: usize = 64;
/// The most packets that one work-item folds.
const LONGEST_CHAIN: usize = 64;
/// The packets that a GPU's work-item folds, when there are enough to fill the device.
const PACKETS_PER_WORK_ITEM: usize = 16;
/// The work-groups for each compute unit that fill a GPU.
const GROUPS_PER_UNIT: usize = 8;
/// The most chunks that the last work-group of a launch folds itself. More are worth a second launch.
const MOST_SINGLE_PASS_CHUNKS: usize = 2048;
/// A run of this many points keeps a whole work-group busy, wherever it starts.
const LONG_RUN: usize = 2048;
/// The work-items of a group that lie side by side over columns.
const COLUMN_WIDTH: usize = 32;

/// The request. Its planner may ask for a [`MultiPass::Split`] only if its chunks are [`Chunks::Whole`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    /// The axes to fold along, in row-major order.
    pub axes: AxisSet,
    /// Whether the operator's operands may be swapped.
    pub commutative: bool,
    /// How to cut the axes up.
    pub chunks: Chunks,
}

/// How the folded axes are cut up. The output runs once for each chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chunks {
    /// Not at all.
    Whole,
    /// Into chunks of this many points, in any order that the operator allows.
    Unordered(usize),
    /// Into chunks of this many points in row-major order, as a scan needs them.
    InOrder(usize),
}

impl Reduce {
    pub(super) fn plan(self, mut job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let leader = job.leader();
        let reorders = self.commutative && !matches!(self.chunks, Chunks::InOrder(_));
        let traversal = if reorders { Traversal::Free } else { Traversal::RowMajor };
        if let Some(plan) =
            window::try_reduce(&job, self.axes, (reorders, self.chunks.len()), target)
        {
            return plan;
        }
        if let Some(leader) = leader {
            job.make_strides_positive(leader, |axis| reorders || !self.axes.contains(axis));
        }
        let space = job.space(self.axes, traversal, leader);
        if let Some(plan) = self.try_staged(&job, &space, traversal, target) {
            return plan;
        }
        let plan = match (space.runs_across(leader), target.is_cpu()) {
            (true, true) => serial::plan_columns,
            (false, true) => serial::plan_rows,
            (true, false) => plan_columns,
            (false, false) => plan_rows,
        };
        plan(job, &space, self, target)
    }

    /// The plan that stages tiles in local memory, if the other kernels could not load whole vectors, or would not read
    /// the input in the order of its memory.
    fn try_staged(
        self,
        job: &Job,
        space: &Space,
        traversal: Traversal,
        target: &Target,
    ) -> Option<Result<Plan, MultiPass>> {
        target.is_worth_staging(points(&job.axes)).then_some(())?;
        let (graph, across) = (&job.graph, space.runs_across(job.leader()));
        let axis = if across { space.outer.len() - 1 } else { space.rank() - 1 };
        let (packet, extent) = (target.packet(graph), space.axis(axis).extent as usize);
        let packing = Packing::new(graph, space, target, (axis, packet), None);
        let mut read =
            graph.streams.iter().zip(&packing.spacing).filter(|(own, _)| own.role == Role::Read);
        let is_aligned = extent.is_multiple_of(packet)
            && read
                .clone()
                .all(|(_, spacing)| matches!(spacing, Spacing::Aligned | Spacing::Constant));
        let is_narrow = read.any(|(own, _)| own.ty.size() < 4);
        let is_one_long_run = !across && space.inner.len() == 1 && extent >= LONG_RUN;
        let rival = if is_one_long_run || (is_aligned && extent >= 4 * packet) {
            Rival::Good
        } else if across && !is_narrow {
            Rival::Fair
        } else {
            Rival::Poor
        };

        let mut space = space.clone();
        let longest = (0..space.inner.len()).max_by_key(|&number| space.inner[number].extent)?;
        if traversal == Traversal::Free
            && !across
            && space.inner[longest].extent as usize >= LONG_RUN
        {
            // A staged tile can cut only the first inner axis, so the long axis goes there.
            space.inner[..=longest].rotate_right(1);
        }
        let cutting = self.chunks.len().map_or(Cutting::IfQuicker, Cutting::Into);
        StagedRows {
            template: &REDUCE_STAGED,
            space: &space,
            scans: 0,
            once_a_row: true,
            cutting,
            rival,
        }
        .plan(job, target)
    }
}

impl Chunks {
    /// The number of chunks in a row of this many points.
    pub fn count(self, row_len: usize) -> usize {
        self.len().map_or(1, |len| row_len.div_ceil(len))
    }

    fn len(self) -> Option<usize> {
        match self {
            Self::Whole => None,
            Self::Unordered(len) | Self::InOrder(len) => Some(len),
        }
    }
}

fn plan_rows(job: Job, space: &Space, request: Reduce, target: &Target) -> Result<Plan, MultiPass> {
    let graph = &job.graph;
    let (rows, length) = (points(&space.outer), points(&space.inner));
    let mut packet = target.packet(graph);
    if space.inner.len() > 1 || (rows > 1 && length < 4 * packet) {
        packet = dividing_packet(space.axis(space.rank() - 1).extent, packet);
    }
    if let Some(len) = request.chunks.len() {
        packet = packet.min(1 << len.trailing_zeros());
    }
    let group_size = target.group_size(GROUP_SIZE, graph.state_bytes());
    let batch = batch(graph, packet, BYTES_IN_FLIGHT);
    let batch = if target.has_few_registers() { batch.min(FEW_IN_FLIGHT / packet) } else { batch };
    let batch = if rows > 1 && length < batch * packet { 1 } else { batch };

    // A share is the packets that one work-item folds: fewer than usual if the job would not otherwise fill the device.
    // If the operator does not commute, a share is consecutive packets, so a subgroup's loads are strided. It is then
    // one batch, which the cache can serve.
    let share_to_fill_device =
        rows * length / (packet * group_size * GROUPS_PER_UNIT * target.compute_units);
    let share = match request.commutative {
        true => {
            share_to_fill_device.next_power_of_two().clamp(batch, PACKETS_PER_WORK_ITEM.max(batch))
        }
        false => batch,
    };
    let tile = group_size * share * packet;
    let suits_single_pass =
        target.groups_can_wait() && rows == 1 && length <= MOST_SINGLE_PASS_CHUNKS * tile;
    let chunk_len = match request.chunks.len() {
        Some(len) => len.min(length),
        // A second pass costs more than a few more rounds of one work-group.
        None if length <= tile.max(group_size * packet * PACKETS_PER_WORK_ITEM) => length,
        None if suits_single_pass => tile,
        None => return Err(MultiPass::Split { chunk_len: tile, grouping: Grouping::ByRow }),
    };
    let team_size = (chunk_len / (packet * batch)).next_power_of_two().min(group_size);
    let chunks = length.div_ceil(chunk_len);
    let is_single_pass = chunks > 1 && matches!(request.chunks, Chunks::Whole);
    let draft = Draft {
        template: &REDUCE_ROWS,
        constants: named![batch, commutative = request.commutative, is_single_pass],
        indices: named![
            rows,
            length,
            chunk_length = chunk_len,
            team_bits = team_size.ilog2() as usize,
            tiles = chunks,
            tiles_magic = Magic(chunks)
        ],
        packing: Packing::new(graph, space, target, (space.rank() - 1, packet), None),
        groups: (rows * chunks).div_ceil(group_size / team_size),
        group_size,
        status_tiles: is_single_pass.then_some(chunks),
    };
    Ok(draft.finish(job, space, target))
}

fn plan_columns(
    job: Job,
    space: &Space,
    request: Reduce,
    target: &Target,
) -> Result<Plan, MultiPass> {
    // Narrower strips have larger teams, which can fold a whole column in one launch. They waste some of each sector,
    // but that costs a small job less than a second launch.
    let is_small = points(&space.outer) * points(&space.inner) <= target.launch_len();
    let width_for_one_chunk =
        floor_power_of_two(GROUP_SIZE * PACKETS_PER_WORK_ITEM / points(&space.inner));
    let width = if is_small && request.chunks == Chunks::Whole {
        width_for_one_chunk.min(COLUMN_WIDTH)
    } else {
        COLUMN_WIDTH
    };
    let preferred = Preferred {
        longest_packet: usize::MAX,
        width,
        points_per_work_item: PACKETS_PER_WORK_ITEM,
    };
    let columns = Columns::new(&job, space, target, preferred);
    let batch = batch(&job.graph, columns.packet(), BYTES_IN_FLIGHT / 2);
    let length = points(&space.inner);
    let share_to_fill_device =
        columns.strips * length / (columns.team_size() * GROUPS_PER_UNIT * target.compute_units);
    let tile = columns.team_size()
        * share_to_fill_device.next_power_of_two().clamp(PACKETS_PER_WORK_ITEM, LONGEST_CHAIN);
    let chunk_len = match request.chunks.len() {
        Some(len) => len,
        None if length <= tile => length,
        None => return Err(MultiPass::Split { chunk_len: tile, grouping: Grouping::ByChunk }),
    };
    let constants = named![batch, commutative = request.commutative];
    let mut draft = columns.draft(&REDUCE_COLUMNS, constants, chunk_len, space);
    draft.packing.zero_strides = invariant_positions(&job, space);
    Ok(draft.finish(job, space, target))
}

/// The inner strides of the position streams that do not change down a column. Once the source says that those are 0, a
/// compiler hoists what is gathered at such a position, such as a point's coordinates, out of the loop.
fn invariant_positions(job: &Job, space: &Space) -> Vec<StreamAxis> {
    let is_invariant = |&stream: &usize| {
        job.graph.streams[stream].role == Role::Position
            && space.inner.iter().all(|axis| axis.strides[stream] == 0)
    };
    let along_inner =
        |stream| (space.outer.len()..space.rank()).map(move |axis| StreamAxis { stream, axis });
    (0..job.graph.streams.len()).filter(is_invariant).flat_map(along_inner).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::{Gpu, Portable};
    use crate::plan::testing::{job, target};

    fn sum(axis: usize, chunks: Chunks) -> Reduce {
        Reduce { axes: AxisSet::only(axis), commutative: true, chunks }
    }

    #[test]
    fn a_long_row_is_one_launch_only_where_groups_can_wait() {
        let row = job(&[(1 << 20, [1, 0])]);
        let joined = sum(0, Chunks::Whole).plan(row.clone(), &target(Gpu)).unwrap();
        assert_eq!(joined.constant("is_single_pass"), true.into());
        assert_eq!(joined.groups() * joined.index("chunk_length"), 1 << 20);
        assert_eq!(joined.status_words, Some(4 * (joined.groups() + 1)));

        let chunk_len = joined.index("chunk_length");
        let multi_pass = sum(0, Chunks::Whole).plan(row.clone(), &target(Portable)).unwrap_err();
        assert_eq!(multi_pass, MultiPass::Split { chunk_len, grouping: Grouping::ByRow });
        let first_pass = sum(0, Chunks::Unordered(chunk_len)).plan(row, &target(Portable)).unwrap();
        assert_eq!((first_pass.groups(), first_pass.status_words), (joined.groups(), None));
    }

    #[test]
    fn the_kernel_follows_the_inputs_memory() {
        let name = |axis, axes: [_; 2]| {
            sum(axis, Chunks::Whole).plan(job(&axes), &target(Gpu)).unwrap().key.name()
        };
        assert_eq!(name(1, [(64, [64, 1]), (64, [1, 0])]), "reduce_rows");
        assert_eq!(name(0, [(64, [64, 0]), (64, [1, 1])]), "reduce_columns");
        assert_eq!(name(0, [(64, [1, 0]), (64, [64, 1])]), "reduce_rows");
    }

    #[test]
    fn short_rows_share_a_work_group() {
        let rows = job(&[(1024, [4, 1]), (4, [1, 0])]);
        let plan = sum(1, Chunks::Whole).plan(rows, &target(Gpu)).unwrap();
        assert_eq!((plan.index("team_bits"), plan.groups()), (0, 1024 / GROUP_SIZE));
    }
}
