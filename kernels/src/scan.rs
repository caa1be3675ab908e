//! Plans scans: a graph's input folded along some axes, and its output at every point on the way.

use crate::access::{Packing, dividing_packet};
use crate::columns::Columns;
use crate::graph::Graph;
use crate::plan::Number::{Magic, Plain};
use crate::plan::{CPU_GRAIN, Draft, Form};
use crate::space::{Order, Space, points};
use crate::target::{GROUP_SIZE, copies_of, floor_power_of_two};
use crate::{AxisSet, Detour, Job, Plan, Shape, Target};

/// The registers in which a work-item holds its part of a tile.
const TILE_BYTES_PER_ITEM: usize = 256;
/// Rows shorter than this would leave most of a tile's work-items idle.
const SHORTEST_TILED_ROW: usize = 1024;
/// What it takes to fill a GPU with the largest tiles.
const BYTES_FOR_LARGE_TILES: usize = 8 << 20;
/// Look-back watches the tiles of this many work-items. With fewer, prefixes cannot travel as fast
/// as memory delivers tiles. More only adds traffic.
const WATCHED_ITEMS: usize = 8192;
/// With fewer points than this, all the tiles start at about once, so each has to look further back.
const ONE_WAVE: usize = 1 << 23;
/// The work-items of a group that lie side by side over columns.
const SWEEP_WIDTH: usize = 16;

/// Plans a job that has at least one point, along `axes` in row-major order. A job with a carry
/// gives the `chunk_len` that it was told, and is then always launched.
pub(crate) fn plan(
    job: Job,
    axes: AxisSet,
    chunk_len: Option<usize>,
    target: &Target,
) -> Result<Plan, Detour> {
    let leader = job.leader();
    let space = job.space(axes, Order::RowMajor, leader);
    if target.is_cpu() || space.runs_across(leader) {
        plan_columns(job, &space, space.runs_across(leader), chunk_len, target)
    } else if !space.outer.is_empty() && points(&space.inner) < SHORTEST_TILED_ROW {
        Err(Detour::Flatten)
    } else {
        plan_tiles(job, &space, chunk_len, target)
    }
}

/// The registers that one point takes up while its work-item holds it.
fn held_bytes(graph: &Graph) -> usize {
    graph.state().map(|ty| ty.size().max(4)).sum::<usize>().max(graph.read_bytes())
}

fn plan_tiles(
    job: Job,
    space: &Space,
    chunk_len: Option<usize>,
    target: &Target,
) -> Result<Plan, Detour> {
    let graph = &job.graph;
    let (rows, length) = (points(&space.outer), points(&space.inner));
    let look_back = target.shape == Shape::Gpu;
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
            let bytes = if large { TILE_BYTES_PER_ITEM } else { TILE_BYTES_PER_ITEM / 2 };
            floor_power_of_two((bytes / held_bytes(graph)).min(copies_of(graph)))
        }
    };
    let tile = group_size * items;
    if !look_back && chunk_len.is_none() && length > tile {
        return Err(Detour::Split { chunk_len: tile, by_chunk: true });
    }

    let mut packet = target.packet(graph).min(items);
    if space.inner.len() > 1 {
        packet = dividing_packet(space.axis(space.rank() - 1).extent, packet);
    }
    let packing = Packing::for_writing(graph, space, target, (space.rank() - 1, packet), None);
    let row_tiles = length.div_ceil(tile);
    let tiles = rows * row_tiles;
    let status_words = look_back.then(|| (tiles + 1) * slot_words(graph));
    let window = if rows * length < ONE_WAVE { GROUP_SIZE / 2 } else { WATCHED_ITEMS / group_size };
    let draft = Draft {
        form: Form::ScanTiles {
            batch: items / packing.len,
            look_back,
            window: window.min(group_size),
        },
        packing,
        groups: tiles,
        group_size,
        numbers: &[Plain(length), Plain(tiles), Plain(row_tiles), Magic(row_tiles)],
    };
    Ok(Plan { status_words, ..draft.finish(job, space, target) })
}

/// The words of one tile's status. Slots fill whole 32-byte sectors, so that a tile's writes do not
/// hold up those who watch its neighbours.
pub(crate) fn slot_words(graph: &Graph) -> usize {
    graph.state_bytes().div_ceil(4).next_multiple_of(4)
}

fn plan_columns(
    job: Job,
    space: &Space,
    across: bool,
    chunk_len: Option<usize>,
    target: &Target,
) -> Result<Plan, Detour> {
    let graph = &job.graph;
    let most = if !across {
        1
    } else if target.is_cpu() {
        usize::MAX
    } else {
        4
    };
    let columns = Columns::new(&job, space, target, most, SWEEP_WIDTH, 8);
    let items = (TILE_BYTES_PER_ITEM / 2 / held_bytes(graph)).min(copies_of(graph));
    let batch =
        floor_power_of_two(items / columns.packet()).min(if target.is_cpu() { 4 } else { 8 });
    let (form, shortest) = match target.is_cpu() {
        true => (Form::ScanSerial { batch }, (CPU_GRAIN / columns.packet()).max(256)),
        false => (Form::ScanSweep { batch }, 32 * columns.depth()),
    };

    // Chunks cost a second reading of the input, so they are for when the columns are too few.
    let length = points(&space.inner);
    let chunk_len = match chunk_len {
        Some(len) => len,
        None if columns.strips >= target.compute_units || length <= 4 * shortest => length,
        None => return Err(Detour::Split { chunk_len: shortest, by_chunk: true }),
    };
    Ok(columns.finish(form, chunk_len, job, space, target))
}
