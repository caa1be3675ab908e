//! Fourier transforms of the lines along one axis, for lines that fit on the chip.
//!
//! A kernel runs a *chain* of up to four transforms of the same length: two of a user's, each of which Bluestein's
//! method may double. Each has a prologue, which is elementwise work that gives its input from memory and from the
//! previous transform's result. An epilogue stores the last result. Every transform is complex, forward and unscaled:
//! the caller writes the other kinds as prologues and epilogues.
//!
//! A transform is a few passes of Stockham's algorithm, which needs no bit reversal. `Pass` has the indices of a
//! pass, `teams.cl` the kernel for GPUs, and `lanes.cl` that for CPUs. Read `emit/operands.cl` before either template.
//!
//! # Four-step twiddles
//!
//! The caller transforms a longer line by the four-step algorithm, with a launch for each factor of the length. Each
//! launch but the first must multiply point `n` of its input by the twiddle `W^(K n)`. Here `K` is the line's
//! [frequency](FOUR_STEP_FREQUENCY) in the transforms of `M` points that earlier launches have made, and
//! `W = exp(-2πi / (M · len))`.
//!
//! That would be a look-up for each point. But let `R[p]` be the product of the radices after the kernel's pass `p`,
//! which is that pass's `remaining`, and `j[p]` a point's place in its butterfly there. Then `n = Σ j[p] R[p]`, so
//! `W^(K n) = Π (W^(K R[p]))^j[p]`. The kernel therefore multiplies each pass's own twiddle by `W^(K R[p])`, which
//! takes only a few look-ups for each pass.

mod butterflies;
mod lanes;
mod radices;
mod tables;
mod teams;

pub use radices::{Radices, factors, is_smooth, next_fast_len};
pub use tables::{Bluestein, Table, TwoLevelTable};

use crate::ir::{Graph, OUTPUT, Op, Root, StateVariable, Type, Variable, Yield};
use crate::plan::key::{Constant, Named, Template, named};
use crate::plan::space::{Space, Traversal};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};
use radices::{Pass, RadixOrder};

/// The complex input of each transform of a chain, at a point. A graph has the first few.
pub static PROLOGUES: [Root; 4] = [
    Root { name: "prologue0", yields: Yield::Value },
    Root { name: "prologue1", yields: Yield::Value },
    Root { name: "prologue2", yields: Yield::Value },
    Root { name: "prologue3", yields: Yield::Value },
];
/// The address of [`Table::Twiddles`].
pub static TWIDDLE_TABLE: Root = Root { name: "twiddle_table", yields: Yield::Value };
/// With four-step twiddles: each line's frequency `K`, an index below `M`.
pub static FOUR_STEP_FREQUENCY: Root = Root { name: "four_step_frequency", yields: Yield::Value };
/// With four-step twiddles: the address of the [`Table::TwoLevel`] that has the powers of `W`.
pub static FOUR_STEP_TABLE: Root = Root { name: "four_step_table", yields: Yield::Value };

/// For later prologues and the epilogue: the previous transform's result, with the fields [`HERE`] and [`OPPOSITE`].
pub static SPECTRUM: StateVariable = StateVariable { name: "spectrum" };
/// The field with the result at the point's own frequency.
pub const HERE: u8 = 0;
/// The field with the result at the negative of that frequency. On a GPU it costs an exchange through local memory.
pub const OPPOSITE: u8 = 1;
/// For prologues and the epilogue: whether the point is its line's first.
pub static IS_FIRST: Variable = Variable { name: "is_first", ty: Type::Bool };

static TEAMS: Template = Template {
    name: "transform",
    text: concat!(
        include_str!("fused.cl"),
        include_str!("butterflies.cl"),
        include_str!("twiddles.cl"),
        include_str!("teams.cl")
    ),
};
static LANES: Template = Template {
    name: "transform",
    text: concat!(
        include_str!("fused.cl"),
        include_str!("butterflies.cl"),
        include_str!("twiddles.cl"),
        include_str!("lanes.cl")
    ),
};

/// The request. Lines that do not fit on the chip are declined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    /// The axis along a line.
    pub axis: usize,
    /// The length of a line, and the radices of the passes over it.
    pub radices: Radices,
    /// The table of the first transform's four-step twiddles, if it has those.
    pub four_step_table: Option<TwoLevelTable>,
}

/// The longest lines that fit on the chip, in points.
#[derive(Clone, Copy, Debug)]
pub struct LongestLines {
    /// A line of up to this length fits however it lies in memory.
    pub in_any_layout: usize,
    /// A longer line than this never fits.
    pub at_best: usize,
}

impl Transform {
    /// The longest lines of a complex type that one launch can transform.
    pub fn longest(ty: Type, target: &Target) -> LongestLines {
        if target.is_cpu() { lanes::longest(ty, target) } else { teams::longest(ty, target) }
    }

    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let space = job.space(AxisSet::only(self.axis), Traversal::RowMajor, job.leader());
        let space = space.with_outer_axis();
        let chain = Chain::new(&job.graph, &space, self);
        let plan = if target.is_cpu() { lanes::plan } else { teams::plan };
        plan(job.clone(), &chain, target).ok_or(MultiPass::Decline)
    }
}

/// What both planners know of a job.
struct Chain<'a> {
    request: Transform,
    graph: &'a Graph,
    space: &'a Space,
    /// The complex type.
    ty: Type,
    /// Each transform's prologue, and then the epilogue. So transform `t` is between roots `t` and `t + 1`.
    roots: Vec<&'static Root>,
}

impl<'a> Chain<'a> {
    fn new(graph: &'a Graph, space: &'a Space, request: Transform) -> Self {
        let prologues = PROLOGUES.iter().take_while(|prologue| !graph.root(prologue).is_empty());
        let roots = prologues.chain([&OUTPUT]).collect();
        let ty = graph.types(&PROLOGUES[0]).next().expect("a chain has a first prologue");
        Self { request, graph, space, ty, roots }
    }

    /// The passes of each transform. The order of the radices alternates, so that one transform ends with the radix
    /// that the next begins with. A work-item then already holds the points that it needs, and no exchange comes
    /// between, unless the next prologue reads [`OPPOSITE`].
    fn transforms(&self) -> impl Iterator<Item = Vec<Pass>> {
        let orders = RadixOrder::BOTH.into_iter().cycle().take(self.roots.len() - 1);
        orders.map(|order| self.request.radices.passes(order))
    }

    fn reads_opposite(&self, root: &Root) -> bool {
        self.graph.nodes_of(root).any(|node| node.op == Op::StateField(&SPECTRUM, OPPOSITE))
    }

    /// The constants that both templates have. A planner adds its own to each transform and to each pass, and is given the
    /// transform's number for that.
    fn constants(
        &self,
        lanes: usize,
        of_transform: impl Fn(usize) -> Named<Constant>,
        of_pass: impl Fn(usize, &Pass) -> Named<Constant>,
    ) -> Named<Constant> {
        let transform = |(number, passes): (usize, Vec<Pass>)| {
            let pass = |(within, pass): (usize, &Pass)| {
                let Pass { radix, sub_len, butterflies, table_start } = *pass;
                let mut fields = named![
                    // Passes are numbered through the whole chain.
                    number = number * passes.len() + within,
                    radix,
                    sub_len,
                    butterflies,
                    table_start,
                    remaining = pass.remaining(),
                    binary_powers = pass.binary_powers(),
                ];
                fields.extend(of_pass(number, pass));
                Constant::Fields(fields)
            };
            let mut fields = named![
                number,
                has_four_step_twiddles = number == 0 && self.request.four_step_table.is_some(),
                passes = Constant::List(passes.iter().enumerate().map(pass).collect()),
            ];
            fields.extend(of_transform(number));
            Constant::Fields(fields)
        };
        named![
            length = self.request.radices.line_len(),
            value_type = self.ty.c_name(),
            scalar_type = self.ty.real().c_name(),
            // The suffix of a literal.
            f = if self.ty.needs_fp64() { "" } else { "f" },
            lanes,
            butterflies = butterflies::butterflies(self.request.radices),
            transforms = Constant::List(self.transforms().enumerate().map(transform).collect()),
        ]
    }

    /// The [`fine_bits`](TwoLevelTable::fine_bits) of any table of four-step twiddles.
    fn fine_bits(&self) -> usize {
        self.request.four_step_table.map_or(0, |table| table.fine_bits() as usize)
    }
}
