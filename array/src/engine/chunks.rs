//! The states of chunks, which one pass leaves in memory for the next.

use super::domain::Domain;
use crate::layout::{Dims, Layout};
use crate::term::{Operator, Term, Terms, View};
use crate::{Order, Result};
use cluda_kernels::engines::reduce::{self, Chunks, Reduce};
use cluda_kernels::engines::scan;
use cluda_kernels::ir::{COMBINE, INPUT, OUTPUT};
use cluda_kernels::plan::Grouping;

/// A temporary array for each field of the state. Each has the domain's shape, except along the folded axes: the first
/// of those has a point for each chunk, and the others have one point.
pub(super) struct ChunkStates {
    fields: Vec<View>,
    layout: Layout,
    /// The axis of the chunks.
    axis: usize,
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
        let offset = states.offset_of(&Term::variable(&reduce::CHUNK));
        let totals = states.fields.iter().zip(Term::state(&reduce::TOTAL, input));
        // SAFETY: the engine numbers the chunks as they were counted here, and writes each once.
        let write = |(field, total): (&View, _)| unsafe {
            Term::scatter(field.memory(), offset.clone(), total, None)
        };
        let output: Terms = totals.map(write).collect();

        let roots = [(&INPUT, input), (&COMBINE, &operator.combined), (&OUTPUT, &output)];
        let request = Reduce { axes: domain.axes, commutative: operator.commutative, chunks };
        // SAFETY: terms stay within their memory, and the input cannot read the states, which are new.
        let multi_pass = unsafe { domain.builder.launch(domain.shape, request, &roots) };
        assert!(multi_pass.is_none(), "a fold that is already cut up is never split");
        Ok(states)
    }

    /// Allocates `count` states in each row, with the fields of `input`.
    pub(super) fn uninit(
        domain: Domain<'_>,
        input: &[Term],
        count: usize,
        grouping: Grouping,
    ) -> Result<Self> {
        let rank = domain.shape.len();
        let axis = domain.axes.first().unwrap_or(0);
        let extent = |other| match other {
            _ if other == axis => count,
            _ if domain.axes.contains(other) => 1,
            _ => domain.shape[other],
        };
        // In memory, the axis of the chunks is the slowest or the fastest.
        let mut order: Dims = (0..rank).filter(|&other| other != axis).collect();
        order.insert(if grouping == Grouping::ByChunk { 0 } else { rank - 1 }, axis);
        let stored: Dims = order.iter().map(|&axis| extent(axis)).collect();
        let inverse: Dims = (0..rank).filter_map(|a| order.iter().position(|&b| a == b)).collect();
        let layout = Layout::contiguous(&stored, Order::C)?.permuted(&inverse)?;
        let field = |term: &Term| {
            Ok(domain.builder.temporary(term.ty(), &stored)?.with_layout(layout.clone()))
        };
        Ok(Self { fields: input.iter().map(field).collect::<Result<_>>()?, layout, axis })
    }

    /// The offset of the state of one of a row's chunks.
    fn offset_of(&self, chunk: &Term) -> Term {
        let row = Term::position(self.layout.clone().narrowed(self.axis, 0, 1, 1));
        row.stepped(chunk, self.layout.strides()[self.axis])
    }

    /// The domain of a pass over these states, given the domain `of` whose chunks they are.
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

    /// Stores to the state of each row's first chunk alone.
    pub(super) fn stores_of_first(&self, values: &[Term]) -> Terms {
        let store = |(field, value): (&View, &Term)| {
            Term::store(&field.narrowed(self.axis, 0, 1), value.clone())
        };
        self.fields.iter().zip(values).map(store).collect()
    }

    /// The state of the chunk before a scan's current one.
    pub(super) fn carry(&self) -> Terms {
        let offset = self.offset_of(&Term::variable(&scan::CHUNK).stepped(&Term::index(-1), 1));
        // SAFETY: a scan asks for a carry only from the second chunk on.
        let read =
            |field: &View| unsafe { Term::gather(field.memory(), field.ty(), offset.clone()) };
        self.fields.iter().map(read).collect()
    }
}
