//! The states of the reductions that skip NaN.

use crate::term::{Term, Terms};
use cluda_kernels::ir::Function::{
    self, AbsSquared, Add, And, Div, Eq, Gt, IsNan, Lt, Mul, Or, Sub,
};
use cluda_kernels::ir::Type;
use smallvec::smallvec;

fn is_nan(value: &Term) -> Term {
    value.map(IsNan, Type::Bool)
}

/// One for a number and zero for NaN, in the type `counter`.
pub(super) fn count(value: &Term, counter: Type) -> Term {
    is_nan(value).not().cast(counter)
}

/// A value, or zero in place of NaN.
pub(super) fn or_zero(value: &Term) -> Term {
    is_nan(value).select(&Term::zero(value.ty()), value)
}

/// Whether the value `b` beats `a`. NaN loses to anything.
fn wins(b: &Term, a: &Term, beats: Function) -> Term {
    b.compare(beats, a).with(Or, &is_nan(a))
}

/// Of two values, the one that `beats` the other.
pub(super) fn best(a: &[Term], b: &[Term], beats: Function) -> Terms {
    smallvec![wins(&b[0], &a[0], beats).select(&b[0], &a[0])]
}

/// A value and its index in a row of some length. NaN has the length for its index, so a row of only NaN gives that.
pub(super) fn with_index(value: Term, index: Term, row_len: usize) -> Terms {
    let index = is_nan(&value).select(&Term::whole(index.ty(), row_len), &index);
    smallvec![value, index]
}

/// Of two states of a value and its index, the one whose value `beats` the other's. The lower index settles a tie.
pub(super) fn first_best(a: &[Term], b: &[Term], beats: Function) -> Terms {
    let holds_tie = b[0].compare(Eq, &a[0]).with(And, &b[1].compare(Lt, &a[1]));
    let takes_b = wins(&b[0], &a[0], beats).with(Or, &holds_tie);
    b.iter().zip(a).map(|(b, a)| takes_b.select(b, a)).collect()
}

/// The state of a variance of one value. Its fields are as in [`variance`](super::variance), and all zero for NaN.
pub(super) fn variance_of_one(value: &Term) -> Terms {
    let (real, number) = (value.ty().real(), or_zero(value));
    // This is NaN if the number is infinite.
    let zero = number.with(Sub, &number);
    smallvec![number, count(value, real), zero.clone(), zero.map(AbsSquared, real)]
}

/// Chan, Golub and LeVeque's update, for states that may be empty. An empty one takes the other's pivot, and has no weight.
pub(super) fn combine_variances(a: &[Term], b: &[Term]) -> Terms {
    let ([a_pivot, a_count, a_to_mean, a_squares], [b_pivot, b_count, b_to_mean, b_squares]) =
        (a, b)
    else {
        unreachable!("a state has four fields")
    };
    let real = a_count.ty();
    let is_zero = |count: &Term| count.compare(Eq, &Term::zero(real));
    let pivot = is_zero(a_count).select(b_pivot, a_pivot);
    let other_pivot = is_zero(b_count).select(&pivot, b_pivot);
    let count = a_count.with(Add, b_count);
    let share = b_count.with(Div, &is_zero(&count).select(&Term::float(real, 1.0), &count));
    let between = other_pivot.with(Sub, &pivot).with(Add, &b_to_mean.with(Sub, a_to_mean));
    let added = between.map(AbsSquared, real).with(Mul, &a_count.with(Mul, &share));
    let to_mean = a_to_mean.with(Add, &between.with(Mul, &share.cast(pivot.ty())));
    smallvec![pivot, count, to_mean, a_squares.with(Add, b_squares).with(Add, &added)]
}

/// The variance of a total. As in NumPy, it is NaN unless there are more numbers than `ddof`.
pub(super) fn variance(total: &[Term], ddof: usize) -> Term {
    let (count, squares) = (&total[1], &total[3]);
    let [ddof, nan] = [ddof as f64, f64::NAN].map(|value| Term::float(count.ty(), value));
    count.compare(Gt, &ddof).select(&squares.with(Div, &count.with(Sub, &ddof)), &nan)
}
