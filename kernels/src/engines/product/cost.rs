//! The GPU's cost model. It estimates the cycles of every tiling, with and without split-K and with each factor packed or not,
//! and chooses the least. Its constants were fitted on an H100.
//!
//! ```text
//! total            = overlap(throughput bound, latency bound, memory bound) + split-K's reduction + packing
//!
//! throughput bound = tiles for each compute unit × (k-tiles × k-tile's throughput + epilogue)
//! latency bound    = waves of resident work-groups × (k-tiles × k-tile's latency + epilogue + subtiles × stall)
//! memory bound     = bytes of the factors and the epilogue / bandwidth
//!
//! overlap(times)   = the longest + EXPOSED_SHARE × the sum of the others
//! ```

use super::factor::Factor;
use super::instructions::usable;
use super::loader::uses_cp_async;
use super::problem::Problem;
use super::sides::Side;
use super::tiling::{BLOCK_SIDE, Tiling, WARPGROUP_SUBGROUPS, candidates};
use super::{FACTORS, finished_sum_type};
use crate::plan::Target;
use crate::plan::target::SUBGROUP_SIZE;

/// One compute unit's bandwidth to the device's memory, to the L2 cache, and to its local memory.
const MEMORY_BYTES_PER_CYCLE: f64 = 13.0;
const CACHE_BYTES_PER_CYCLE: f64 = 56.0;
const LOCAL_BYTES_PER_CYCLE: f64 = 128.0;
/// The instructions that a compute unit issues in a cycle, each for a different subgroup.
const INSTRUCTIONS_PER_CYCLE: f64 = 4.0;
/// The registers of a compute unit, and the most work-groups that it holds.
const UNIT_REGISTERS: usize = 1 << 16;
const UNIT_GROUPS: usize = 16;
/// The time until a load from the device's memory arrives.
const LOAD_LATENCY_CYCLES: f64 = 1300.0;
/// What a work-group loses at the barriers of each k-tile, and of each subtile of the epilogue.
const K_TILE_STALL_CYCLES: f64 = 120.0;
const SUBTILE_STALL_CYCLES: f64 = 200.0;
/// A subgroup's overhead for each k-tile and each tile, whatever their sizes.
const K_TILE_INSTRUCTIONS: f64 = 50.0;
const TILE_INSTRUCTIONS: f64 = 250.0;
/// What one more launch costs.
const LAUNCH_CYCLES: f64 = 6000.0;
/// The share of a shorter time that does not hide behind a longer one that it overlaps.
const EXPOSED_SHARE: f64 = 0.15;

/// A way to compute a product, with its estimated time.
pub(super) struct Choice {
    pub(super) tiling: Tiling,
    /// The work-groups that a compute unit holds at once.
    pub(super) resident_groups: usize,
    /// The length of a split-K chunk, or all of K.
    pub(super) chunk_len: usize,
    /// The place in [`FACTORS`] of a factor to pack first. The product is then planned again, and may ask to
    /// pack the other too.
    pub(super) factor_to_pack: Option<usize>,
    cycles: f64,
}

/// The quickest choice, if the target can run any tiling.
pub(super) fn best(problem: &Problem, target: &Target) -> Option<Choice> {
    best_packing(problem, &Side::BOTH, target)
}

/// The quickest choice, trying the factor on each of `sides` both as it is and packed by an earlier launch.
fn best_packing(problem: &Problem, sides: &[Side], target: &Target) -> Option<Choice> {
    let Some((&side, later_sides)) = sides.split_first() else {
        return best_tiling(problem, target);
    };
    let factor = problem.factor(side);
    let is_packed = factor.is_aligned_array && factor.is_k_major;
    let request = problem.request;
    let may_pack = request.chunk_len.is_none()
        && !request.shares_kernels
        && !request.is_over_windows
        && !is_packed;
    let packed = may_pack.then(|| best_packing(&problem.with_packed(side), later_sides, target));
    let packed = packed.flatten().map(|choice| Choice {
        factor_to_pack: FACTORS.iter().position(|root| root == factor.root),
        cycles: choice.cycles + LAUNCH_CYCLES + packing_cycles(problem, factor, target),
        ..choice
    });
    quickest(best_packing(problem, later_sides, target).into_iter().chain(packed))
}

/// The quickest tiling and split of K, with the factors as they are.
fn best_tiling(problem: &Problem, target: &Target) -> Option<Choice> {
    let instructions = usable(problem.ty, problem.request.allows_tf32, target);
    let tilings =
        instructions.iter().flat_map(|instruction| candidates(instruction, problem, target));
    let choices = tilings.flat_map(|tiling| {
        let resident_groups = resident_groups(problem, &tiling, target);
        let tiles = problem.tiles(tiling.tile(problem));
        // K is left whole, or split until each compute unit has one tile, or until each has as many as it holds.
        [0, 1, resident_groups].map(|tiles_per_unit| {
            let chunks = (tiles_per_unit * target.compute_units / tiles).max(1);
            let split = problem.depth.div_ceil(chunks).next_multiple_of(tiling.k_tile_depth);
            let chunk_len = problem.given_chunk_len().unwrap_or(split.min(problem.depth));
            Choice {
                tiling: tiling.clone(),
                resident_groups,
                chunk_len,
                factor_to_pack: None,
                cycles: product_cycles(problem, &tiling, resident_groups, chunk_len, target),
            }
        })
    });
    quickest(choices)
}

fn quickest(choices: impl Iterator<Item = Choice>) -> Option<Choice> {
    choices.min_by(|a, b| a.cycles.total_cmp(&b.cycles))
}

/// The occupancy: how many work-groups a compute unit has the local memory and the registers for.
fn resident_groups(problem: &Problem, tiling: &Tiling, target: &Target) -> usize {
    let by_registers = UNIT_REGISTERS / (tiling.registers(problem, target) * tiling.group_size());
    target.groups_with(tiling.local_bytes(problem)).min(by_registers).clamp(1, UNIT_GROUPS)
}

/// The time of some things that go on at once.
fn overlap<const N: usize>(cycles: [f64; N]) -> f64 {
    let longest = cycles.into_iter().fold(0.0, f64::max);
    longest + EXPOSED_SHARE * (cycles.iter().sum::<f64>() - longest)
}

/// The time of a kernel that computes each element of a factor, reading and writing it once.
fn packing_cycles(problem: &Problem, factor: &Factor, target: &Target) -> f64 {
    let instructions = factor.len as f64 * factor.element_instructions as f64;
    let issue_cycles = instructions / (INSTRUCTIONS_PER_CYCLE * SUBGROUP_SIZE as f64);
    let memory_cycles = (2 * factor.len * problem.ty.size()) as f64 / MEMORY_BYTES_PER_CYCLE;
    overlap([issue_cycles, memory_cycles]) / target.compute_units as f64
}

/// The time of the product's kernel, and of the reduction that follows split-K.
fn product_cycles(
    problem: &Problem,
    tiling: &Tiling,
    resident_groups: usize,
    chunk_len: usize,
    target: &Target,
) -> f64 {
    let units = target.compute_units;
    let chunks = problem.depth.div_ceil(chunk_len);
    let tiles = problem.tiles(tiling.tile(problem)) * chunks;
    let k_tiles = chunk_len.div_ceil(tiling.k_tile_depth) as f64;
    let k_tile_cycles = k_tile_throughput_cycles(problem, tiling);
    let epilogue_cycles = epilogue_cycles(problem, tiling);
    let memory_cycles = |bytes: usize| bytes as f64 / (MEMORY_BYTES_PER_CYCLE * units as f64);

    let tiles_per_unit = tiles.div_ceil(units) as f64;
    let throughput_bound_cycles = tiles_per_unit * (k_tiles * k_tile_cycles + epilogue_cycles);

    let waves = tiles.div_ceil(units * resident_groups) as f64;
    let subtiles = (tiling.shape.blocks.area() / tiling.subtile_blocks(problem)) as f64;
    let main_loop_cycles = k_tiles * k_tile_latency_cycles(problem, tiling, k_tile_cycles, target);
    let latency_bound_cycles =
        waves * (main_loop_cycles + epilogue_cycles + subtiles * SUBTILE_STALL_CYCLES);

    let factor_bytes = (problem.left.len + problem.right.len) * problem.ty.size();
    let memory_bound_cycles =
        memory_cycles(factor_bytes + problem.results() * problem.epilogue_bytes);

    // Split-K writes its partial sums, and another launch reads them.
    let partial_bytes = chunks * problem.results() * problem.ty.computed().size();
    let reduction_cycles =
        if chunks > 1 { LAUNCH_CYCLES + memory_cycles(2 * partial_bytes) } else { 0.0 };
    overlap([throughput_bound_cycles, latency_bound_cycles, memory_bound_cycles]) + reduction_cycles
}

/// The time for which one iteration of the main loop keeps a compute unit busy: the instructions of its overhead and prologues,
/// and then the overlap of the core's arithmetic, the traffic in local memory, and the traffic from the cache.
fn k_tile_throughput_cycles(problem: &Problem, tiling: &Tiling) -> f64 {
    let (tile, parts, depth) = (tiling.tile(problem), problem.parts(), tiling.k_tile_depth);
    let (subgroups, blocks) = (tiling.subgroups(), tiling.shape.blocks);

    let prologue_instructions = depth
        * (tile.rows * problem.left.element_instructions
            + tile.columns * problem.right.element_instructions);
    let instructions =
        K_TILE_INSTRUCTIONS * subgroups as f64 + (2 * prologue_instructions / SUBGROUP_SIZE) as f64;

    let products = (tile.area() * parts * parts * depth) as f64;
    // Traffic is counted in rows of the left k-tile and columns of the right, which all have this many bytes.
    let row_bytes = (depth * problem.ty.size()) as f64;
    let fetched = tile.rows.min(problem.size.rows) + tile.columns.min(problem.size.columns);
    let staged = tile.rows + tile.columns;
    let read_by_core = if tiling.is_wgmma() {
        tile.rows + subgroups / WARPGROUP_SUBGROUPS * tile.columns
    } else {
        subgroups * (blocks.rows + blocks.columns) * BLOCK_SIDE / parts
    };
    instructions / INSTRUCTIONS_PER_CYCLE
        + overlap([
            products / tiling.instruction.products_per_cycle as f64,
            (read_by_core + staged) as f64 * row_bytes / LOCAL_BYTES_PER_CYCLE,
            fetched as f64 * row_bytes / CACHE_BYTES_PER_CYCLE,
        ])
}

/// The time of one iteration of the main loop, for a work-group that has no other to hide its waits.
fn k_tile_latency_cycles(
    problem: &Problem,
    tiling: &Tiling,
    throughput_cycles: f64,
    target: &Target,
) -> f64 {
    // A work-group of too few subgroups cannot use all of a compute unit's issue slots.
    let slowdown = (INSTRUCTIONS_PER_CYCLE / tiling.subgroups() as f64).max(1.0);
    let busy_cycles = throughput_cycles * slowdown + K_TILE_STALL_CYCLES;
    let are_both_copied = problem.factors().all(|factor| uses_cp_async(factor, target));
    let k_tiles_in_flight = if are_both_copied { tiling.lookahead() } else { 1 };
    if k_tiles_in_flight == 1 && tiling.is_wgmma() {
        // This form spreads its copies over the iteration, so the last have only just started when they are awaited.
        busy_cycles + LOAD_LATENCY_CYCLES
    } else {
        overlap([busy_cycles, LOAD_LATENCY_CYCLES / k_tiles_in_flight as f64])
    }
}

/// The time of one tile's epilogue: its sums go into local memory and out again, and its operands go through the cache.
fn epilogue_cycles(problem: &Problem, tiling: &Tiling) -> f64 {
    let elements = tiling.tile(problem).area();
    let sum_bytes =
        (elements * problem.parts().pow(2) * finished_sum_type(problem.ty).size()) as f64;
    2.0 * sum_bytes / LOCAL_BYTES_PER_CYCLE
        + (elements * problem.epilogue_bytes) as f64 / CACHE_BYTES_PER_CYCLE
        + TILE_INSTRUCTIONS * tiling.subgroups() as f64 / INSTRUCTIONS_PER_CYCLE
}
