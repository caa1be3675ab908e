//! Softmax and its kin. Each subtracts the largest value first, so that no exponential overflows.

use super::reductions::defer_fold;
use super::types::Operation;
use crate::engine::Aggregate;
use crate::term::{Formula, Operator, Term, Terms, counter};
use crate::{Axes, Result};
use cluda_kernels::ir::Function::{Add, Div, Eq, Exp, IsFinite, Log1p, Mul, Sub};
use cluda_kernels::ir::Type;
use smallvec::smallvec;

/// Each row's largest value, or zero if it has none.
fn largest(values: &Formula, axes: &Axes) -> Result<Formula> {
    let aggregate = if values.len() == 0 { Aggregate::Sum } else { Aggregate::Max };
    aggregate.over(values.clone(), axes)
}

/// The logarithm of each row's sum of exponentials, for values less their largest.
///
/// The largest adds exactly 1, beside which a small sum of the rest would be rounded away. So zeros are counted apart,
/// and one of them is left for `log1p` to add (Blanchard, Higham and Higham, 2021).
fn log_of_sum(shifted: &Formula, axes: &Axes) -> Result<Formula> {
    let (ty, (axes, _)) = (shifted.ty(), axes.resolve(&shifted.shape)?);
    let is_zero = shifted.term.compare(Eq, &Term::zero(ty));
    let exponential = is_zero.select(&Term::zero(ty), &shifted.term.map(Exp, ty));
    let state: Terms = smallvec![is_zero.cast(counter(axes.points(&shifted.shape))), exponential];
    let finish = |total: &[Term]| {
        let other_zeros = total[0].clone().cast(ty).with(Sub, &Term::float(ty, 1.0));
        other_zeros.with(Add, &total[1]).map(Log1p, ty)
    };
    let operator = Operator::fieldwise(Add, &state);
    defer_fold(shifted, axes, state, operator, finish, || Ok(Term::float(ty, f64::NEG_INFINITY)))
}

pub(crate) fn softmax(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = Operation::Softmax.result(&[values.ty()])?;
    let values = values.map(Term::computed);
    let largest = largest(&values, axes)?;
    let exponentials = values.with(Sub, largest)?.map(|shifted| shifted.map(Exp, shifted.ty()));
    let sum = Aggregate::Sum.over(exponentials.clone(), axes)?;
    let reciprocal = sum.map(|sum| Term::float(sum.ty(), 1.0).with(Div, &sum));
    Ok(exponentials.with(Mul, reciprocal)?.cast(ty))
}

pub(crate) fn log_softmax(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = Operation::LogSoftmax.result(&[values.ty()])?;
    let values = values.map(Term::computed);
    let largest = largest(&values, axes)?;
    let shifted = values.with(Sub, largest)?;
    let log_of_sum = log_of_sum(&shifted, axes)?;
    Ok(shifted.with(Sub, log_of_sum)?.cast(ty))
}

pub(crate) fn logsumexp(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = Operation::LogSumExp.result(&[values.ty()])?;
    let values = values.map(Term::computed);
    let (_, shape) = axes.resolve(&values.shape)?;
    // An infinity less itself would be NaN.
    let offset = largest(&values, axes)?.map(|largest| {
        largest.map(IsFinite, Type::Bool).select(&largest, &Term::zero(largest.ty()))
    });
    let kept = log_of_sum(&values.with(Sub, offset.clone())?, axes)?.with(Add, offset)?.cast(ty);
    if kept.shape == shape { Ok(kept) } else { kept.reshaped(&shape) }
}
