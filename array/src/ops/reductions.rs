//! The built-in reductions.

use super::counts::counter;
use super::evaluate::{assign, views};
use super::types::Operation;
use super::{norm, variance};
use crate::engine::Reduction;
use crate::error::{ensure, error};
use crate::layout::{Layout, copied};
use crate::term::{Formula, Operator, Storage, Term, Terms};
use crate::{Axes, Result, scheduler};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::ir::Function::{self, *};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// A built-in reduction.
#[derive(Clone, Copy, Debug, Hash)]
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
}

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
        }
    }

    pub(crate) fn eval(self, input: Formula, axes: &Axes) -> Result<Storage> {
        let ty = self.operation().result(&[input.ty()])?;
        self.eval_rounded(input, axes, ty)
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
        let (state, operator) = self.fold(input.term.clone(), &input.shape, set)?;
        let count = set.points(&input.shape);
        let finish = |total: &[Term]| self.finish(total, count).cast(ty);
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
            return Ok(finish(&total));
        }
        Ok(folded(input, set, state, operator, |total| smallvec![finish(total)])?.remove(0))
    }

    /// The state at each point, and how to combine two.
    pub(super) fn fold(
        self,
        value: Term,
        shape: &[usize],
        axes: AxisSet,
    ) -> Result<(Terms, Operator)> {
        let value = value.computed();
        // Counting in 32 bits, where that is enough, is quicker.
        let counter = counter(axes.points(shape));
        let (function, field) = match self {
            Self::Sum | Self::Mean => (Add, value),
            Self::Product => (Mul, value),
            Self::Min => (Minimum, value),
            Self::Max => (Maximum, value),
            Self::Any => (Or, value),
            Self::All => (And, value),
            Self::Count => (Add, value.cast(Type::Bool).cast(counter)),
            Self::NanSum => (Add, or_zero(&value)),
            Self::NanMean => {
                let state: Terms =
                    smallvec![value.map(IsNan, Type::Bool).not().cast(counter), or_zero(&value)];
                return Ok((state.clone(), Operator::fieldwise(Add, &state)));
            }
            Self::NanMin | Self::NanMax => {
                let beats = if matches!(self, Self::NanMin) { Lt } else { Gt };
                let best = |a: &[Term], b: &[Term]| {
                    let takes_b = b[0].compare(beats, &a[0]).with(Or, &a[0].map(IsNan, Type::Bool));
                    smallvec![takes_b.select(&b[0], &a[0])]
                };
                let state: Terms = smallvec![value];
                return Ok((state.clone(), Operator::commutative(&state, best)));
            }
            Self::Norm => {
                let state = norm::squares(&value);
                return Ok((state.clone(), Operator::fieldwise(Add, &state)));
            }
            Self::Variance { .. } | Self::Deviation { .. } => {
                let state = variance::of_one(&value);
                return Ok((state.clone(), Operator::commutative(&state, variance::combine)));
            }
            Self::ArgMin | Self::ArgMax => {
                let indices = Layout::counting(shape, |axis| axes.contains(axis), 0)?;
                let state: Terms = smallvec![value, Term::position(indices).cast(counter)];
                let beats = if matches!(self, Self::ArgMin) { Lt } else { Gt };
                let operator = Operator::commutative(&state, |a, b| first_best(a, b, beats));
                return Ok((state, operator));
            }
        };
        let operator = Operator::of(function, &field);
        Ok((smallvec![field], operator))
    }

    /// Whether its result depends on the number of elements, beside their total.
    pub(super) fn needs_count(self) -> bool {
        matches!(self, Self::Mean | Self::Variance { .. } | Self::Deviation { .. })
    }

    /// The total of no elements, if there is one.
    fn neutral(self) -> Option<u8> {
        match self {
            Self::Min | Self::Max | Self::ArgMin | Self::ArgMax | Self::NanMin | Self::NanMax => {
                None
            }
            Self::Product | Self::All => Some(1),
            _ => Some(0),
        }
    }

    /// The result, from the total of `count` elements.
    fn finish(self, state: &[Term], count: usize) -> Term {
        self.finish_with(state, |less| Term::scalar(count.saturating_sub(less) as u64))
    }

    /// The same, where `count_less` gives the number of elements less another, or zero.
    pub(super) fn finish_with(self, state: &[Term], count_less: impl Fn(usize) -> Term) -> Term {
        let total = &state[state.len() - 1];
        let over = |count: Term| total.with(Div, &count.cast(total.ty()));
        match self {
            Self::Mean => over(count_less(0)),
            Self::NanMean => over(state[0].clone()),
            Self::Variance { ddof } => over(count_less(ddof)),
            Self::Deviation { ddof } => over(count_less(ddof)).map(Sqrt, total.ty()),
            Self::Norm => norm::root(state),
            _ => total.clone(),
        }
    }
}

/// A value, or zero in place of NaN.
fn or_zero(value: &Term) -> Term {
    value.map(IsNan, Type::Bool).select(&Term::zero(value.ty()), value)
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
        _ => folded(points, axes, state, operator, |total| smallvec![finish(total)])?,
    };
    let (term, shape) = (results.remove(0), axes.collapsed(&points.shape));
    Ok(Formula { term, shape, queue: points.queue.clone(), closure: points.closure })
}

/// The same with any number of results, for rows that have some points.
fn folded(
    points: &Formula,
    axes: AxisSet,
    state: Terms,
    operator: Operator,
    finish: impl Fn(&[Term]) -> Terms,
) -> Result<Terms> {
    // The placeholders of `update` stand for arrays, and those of an operator have no queue.
    if points.queue.is_none() {
        points.clone().outside_closures()?;
    }
    if axes.points(&points.shape) == 1 {
        return Ok(finish(&state));
    }
    let finish = finish(&Term::state(&TOTAL, &state));
    if points.shape.contains(&0) {
        // There are no rows, so any values of these types will do.
        return Ok(finish.iter().map(|result| Term::zero(result.ty())).collect());
    }
    let is_overwritten = points.closure.is_some();
    Term::results_of(
        Reduction { shape: copied(&points.shape), axes, operator, finish, is_overwritten },
        state,
    )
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
    let (set, shape) = axes.resolve(&points.shape)?;
    let results = points.uninit_like(if_empty, &shape)?;
    let kept = results.iter().map(|result| with_kept_axes(result, &points.shape, axes));
    let kept = kept.collect::<Result<Vec<_>>>()?;
    let finish = |total: &[Term]| {
        total.iter().zip(if_empty).map(|(field, like)| field.clone().cast(like.ty())).collect()
    };
    let values = match set.points(&points.shape) {
        0 => if_empty.into(),
        _ => folded(points, set, state, operator, finish)?,
    };
    scheduler::run_assignment(points.own_queue()?, &views(&kept), &values).map(|()| results)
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
    let zeros: Terms = terms.iter().map(|term| Term::zero(term.ty())).collect();
    let state: Terms = terms.into_iter().map(Term::computed).collect();
    let add = Operator::fieldwise(Add, &state);
    fold_fields(&points, &Axes::from(..), state, add, &zeros)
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
