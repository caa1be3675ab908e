//! Recognises a softmax along the last axis, whether `softmax` made it or it is written out.

use crate::engine::{Aggregate, Fold};
use crate::floats;
use crate::ops::softmax::is_online_softmax;
use crate::ops::table::reduction_along_one_axis;
use crate::scheduler::are_equal;
use crate::term::{Formula, Kind, Term, view_all};
use cluda_kernels::ir::Family;
use cluda_kernels::ir::Function::{self, Div, Exp, Mul, Sub};

/// The scores whose softmax some weights are, [inlined](Term::inlined).
pub(super) fn scores_of(weights: &Formula) -> Option<Term> {
    let rows = Rows { shape: &weights.shape };
    let weights = (weights.term.defers() && weights.len() > 0).then(|| weights.term.inlined())?;
    if let Some([exponentials, sum]) = arguments(Div, &weights) {
        return rows.scores_under(exponentials, sum);
    }
    let [a, b] = arguments(Mul, &weights)?;
    [(a, b), (b, a)].into_iter().find_map(|(exponentials, reciprocal)| {
        match arguments(Div, reciprocal) {
            Some([one, sum]) if scalar(one) == Some(1.0) => rows.scores_under(exponentials, sum),
            _ => rows.online_scores_under(exponentials, reciprocal),
        }
    })
}

/// The shape of the weights.
struct Rows<'a> {
    shape: &'a [usize],
}

impl Rows<'_> {
    /// The scores of `exponentials / sum`, with or without their largest taken off first.
    fn scores_under(&self, exponentials: &Term, sum: &Term) -> Option<Term> {
        let is =
            |wanted| move |fold: &Fold| matches!(fold, Fold::BuiltIn(own, _) if *own == wanted);
        let [exponent] = arguments(Exp, exponentials)
            .filter(|_| self.folds(sum, 0, is(Aggregate::Sum), exponentials))?;
        match arguments(Sub, exponent) {
            Some([scores, largest]) if self.folds(largest, 0, is(Aggregate::Max), scores) => {
                Some(scores.clone())
            }
            _ => Some(exponent.clone()),
        }
    }

    /// The scores of `exponentials * reciprocal`, where one online fold has found both their largest and that reciprocal.
    fn online_scores_under(&self, exponentials: &Term, reciprocal: &Term) -> Option<Term> {
        let [exponent] = arguments(Exp, exponentials)?;
        let [scores, largest] = arguments(Sub, exponent)?;
        let is_online = |term, result| self.folds(term, result, is_online_softmax, scores);
        (is_online(largest, 0) && is_online(reciprocal, 1)).then(|| scores.clone())
    }

    /// Whether a term is one of the results of a fold of each row of some values.
    fn folds(
        &self,
        term: &Term,
        result: usize,
        is_wanted: impl Fn(&Fold) -> bool,
        values: &Term,
    ) -> bool {
        let input = || {
            let proxy = unrounded(term).proxy().filter(|proxy| proxy.result == result)?;
            let (reduction, axis) = reduction_along_one_axis(proxy)?;
            let (&keys, outer) = self.shape.split_last()?;
            (is_wanted(&reduction.fold) && reduction.shape[axis] == keys).then_some(())?;
            let inputs = proxy.inputs_at(&[outer, &[1]].concat(), axis)?;
            let in_rows = view_all(&inputs[..1], |layout| layout.without_axis(outer.len())).ok()?;
            Some(in_rows[0].inlined())
        };
        // Equal views can differ in how they broadcast.
        let alike = |term: &Term| {
            view_all(&[unrounded(term).clone()], |layout| {
                Ok(layout.broadcast(self.shape)?.unbroadcast())
            })
            .ok()?
            .pop()
        };
        input().and_then(|input| Some(are_equal(&alike(&input)?, &alike(values)?))) == Some(true)
    }
}

/// A value before any conversions from one real float type to another.
pub(super) fn unrounded(mut term: &Term) -> &Term {
    let is_float = |term: &Term| matches!(term.ty().family(), Family::Half | Family::Float);
    while matches!(term.kind(), Kind::Cast) && is_float(term) && is_float(&term.args()[0]) {
        term = &term.args()[0];
    }
    term
}

/// The arguments of a function, if a term is its [`unrounded`] value.
fn arguments<const N: usize>(function: Function, term: &Term) -> Option<[&Term; N]> {
    let term = unrounded(term);
    let args = <&[Term; N]>::try_from(term.args()).ok()?;
    matches!(term.kind(), Kind::Apply(own) if *own == function).then(|| args.each_ref())
}

/// The value of a real float that is the same at all points.
pub(super) fn scalar(term: &Term) -> Option<f64> {
    let term = unrounded(term);
    let Kind::Scalar(bytes) = term.kind() else { return None };
    matches!(term.ty().family(), Family::Half | Family::Float)
        .then(|| floats::from_bytes(term.ty(), bytes))
}
