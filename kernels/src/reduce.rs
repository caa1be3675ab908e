//! Plans reductions: a graph's input folded along some axes, and its output once for each fold.
//!
//! No work-item folds more than a few dozen states in a row. Long axes are cut into chunks whose
//! states are folded in turn, so floats err as in pairwise summation.

use crate::access::{Packing, dividing_packet};
use crate::columns::Columns;
use crate::plan::Number::{Magic, Plain};
use crate::plan::{Draft, Form};
use crate::scan::slot_words;
use crate::space::{Order, Space, points};
use crate::target::{GROUP_SIZE, batch};
use crate::{AxisSet, Detour, Job, Plan, Shape, Target};

/// The loads that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 128;
/// The most packets that one work-item folds.
const LONGEST_CHAIN: usize = 64;
/// The packets that a GPU's work-item folds, when there are enough to fill the device.
const GPU_SHARE: usize = 16;
/// The most chunks that the last work-group of a launch folds itself. More are worth a second launch.
const MOST_JOINED: usize = 2048;
/// The work-items of a group that lie side by side over columns.
const COLUMN_WIDTH: usize = 32;

/// What to fold.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Fold {
    /// The axes to fold along, in row-major order.
    pub axes: AxisSet,
    /// Whether the operator's operands may be swapped.
    pub commutative: bool,
    /// How to cut the axes up.
    pub chunks: Chunks,
}

/// How the folded axes are cut up. The output runs once for each chunk.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Chunks {
    /// Not at all.
    Whole,
    /// Into sets of this many points, as a reduction asked.
    Sets(usize),
    /// Into runs of this many points, as a scan asked.
    Runs(usize),
}

/// Plans a job that has at least one point. Only [`Chunks::Whole`] can be told to split.
pub(crate) fn plan(job: Job, fold: Fold, target: &Target) -> Result<Plan, Detour> {
    let leader = job.leader();
    let reorders = fold.commutative && !matches!(fold.chunks, Chunks::Runs(_));
    let space = job.space(fold.axes, if reorders { Order::Free } else { Order::RowMajor }, leader);
    if space.runs_across(leader) {
        plan_columns(job, &space, fold, target)
    } else {
        plan_rows(job, &space, fold, target)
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
            Self::Sets(len) | Self::Runs(len) => Some(len),
        }
    }
}

fn plan_rows(job: Job, space: &Space, fold: Fold, target: &Target) -> Result<Plan, Detour> {
    let graph = &job.graph;
    let (rows, length) = (points(&space.outer), points(&space.inner));
    let mut packet = target.packet(graph);
    if space.inner.len() > 1 || (rows > 1 && length < 4 * packet) {
        packet = dividing_packet(space.axis(space.rank() - 1).extent, packet);
    }
    if let Some(len) = fold.chunks.len() {
        packet = packet.min(1 << len.trailing_zeros());
    }
    let group_size = target.group_size(GROUP_SIZE, graph.state_bytes());
    let batch = batch(graph, packet, BYTES_IN_FLIGHT);
    let batch = if target.is_cpu() || (rows > 1 && length < batch * packet) { 1 } else { batch };

    // A GPU's work-items take short shares while that is what it takes to fill the device. Shares
    // that keep their order are always short, so that the cache serves their strided loads.
    let filling = rows * length / (packet * group_size * 8 * target.compute_units);
    let share = match (target.is_cpu(), fold.commutative) {
        (true, true) => LONGEST_CHAIN,
        (true, false) => (4 * LONGEST_CHAIN).div_ceil(packet),
        (false, true) => filling.next_power_of_two().clamp(batch, GPU_SHARE.max(batch)),
        (false, false) => batch,
    };
    let tile = group_size * share * packet;
    let can_join = target.shape == Shape::Gpu && rows == 1 && length <= MOST_JOINED * tile;
    let chunk_len = match fold.chunks.len() {
        Some(len) => len.min(length),
        // A second stage costs more than a few more rounds of one group.
        None if length <= tile.max(group_size * packet * GPU_SHARE) => length,
        None if can_join => tile,
        None => return Err(Detour::Split { chunk_len: tile, by_chunk: false }),
    };
    let team = (chunk_len / (packet * batch)).next_power_of_two().min(group_size);
    let chunks = length.div_ceil(chunk_len);
    let joins = chunks > 1 && matches!(fold.chunks, Chunks::Whole);
    let status_words = joins.then(|| (chunks + 1) * slot_words(graph));
    let draft = Draft {
        form: Form::ReduceRows { batch, commutative: fold.commutative, joins },
        packing: Packing::new(graph, space, target, (space.rank() - 1, packet), None),
        groups: (rows * chunks).div_ceil(group_size / team),
        group_size,
        numbers: &[
            Plain(rows),
            Plain(length),
            Plain(chunk_len),
            Plain(team.ilog2() as usize),
            Plain(chunks),
            Magic(chunks),
        ],
    };
    Ok(Plan { status_words, ..draft.finish(job, space, target) })
}

fn plan_columns(job: Job, space: &Space, fold: Fold, target: &Target) -> Result<Plan, Detour> {
    let columns = Columns::new(&job, space, target, usize::MAX, COLUMN_WIDTH, GPU_SHARE);
    let batch =
        if target.is_cpu() { 1 } else { batch(&job.graph, columns.packet(), BYTES_IN_FLIGHT / 2) };
    let length = points(&space.inner);
    let filling = columns.strips * length / (columns.depth() * 8 * target.compute_units);
    let tile = columns.depth() * filling.next_power_of_two().clamp(GPU_SHARE, LONGEST_CHAIN);
    let chunk_len = match fold.chunks.len() {
        Some(len) => len,
        None if length <= tile => length,
        None => return Err(Detour::Split { chunk_len: tile, by_chunk: true }),
    };
    let form = Form::ReduceColumns { batch, commutative: fold.commutative };
    Ok(columns.finish(form, chunk_len, job, space, target))
}
