//! `softmax`, `log_softmax` and `logsumexp`. Each subtracts the largest value first, so that no exponential overflows.
//!
//! A row that stays on the chip is folded twice: for that value, and for the sum. A longer one is folded once, with a sum that
//! is rescaled whenever its largest value changes: the online softmax of Milakov and Gimelshein (2018). So is a row of a large product,
//! for its logarithms, since the product's kernel can do one fold with no table in memory.

use super::reductions::{defer_fold, folded};
use super::table::reads_table;
use super::types::Operation;
use crate::engine::{Aggregate, Fold};
use crate::scheduler::are_equal;
use crate::term::{Formula, Operator, Term, Terms, counter};
use crate::{Axes, Error, Queue, Result};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::engines::rows::stays_on_chip;
use cluda_kernels::ir::Function::{
    Abs, Add, Div, Eq, Exp, Ge, IsFinite, Larger, Log1p, Mul, Neg, RoughExp, Sub,
};
use cluda_kernels::ir::{Family, Function, Type};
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
/// `finish` makes the results from those two.
///
/// `exp` may be the rough exponential if the caller adds the sum to 1, which hides the error of its small terms.
fn online_fold<const N: usize>(
    ty: Type,
    exp: Function,
    finish: impl FnOnce(&Term, &Term) -> [Term; N],
) -> Fold {
    let state = [Term::zero(ty), Term::zero(ty)];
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
    Fold::Written { operator, finish }
}

/// Whether a fold is that of [`softmax`], whose results are the [`largest_and_reciprocal`].
pub(super) fn is_online_softmax(fold: &Fold) -> bool {
    let terms = |fold: &Fold| match fold {
        Fold::Written { operator, finish } => [&operator.combined[..], finish].concat(),
        Fold::BuiltIn(..) => Vec::new(),
    };
    let Some(ty) = fold.types().next().filter(|ty| ty.family() == Family::Float) else {
        return false;
    };
    let (own, wanted) = (terms(fold), terms(&online_fold(ty, RoughExp, largest_and_reciprocal)));
    own.len() == wanted.len() && own.iter().zip(&wanted).all(|(own, wanted)| are_equal(own, wanted))
}

/// A row's largest value, and the reciprocal of its sum of exponentials.
fn largest_and_reciprocal(largest: &Term, rest: &Term) -> [Term; 2] {
    let one = Term::float(rest.ty(), 1.0);
    [largest.clone(), one.with(Div, &unless_infinite(&one.with(Add, rest), largest))]
}

/// Whether some rows are too long to stay on the chip, and so are quicker folded once than twice.
fn has_long_rows(values: &Formula, axes: &Axes) -> Result<bool> {
    let (axes, _) = axes.resolve(&values.shape)?;
    let last_long = values.shape.iter().rposition(|&extent| extent > 1);
    let is_contiguous = last_long.is_none_or(|axis| axes.contains(axis));
    let is_long = |queue: &Queue| {
        !stays_on_chip(axes.points(&values.shape), is_contiguous, queue.device().target())
    };
    Ok(values.len() > 0 && values.queue.as_ref().is_some_and(is_long))
}

/// The results of an [`online_fold`] of some values, which have points.
fn online<const N: usize>(
    values: &Formula,
    axes: &Axes,
    exp: Function,
    finish: impl FnOnce(&Term, &Term) -> [Term; N],
) -> Result<[Formula; N]> {
    let (ty, (axes, _)) = (values.ty(), axes.resolve(&values.shape)?);
    let state = smallvec![values.term.clone(), Term::zero(ty)];
    let results = folded(values, axes, state, online_fold(ty, exp, finish))?;
    let kept = Formula { shape: axes.collapsed(&values.shape), ..values.clone() };
    Ok(std::array::from_fn(|number| kept.clone().map(|_| results[number].clone())))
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
    let (exponentials, reciprocal) = if has_long_rows(&values, axes)? {
        let [largest, reciprocal] = online(&values, axes, RoughExp, largest_and_reciprocal)?;
        (exponentials(largest)?, reciprocal)
    } else {
        let exponentials = exponentials(largest(&values, axes)?)?;
        let sum = Aggregate::Sum.over(exponentials.clone(), axes)?;
        (exponentials, sum.map(|sum| one.with(Div, &sum)))
    };
    Ok(exponentials.with(Mul, reciprocal)?.cast(ty))
}

pub(crate) fn log_softmax(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = Operation::LogSoftmax.result(&[values.ty()])?;
    let values = values.map(Term::computed);
    let finish = |largest: &Term, rest: &Term| {
        [largest.clone(), unless_infinite(&rest.map(Log1p, rest.ty()), largest)]
    };
    if has_long_rows(&values, axes)? || reads_table(&values) {
        let [largest, log_of_sum] = online(&values, axes, Exp, finish)?;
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
    let kept = if has_long_rows(&values, axes)? || reads_table(&values) {
        let [kept] = online(&values, axes, Exp, finish)?;
        kept
    } else {
        // An infinity less itself would be NaN.
        let offset = largest(&values, axes)?.map(|largest| {
            largest.map(IsFinite, Type::Bool).select(&largest, &Term::zero(largest.ty()))
        });
        log_of_sum(&values.with(Sub, offset.clone())?, axes)?.with(Add, offset)?
    };
    let kept = kept.cast(ty);
    if kept.shape == shape { Ok(kept) } else { kept.reindexed(|kept| kept.reshaped(&shape)) }
}
