//! Chooses a GPU's tiling, and whether to split the sums or pack a factor, by estimating the cycles that each takes.

use super::instructions::usable;
use super::problem::Problem;
use super::sum_type;
use super::tiling::{BLOCK, Tiling, candidates, is_copied};
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::{ProductForm, Target};

/// The bytes that one compute unit moves in a cycle: of the device's memory, its cache, and local memory.
const MEMORY_RATE: f64 = 13.0;
const CACHE_RATE: f64 = 56.0;
const LOCAL_RATE: f64 = 128.0;
/// The subgroups of a compute unit that start an instruction in each cycle.
const SCHEDULERS: f64 = 4.0;
/// The registers of a compute unit, and the most work-groups that it holds.
const UNIT_REGISTERS: usize = 1 << 16;
const UNIT_GROUPS: usize = 16;
/// The cycles until a load from the device's memory arrives.
const LATENCY: f64 = 1300.0;
/// The cycles that a work-group loses at each slab, and at each piece of its output.
const SLAB_STALL: f64 = 120.0;
const PIECE_STALL: f64 = 200.0;
/// A subgroup's instructions for each slab and each tile, whatever their sizes.
const SLAB_INSTRUCTIONS: f64 = 50.0;
const TILE_INSTRUCTIONS: f64 = 250.0;
/// The cycles that one more launch costs.
const LAUNCH: f64 = 6000.0;
/// The share of the lesser of two times that does not hide behind the greater.
const EXPOSED: f64 = 0.15;

pub(super) struct Choice {
    pub(super) tiling: Tiling,
    /// The work-groups that a compute unit holds at once.
    pub(super) resident: usize,
    pub(super) chunk_len: usize,
    /// A factor to pack first.
    pub(super) packs: Option<usize>,
    pub(super) cycles: f64,
}

/// The quickest way, if the target can run any tiling.
pub(super) fn best(problem: &Problem, target: &Target) -> Option<Choice> {
    best_packing(problem, 0, target)
}

/// The same, with any of the ports from `side` on packed.
fn best_packing(problem: &Problem, side: usize, target: &Target) -> Option<Choice> {
    let Some(port) = problem.ports.get(side) else { return best_tiling(problem, target) };
    let may_pack = problem.request.chunk_len.is_none() && !(port.is_plain && port.along_depth);
    let packed =
        may_pack.then(|| best_packing(&problem.with_packed(side), side + 1, target)).flatten();
    let packed = packed.map(|choice| {
        let work = port.len as f64 * port.cost as f64 / (SCHEDULERS * SUBGROUP_SIZE as f64);
        let traffic = (2 * port.len * problem.ty.size()) as f64 / MEMORY_RATE;
        let cycles =
            choice.cycles + LAUNCH + overlapped([work, traffic]) / target.compute_units as f64;
        Choice { packs: Some(port.factor), cycles, ..choice }
    });
    quickest(best_packing(problem, side + 1, target).into_iter().chain(packed))
}

fn best_tiling(problem: &Problem, target: &Target) -> Option<Choice> {
    let instructions = usable(problem, target);
    let tilings =
        instructions.iter().flat_map(|instruction| candidates(instruction, problem, target));
    let choices = tilings.flat_map(|tiling| {
        let by_registers =
            UNIT_REGISTERS / (tiling.registers(problem, target) * tiling.group_size());
        let resident =
            target.groups_with(tiling.local_bytes(problem)).min(by_registers).clamp(1, UNIT_GROUPS);
        // Sums are split only to give each compute unit a tile, or as many as it holds.
        let tiles = problem.tiles(tiling.tile(problem));
        [0, 1, resident].map(|groups| {
            let chunks = (groups * target.compute_units / tiles).max(1);
            let split =
                problem.depth.div_ceil(chunks).next_multiple_of(tiling.depth).min(problem.depth);
            let chunk_len = problem.request.chunk_len.unwrap_or(split);
            let cycles = cycles(problem, &tiling, resident, chunk_len, target);
            Choice { tiling: tiling.clone(), resident, chunk_len, packs: None, cycles }
        })
    });
    quickest(choices)
}

fn quickest(choices: impl Iterator<Item = Choice>) -> Option<Choice> {
    choices.min_by(|a, b| a.cycles.total_cmp(&b.cycles))
}

/// The time of some things that go on at once.
fn overlapped<const N: usize>(times: [f64; N]) -> f64 {
    let longest = times.into_iter().fold(0.0, f64::max);
    longest + EXPOSED * (times.iter().sum::<f64>() - longest)
}

fn cycles(
    problem: &Problem,
    tiling: &Tiling,
    resident: usize,
    chunk_len: usize,
    target: &Target,
) -> f64 {
    let (units, tile) = (target.compute_units, tiling.tile(problem));
    let chunks = problem.depth.div_ceil(chunk_len);
    let tiles = problem.tiles(tile) * chunks;
    let steps = chunk_len.div_ceil(tiling.depth) as f64;
    let subgroups = (tiling.group_size() / SUBGROUP_SIZE) as f64;
    let slab = slab_cycles(problem, tiling);
    let sums = (tile[0] * tile[1] * problem.parts().pow(2) * sum_type(problem.ty).size()) as f64;
    let output = 2.0 * sums / LOCAL_RATE
        + (tile[0] * tile[1] * problem.output_bytes) as f64 / CACHE_RATE
        + TILE_INSTRUCTIONS * subgroups / SCHEDULERS;

    // A compute unit is held up by its throughput, by the waits within each work-group, or by the device's memory.
    let busy = tiles.div_ceil(units) as f64 * (steps * slab + output);
    let all_copied = problem.ports.iter().all(|port| is_copied(port, target));
    let ahead = if all_copied { tiling.ahead() } else { 1 };
    let own = slab * (SCHEDULERS / subgroups).max(1.0) + SLAB_STALL;
    // `wgmma` starts its copies as it goes, so a single slab ahead is hardly any.
    let is_serial = ahead == 1 && tiling.instruction.form == ProductForm::Wgmma;
    let alone = if is_serial { own + LATENCY } else { overlapped([own, LATENCY / ahead as f64]) };
    let pieces = (tiling.blocks[0] * tiling.blocks[1] / tiling.piece_blocks(problem)) as f64;
    let waiting =
        tiles.div_ceil(units * resident) as f64 * (steps * alone + output + pieces * PIECE_STALL);
    let read = (problem.ports[0].len + problem.ports[1].len) * problem.ty.size();
    let traffic = |bytes: usize| bytes as f64 / (MEMORY_RATE * units as f64);
    let joining = LAUNCH + traffic(2 * chunks * problem.results() * problem.ty.computed().size());
    overlapped([busy, waiting, traffic(read + problem.results() * problem.output_bytes)])
        + if chunks > 1 { joining } else { 0.0 }
}

/// The cycles for which fetching and multiplying one pair of slabs keep a compute unit busy.
fn slab_cycles(problem: &Problem, tiling: &Tiling) -> f64 {
    let (tile, parts) = (tiling.tile(problem), problem.parts());
    let subgroups = tiling.subgroups[0] * tiling.subgroups[1];
    let line_bytes = (tiling.depth * problem.ty.size()) as f64;
    let products = (tile[0] * tile[1] * parts * parts * tiling.depth) as f64;
    let lines_read = match tiling.instruction.form {
        ProductForm::Wgmma => tile[0] + subgroups / 4 * tile[1],
        _ => subgroups * (tiling.blocks[0] + tiling.blocks[1]) * BLOCK / parts,
    };
    let lines_fetched = tile[0].min(problem.extents[0]) + tile[1].min(problem.extents[1]);
    let computing =
        (tile[0] * problem.ports[0].cost + tile[1] * problem.ports[1].cost) * tiling.depth;
    let instructions =
        SLAB_INSTRUCTIONS * subgroups as f64 + (2 * computing / SUBGROUP_SIZE) as f64;
    instructions / SCHEDULERS
        + overlapped([
            products / tiling.instruction.rate as f64,
            (lines_read + tile[0] + tile[1]) as f64 * line_bytes / LOCAL_RATE,
            lines_fetched as f64 * line_bytes / CACHE_RATE,
        ])
}
