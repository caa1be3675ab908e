//! `softmax`, `log_softmax` and `logsumexp`. Each subtracts the largest value first, so that no exponential overflows.
//!
//! A row that stays on the chip is folded twice: for that value, and for the sum. A longer one is folded once, with a sum that
//! is rescaled whenever its largest value changes: the online softmax of Milakov and Gimelshein (2018).

use super::reductions::{defer_fold, folded};
use super::types::Operation;
use crate::engine::{Aggregate, Fold};
use crate::term::{Formula, Operator, Term, Terms, counter};
use crate::{Axes, Error, Result};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::engines::rows::stays_on_chip;
use cluda_kernels::ir::Function::{
    Abs, Add, Div, Eq, Exp, Ge, IsFinite, Larger, Log1p, Mul, Neg, RoughExp, Sub,
};
use cluda_kernels::ir::{Function, Type};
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

/// The online softmax. One fold finds each row's largest value, and the sum of `exp(x - largest)` over its other values.
/// `finish` makes the results from those two. This returns `None` if the rows are quicker folded twice.
///
/// `exp` may be the rough exponential if the caller adds the sum to 1, which hides the error of its small terms.
fn online<const N: usize>(
    values: &Formula,
    axes: &Axes,
    exp: Function,
    finish: impl FnOnce(&Term, &Term) -> [Term; N],
) -> Result<Option<[Formula; N]>> {
    let (ty, (axes, _)) = (values.ty(), axes.resolve(&values.shape)?);
    let last_long = values.shape.iter().rposition(|&extent| extent > 1);
    let is_contiguous = last_long.is_none_or(|axis| axes.contains(axis));
    let (row_len, rows) =
        (axes.points(&values.shape), values.len() / axes.points(&values.shape).max(1));
    let target = values.queue.as_ref().map(|queue| queue.device().target());
    if rows == 0 || target.is_none_or(|target| stays_on_chip(row_len, is_contiguous, target)) {
        return Ok(None);
    }
    let state: Terms = smallvec![values.term.clone(), Term::zero(ty)];
    let operator = Operator::commutative(&state, |a, b| {
        // Two equal infinities have no difference.
        let gap = a[0].compare(Eq, &b[0]).select(&Term::zero(ty), &a[0].with(Sub, &b[0]));
        let scale = gap.map(Abs, ty).map(Neg, ty).map(exp, ty);
        let is_first_larger = a[0].compare(Ge, &b[0]);
        let [upper, lower] = [(a, b), (b, a)].map(|(a, b)| is_first_larger.select(&a[1], &b[1]));
        smallvec![
            a[0].with(Larger, &b[0]),
            upper.with(Add, &lower.with(Mul, &scale).with(Add, &scale))
        ]
    });
    let total = Term::state(&TOTAL, &state);
    let finish = finish(&total[0], &total[1]).into_iter().collect();
    let results = folded(values, axes, state, Fold::Written { operator, finish })?;
    let kept = Formula { shape: axes.collapsed(&values.shape), ..values.clone() };
    Ok(Some(std::array::from_fn(|number| kept.clone().map(|_| results[number].clone()))))
}

/// A value, or NaN if its row's largest is infinite, as the definition gives: `largest - largest` is among its exponents.
fn unless_infinite(value: &Term, largest: &Term) -> Term {
    value.with(Add, &largest.with(Sub, largest))
}

pub(crate) fn softmax(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = Operation::Softmax.result(&[values.ty()])?;
    let values = values.map(Term::computed);
    let one = Term::float(values.ty(), 1.0);
    let exponentials = |largest| {
        Ok::<_, Error>(values.clone().with(Sub, largest)?.map(|own| own.map(Exp, own.ty())))
    };
    let finish = |largest: &Term, rest: &Term| {
        [largest.clone(), one.with(Div, &unless_infinite(&one.with(Add, rest), largest))]
    };
    let (exponentials, reciprocal) = match online(&values, axes, RoughExp, finish)? {
        Some([largest, reciprocal]) => (exponentials(largest)?, reciprocal),
        None => {
            let exponentials = exponentials(largest(&values, axes)?)?;
            let sum = Aggregate::Sum.over(exponentials.clone(), axes)?;
            (exponentials, sum.map(|sum| one.with(Div, &sum)))
        }
    };
    Ok(exponentials.with(Mul, reciprocal)?.cast(ty))
}

pub(crate) fn log_softmax(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = Operation::LogSoftmax.result(&[values.ty()])?;
    let values = values.map(Term::computed);
    let finish = |largest: &Term, rest: &Term| {
        [largest.clone(), unless_infinite(&rest.map(Log1p, rest.ty()), largest)]
    };
    if let Some([largest, log_of_sum]) = online(&values, axes, Exp, finish)? {
        return Ok(values.with(Sub, largest)?.with(Sub, log_of_sum)?.cast(ty));
    }
    let largest = largest(&values, axes)?;
    let shifted = values.with(Sub, largest)?;
    let log_of_sum = log_of_sum(&shifted, axes)?;
    Ok(shifted.with(Sub, log_of_sum)?.cast(ty))
}

pub(crate) fn logsumexp(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = Operation::LogSumExp.result(&[values.ty()])?;
    let values = values.map(Term::computed);
    let (_, shape) = axes.resolve(&values.shape)?;
    let finish = |largest: &Term, rest: &Term| [rest.map(Log1p, rest.ty()).with(Add, largest)];
    let kept = match online(&values, axes, Exp, finish)? {
        Some([kept]) => kept,
        None => {
            // An infinity less itself would be NaN.
            let offset = largest(&values, axes)?.map(|largest| {
                largest.map(IsFinite, Type::Bool).select(&largest, &Term::zero(largest.ty()))
            });
            log_of_sum(&values.with(Sub, offset.clone())?, axes)?.with(Add, offset)?
        }
    };
    let kept = kept.cast(ty);
    if kept.shape == shape { Ok(kept) } else { kept.reindexed(|kept| kept.reshaped(&shape)) }
}
