//! The steps of large factorisations that are not matrix products. `array/src/engine/dense` puts them together.
//!
//! A job's axes are the batch. Each root is the address of a matrix or a vector that may be written, and a matrix's rows
//! are contiguous. An algorithm that needs all of a matrix's work-groups to finish one *phase* before any starts the next
//! takes a launch for each, unless the matrix has only one work-group, or work-groups can wait for each other.

mod condense;
mod merge;
mod panels;

pub use condense::{Condense, Symmetry};
pub use merge::{Merge, MergeResults};
pub use panels::{FactorPanel, PANEL_WIDTH, Panel, SwapRows};

use super::number_constants;
use crate::ir::{Root, Yield};
use crate::plan::draft::{Draft, Index, Index::Magic};
use crate::plan::key::{Constant, Named, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Traversal, points};
use crate::plan::{AxisSet, Job, Plan, Target};
use std::ops::Range;

/// The first of a launch's phases and the one after its last, as indices.
pub static PHASES: Root = Root { name: "phases", yields: Yield::State };
/// The matrix that a kernel works on.
pub static MATRIX: Root = Root { name: "matrix", yields: Yield::Value };
/// Like [`SCRATCH`](super::SCRATCH), for `i32`.
pub static INTEGER_SCRATCH: Root = Root { name: "integer_scratch", yields: Yield::Value };
/// For each column of a panel, how far under that column's own row the row is that it is swapped with, as `i32`.
pub static PIVOTS: Root = Root { name: "pivots", yields: Yield::Value };
/// The square block of R that a panel's QR factorisation writes the upper triangle of.
pub static TRIANGLE: Root = Root { name: "triangle", yields: Yield::Value };
/// The first element of the vector `v` of each reflector `I - tau v v^H`.
pub static HEADS: Root = Root { name: "heads", yields: Yield::Value };
/// Each reflector's `tau`.
pub static TAUS: Root = Root { name: "taus", yields: Yield::Value };
/// The real diagonal of a tridiagonal matrix.
pub static DIAGONAL: Root = Root { name: "diagonal", yields: Yield::Value };
/// The real elements beside that diagonal, each of which links two rows.
pub static LINKS: Root = Root { name: "links", yields: Yield::Value };
/// The eigenvalues of a merge's halves, which become those of the whole.
pub static VALUES: Root = Root { name: "values", yields: Yield::Value };
/// The matrix that takes the eigenvectors of a merge's halves to those of the whole.
pub static MIXING: Root = Root { name: "mixing", yields: Yield::Value };

/// For a launch whose work-groups wait for each other between phases: [`COUNTERS_LEN`] zeros of `u64`, which the batch shares.
pub static COUNTERS: Root = Root { name: "counters", yields: Yield::Value };
/// The first and the last are used, so that they are in different cache lines.
pub const COUNTERS_LEN: usize = 17;

/// One launch of an algorithm that has phases.
#[derive(Clone, Debug)]
pub struct Phases<R> {
    /// What to ask the planner for.
    pub request: R,
    /// The values of [`PHASES`].
    pub range: Range<usize>,
}

/// The work-groups that keep a compute unit busy.
const GROUPS_PER_UNIT: usize = 6;
/// With this many work-groups for each of a phase's tasks, those are drawn before the phase before has finished.
const SPARE_FACTOR: usize = 2;
/// The elements that a GPU's work-item loads at once.
const IN_FLIGHT: usize = 8;

/// The most work-groups that are worth giving to each matrix of a batch.
fn most_chunks(batch: usize, target: &Target) -> usize {
    (GROUPS_PER_UNIT * target.compute_units / batch).max(1)
}

/// A launch for each of some phases if a matrix has several chunks, and otherwise one for them all.
fn in_phases<R: Copy>(request: R, chunks: usize, phases: usize) -> Vec<Phases<R>> {
    let each = if chunks > 1 { 1 } else { phases };
    (0..phases).step_by(each).map(|first| Phases { request, range: first..first + each }).collect()
}

macro_rules! template {
    ($name:literal, $($file:literal),+) => {
        crate::plan::key::Template {
            name: $name,
            text: concat!(
                include_str!("../numbers.cl"),
                include_str!("../teams.cl"),
                include_str!("operands.cl"),
                $(include_str!($file),)+
                include_str!("entry.cl"),
            ),
        }
    };
}

use template;

/// A planner's decisions about one matrix.
struct ForEachMatrix {
    template: &'static Template,
    constants: Named<Constant>,
    indices: Named<Index>,
    /// Its work-groups.
    chunks: usize,
    group_size: usize,
    /// The points of elementwise work that would take as long.
    work: usize,
}

impl ForEachMatrix {
    fn finish(mut self, mut job: Job, target: &Target) -> Plan {
        let space = job.space(AxisSet::default(), Traversal::RowMajor, None).with_outer_axis();
        let (batch, chunks) = (points(&space.outer), self.chunks);
        let ty = job.graph.types(&MATRIX).next().expect("there is a matrix");
        self.constants.append(&mut number_constants(ty, 1));
        let in_flight = if target.is_cpu() { 1 } else { IN_FLIGHT };
        self.constants.append(&mut named![in_flight, teams_span_subgroups = true]);
        self.indices.append(&mut named![chunks, chunks_magic = Magic(chunks)]);
        let mut groups = batch * chunks;
        if !job.graph.root(&COUNTERS).is_empty() {
            self.constants.append(&mut named![counters_len = COUNTERS_LEN]);
            self.indices
                .append(&mut named![phase_tasks = groups, phase_tasks_magic = Magic(groups)]);
            groups = (SPARE_FACTOR * groups).min(most_chunks(1, target));
        }
        let draft = Draft {
            template: self.template,
            constants: self.constants,
            indices: self.indices,
            packing: Packing::none(&job.graph),
            groups,
            group_size: self.group_size,
            status_tiles: None,
        };
        // A CPU's compiler sees that elements are contiguous only through indices as wide as its addresses.
        job.reach = if target.is_cpu() { u64::MAX } else { job.reach.max(draft.groups as u64) };
        draft.finish_as(batch * self.work, job, &space, target)
    }
}
