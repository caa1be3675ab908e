//! Reductions as deferred work.
//!
//! One runs alone on the `reduce` engine. Several along the same rows share a kernel of the `rows` engine, as its [`stages`]. A
//! short one can be [`unrolled`] into elementwise terms.

mod rows;
mod stages;
mod unrolled;

use super::domain::Domain;
use super::reduce::reduce;
use crate::Result;
use crate::layout::{Dims, few};
use crate::runtime::Words;
use crate::term::{
    Consumer, Epilogue, Expansion, Operator, Points, Primitive, Prologue, Scheduling, Term, Terms,
    View, instructions, with_fields,
};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::{AxisSet, Rates, Target};
use smallvec::SmallVec;

/// The fold of a state along some axes, which the results keep with one point each. Its inputs are the state's fields.
pub(crate) struct Reduction {
    /// The shape of its input, which has some points.
    pub(crate) shape: Dims,
    pub(crate) axes: AxisSet,
    pub(crate) operator: Operator,
    /// Its results, in terms of the fields of [`TOTAL`](cluda_kernels::engines::reduce::TOTAL).
    pub(crate) finish: Terms,
    /// Whether it reads what its consumer overwrites, so that a row must be folded before any of it is written.
    pub(crate) is_overwritten: bool,
}

impl Reduction {
    fn kept_shape(&self) -> Dims {
        self.axes.collapsed(&self.shape)
    }

    fn row_len(&self) -> usize {
        self.axes.points(&self.shape)
    }

    /// Its results, given the total of a row.
    fn results_from(&self, total: &[Term]) -> Terms {
        with_fields(&self.finish, |_, field| total[field].clone())
    }

    fn domain_in<'a>(&'a self, scheduler: &'a dyn Scheduling) -> Domain<'a> {
        Domain { builder: scheduler.builder(), shape: &self.shape, axes: self.axes }
    }
}

impl Primitive for Reduction {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        few(self.finish.iter().map(|result| (result.ty(), self.kept_shape())))
    }

    fn domain(&self) -> Dims {
        self.shape.clone()
    }

    fn instructions(&self, state: &[Term], rates: &Rates) -> f64 {
        let at_each_point =
            instructions(state, rates) + instructions(&self.operator.combined, rates);
        self.shape.iter().product::<usize>() as f64 * at_each_point as f64
    }

    fn prologue(&self) -> Prologue {
        Prologue::Deferred
    }

    fn epilogue(&self) -> Epilogue {
        Epilogue::Broadcast
    }

    fn describe(&self, words: &mut Words) {
        let Operator { combined, commutative, is_segmented } = &self.operator;
        let counts = (combined.len(), self.finish.len());
        words.push_fields(&(
            &self.shape,
            self.axes,
            commutative,
            is_segmented,
            self.is_overwritten,
            counts,
        ));
    }

    fn own_terms(&self) -> [&[Term]; 2] {
        [&self.operator.combined, &self.finish]
    }

    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()> {
        let stores = |values: Terms| -> Terms {
            results.iter().zip(values).map(|(to, value)| Term::store(to, value)).collect()
        };
        if source.args().iter().any(Term::defers) {
            let consumer = Consumer { stores: stores(source.leaves()?), points: Points::OfResults };
            if self.try_fuse(source, &consumer, scheduler)? {
                return Ok(());
            }
        }
        // A reduction in several passes has a stream of its own for each field.
        let state =
            scheduler.fit(&self.shape, source.args(), results.len() + source.args().len())?;
        reduce(self.domain_in(scheduler), &state, &self.operator, |total| {
            stores(self.results_from(total))
        })
    }

    fn try_fuse(
        &self,
        source: &Term,
        consumer: &Consumer,
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        stages::try_fuse(self, source, consumer, scheduler)
    }

    fn expansion(&self, state: &[Term], target: &Target) -> Expansion {
        unrolled::expansion(self, state, target)
    }

    fn expand(&self, state: &[Term]) -> Result<Terms> {
        unrolled::results(self, state)
    }
}
