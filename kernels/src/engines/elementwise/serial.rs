//! Elementwise work for a CPU, in runs along one axis.

use super::{crossing_axis, oriented};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Named, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::points;
use crate::plan::{Axis, Job, Plan, Target};

static SERIAL: Template = Template {
    name: "elementwise",
    text: concat!(include_str!("roots.cl"), include_str!("serial.cl")),
};

/// Runs shorter than this cost more to start than a stride costs longer ones.
const SHORTEST_RUN: i64 = 12;
/// The tile of a transposition. The cache keeps a line for each of its columns.
const TILE_ROWS: usize = 64;
const TILE_COLUMNS: usize = 64;

pub(super) fn plan(job: Job, target: &Target) -> Plan {
    let (mut space, last) = oriented(&job);
    let run = target.run(&job.graph);
    let long = space.outer.iter().rposition(|axis: &Axis| axis.extent >= 4 * SHORTEST_RUN);
    let (tile_rows, tile_columns) = if let Some(down) = crossing_axis(&job, &space, &last) {
        space.inner.extend([space.outer.remove(down), last]);
        (TILE_ROWS, run.min(TILE_COLUMNS))
    } else if let Some(across) = long.filter(|_| last.extent < SHORTEST_RUN) {
        space.inner.extend([last, space.outer.remove(across)]);
        (SHORTEST_RUN as usize, run)
    } else {
        space.inner.push(last);
        (1, run)
    };
    let columns = space.axis(space.rank() - 1).extent as usize;
    let rows = points(&space.inner) / columns;
    let (tiles_down, tiles_across) = (rows.div_ceil(tile_rows), columns.div_ceil(tile_columns));
    let draft = Draft {
        template: &SERIAL,
        constants: Named::new(),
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
        packing: Packing::new(&job.graph, &space, target, (space.rank() - 1, run), None),
        groups: points(&space.outer) * tiles_down * tiles_across,
        group_size: 1,
        status_tiles: None,
    };
    draft.finish(job, &space, target)
}
