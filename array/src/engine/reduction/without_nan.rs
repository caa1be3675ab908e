//! The states of the reductions that skip NaN.

use super::variance;
use crate::term::{Term, Terms};
use cluda_kernels::ir::Function::{self, Add, And, Div, Eq, Gt, IsNan, Lt, Or, Sub};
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

/// The state of a variance of one value: how many numbers it has, and then their [`variance`]'s fields. Those mean nothing
/// while the count is zero.
pub(super) fn variance_of_one(value: &Term, counter: Type) -> Terms {
    [count(value, counter)].into_iter().chain(variance::of_one(value)).collect()
}

pub(super) fn combine_variances(a: &[Term], b: &[Term]) -> Terms {
    let zero = Term::zero(a[0].ty());
    let [a_is_empty, b_is_empty] = [a, b].map(|state| state[0].compare(Eq, &zero));
    let both = variance::combine(&a[1..], &b[1..]);
    let field = |((a, b), both)| a_is_empty.select(b, &b_is_empty.select(a, both));
    let fields = a[1..].iter().zip(&b[1..]).zip(&both).map(field);
    [a[0].with(Add, &b[0])].into_iter().chain(fields).collect()
}

/// The variance of a total. As in NumPy, it is NaN unless there are more numbers than `ddof`.
pub(super) fn variance(total: &[Term], ddof: usize) -> Term {
    let (count, squares) = (total[0].clone().cast(Type::U64), &total[total.len() - 1]);
    let ddof = Term::scalar(ddof as u64);
    let variance = squares.with(Div, &count.with(Sub, &ddof).cast(squares.ty()));
    count.compare(Gt, &ddof).select(&variance, &Term::float(squares.ty(), f64::NAN))
}
