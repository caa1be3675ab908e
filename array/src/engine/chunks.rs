//! The states of chunks, which one pass leaves in memory for the next.

use super::lower::Roots;
use super::operator::variables;
use super::{Domain, Operator};
use crate::Result;
use crate::array::Storage;
use crate::expr::{Term, Terms};
use crate::layout::{Dims, Layout, Order};
use cluda_kernels::graph::Variable;
use cluda_kernels::reduce::{Chunks, Fold};
use cluda_kernels::{Request, Type};

/// An array for each field. They have the domain's shape, but its combined axes have one point each,
/// apart from the first, which has one for each chunk.
pub(super) struct ChunkStates {
    fields: Vec<Storage>,
    layout: Layout,
    axis: usize,
}

/// Which states are neighbours in memory.
#[derive(Clone, Copy)]
pub(super) enum Grouping {
    ByRow,
    ByChunk,
}

impl ChunkStates {
    /// Reduces each chunk of each row.
    pub(super) fn reduce(
        domain: Domain<'_>,
        input: &[Term],
        operator: &Operator,
        chunks: Chunks,
        grouping: Grouping,
    ) -> Result<Self> {
        let states = Self::uninit(domain, input, chunks.count(domain.row_len()), grouping)?;
        let place = states.place(0);
        let totals = states.fields.iter().zip(variables(input, Variable::Total));
        // SAFETY: the engine numbers the chunks as they were counted here.
        let write = |(field, total): (&Storage, _)| unsafe {
            Term::scatter(&field.memory, place.clone(), total, None)
        };
        let output: Terms = totals.map(write).collect();

        let roots =
            Roots { input, combine: &operator.combined, output: &output, ..Roots::default() };
        let fold = Fold { axes: domain.axes, commutative: operator.commutative, chunks };
        // SAFETY: terms stay within their memory.
        let detour = unsafe { roots.run(domain.queue, domain.shape, Request::Reduce(fold)) }?;
        assert!(detour.is_none(), "a fold that is already cut up is never split");
        Ok(states)
    }

    fn uninit(
        domain: Domain<'_>,
        input: &[Term],
        count: usize,
        grouping: Grouping,
    ) -> Result<Self> {
        let rank = domain.shape.len();
        let axis = (0..rank).find(|&axis| domain.axes.contains(axis)).unwrap_or(0);
        let extent = |a| {
            if a == axis {
                count
            } else if domain.axes.contains(a) {
                1
            } else {
                domain.shape[a]
            }
        };
        let mut order: Dims = (0..rank).filter(|&a| a != axis).collect();
        order.insert(if matches!(grouping, Grouping::ByChunk) { 0 } else { rank - 1 }, axis);
        let stored: Dims = order.iter().map(|&a| extent(a)).collect();
        let back: Dims = (0..rank).filter_map(|a| order.iter().position(|&b| a == b)).collect();
        let layout = Layout::contiguous(&stored, Order::C)?.permuted(&back)?;
        let field = |term: &Term| {
            Ok(Storage::uninit(domain.queue.clone(), term.ty(), &stored, Order::C)?
                .with_layout(layout.clone()))
        };
        Ok(Self { fields: input.iter().map(field).collect::<Result<_>>()?, layout, axis })
    }

    /// The offset of the state `back` chunks before the engine's current one.
    fn place(&self, back: isize) -> Term {
        let row = Term::position(self.layout.clone().narrowed(self.axis, 0, 1, 1));
        let mut chunk = Term::variable(Variable::Chunk, Type::Index);
        if back != 0 {
            chunk = chunk.stepped(&Term::index(-back), 1);
        }
        row.stepped(&chunk, self.layout.strides()[self.axis])
    }

    /// The domain of a pass over these states, which were made for `of`.
    pub(super) fn domain<'a>(&'a self, of: Domain<'a>) -> Domain<'a> {
        Domain { shape: self.layout.shape(), ..of }
    }

    pub(super) fn loads(&self) -> Terms {
        self.fields.iter().map(Term::load).collect()
    }

    pub(super) fn stores(&self, values: &[Term]) -> Terms {
        self.fields
            .iter()
            .zip(values)
            .map(|(field, value)| Term::store(field, value.clone()))
            .collect()
    }

    /// The state of the chunk before the engine's current one.
    pub(super) fn carry(&self) -> Terms {
        let place = self.place(1);
        // SAFETY: the engines ask for a carry only from the second chunk on.
        let read =
            |field: &Storage| unsafe { Term::gather(&field.memory, field.ty, place.clone()) };
        self.fields.iter().map(read).collect()
    }
}
