//! One way to fold a segment: a built-in reduction, or an operator.

use crate::Result;
use crate::engine::Aggregate;
use crate::error::error;
use crate::ops::folds::TracedFold;
use crate::ops::scans::Cumulative;
use crate::ops::types::Operation;
use crate::term::{Operator, Term, Terms};
use cluda_kernels::ir::Function::{Add, Div, Maximum, Sub};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// How to fold a segment.
#[derive(Clone)]
pub(crate) enum SegmentOperator {
    /// An operator on the values, and perhaps its result for no elements.
    Plain(Operator, Option<Term>),
    /// A reduction, and its result's type. An index is along the whole first axis.
    BuiltIn(Aggregate, Type),
}

impl SegmentOperator {
    /// The operator of a built-in scan, for values of the type `ty`.
    pub(crate) fn cumulative(kind: Cumulative, ty: Type) -> Result<Self> {
        Ok(Self::BuiltIn(kind.into(), kind.operation().result(&[ty])?))
    }

    /// A built-in reduction of values of the type `ty`, if segments have it.
    pub(crate) fn reduction(aggregate: Aggregate, ty: Type) -> Result<Self> {
        let result = aggregate.operation().result(&[ty])?;
        match aggregate {
            Aggregate::Any | Aggregate::All | Aggregate::Norm => {
                Err(error!(Invalid, "segments have no `{}`", aggregate.operation().name()))
            }
            _ => Ok(Self::BuiltIn(aggregate, result)),
        }
    }

    /// The operator of a fold of one value.
    pub(crate) fn traced(fold: TracedFold, neutral: Option<Term>) -> Result<Self> {
        fold.check_neutral(neutral.as_slice())?;
        Ok(Self::Plain(fold.operator, neutral))
    }

    /// Adds numbers of the type `ty` in their order, and rounds each sum to that type.
    pub(in crate::ops) fn ordered_sum(ty: Type) -> Result<Self> {
        let add =
            Operator::ordered(&[Term::zero(ty)], |a, b| Ok(smallvec![a[0].with(Add, &b[0])]))?;
        Ok(Self::Plain(add, None))
    }

    /// The state at each point of a shape, and how to combine two along its first axis.
    pub(super) fn fold(&self, value: &Term, shape: &[usize]) -> Result<(Terms, Operator)> {
        match self {
            Self::Plain(operator, _) => {
                Operation::Fold
                    .check(&[value.ty().computed(), operator.combined[0].ty().computed()])?;
                Ok((smallvec![value.clone().cast(operator.combined[0].ty())], operator.clone()))
            }
            Self::BuiltIn(aggregate, _) => {
                let state = aggregate.state(value.clone(), shape, AxisSet::only(0))?;
                let operator = aggregate.operator(&state);
                Ok((state, operator))
            }
        }
    }

    /// For a built-in reduction, the simplest one that has the same state and operator, as `Sum` is for `Mean`.
    pub(super) fn accumulates(&self) -> Option<Aggregate> {
        use Aggregate::*;
        let Self::BuiltIn(aggregate, _) = self else { return None };
        Some(match aggregate {
            Mean => Sum,
            Variance { .. } | Deviation { .. } => Variance { ddof: 0 },
            NanVariance { .. } | NanDeviation { .. } => NanVariance { ddof: 0 },
            _ => *aggregate,
        })
    }

    /// Whether a state of zeros stands for no elements, to its operator and to [`finish`](Self::finish).
    pub(super) fn starts_from_zero(&self) -> bool {
        use Aggregate::*;
        matches!(self.accumulates(), Some(Sum | Count | NanSum | NanMean | NanVariance { .. }))
    }

    pub(super) fn needs_count(&self) -> bool {
        matches!(self, Self::BuiltIn(aggregate, _) if aggregate.needs_count())
    }

    /// The result, from a segment's total. `count` is only read if it [is needed](Self::needs_count).
    pub(super) fn finish(&self, total: &[Term], count: &Term) -> Term {
        let Self::BuiltIn(aggregate, _) = self else { return total[0].clone() };
        aggregate.finish_with(total, |less| {
            // Oclgrind cannot run the saturating subtraction that a compiler would make of unsigned counts.
            let less = Term::scalar(i64::try_from(less).unwrap_or(i64::MAX));
            count.clone().cast(Type::I64).with(Sub, &less).with(Maximum, &Term::zero(Type::I64))
        })
    }

    pub(super) fn result_type(&self, values: Type) -> Type {
        if let Self::BuiltIn(_, ty) = self { *ty } else { values }
    }

    /// The result for an empty segment of an axis of some length.
    pub(super) fn if_empty(&self, len: usize) -> Option<Term> {
        use Aggregate::*;
        let (aggregate, ty) = match self {
            Self::Plain(_, neutral) => return neutral.clone(),
            Self::BuiltIn(aggregate, ty) => (aggregate, *ty),
        };
        Some(match aggregate {
            Sum | NanSum | Count => Term::zero(ty),
            Product => Cumulative::Product.neutral(ty),
            Min => Cumulative::Min.neutral(ty),
            Max => Cumulative::Max.neutral(ty),
            ArgMin | ArgMax | NanArgMin | NanArgMax => Term::whole(ty, len),
            _ => {
                let zero = Term::zero(ty.computed());
                zero.with(Div, &zero).cast(ty)
            }
        })
    }
}
