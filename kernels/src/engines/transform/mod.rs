//! Fourier transforms of the lines along one axis, each of which stays on the chip.
//!
//! A kernel is a chain: the first link gives each point's value, each later one makes new values of the transform
//! before it, and the output takes the last transform. All are forward and unscaled, since a link can conjugate and
//! scale. Each goes by Stockham's passes, which leave the points in order.
//!
//! A longer line is cut into factors by the caller. The transforms along each factor but the first are then *twisted*:
//! point `k` of a line's result is its spectrum at the frequency `k + twist / span`.

mod butterflies;
mod lanes;
mod radices;
mod tables;
mod teams;

pub use radices::{Radices, factors, is_smooth, next_fast_len};
pub use tables::{Chirp, Circle, Table};

use crate::ir::{Graph, OUTPUT, Op, Root, StateVariable, Type, Variable, Yield};
use crate::plan::key::{Constant, Named, Template, named};
use crate::plan::space::{Space, Traversal};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};
use radices::Pass;

macro_rules! links {
    ($($number:literal)*) => { [$(Root { name: concat!("link", $number), yields: Yield::Value }),*] };
}

/// The complex value at a point that each transform starts from. A graph has the first few.
pub static LINKS: [Root; 4] = links!(0 1 2 3);
/// The address of [`Table::Twiddles`].
pub static TWIDDLES: Root = Root { name: "twiddles", yields: Yield::Value };
/// If the first transform is twisted: each line's twist, an index below the span.
pub static TWIST: Root = Root { name: "twist", yields: Yield::Value };
/// With a twist: the address of the [`Table::Circle`] of the span times the length.
pub static CIRCLE: Root = Root { name: "circle", yields: Yield::Value };

/// For later links and for the output: the transform before, with the fields [`HERE`] and [`OPPOSITE`].
pub static SPECTRUM: StateVariable = StateVariable { name: "spectrum" };
/// The field that has the point's own frequency.
pub const HERE: u8 = 0;
/// The field that has its negative, which costs an exchange.
pub const OPPOSITE: u8 = 1;
/// For links and the output: whether the point is its line's first.
pub static IS_FIRST: Variable = Variable { name: "is_first", ty: Type::Bool };

static TEAMS: Template = Template {
    name: "transform",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("butterflies.cl"),
        include_str!("teams.cl")
    ),
};
static LANES: Template = Template {
    name: "transform",
    text: concat!(
        include_str!("roots.cl"),
        include_str!("butterflies.cl"),
        include_str!("lanes.cl")
    ),
};

/// The request. Lines that do not fit on the chip are declined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    /// The axis along a line.
    pub axis: usize,
    /// The passes over a line.
    pub radices: Radices,
    /// The circle of a twisted transform.
    pub circle: Option<Circle>,
}

impl Transform {
    /// The longest line of a complex type that fits on the chip however it lies in memory, and the longest that might.
    pub fn longest(ty: Type, target: &Target) -> [usize; 2] {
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

/// What both shapes of kernel know of a job.
struct Chain<'a> {
    request: Transform,
    graph: &'a Graph,
    space: &'a Space,
    /// The complex type.
    ty: Type,
    /// The links, and then the output.
    roots: Vec<&'static Root>,
}

impl<'a> Chain<'a> {
    fn new(graph: &'a Graph, space: &'a Space, request: Transform) -> Self {
        let links = LINKS.iter().take_while(|link| !graph.root(link).is_empty());
        let roots = links.chain([&OUTPUT]).collect();
        let ty = graph.types(&LINKS[0]).next().expect("a chain has a first link");
        Self { request, graph, space, ty, roots }
    }

    /// The passes of each transform. Every other one takes its radices backwards, so that a work-item's last
    /// butterflies of one are its first of the next.
    fn transforms(&self) -> impl Iterator<Item = Vec<Pass>> {
        (0..self.roots.len() - 1).map(|number| self.request.radices.passes(number % 2 == 1))
    }

    fn reads_opposite(&self, root: &Root) -> bool {
        self.graph.nodes_of(root).any(|node| node.op == Op::StateField(&SPECTRUM, OPPOSITE))
    }

    /// The constants of `roots.cl` and `butterflies.cl`, and `transforms`, given more of each pass's.
    fn constants(
        &self,
        lanes: usize,
        own: impl Fn(usize, &Pass) -> Named<Constant>,
    ) -> Named<Constant> {
        let transform = |(number, passes): (usize, Vec<Pass>)| {
            let is_twisted = number == 0 && self.request.circle.is_some();
            let pass = |pass: &Pass| {
                let Pass { radix, done, butterflies, table } = *pass;
                let mut fields = named![radix, done, butterflies, table, is_twisted];
                fields.append(&mut own(number, pass));
                Constant::Fields(fields)
            };
            Constant::List(passes.iter().map(pass).collect())
        };
        named![
            length = self.request.radices.line_len(),
            value_type = self.ty.c_name(),
            scalar_type = self.ty.real().c_name(),
            literal = if self.ty.needs_fp64() { "" } else { "f" },
            lanes,
            butterflies = butterflies::butterflies(self.request.radices),
            transforms = Constant::List(self.transforms().enumerate().map(transform).collect()),
        ]
    }

    /// The bits of an index into the circle that its fine part takes.
    fn fine_bits(&self) -> usize {
        self.request.circle.map_or(0, |circle| circle.fine_bits() as usize)
    }
}
