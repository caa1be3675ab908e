//! Solves tridiagonal systems along one axis of a job. The other axes number the systems.
//!
//! Elimination gives each system a work-item. A GPU would be nearly idle with a few long systems, so it tries cyclic
//! reduction first, and then eliminates only those that [`REPORT`](super::REPORT) has said are in doubt. Both run the
//! [`OUTPUT`](crate::ir::OUTPUT) for each element of the solution.

use super::number_constants;
use crate::ir::{Root, Yield};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Traversal, points};
use crate::plan::tuning::max_unroll;
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};

/// A row's elements below, on and above the diagonal, and its right-hand side.
pub static ROW: [Root; 4] = [
    Root { name: "below", yields: Yield::Value },
    Root { name: "on", yields: Yield::Value },
    Root { name: "above", yields: Yield::Value },
    Root { name: "side", yields: Yield::Value },
];
/// For elimination: whether to solve a system. Without this, it solves all of them.
pub static WANTED: Root = Root { name: "wanted", yields: Yield::Value };

macro_rules! template {
    ($name:literal, $file:literal) => {
        Template {
            name: $name,
            text: concat!(
                include_str!("../numbers.cl"),
                include_str!("rows.cl"),
                include_str!($file)
            ),
        }
    };
}

static ELIMINATION: Template = template!("tridiagonal_elimination", "elimination.cl");
static REDUCTION: Template = template!("tridiagonal_reduction", "reduction.cl");

/// There are often few systems, and small work-groups spread them over a GPU.
const GROUP_SIZE: usize = 64;
/// The rows that a GPU's work-item loads at once.
const IN_FLIGHT: usize = 8;
/// The relations that a work-item of cyclic reduction joins, and the numbers in a node of its scratch array.
const FAN_IN: usize = 8;
const NODE_LEN: usize = 12;
/// Cyclic reduction pays for systems of at least this length, if each compute unit has no more than this many.
const SHORTEST_REDUCED: usize = 512;
const MOST_REDUCED_PER_UNIT: usize = 16;

/// The request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SolveTridiagonal {
    axis: usize,
    method: Method,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Method {
    Eliminate,
    /// Joins the relations of a level of cyclic reduction.
    Join(usize),
    /// Finds the unknowns of a level, from those of the next.
    Substitute(usize),
}

/// The number of relations at each level of cyclic reduction that has several.
fn levels(length: usize) -> Vec<usize> {
    let all = std::iter::successors(Some(length), |relations| Some(relations.div_ceil(FAN_IN)));
    all.take_while(|&relations| relations > 1).collect()
}

/// Where a level's nodes start. The first level has none.
fn first_node(levels: &[usize], level: usize) -> usize {
    levels[..level].iter().skip(1).map(|relations| relations + 1).sum()
}

impl SolveTridiagonal {
    /// The one launch of elimination.
    pub fn elimination(axis: usize) -> Self {
        Self { axis, method: Method::Eliminate }
    }

    /// The launches of cyclic reduction for the systems along an axis of a shape, or none if it would not pay.
    pub fn reduction(shape: &[usize], axis: usize, target: &Target) -> Vec<Self> {
        let systems = shape.iter().product::<usize>() / shape[axis];
        if target.is_cpu()
            || shape[axis] < SHORTEST_REDUCED
            || systems > MOST_REDUCED_PER_UNIT * target.compute_units
        {
            return Vec::new();
        }
        let levels = levels(shape[axis]).len();
        let up = (0..levels - 1).map(Method::Join);
        up.chain((0..levels).rev().map(Method::Substitute))
            .map(|method| Self { axis, method })
            .collect()
    }

    /// The numbers of [`SCRATCH`](super::SCRATCH) that each system needs.
    pub fn scratch_len(&self, length: usize) -> usize {
        let levels = levels(length);
        match self.method {
            Method::Eliminate => 4 * length,
            _ => NODE_LEN * first_node(&levels, levels.len()),
        }
    }

    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let space = job.space(AxisSet::only(self.axis), Traversal::RowMajor, job.leader());
        let space = space.with_outer_axis();
        let (systems, length) = (points(&space.outer), points(&space.inner));
        let ty = job.graph.types(&ROW[0]).next().expect("a row has elements");
        let (mut constants, mut indices) = (number_constants(ty, 1), named![systems, length]);
        let system_step = self.scratch_len(length);

        let (template, items) = match self.method {
            Method::Eliminate => {
                constants.append(&mut named![
                    in_flight =
                        if target.is_cpu() { 1 } else { IN_FLIGHT.min(max_unroll(&job.graph)) }
                ]);
                // On a GPU, neighbouring systems' factors are interleaved so that their accesses coalesce.
                indices.append(&mut match target.is_cpu() {
                    true => named![system_step, factor_step = 1],
                    false => named![system_step = 1, factor_step = systems],
                });
                (&ELIMINATION, systems)
            }
            Method::Join(level) | Method::Substitute(level) => {
                let levels = levels(length);
                let joined_relations = levels[level].div_ceil(FAN_IN);
                constants.append(&mut named![fan_in = FAN_IN, node_len = NODE_LEN]);
                indices.append(&mut named![
                    system_step,
                    relations = levels[level],
                    joined_relations,
                    joined_magic = Magic(joined_relations),
                    level_at = first_node(&levels, level),
                    next_level_at = first_node(&levels, level + 1),
                    is_first_level = usize::from(level == 0),
                    substitutes = usize::from(self.method == Method::Substitute(level))
                ]);
                (&REDUCTION, systems * joined_relations)
            }
        };
        let group_size = target.group_size(GROUP_SIZE, 0);
        let draft = Draft {
            template,
            constants,
            indices,
            packing: Packing::none(&job.graph),
            groups: items.div_ceil(group_size),
            group_size,
            status_tiles: None,
        };
        Ok(draft.finish_as(16 * systems * length, job, &space, target))
    }
}
