//! Variances in one pass (Chan, Golub and LeVeque, 1979).
//!
//! The state of some values has four fields: a *pivot*, which is one of the values; their number; the distance from the
//! pivot to their mean; and the sum of their squared distances from the mean. The mean itself is never formed, so a
//! large mean costs no digits.

use crate::term::{Term, Terms};
use cluda_kernels::ir::Function::{AbsSquared, Add, Mul, ShareOf, Sub};
use smallvec::smallvec;

/// The state of one value.
pub(super) fn of_one(value: &Term) -> Terms {
    let real = value.ty().real();
    // This is NaN unless the value is finite.
    let zero = value.with(Sub, value);
    smallvec![value.clone(), Term::float(real, 1.0), zero.clone(), zero.map(AbsSquared, real)]
}

pub(super) fn combine(a: &[Term], b: &[Term]) -> Terms {
    let (
        [pivot, own_count, to_mean, squares],
        [other_pivot, other_count, other_to_mean, other_squares],
    ) = (a, b)
    else {
        unreachable!("a state has four fields")
    };
    let count = own_count.with(Add, other_count);
    let share = other_count.with(ShareOf, &count);
    let between = other_pivot.with(Sub, pivot).with(Add, &other_to_mean.with(Sub, to_mean));
    let added = between.map(AbsSquared, count.ty()).with(Mul, &own_count.with(Mul, &share));
    smallvec![
        pivot.clone(),
        count,
        to_mean.with(Add, &between.with(Mul, &share.cast(pivot.ty()))),
        squares.with(Add, other_squares).with(Add, &added),
    ]
}
