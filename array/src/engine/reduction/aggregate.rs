//! The built-in reductions, each as a state, an operator on states, and a result from the total.

use super::{norm, variance, without_nan};
use crate::Result;
use crate::layout::Layout;
use crate::term::{Operator, Term, Terms, counter};
use cluda_kernels::ir::Function::{self, *};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// A built-in reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Aggregate {
    Sum,
    Product,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Any,
    All,
    Count,
    Mean,
    Variance { ddof: usize },
    Deviation { ddof: usize },
    Norm,
    NanSum,
    NanMean,
    NanMin,
    NanMax,
    NanArgMin,
    NanArgMax,
    NanVariance { ddof: usize },
    NanDeviation { ddof: usize },
}

impl Aggregate {
    /// The state at each point of a shape, for a fold along some of its axes.
    pub(crate) fn state(self, value: Term, shape: &[usize], axes: AxisSet) -> Result<Terms> {
        let value = value.computed();
        // Counting in 32 bits, where that is enough, is quicker.
        let counter = counter(axes.points(shape));
        let index = || {
            let indices = Layout::counting(shape, |axis| axes.contains(axis), 0);
            indices.map(|indices| Term::position(indices).cast(counter))
        };
        Ok(match self {
            Self::Count => smallvec![value.cast(Type::Bool).cast(counter)],
            Self::NanSum => smallvec![without_nan::or_zero(&value)],
            Self::NanMean => {
                smallvec![without_nan::count(&value, counter), without_nan::or_zero(&value)]
            }
            Self::Norm => norm::squares(&value),
            Self::Variance { .. } | Self::Deviation { .. } => variance::of_one(&value),
            Self::NanVariance { .. } | Self::NanDeviation { .. } => {
                without_nan::variance_of_one(&value)
            }
            Self::ArgMin | Self::ArgMax => smallvec![value, index()?],
            Self::NanArgMin | Self::NanArgMax => {
                without_nan::with_index(value, index()?, axes.points(shape))
            }
            _ => smallvec![value],
        })
    }

    /// How to combine two states like this one.
    pub(crate) fn operator(self, state: &[Term]) -> Operator {
        match self {
            Self::Sum | Self::Mean | Self::Count | Self::NanSum | Self::NanMean | Self::Norm => {
                Operator::fieldwise(Add, state)
            }
            Self::Product => Operator::fieldwise(Mul, state),
            Self::Min => Operator::fieldwise(Minimum, state),
            Self::Max => Operator::fieldwise(Maximum, state),
            Self::Any => Operator::fieldwise(Or, state),
            Self::All => Operator::fieldwise(And, state),
            Self::NanMin => Operator::commutative(state, |a, b| without_nan::best(a, b, Lt)),
            Self::NanMax => Operator::commutative(state, |a, b| without_nan::best(a, b, Gt)),
            Self::Variance { .. } | Self::Deviation { .. } => {
                Operator::commutative(state, variance::combine)
            }
            Self::ArgMin => Operator::commutative(state, |a, b| first_best(a, b, Lt)),
            Self::ArgMax => Operator::commutative(state, |a, b| first_best(a, b, Gt)),
            Self::NanArgMin => {
                Operator::commutative(state, |a, b| without_nan::first_best(a, b, Lt))
            }
            Self::NanArgMax => {
                Operator::commutative(state, |a, b| without_nan::first_best(a, b, Gt))
            }
            Self::NanVariance { .. } | Self::NanDeviation { .. } => {
                Operator::commutative(state, without_nan::combine_variances)
            }
        }
    }

    /// Whether its result depends on the number of elements, beside their total.
    pub(crate) fn needs_count(self) -> bool {
        matches!(self, Self::Mean | Self::Variance { .. } | Self::Deviation { .. })
    }

    /// The total of no elements, if there is one.
    pub(crate) fn neutral(self) -> Option<u8> {
        match self {
            Self::Min | Self::Max | Self::ArgMin | Self::ArgMax => None,
            Self::NanMin | Self::NanMax | Self::NanArgMin | Self::NanArgMax => None,
            Self::Product | Self::All => Some(1),
            _ => Some(0),
        }
    }

    /// The result, from the total of `count` elements.
    pub(crate) fn finish(self, state: &[Term], count: usize) -> Term {
        self.finish_with(state, |less| Term::scalar(count.saturating_sub(less) as u64))
    }

    /// Like [`finish`](Self::finish), where `count_less(n)` gives the number of elements less `n`, or zero if that is
    /// negative.
    pub(crate) fn finish_with(self, state: &[Term], count_less: impl Fn(usize) -> Term) -> Term {
        let total = &state[state.len() - 1];
        let over = |count: Term| total.with(Div, &count.cast(total.ty()));
        match self {
            Self::Mean => over(count_less(0)),
            Self::NanMean => over(state[0].clone()),
            Self::Variance { ddof } => over(count_less(ddof)),
            Self::Deviation { ddof } => over(count_less(ddof)).map(Sqrt, total.ty()),
            Self::NanVariance { ddof } => without_nan::variance(state, ddof),
            Self::NanDeviation { ddof } => without_nan::variance(state, ddof).map(Sqrt, total.ty()),
            Self::Norm => norm::root(state),
            _ => total.clone(),
        }
    }
}

/// Of two states of a value and its index, the one whose value `beats` the other's. NaN beats every
/// number, and the lower index settles a tie.
fn first_best(a: &[Term], b: &[Term], beats: Function) -> Terms {
    let wins = |x: &Term, y: &Term| {
        let only_nan = x.map(IsNan, Type::Bool).with(And, &y.map(IsNan, Type::Bool).not());
        x.compare(beats, y).with(Or, &only_nan)
    };
    let holds_tie = wins(&a[0], &b[0]).not().with(And, &b[1].compare(Lt, &a[1]));
    let takes_b = wins(&b[0], &a[0]).with(Or, &holds_tie);
    b.iter().zip(a).map(|(b, a)| takes_b.select(b, a)).collect()
}
