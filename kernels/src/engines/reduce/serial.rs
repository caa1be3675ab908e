//! Reductions for a CPU. Point `j` of each run is folded into state `j` of an array, its *lane*. The lanes are
//! independent, so the loop over a run vectorises without reassociating anything.

use super::{Chunks, LONGEST_CHAIN, Reduce, invariant_positions};
use crate::ir::INPUT;
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Constant, Named, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Space, points};
use crate::plan::tuning::{CPU_GRAIN, floor_power_of_two};
use crate::plan::{Grouping, Job, MultiPass, Plan, Target};

static ROWS: Template = Template {
    name: "reduce_rows",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("serial.cl"),
        include_str!("serial_rows.cl")
    ),
};
static SHORT_ROWS: Template = Template {
    name: "reduce_short_rows",
    text: concat!(include_str!("roots.cl"), include_str!("serial_short_rows.cl")),
};
static COLUMNS: Template = Template {
    name: "reduce_columns",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("serial.cl"),
        include_str!("serial_columns.cl")
    ),
};

/// Many rows that are shorter than this are folded a point at a time.
const SHORTEST_IN_LANES: i64 = 24;
/// The fewest lanes along a row, which fill a vector.
const FEWEST_LANES: usize = 8;
/// A row has a lane for this many of its points, so that combining the lanes at the end takes little of its time.
const POINTS_PER_LANE: usize = 4;
/// The lanes that each of a batch of short rows may have. Each number is a kernel to compile.
const SHORT_ROW_LANES: [usize; 3] = [16, 8, 4];
/// The rows of a batch, if their states fit in private memory.
const BATCH_ROWS: usize = 32;
/// The most points that a lane of a short row folds if the state has several fields, since each step then has a long latency.
const SLOW_CHAIN: usize = 20;
/// Fewer long columns than this fill no vector. Their number is then written into the kernel, so that their states stay
/// in registers.
const NARROWEST_STRIP: usize = 16;
/// An input of more instructions is computed in a loop of its own, so that it is compiled only once.
const HEAVY: usize = 32;

fn constants(job: &Job) -> Named<Constant> {
    named![is_heavy = is_heavy(job)]
}

fn is_heavy(job: &Job) -> bool {
    job.graph.cost_of(&INPUT) > HEAVY
}

/// The length of a chunk: the one that the request gives, or else the whole row. A row of more than `most` points asks
/// for a split.
fn chunk_len(
    request: Reduce,
    length: usize,
    most: usize,
    grouping: Grouping,
) -> Result<usize, MultiPass> {
    match request.chunks.len() {
        Some(len) => Ok(len.min(length)),
        None if length <= most => Ok(length),
        None => Err(MultiPass::Split { chunk_len: most, grouping }),
    }
}

/// The lanes for each row, if the rows are many and so short that folding a row's lanes alone would take much of its time.
fn short_row_lanes(job: &Job, space: &Space, request: Reduce, target: &Target) -> Option<usize> {
    let (graph, length) = (&job.graph, points(&space.inner));
    let lanes = SHORT_ROW_LANES.into_iter().find(|&lanes| lanes <= length)?;
    let is_batch = points(&space.outer) >= BATCH_ROWS && space.inner.len() == 1;
    let longest_chain = if graph.state().count() == 1 { LONGEST_CHAIN } else { SLOW_CHAIN };
    let is_one_chain = request.chunks == Chunks::Whole && length <= longest_chain * lanes;
    // `serial_short_rows.cl` has two copies of the input's code, and evaluates a few points twice.
    let is_light = !is_heavy(job) && !graph.is_observable();
    let fits = 2 * lanes <= target.long_run(graph);
    (request.commutative && is_batch && is_one_chain && is_light && fits).then_some(lanes)
}

pub(super) fn plan_rows(
    job: Job,
    space: &Space,
    request: Reduce,
    target: &Target,
) -> Result<Plan, MultiPass> {
    let last = space.rank() - 1;
    let (rows, length) = (points(&space.outer), points(&space.inner));
    if let Some(lanes) = short_row_lanes(&job, space, request, target) {
        let batch_rows = BATCH_ROWS.min(target.long_run(&job.graph) / lanes);
        let draft = Draft {
            template: &SHORT_ROWS,
            constants: named![batch_rows],
            indices: named![rows, length],
            packing: Packing::new(&job.graph, space, target, (last, lanes), None),
            groups: rows.div_ceil(batch_rows),
            group_size: 1,
            status_tiles: None,
        };
        return Ok(draft.finish(job, space, target));
    }
    let extent = space.axis(last).extent;
    let is_short = last > 0 && extent < SHORTEST_IN_LANES;
    let run = if request.commutative && !is_short { target.run(&job.graph) } else { 1 };
    let most = LONGEST_CHAIN * floor_power_of_two(run.min(extent as usize)).max(4);
    let is_single_pass = target.threads_can_wait()
        && rows == 1
        && request.chunks == Chunks::Whole
        && length <= most * LONGEST_CHAIN * LONGEST_CHAIN;
    let chunk_length = if is_single_pass {
        most.min(length)
    } else {
        chunk_len(request, length, most, Grouping::ByRow)?
    };
    let tiles = length.div_ceil(chunk_length);
    let lane_count = floor_power_of_two(chunk_length / POINTS_PER_LANE).max(FEWEST_LANES);
    let draft = Draft {
        template: &ROWS,
        constants: [constants(&job), named![is_single_pass, block = LONGEST_CHAIN]].concat(),
        indices: named![length, chunk_length, lane_count, tiles, tiles_magic = Magic(tiles)],
        packing: Packing::new(&job.graph, space, target, (last, run), None),
        groups: rows * tiles,
        group_size: 1,
        status_tiles: is_single_pass.then_some(tiles),
    };
    Ok(draft.finish(job, space, target))
}

pub(super) fn plan_columns(
    job: Job,
    space: &Space,
    request: Reduce,
    target: &Target,
) -> Result<Plan, MultiPass> {
    let last = space.outer.len() - 1;
    let (columns, length) = (space.axis(last).extent as usize, points(&space.inner));
    let chunk_length = chunk_len(request, length, LONGEST_CHAIN, Grouping::ByChunk)?;
    let tiles = length.div_ceil(chunk_length);
    let run = target.long_run(&job.graph);
    let strips = columns.div_ceil(run);
    let strip_width = columns.div_ceil(strips).next_multiple_of(64).min(run);
    let is_narrow = columns < NARROWEST_STRIP.min(run) && length >= CPU_GRAIN;
    let fixed_width = if is_narrow && !is_heavy(&job) { columns } else { 0 };
    let mut packing = Packing::new(&job.graph, space, target, (last, run), None);
    packing.zero_strides = invariant_positions(&job, space);
    let draft = Draft {
        template: &COLUMNS,
        constants: [constants(&job), named![fixed_width]].concat(),
        indices: named![
            columns,
            strip_width,
            strips,
            strips_magic = Magic(strips),
            length,
            chunk_length,
            tiles,
            tiles_magic = Magic(tiles)
        ],
        packing,
        groups: points(&space.outer) / columns * strips * tiles,
        group_size: 1,
        status_tiles: None,
    };
    Ok(draft.finish(job, space, target))
}
