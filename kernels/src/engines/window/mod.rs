//! Reductions whose results share their inputs: over windows that overlap, over all pairs of two sets, and tiny products.
//!
//! A work-group stages a tile with its halo in local memory, so any prologue runs once for each
//! element. A work-item's *task* is a block of neighbouring results, which it computes in registers. The planner of the
//! `reduce` engine tries this engine first, so a graph has a reduction's roots and variables, and may have those
//! declared here too.
//!
//! | Core | Computes |
//! | --- | --- |
//! | `direct.cl` | Filters, pooling, all pairs and thin products, by folding every point of each window |
//! | `rolling.cl` | Rolling statistics, at a cost that does not depend on the window's length |
//! | `gathering.cl` | Small medians, by a sorting network over each window |

mod blocking;
mod slides;

pub use blocking::{LONGEST_WINDOW, rolling_block};

use crate::ir::{OUTPUT, Root, StateVariable, Type, Variable, Yield};
use crate::plan::draft::Index::Magic;
use crate::plan::key::{Template, named};
use crate::plan::space::{Space, points};
use crate::plan::staging::{Accesses, Growth, Launch, Staged, Staging};
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::{AxisSet, Grouping, Job, MultiPass, Plan, Target};
use blocking::{Blocking, Core};

/// An optional fast path, such as a bare multiply-add where the full state also guards against overflow. It gives the
/// first field of the state [`LEFT`](crate::ir::LEFT) with one more point folded in, and starts from zero.
pub static QUICK_STEP: Root = Root { name: "quick_step", yields: Yield::Value };
/// Whether the total of [`QUICK_STEP`], in [`LEFT`](crate::ir::LEFT), is the right state when its other fields are
/// zero. If not, the window is folded again with the input and the operator.
pub static IS_FINAL: Root = Root { name: "is_final", yields: Yield::Value };

/// For [`FoldWindows::Long`]: the state of the last points of each window. The input has the state of the first points.
pub static FAR: Root = Root { name: "far", yields: Yield::State };
/// For [`FoldWindows::Long`]: the fold of the whole blocks of points that all the windows of block number [`BLOCK`]
/// hold.
pub static MIDDLE: Root = Root { name: "middle", yields: Yield::State };
/// For [`MIDDLE`]: the number of a block of results along their axis.
pub static BLOCK: Variable = Variable { name: "block", ty: Type::Index };

/// For [`FoldWindows::Picked`]: the total, of one field like the input.
pub static PICK: Root = Root { name: "pick", yields: Yield::State };
/// For [`PICK`]: a field for each point of the window, in any order.
pub static POINTS: StateVariable = StateVariable { name: "points" };

macro_rules! template {
    ($name:literal, $core:literal) => {
        Template {
            name: $name,
            text: concat!(include_str!("roots.cl"), include_str!($core), include_str!("window.cl")),
        }
    };
}

static DIRECT: Template = template!("fold_windows", "direct.cl");
static STREAMING: Template = template!("fold_pairs", "direct.cl");
static ROLLING: Template = template!("roll_windows", "rolling.cl");
static GATHERING: Template = template!("pick_in_windows", "gathering.cl");

/// The most tasks that a walk over a tile can number.
const MOST_TASKS: usize = u16::MAX as usize;
/// With fewer tasks in a tile, the `reduce` engine's team for each result is quicker.
const FEWEST_TASKS: usize = 2 * SUBGROUP_SIZE;
/// The work-groups that all pairs are cut into for each compute unit, so that all finish at about the same time.
const GROUPS_PER_UNIT: usize = 8;
/// The most tiles whose totals a work-item folds one after another.
const LONGEST_CHAIN: usize = 128;

/// The request for what only this engine does. It is declined if the windows do not suit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FoldWindows {
    /// Windows that are too long for a tile, and one point apart. The job's are only [`rolling_block`] long.
    Long {
        /// The axis that numbers them.
        across: usize,
        /// The axis within each.
        within: usize,
        /// The points between the whole blocks of a window and its end.
        remainder: usize,
    },
    /// A function of each window's points that is no fold, such as their median.
    Picked {
        /// The axes within each.
        axes: AxisSet,
    },
}

impl FoldWindows {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let axes = match self {
            Self::Long { within, .. } => AxisSet::only(within),
            Self::Picked { axes } => axes,
        };
        plan(&job, &slides::space(&job, axes, true), Some(self), None, target)
            .unwrap_or(Err(MultiPass::Decline))
    }
}

/// The plan for a reduction along some axes, if the reduction suits this engine. In a pass of a split reduction,
/// `chunk_len` is the length of a chunk.
pub(super) fn try_reduce(
    job: &Job,
    axes: AxisSet,
    (commutative, chunk_len): (bool, Option<usize>),
    target: &Target,
) -> Option<Result<Plan, MultiPass>> {
    target.is_worth_staging(points(&job.axes)).then_some(())?;
    plan(job, &slides::space(job, axes, commutative), None, chunk_len, target)
}

fn plan(
    job: &Job,
    space: &Space,
    request: Option<FoldWindows>,
    chunk_len: Option<usize>,
    target: &Target,
) -> Option<Result<Plan, MultiPass>> {
    let slides = slides::find(&job.graph, space);
    let staging = Staging::new(&job.graph, space, &slides, |value| value.uses > 1.0)?;
    let blocking = Blocking::choose(job, space, (&staging, &slides), request, target)?;
    let streams_tiles = blocking.core == Core::Streaming;
    if chunk_len.is_some_and(|len| !streams_tiles || len % blocking.window_len != 0) {
        return None;
    }

    let group_size = target.group_size(blocking.group_size(&job.graph), 0);
    let (local_bytes, last) = (target.staging_bytes(), space.rank() - 1);
    let tasks = |tile: &[usize]| tile[..space.outer.len()].iter().product::<usize>() / blocking.len;
    let most_tasks = if streams_tiles { group_size } else { MOST_TASKS };
    let window_rows = points(&space.inner[..space.inner.len() - 1]);
    let mut growth = Growth {
        start: staging.extents(),
        grains: (0..space.rank()).map(|axis| (axis < space.outer.len()).then_some(1)).collect(),
        local_bytes,
        fewest_points: group_size * blocking.len * window_rows * blocking.window_len,
        surcharge: &|tile| (tasks(tile) <= most_tasks).then_some(0.0),
    };
    growth.start[..space.outer.len()].fill(1);
    (growth.start[blocking.axis], growth.start[last]) = (blocking.len, blocking.window_len);
    growth.grains[blocking.axis] = Some(blocking.len);
    let tile = staging.best_tile(growth, target)?.extents;
    if request.is_none() && !target.is_cpu() && tasks(&tile) < FEWEST_TASKS {
        return None;
    }

    let mut order = staging.memory_order();
    order.retain(|&axis| axis < space.outer.len());
    let accesses = Accesses { lanes: blocking.lanes(&tile, &order), reads: blocking.reads(space) };
    let buffers = staging.buffers(&tile, local_bytes, &accesses, target);
    let mut staged =
        staging.stage(job, &tile, (&buffers, 0), &[&[last], &order[..]].concat(), group_size);
    blocking.describe(&mut staged, space, &order, target);
    staged.indices.extend(named![tile_blocks = tile[blocking.axis] / blocking.len]);
    let groups = match streams_tiles {
        true => match stream(&mut staged, last, blocking.window_len, chunk_len, target) {
            Ok(groups) => groups,
            Err(multi_pass) => return Some(Err(multi_pass)),
        },
        false => staged.tiles(),
    };
    let has_effects = staged.graph().nodes_of(&OUTPUT).any(|node| node.op.uses_pointer());
    staged.constants.extend(named![streams_tiles, has_effects]);
    let template = match blocking.core {
        Core::Direct => &DIRECT,
        Core::Streaming => &STREAMING,
        Core::Rolling { .. } => &ROLLING,
        Core::Gathering => &GATHERING,
    };
    let inner_axis = if target.is_cpu() { blocking.axis } else { last };
    let launch = Launch { template, inner_axis, groups, local_bytes, status_tiles: None };
    staged.finish(launch, target).map(Ok)
}

/// Shares the tiles along the folded axis among work-groups, and gives the number of work-groups. A tile has `tile_len`
/// points along that axis. If the results alone cannot fill the device, the plan is split into two passes.
fn stream(
    staged: &mut Staged,
    axis: usize,
    tile_len: usize,
    chunk_len: Option<usize>,
    target: &Target,
) -> Result<usize, MultiPass> {
    let row_tiles = staged.tiles_along(axis);
    let share = staged.tiles().div_ceil(GROUPS_PER_UNIT * target.compute_units).min(LONGEST_CHAIN);
    let chunk_tiles = match chunk_len {
        Some(len) => len / tile_len,
        None if row_tiles <= 2 * share => row_tiles,
        None => {
            return Err(MultiPass::Split {
                chunk_len: share * tile_len,
                grouping: Grouping::ByChunk,
            });
        }
    };
    let chunks = row_tiles.div_ceil(chunk_tiles);
    let last_window_length = tile_len - staged.shortfall(axis).unwrap_or(0);
    staged.indices.extend(named![
        row_tiles,
        chunk_tiles,
        chunks,
        chunks_magic = Magic(chunks),
        last_window_length
    ]);
    Ok(staged.tiles() / row_tiles * chunks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::COMBINE;
    use crate::plan::KernelShape::{Cpu, Gpu, Portable};
    use crate::plan::testing::{job, target};

    /// A fold of a million windows of some size, which start `step` apart.
    fn windows(size: i64, step: i64, target: &Target) -> Option<Plan> {
        let mut job = job(&[(1 << 20, [step, 1]), (size, [1, 0])]);
        job.graph.roots.push((&COMBINE, [0][..].into()));
        try_reduce(&job, AxisSet::only(1), (true, None), target).map(Result::unwrap)
    }

    #[test]
    fn the_core_follows_from_the_size_and_the_step_of_the_windows() {
        for shape in [Gpu, Portable, Cpu] {
            let core = |size, step| Some(windows(size, step, &target(shape))?.key.template.name);
            assert_eq!(core(15, 1), Some("fold_windows"));
            assert_eq!(core(16, 1), Some("roll_windows"));
            assert_eq!(core(LONGEST_WINDOW as i64, 1), Some("roll_windows"));
            assert_eq!(core(16, 2), Some("fold_windows"));
            assert_eq!(core(16, 16), None, "these windows share nothing");
        }
    }

    #[test]
    fn a_tile_and_its_halo_fit_in_local_memory() {
        let target = target(Gpu);
        for (size, step) in (2..=LONGEST_WINDOW as i64).map(|size| (size, 1 + size % 3 / 2)) {
            let plan = windows(size.max(step + 1), step, &target).unwrap();
            assert!(plan.launch.local_bytes <= target.staging_bytes(), "{size}");
            assert!(plan.groups() >= target.compute_units, "{size}");
        }
    }
}
