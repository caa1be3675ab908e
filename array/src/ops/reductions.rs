//! The built-in reductions.

use super::counts::counter;
use super::{norm, variance};
use crate::engine::Domain;
use crate::error::{ensure, error};
use crate::layout::{Dims, Layout};
use crate::term::{Fold, Formula, Method, Operator, Storage, Term, Terms};
use crate::{Axes, Result, engine};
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
    pub(crate) fn eval(self, input: Formula, axes: &Axes, ty: Type) -> Result<Storage> {
        let (_, shape) = axes.resolve(&input.shape)?;
        let result = Storage::uninit(input.own_queue()?, ty, &shape)?;
        self.write(input, axes, &result)?;
        Ok(result)
    }

    pub(crate) fn write(self, input: Formula, axes: &Axes, out: &Storage) -> Result<()> {
        let input = input.outside_closures()?;
        let out = with_kept_axes(out, &input.shape, axes)?;
        let queue = input.queue_to_write(&out)?;
        if input.term.defers() || input.shape.contains(&0) {
            return engine::assign(&queue, &[&out], &[self.over(input, axes, out.ty())?.term]);
        }
        let domain =
            Domain { queue: &queue, shape: &input.shape, axes: axes.resolve(&input.shape)?.0 };
        let mut value = [input.term];
        engine::schedule(&queue, domain.shape, &mut value, 2)?;
        let [value] = value;
        let (state, operator) = self.fold(value, domain.shape, domain.axes)?;
        engine::reduce(domain, &state, &operator, |total| {
            smallvec![Term::store(&out, self.finish(total, domain.row_len()).cast(out.ty()))]
        })
    }

    /// The reduction as a value of the type `ty`, with one point along each of the axes.
    pub(crate) fn over(self, input: Formula, axes: &Axes, ty: Type) -> Result<Formula> {
        let (set, _) = axes.resolve(&input.shape)?;
        let (state, operator) = self.fold(input.term.clone(), &input.shape, set)?;
        let count = set.points(&input.shape);
        let finish = |total: &[Term]| self.finish(total, count).cast(ty);
        let if_empty = || {
            let neutral = self.neutral().ok_or_else(|| {
                let name = format!("{self:?}").to_lowercase();
                error!(
                    Shape,
                    "cannot take the {name} of no elements: the shape is {:?}", input.shape
                )
            })?;
            Ok(finish(&Terms::from_iter(
                state.iter().map(|field| Term::scalar(neutral).cast(field.ty())),
            )))
        };
        defer_fold(&input, set, state.clone(), operator, finish, if_empty)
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
    // The placeholders of `update` stand for arrays, and those of an operator have no queue.
    let points =
        if points.queue.is_none() { points.clone().outside_closures()? } else { points.clone() };
    let result = finish(&Term::state(&TOTAL, &state));
    let is_overwritten = points.closure.is_some();
    let fold = Fold {
        shape: points.shape.clone(),
        axes,
        operator,
        result,
        is_overwritten,
        method: Method::Operator,
    };
    let shape = fold.kept_shape();
    let term = match axes.points(&points.shape) {
        0 => if_empty()?,
        1 => finish(&state),
        // There are no rows, so any value of the type will do.
        _ if shape.contains(&0) => Term::zero(fold.result.ty()),
        _ => Term::folded(fold, state)?,
    };
    Ok(Formula { term, shape, ..points })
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
    ensure!(
        a.shape.len() == 1 && a.shape == b.shape,
        Shape,
        "`dot` needs two vectors of one length, not the shapes {:?} and {:?}",
        a.shape,
        b.shape
    );
    let ty = a.term.ty();
    let products = a.map(Term::computed).with(Mul, b.map(Term::computed))?;
    Aggregate::Sum.eval(products, &Axes::from(..), ty)
}

/// The sum of each of some values, in one pass.
pub(crate) fn sums(values: &[Formula]) -> Result<Vec<Storage>> {
    let (points, terms) = Formula::together(values)?;
    let (queue, shape) = (points.own_queue()?, &points.shape[..]);
    let results = points.uninit_like(&terms, &[])?;
    if shape.contains(&0) {
        let zeros: Terms = terms.iter().map(|term| Term::zero(term.ty())).collect();
        return engine::assign(queue, &results.iter().collect::<Vec<_>>(), &zeros)
            .map(|()| results);
    }
    let mut state: Terms = terms.into_iter().map(Term::computed).collect();
    engine::schedule(queue, shape, &mut state, 2 * values.len())?;
    let add = Operator::fieldwise(Add, &state);
    let stores = |totals: &[Term]| {
        results
            .iter()
            .zip(totals)
            .map(|(out, total)| Term::store(out, total.clone().cast(out.ty())))
            .collect()
    };
    engine::reduce(Domain::whole(queue, shape), &state, &add, stores)?;
    Ok(results)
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
    out.reshaped(&set.collapsed::<Dims>(shape))
}
