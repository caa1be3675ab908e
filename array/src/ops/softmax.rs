//! Softmax and its kin. Each subtracts the largest value first, so that no exponential overflows.

use super::reductions::Aggregate;
use crate::term::{Formula, Term};
use crate::{Axes, Result};
use cluda_kernels::ir::Function::{Add, Div, Exp, IsFinite, Log, Mul, Sub};
use cluda_kernels::ir::Type;

/// Values less an offset for each row, in the type that arithmetic on them uses.
struct Lowered {
    offset: Formula,
    values: Formula,
    exponentials: Formula,
    sum: Formula,
}

impl Lowered {
    /// `offset` is given each row's largest value.
    fn new(values: Formula, axes: &Axes, offset: impl FnOnce(Term) -> Term) -> Result<Self> {
        let values = values.map(Term::computed);
        let ty = values.ty();
        let largest = if values.len() == 0 { Aggregate::Sum } else { Aggregate::Max };
        let offset = largest.over(values.clone(), axes, ty)?.map(offset);
        let values = values.with(Sub, offset.clone())?;
        let exponentials = values.clone().map(|value| value.map(Exp, ty));
        let sum = Aggregate::Sum.over(exponentials.clone(), axes, ty)?;
        Ok(Self { offset, values, exponentials, sum })
    }

    fn log_sum(&self) -> Formula {
        self.sum.clone().map(|sum| sum.map(Log, sum.ty()))
    }
}

pub(crate) fn softmax(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = values.ty();
    let Lowered { exponentials, sum, .. } = Lowered::new(values, axes, |largest| largest)?;
    let reciprocal = sum.map(|sum| Term::float(sum.ty(), 1.0).with(Div, &sum));
    Ok(exponentials.with(Mul, reciprocal)?.cast(ty))
}

pub(crate) fn log_softmax(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = values.ty();
    let lowered = Lowered::new(values, axes, |largest| largest)?;
    Ok(lowered.values.clone().with(Sub, lowered.log_sum())?.cast(ty))
}

pub(crate) fn logsumexp(values: Formula, axes: &Axes) -> Result<Formula> {
    let ty = values.ty();
    let (_, shape) = axes.resolve(&values.shape)?;
    // An infinity less itself would be NaN.
    let finite = |largest: Term| {
        largest.map(IsFinite, Type::Bool).select(&largest, &Term::zero(largest.ty()))
    };
    let lowered = Lowered::new(values, axes, finite)?;
    let kept = lowered.log_sum().with(Add, lowered.offset)?.cast(ty);
    if kept.shape == shape { Ok(kept) } else { kept.reshaped(&shape) }
}
