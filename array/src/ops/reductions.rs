//! Reductions: into arrays, or as formulas.

use super::evaluate::{assign, views};
use super::transfer::read;
use super::types::Operation;
use crate::engine::{Aggregate, Fold, Reduction};
use crate::error::{ensure, error};
use crate::layout::copied;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Operator, Storage, Term, Terms};
use crate::{Axes, Result, scheduler};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::ir::Function::{Add, Mul};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

impl Aggregate {
    pub(crate) const fn operation(self) -> Operation {
        match self {
            Self::Sum => Operation::Sum,
            Self::Product => Operation::Product,
            Self::Min => Operation::Min,
            Self::Max => Operation::Max,
            Self::ArgMin => Operation::ArgMin,
            Self::ArgMax => Operation::ArgMax,
            Self::Any => Operation::Any,
            Self::All => Operation::All,
            Self::Count => Operation::Count,
            Self::Mean => Operation::Mean,
            Self::Variance { .. } => Operation::Variance,
            Self::Deviation { .. } => Operation::Deviation,
            Self::Norm => Operation::Norm,
            Self::NanSum => Operation::NanSum,
            Self::NanMean => Operation::NanMean,
            Self::NanMin => Operation::NanMin,
            Self::NanMax => Operation::NanMax,
            Self::NanArgMin => Operation::NanArgMin,
            Self::NanArgMax => Operation::NanArgMax,
            Self::NanVariance { .. } => Operation::NanVariance,
            Self::NanDeviation { .. } => Operation::NanDeviation,
        }
    }

    pub(crate) fn eval(self, input: Formula, axes: &Axes) -> Result<Storage> {
        let ty = self.operation().result(&[input.ty()])?;
        match self {
            Self::NanArgMin | Self::NanArgMax => self.eval_checked_indices(input, axes, ty),
            _ => self.eval_rounded(input, axes, ty),
        }
    }

    /// The indices of the best numbers, once every row is seen to have a number. This waits.
    fn eval_checked_indices(self, input: Formula, axes: &Axes, ty: Type) -> Result<Storage> {
        let (name, shape) = (self.operation().name(), input.shape.clone());
        check_not_recording("`nanargmin` or `nanargmax` without `_into` or `over`")?;
        let indices = self.eval_rounded(input, axes, ty)?;
        if indices.len() == 0 {
            return Ok(indices);
        }
        // A row of only NaN has its length for an index.
        let of_all = |aggregate: Self| {
            read::<u64, 1>(&aggregate.eval(Formula::load(&indices), &Axes::from(..))?)
        };
        if of_all(Self::Max)? != [axes.resolve(&shape)?.0.points(&shape) as u64] {
            return Ok(indices);
        }
        let [row] = of_all(Self::ArgMax)?;
        Err(error!(
            Invalid,
            "cannot take the {name} of only NaN, which is all that result {row} has: the shape is {shape:?}"
        ))
    }

    pub(crate) fn write(self, input: Formula, axes: &Axes, out: &Storage) -> Result<()> {
        self.operation().check_into(&[input.ty()], out.ty())?;
        let kept = with_kept_axes(out, &input.shape, axes)?;
        assign(&kept, self.over_rounded(input.outside_closures()?, axes, out.ty())?)
    }

    /// The reduction as a value, with one point along each of the axes.
    pub(crate) fn over(self, input: Formula, axes: &Axes) -> Result<Formula> {
        let ty = self.operation().result(&[input.ty()])?;
        self.over_rounded(input, axes, ty)
    }

    fn eval_rounded(self, input: Formula, axes: &Axes, ty: Type) -> Result<Storage> {
        let input = input.outside_closures()?;
        let (set, shape) = axes.resolve(&input.shape)?;
        let result = Storage::uninit(input.own_queue()?, ty, &shape)?;
        let kept = result.view().reshaped(&set.collapsed(&input.shape))?;
        scheduler::run_assignment(result.queue(), &[&kept], &[self.term(&input, set, ty)?])?;
        Ok(result)
    }

    /// Like [`over`](Self::over), for values that have been checked, with the result rounded to the type `ty`. Products of
    /// 16-bit floats are summed as `f32`, and so have another type than their sum.
    pub(super) fn over_rounded(self, input: Formula, axes: &Axes, ty: Type) -> Result<Formula> {
        let (set, _) = axes.resolve(&input.shape)?;
        let term = self.term(&input, set, ty)?;
        Ok(Formula { term, shape: set.collapsed(&input.shape), ..input })
    }

    /// That formula's term.
    fn term(self, input: &Formula, set: AxisSet, ty: Type) -> Result<Term> {
        let state = self.state(input.term.clone(), &input.shape, set)?;
        let count = set.points(&input.shape);

        if count == 0 {
            let neutral = self.neutral().ok_or_else(|| {
                let name = format!("{self:?}").to_lowercase();
                error!(
                    Shape,
                    "cannot take the {name} of no elements: the shape is {:?}", input.shape
                )
            })?;
            let total =
                Terms::from_iter(state.iter().map(|field| Term::scalar(neutral).cast(field.ty())));
            return Ok(self.finish(&total, count).cast(ty));
        }
        Ok(folded(input, set, state, Fold::BuiltIn(self, ty))?.remove(0))
    }
}

/// What `finish` makes of the fold of a state along some axes of a formula, as a formula that keeps those axes.
pub(super) fn defer_fold(
    points: &Formula,
    axes: AxisSet,
    state: Terms,
    operator: Operator,
    finish: impl Fn(&[Term]) -> Term,
    if_empty: impl FnOnce() -> Result<Term>,
) -> Result<Formula> {
    let mut results = match axes.points(&points.shape) {
        0 => smallvec![if_empty()?],
        _ => {
            let finish = smallvec![finish(&Term::state(&TOTAL, &state))];
            folded(points, axes, state, Fold::Written { operator, finish })?
        }
    };
    let (term, shape) = (results.remove(0), axes.collapsed(&points.shape));
    Ok(Formula { term, shape, queue: points.queue.clone(), closure: points.closure })
}

/// The same with any number of results, for rows that have some points.
pub(super) fn folded(points: &Formula, axes: AxisSet, state: Terms, fold: Fold) -> Result<Terms> {
    // The placeholders of `update` stand for arrays, and those of an operator have no queue.
    if points.queue.is_none() {
        points.clone().outside_closures()?;
    }
    if axes.points(&points.shape) == 1 {
        return Ok(fold.finish(&state, 1));
    }
    if points.shape.contains(&0) {
        // There are no rows, so any values of these types will do.
        return Ok(fold.types().map(Term::zero).collect());
    }
    let is_overwritten = points.closure.is_some();
    Term::results_of(Reduction { shape: copied(&points.shape), axes, fold, is_overwritten }, state)
}

/// Folds a state along some axes of a formula, and gives a new array for each field. Those have the types of `if_empty`, which
/// are their values if the rows have no points.
pub(super) fn fold_fields(
    points: &Formula,
    axes: &Axes,
    state: Terms,
    operator: Operator,
    if_empty: &[Term],
) -> Result<Vec<Storage>> {
    let results = points.uninit_like(if_empty, &axes.resolve(&points.shape)?.1)?;
    fold_fields_into(points, axes, state, operator, if_empty, &results).map(|()| results)
}

fn fold_fields_into(
    points: &Formula,
    axes: &Axes,
    state: Terms,
    operator: Operator,
    if_empty: &[Term],
    results: &[Storage],
) -> Result<()> {
    let (set, _) = axes.resolve(&points.shape)?;
    let kept = results.iter().map(|result| with_kept_axes(result, &points.shape, axes));
    let kept = kept.collect::<Result<Vec<_>>>()?;
    let total = Term::state(&TOTAL, &state).into_iter().zip(if_empty);
    let finish = total.map(|(field, like)| field.cast(like.ty())).collect();
    let values = match set.points(&points.shape) {
        0 => if_empty.into(),
        _ => folded(points, set, state, Fold::Written { operator, finish })?,
    };
    scheduler::run_assignment(points.own_queue()?, &views(&kept), &values)
}

pub(crate) fn dot(a: Formula, b: Formula) -> Result<Storage> {
    let ty = Operation::Dot.result(&[a.ty(), b.ty()])?;
    ensure!(
        a.shape.len() == 1 && a.shape == b.shape,
        Shape,
        "`dot` needs two vectors of one length, not the shapes {:?} and {:?}",
        a.shape,
        b.shape
    );

    let products = a.map(Term::computed).with(Mul, b.map(Term::computed))?;
    Aggregate::Sum.eval_rounded(products, &Axes::from(..), ty)
}

/// The sum of each of some values, in one pass.
pub(crate) fn sums(values: &[Formula]) -> Result<Vec<Storage>> {
    values.iter().try_for_each(|values| Operation::Sum.check(&[values.ty()]))?;
    let (points, terms) = Formula::together(values)?;
    let totals = points.uninit_like(&terms, &[])?;
    write_sums(values, &Axes::from(..), &totals).map(|()| totals)
}

/// Writes the sum of each of some values along some axes, in one pass, converted to its destination's type. The values must not
/// read the destinations.
pub(crate) fn write_sums(values: &[Formula], axes: &Axes, outs: &[Storage]) -> Result<()> {
    values.iter().try_for_each(|values| Operation::Sum.check(&[values.ty()]))?;
    let (points, terms) = Formula::together(values)?;
    let zeros: Terms = outs.iter().map(|out| Term::zero(out.ty())).collect();
    let state: Terms = terms.into_iter().map(Term::computed).collect();
    let add = Operator::fieldwise(Add, &state);
    fold_fields_into(&points, axes, state, add, &zeros, outs)
}

/// The destination of a reduction of `shape`, with one point along each reduced axis.
pub(super) fn with_kept_axes(out: &Storage, shape: &[usize], axes: &Axes) -> Result<Storage> {
    let (set, expected) = axes.resolve(shape)?;
    ensure!(
        out.shape() == &expected[..],
        Shape,
        "cannot write a result of the shape {expected:?} into {:?}",
        out.shape()
    );
    out.reshaped(&set.collapsed(shape))
}
