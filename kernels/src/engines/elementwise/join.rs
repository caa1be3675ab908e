//! Concatenation in one launch. The input is several contiguous matrices, the *parts*, which have the same number of
//! rows and lie side by side.

use super::{draft_rows, split_off_fastest_axis};
use crate::ir::{Root, StateVariable, Yield};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Named, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Traversal, points};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};

/// Passes the parts to the kernel. It must be the graph's first root, since the templates find its operands by their numbers.
///
/// Part `n` is pointer `n`, addressed at an offset of zero, which is scalar 0. The scalars after that are a `long8` for
/// every four parts, with two lanes for each part: its offset, and the column of the result at which it ends.
pub static PARTS: Root = Root { name: "parts", yields: Yield::Effects };
/// Each point's index in row-major order.
pub static FLAT_INDEX: Root = Root { name: "flat_index", yields: Yield::Value };
/// For the output: the parts' element at the point.
pub static JOINED: StateVariable = StateVariable { name: "joined" };

static JOIN: Template = Template {
    name: "elementwise",
    text: concat!(
        include_str!("join_parts.cl"),
        include_str!("join.cl"),
        include_str!("elementwise.cl")
    ),
};
static JOIN_SERIAL: Template = Template {
    name: "elementwise",
    text: concat!(include_str!("join_parts.cl"), include_str!("join_serial.cl")),
};

/// The points of a CPU's tile, which stays in the L1 cache while each part writes its share.
const CPU_TILE: usize = 4096;

/// The request. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    /// The columns of all the parts together.
    pub row_len: usize,
}

impl Join {
    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let (space, mut draft) = if target.is_cpu() {
            let space = job.space(AxisSet::all(job.axes.len()), Traversal::RowMajor, None);
            let rows = points(&space.inner) / self.row_len;
            let tile_columns = self.row_len.min(CPU_TILE);
            let (tile_rows, tiles_across) =
                (CPU_TILE / tile_columns, self.row_len.div_ceil(tile_columns));
            let draft = Draft {
                template: &JOIN_SERIAL,
                constants: Named::new(),
                indices: named![
                    rows,
                    tile_rows,
                    tile_columns,
                    tiles_across,
                    across_magic = Magic(tiles_across)
                ],
                packing: Packing::new(&job.graph, &space, target, (space.rank() - 1, 1), None),
                groups: rows.div_ceil(tile_rows) * tiles_across,
                group_size: 1,
                status_tiles: None,
            };
            (space, draft)
        } else {
            let (mut space, last) = split_off_fastest_axis(&job);
            space.inner.push(last);
            let draft = Draft { template: &JOIN, ..draft_rows(&job, &space, target) };
            (space, draft)
        };
        draft.constants.extend(named![parts = job.graph.pointers.len()]);
        draft
            .indices
            .extend(named![joined_length = self.row_len, joined_magic = Magic(self.row_len)]);
        Ok(draft.finish(job, &space, target))
    }
}
