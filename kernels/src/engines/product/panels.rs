//! Plans a product for work-items that run alone, as a CPU's do.

use super::problem::Problem;
use super::{PANELS, sum_type};
use crate::plan::draft::Draft;
use crate::plan::key::named;
use crate::plan::packing::Packing;
use crate::plan::tuning::CPU_GRAIN;
use crate::plan::{Job, MultiPass, Plan, Target};

/// The strips to pack at once, of a left factor whose lines run down.
const STRIPS: usize = 8;
/// The most points of the depth to pack at once.
const DEEPEST: usize = 192;
/// The products that take as long as one point of other work.
const PRODUCTS_PER_POINT: usize = 16;
/// The tiles for each compute unit from which their number need not divide evenly.
const MANY_TILES: usize = 8;

pub(super) fn plan(mut job: Job, problem: &Problem, target: &Target) -> Result<Plan, MultiPass> {
    let (sum, parts) = (sum_type(problem.ty), problem.parts());
    let lanes = (target.vector_bytes / sum.size()).clamp(1, 16);
    // The sums of a strip and a panel fill three quarters of the registers, of which AVX-512 has twice as many.
    let is_narrow = problem.extents[1] * parts <= lanes;
    let (strip_rows, panel_vectors) = match target.vector_bytes {
        _ if is_narrow => (8, 1),
        64.. => (12, 2),
        _ => (6, 2),
    };
    let grain = [strip_rows / parts, panel_vectors * lanes / parts];

    // Local memory holds a tile's sums, the panels of the right factor and some strips of the left.
    let room = target.solitary_local_bytes() / sum.size();
    let slab_depth = DEEPEST.min(room.isqrt() / 2 / 8 * 8);
    let most_columns = (room.isqrt() * 3 / 4 / parts / grain[1]).max(1) * grain[1];
    let strips = if problem.ports[0].along_depth {
        1
    } else {
        (slab_depth / strip_rows / 2).clamp(1, STRIPS)
    };
    let left = room - slab_depth * (most_columns * parts + strips * strip_rows);
    let most_rows = left / (most_columns * parts * strip_rows) * grain[0];

    let work = problem.results() * problem.depth / PRODUCTS_PER_POINT;
    let threads = (work / CPU_GRAIN).clamp(1, target.compute_units);
    let mut tile = even_tile(problem, [most_rows, most_columns], grain, 1);
    let chunks = threads / problem.tiles(tile);
    // Cutting up the longest side repeats the least packing.
    if chunks > 1
        && problem.request.chunk_len.is_none()
        && problem.depth > 16 * tile[0].max(tile[1])
    {
        problem.check_chunks(problem.depth.div_ceil(chunks))?;
    }
    let chunks = problem.depth.div_ceil(problem.chunk_len());
    if chunks == 1 {
        tile = even_tile(problem, [most_rows, most_columns], grain, threads);
    }

    let mut constants = problem.constants(sum, [Vec::new(), Vec::new()]);
    let scalar_name = if sum == crate::ir::Type::U64 { "ulong" } else { sum.c_name() };
    constants.append(&mut named![
        lanes,
        scalar_name,
        strip_rows,
        panel_vectors,
        strips,
        slab_depth,
        most_rows,
        most_columns
    ]);
    let mut indices = problem.indices(tile);
    indices.append(&mut named![tile_rows = tile[0], tile_columns = tile[1]]);
    let space = &problem.space;
    let draft = Draft {
        template: &PANELS,
        constants,
        indices,
        packing: Packing::new(&job.graph, space, target, (space.rank() - 2, 1), None),
        groups: problem.tiles(tile) * chunks,
        group_size: 1,
        status_tiles: None,
    };
    // A CPU's compiler sees that neighbours are neighbours only through indices as wide as its addresses.
    job.reach = u64::MAX;
    Ok(draft.finish_as(work.max(problem.results()), job, space, target))
}

/// The largest tile, in multiples of `grain`, that leaves no small remainder and gives each thread the same number.
fn even_tile(problem: &Problem, most: [usize; 2], grain: [usize; 2], threads: usize) -> [usize; 2] {
    let mut counts = [0, 1].map(|side| problem.extents[side].div_ceil(most[side]));
    loop {
        let tile = [0, 1]
            .map(|side| problem.extents[side].div_ceil(counts[side]).next_multiple_of(grain[side]));
        let tiles = problem.tiles(tile);
        let divisible = (0..2).filter(|&side| tile[side] > 2 * grain[side]);
        match divisible.max_by_key(|&side| tile[side]) {
            Some(side) if !tiles.is_multiple_of(threads) && tiles < MANY_TILES * threads => {
                counts[side] += 1
            }
            _ => return tile,
        }
    }
}
