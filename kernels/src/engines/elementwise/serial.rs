//! Elementwise work for a CPU, in runs along one axis.

use super::{pieces, split_off_fastest_axis, transposed_axis};
use crate::ir::{Graph, Role};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Constant, Template, named};
use crate::plan::packing::{Packing, Spacing};
use crate::plan::space::points;
use crate::plan::{Axis, Job, Plan, Target};

static SERIAL: Template = Template {
    name: "elementwise",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("pieces.cl"),
        include_str!("serial_strips.cl"),
        include_str!("serial.cl")
    ),
};

/// If the fastest axis is shorter than this, runs lie along a longer axis instead, although they are then strided.
const SHORTEST_RUN: i64 = 12;
/// A shorter row would spend more on finding its pieces than they save.
const SHORTEST_IN_PIECES: usize = 64;
/// The tile of a transposition. The cache keeps a line for each of its columns.
const TILE_ROWS: usize = 64;
const TILE_COLUMNS: usize = 64;
/// The rows of a tile that are transposed at once: a cache line of `f32`. It divides [`TILE_ROWS`], and is a power of four.
const STRIP_ROWS: usize = 16;
/// The most bytes of each point that go through strips. With more, a strip would not stay in the L1 cache.
const STRIP_POINT_BYTES: usize = 16;

pub(super) fn plan(mut job: Job, target: &Target) -> Plan {
    let (mut space, last) = split_off_fastest_axis(&job);
    let mut run = target.run(&job.graph);
    let long = space.outer.iter().rposition(|axis: &Axis| axis.extent >= 4 * SHORTEST_RUN);
    let transposed_along = transposed_axis(&job, &space, &last);
    let (tile_rows, tile_columns) = if let Some(down) = transposed_along {
        space.inner.extend([space.outer.remove(down), last]);
        run = run.min(TILE_COLUMNS);
        (TILE_ROWS, run)
    } else if let Some(across) = long.filter(|_| last.extent < SHORTEST_RUN) {
        space.inner.extend([last, space.outer.remove(across)]);
        (SHORTEST_RUN as usize, run)
    } else {
        space.inner.push(last);
        (1, run)
    };
    let columns = space.axis(space.rank() - 1).extent as usize;
    let masked_pointers = Constant::Numbers(match columns >= SHORTEST_IN_PIECES {
        true => pieces::add_roots(&mut job.graph, &space.axis(space.rank() - 1).strides),
        false => Vec::new(),
    });
    let rows = points(&space.inner) / columns;
    let (tiles_down, tiles_across) = (rows.div_ceil(tile_rows), columns.div_ceil(tile_columns));
    let mut packing = Packing::new(&job.graph, &space, target, (space.rank() - 1, run), None);
    if transposed_along.is_some() && run == TILE_COLUMNS {
        take_in_strips(&mut packing, &job.graph, &space.inner[0]);
    }
    let draft = Draft {
        template: &SERIAL,
        constants: named![strip_rows = STRIP_ROWS, masked_pointers],
        indices: named![
            rows,
            columns,
            tile_rows,
            tile_columns,
            tiles_down,
            down_magic = Magic(tiles_down),
            tiles_across,
            across_magic = Magic(tiles_across)
        ],
        packing,
        groups: points(&space.outer) * tiles_down * tiles_across,
        group_size: 1,
        status_tiles: None,
    };
    draft.finish(job, &space, target)
}

/// Marks the inputs that are contiguous down a tile and strided across it, for `serial_strips.cl` to transpose.
fn take_in_strips(packing: &mut Packing, graph: &Graph, down: &Axis) {
    let mut bytes_left = STRIP_POINT_BYTES;
    for ((stream, spacing), &stride) in
        graph.streams.iter().zip(&mut packing.spacing).zip(&down.strides)
    {
        let size = stream.ty.size();
        let crosses = stream.role == Role::Read && *spacing == Spacing::Strided && stride == 1;
        if crosses && size.is_power_of_two() && size <= bytes_left {
            (*spacing, bytes_left) = (Spacing::Transposed, bytes_left - size);
        }
    }
}
