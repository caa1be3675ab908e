//! Factorises matrices that fit in local memory, many to a work-group if they are tiny.
//!
//! Each algorithm is written once, for a *team* of work-items that share a matrix. On a GPU a team is anything from one
//! work-item to a whole work-group. On a CPU it is one work-item, whose vectors have a small matrix in each lane. Sizes
//! are arguments, so a few kernels serve all of them.
//!
//! A job's last three axes are a matrix's rows, its columns, and its right-hand sides. Any others are the batch. Each
//! operand lies along one or two of the three, as its root says. Start reading the templates at `transfers.cl`.

mod slots;

use super::{NEAR_LARGEST, REPORT, number_constants};
use crate::ir::{Graph, Op, Root, Yield};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Constant, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Traversal, points};
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::tuning::max_unroll;
use crate::plan::{Axis, AxisSet, Job, MultiPass, Plan, Target};
use slots::{LINES_PER_ITEM, Problem, Slots, exchange_bytes};

/// An element of the matrix, along the rows and the columns.
pub static MATRIX: Root = Root { name: "matrix", yields: Yield::Value };
/// An element of the right-hand sides, along the rows and the sides.
pub static SIDES: Root = Root { name: "sides", yields: Yield::Value };
/// The output that has the matrix's shape: L, both of L and U, Q, the eigenvectors, or U.
pub static FACTOR: Root = Root { name: "factor", yields: Yield::Effects };
/// The output that has the right-hand sides' shape.
pub static SOLUTION: Root = Root { name: "solution", yields: Yield::Effects };
/// The output along the sides and the columns, of which there must be as many: R with any values under its diagonal, or
/// the transpose of V.
pub static SQUARE: Root = Root { name: "square", yields: Yield::Effects };
/// An output along the columns: eigenvalues, singular values, or numbers whose product is the determinant.
pub static VALUES: Root = Root { name: "values", yields: Yield::Effects };
/// An output along the columns: how far under its own row each step of an LU factorisation found its pivot.
pub static PIVOTS: Root = Root { name: "pivots", yields: Yield::Effects };
/// An output along the columns: the row of the matrix that each row of an LU factorisation stands for.
pub static ORDER: Root = Root { name: "order", yields: Yield::Effects };

/// The request. A matrix has no more columns than rows. The planner declines one that does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factorise {
    /// Gives the [`FACTOR`], with any values above its diagonal. Any [`SIDES`] are further rows of a panel, transposed, and so is their [`SOLUTION`].
    Cholesky,
    /// Gives the [`SOLUTION`] for some [`SIDES`], or the [`VALUES`], or the [`FACTOR`] with its [`PIVOTS`] or its [`ORDER`].
    Lu,
    /// Gives the [`SOLUTION`] for an upper triangular matrix.
    Triangular,
    /// Gives the [`FACTOR`] and the [`SQUARE`].
    Qr,
    /// Gives the [`VALUES`], and perhaps the [`FACTOR`].
    Eigh,
    /// Gives the [`VALUES`], and perhaps both the [`FACTOR`] and the [`SQUARE`].
    Svd,
}

macro_rules! template {
    ($name:literal, $($file:literal),+) => {
        &Template {
            name: $name,
            text: concat!(
                include_str!("../numbers.cl"),
                include_str!("../teams.cl"),
                include_str!("transfers.cl"),
                include_str!("lines.cl"),
                $(include_str!($file),)+
            ),
        }
    };
}

/// A job's last three axes.
#[derive(Clone, Copy, PartialEq)]
enum Along {
    Rows,
    Columns,
    Sides,
}

/// How an operand moves between global and local memory.
struct Transfer {
    root: &'static Root,
    /// The axes of its rows and of its columns.
    axes: [Along; 2],
    /// The C for the numbers of its rows and its columns in a slot.
    extents: [&'static str; 2],
}

static TRANSFERS: [Transfer; 9] = {
    use Along::{Columns, Rows, Sides};
    [
        Transfer { root: &MATRIX, axes: [Rows, Columns], extents: ["rows", "columns"] },
        Transfer { root: &SIDES, axes: [Rows, Sides], extents: ["rows", "chunk_sides"] },
        Transfer { root: &FACTOR, axes: [Rows, Columns], extents: ["rows", "columns"] },
        Transfer { root: &SOLUTION, axes: [Rows, Sides], extents: ["rows", "chunk_sides"] },
        Transfer { root: &SQUARE, axes: [Sides, Columns], extents: ["columns", "columns"] },
        Transfer { root: &VALUES, axes: [Rows, Columns], extents: ["1", "columns"] },
        Transfer { root: &PIVOTS, axes: [Rows, Columns], extents: ["1", "columns"] },
        Transfer { root: &ORDER, axes: [Rows, Columns], extents: ["1", "columns"] },
        Transfer { root: &REPORT, axes: [Rows, Columns], extents: ["1", "1"] },
    ]
};

/// Local memory leaves room for few work-items in a compute unit, so each may have the registers that this many would.
const RESIDENT_ITEMS: usize = 768;

impl Factorise {
    fn template(self) -> &'static Template {
        match self {
            Self::Cholesky => template!("small_cholesky", "cholesky.cl"),
            Self::Lu => template!("small_lu", "../pivots.cl", "substitution.cl", "lu.cl"),
            Self::Triangular => template!("small_triangular", "substitution.cl", "triangular.cl"),
            Self::Qr => template!("small_qr", "householder.cl", "qr.cl"),
            Self::Eigh => template!("small_eigh", "householder.cl", "eigh.cl"),
            Self::Svd => template!("small_svd", "householder.cl", "svd.cl"),
        }
    }

    pub(in crate::engines) fn plan(self, mut job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let (graph, first) = (&job.graph, job.axes.len() - 3);
        let own_axes = &job.axes[first..];
        let inner = AxisSet::only(first).with(first + 1).with(first + 2);
        let mut space = job.space(inner, Traversal::RowMajor, None).with_outer_axis();
        // The template moves along each of the three by itself, so none is merged and their extents do not matter.
        space.inner = own_axes.iter().map(|axis| Axis { extent: 1, ..axis.clone() }).collect();

        let extent = |axis: Along| own_axes[axis as usize].extent as usize;
        let problem = Problem {
            algorithm: self,
            ty: graph.types(&MATRIX).next().expect("there is a matrix"),
            batch: points(&space.outer),
            rows: extent(Along::Rows),
            columns: extent(Along::Columns),
            sides: if graph.root(&SIDES).is_empty() { 0 } else { extent(Along::Sides) },
        };
        let slots = Slots::new(&problem, target).ok_or(MultiPass::Decline)?;

        let used = TRANSFERS.iter().filter(|transfer| !graph.root(transfer.root).is_empty());
        let transfers = used.clone().map(|transfer| transfer.constants(graph, &slots));
        let is_column_major = used.map(|transfer| transfer.is_column_major(graph, own_axes));
        let column_major_operands: usize =
            is_column_major.enumerate().map(|(bit, is_set)| usize::from(is_set) << bit).sum();

        let declared_bytes = slots.declared_bytes(target);
        let mut constants = number_constants(problem.ty, slots.lanes);
        constants.append(&mut named![
            transfers = Constant::List(transfers.collect()),
            near_largest = Constant::Real(NEAR_LARGEST.to_bits()),
            teams_span_subgroups = slots.team_size > SUBGROUP_SIZE,
            resident_groups = RESIDENT_ITEMS.div_ceil(slots.group_size),
            in_flight = slots.in_flight(),
            lines_per_item = LINES_PER_ITEM,
            exchange_bytes = exchange_bytes(slots.group_size),
            local_bytes = declared_bytes,
            exact_architecture = target.needs_exact_architecture(declared_bytes)
        ]);
        let chunks = problem.sides.div_ceil(slots.chunk_sides.max(1)).max(1);
        let units = problem.batch * chunks;
        let draft = Draft {
            template: self.template(),
            constants,
            indices: named![
                rows = problem.rows,
                columns = problem.columns,
                sides = problem.sides,
                chunk_sides = slots.chunk_sides,
                chunks,
                chunks_magic = Magic(chunks),
                units,
                teams = slots.teams(),
                team_size = slots.team_size,
                pitch = slots.slot.pitch,
                vectors_at = slots.slot.vectors_at,
                status_at = slots.slot.status_at,
                slot_len = slots.slot_len,
                column_major_operands
            ],
            packing: Packing::none(graph),
            groups: units.div_ceil(slots.teams() * slots.lanes),
            group_size: slots.group_size,
            status_tiles: None,
        };
        // A CPU's compiler sees that elements are contiguous only through indices as wide as its addresses.
        job.reach = if target.is_cpu() { u64::MAX } else { job.reach.max(units as u64) };
        let work = units * slots.slot.vectors_at * problem.columns;
        let plan = draft.finish_as(work, job, &space, target);
        Ok(if target.is_cpu() {
            plan
        } else {
            plan.with_local_memory(slots.local_bytes.max(declared_bytes), target)
        })
    }
}

impl Transfer {
    fn is_input(&self) -> bool {
        self.root.yields == Yield::Value
    }

    /// The streams that its root stores to.
    fn written(&self, graph: &Graph) -> Vec<usize> {
        let stream = |op: &Op| if let Op::Store(stream) = *op { Some(stream.into()) } else { None };
        graph.nodes_of(self.root).filter_map(|node| stream(&node.op)).collect()
    }

    /// Whether neighbours in global memory are in one column.
    fn is_column_major(&self, graph: &Graph, own_axes: &[Axis]) -> bool {
        let [down, across] = self.axes.map(|axis| &own_axes[axis as usize]);
        let mut streams =
            self.written(graph).into_iter().chain(graph.streams_loaded_by(graph.root(self.root)));
        let leader = streams.find(|&own| down.strides[own] != 0 && across.strides[own] != 0);
        across.extent == 1
            || leader.is_some_and(|leader| down.stride_order(leader) < across.stride_order(leader))
    }

    fn constants(&self, graph: &Graph, slots: &Slots) -> Constant {
        let is_vector = self.extents[0] == "1";
        Constant::Fields(named![
            name = self.root.name,
            is_input = self.is_input(),
            is_chunked = self.axes[1] == Along::Sides,
            row_axis = self.axes[0] as usize,
            column_axis = self.axes[1] as usize,
            height = self.extents[0],
            width = self.extents[1],
            written = Constant::Numbers(self.written(graph)),
            in_flight = if is_vector { 1 } else { slots.in_flight().min(max_unroll(graph)) }
        ])
    }
}
