//! Scans and reductions that start afresh in each segment of a vector.

use super::counts::{before, check_vector, new_count, shortened, write_at};
use super::evaluate::eval;
use super::folds::TracedFold;
use super::gather::Beyond;
use super::indices::Placement;
use super::scans::Cumulative;
use super::scatter::{Combine, OutOfRange};
use super::search::{Side, search};
use super::transfer::read;
use super::types::Operation;
use super::{create, gather};
use crate::engine::Aggregate;
use crate::engine::{Domain, Running, Segments};
use crate::error::{ensure, error};
use crate::runtime::check_not_recording;
use crate::term::{Formula, Operator, Storage, Term, Terms, counter};
use crate::{Axes, Result, engine, s, scheduler};
use cluda_kernels::engines::segments::TILE;
use cluda_kernels::ir::Function::{Add, And, Div, Eq, Gt, Maximum, Mul, Ne, Or, Sub};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// True for the first element of a vector, and for each that differs from the one before.
pub(super) fn key_changes(keys: Formula) -> Result<Formula> {
    ensure!(keys.shape.len() == 1, Shape, "keys need one axis, not the shape {:?}", keys.shape);
    let is_first = Term::flat_index(&keys.shape, 0)?.compare(Eq, &Term::index(0));
    let earlier = gather::shift(keys.clone(), 0, 1, Beyond::EDGE);
    Ok(keys.apply(Ne, Type::Bool, [earlier])?.map(|differs| differs.with(Or, &is_first)))
}

/// The streams that a scan of segments has besides its values'.
const OWN_STREAMS: usize = 6;

/// How to fold a segment.
pub(crate) enum SegmentOperator {
    /// An operator on the values, and perhaps its result for no elements.
    Plain(Operator, Option<Term>),
    /// A reduction, and its result's type. An index is into the whole vector.
    BuiltIn(Aggregate, Type),
}

impl SegmentOperator {
    /// The operator of a built-in scan, for values of the type `ty`.
    pub(crate) fn cumulative(kind: Cumulative, ty: Type) -> Result<Self> {
        kind.operation().check(&[ty])?;
        let operator = Operator::of(kind.function(), &Term::zero(ty.computed()));
        Ok(Self::Plain(operator, Some(kind.neutral(ty))))
    }

    /// A built-in reduction of values of the type `ty`, if segments have it.
    pub(crate) fn reduction(aggregate: Aggregate, ty: Type) -> Result<Self> {
        use Aggregate::*;
        let result = aggregate.operation().result(&[ty])?;
        match aggregate {
            Sum => Self::cumulative(Cumulative::Sum, ty),
            Product => Self::cumulative(Cumulative::Product, ty),
            Min => Self::cumulative(Cumulative::Min, ty),
            Max => Self::cumulative(Cumulative::Max, ty),
            ArgMin | ArgMax | Count | Mean | Variance { .. } => {
                Ok(Self::BuiltIn(aggregate, result))
            }
            _ => Err(error!(Invalid, "segments have no `{}`", aggregate.operation().name())),
        }
    }

    /// The operator of a fold of one value.
    pub(crate) fn traced(fold: TracedFold, neutral: Option<Term>) -> Result<Self> {
        fold.check_neutral(neutral.as_slice())?;
        Ok(Self::Plain(fold.operator, neutral))
    }

    /// Adds numbers of the type `ty` in their order, and rounds each sum to that type.
    pub(super) fn ordered_sum(ty: Type) -> Result<Self> {
        let add =
            Operator::ordered(&[Term::zero(ty)], |a, b| Ok(smallvec![a[0].with(Add, &b[0])]))?;
        Ok(Self::Plain(add, None))
    }

    /// The state of each of `len` values, and how to combine two.
    fn fold(&self, value: &Term, len: usize) -> Result<(Terms, Operator)> {
        match self {
            Self::Plain(operator, _) => {
                Operation::Fold
                    .check(&[value.ty().computed(), operator.combined[0].ty().computed()])?;
                Ok((smallvec![value.clone().cast(operator.combined[0].ty())], operator.clone()))
            }
            Self::BuiltIn(aggregate, _) => {
                let mut state = aggregate.state(value.clone(), &[len], AxisSet::only(0))?;
                let operator = aggregate.operator(&state);
                if !aggregate.needs_count() {
                    return Ok((state, operator));
                }
                state.insert(0, Term::whole(counter(len), 1));
                let counting = Operator::of(Add, &state[0]);
                Ok((state, counting.beside(&operator)))
            }
        }
    }

    /// The result, from a segment's total.
    fn finish(&self, total: &[Term]) -> Term {
        let Self::BuiltIn(aggregate, _) = self else { return total[0].clone() };
        aggregate.finish_with(total, |less| {
            let (count, less) = (total[0].clone().cast(Type::U64), Term::scalar(less as u64));
            count.with(Maximum, &less).with(Sub, &less)
        })
    }

    fn result_type(&self, values: &Formula) -> Type {
        if let Self::BuiltIn(_, ty) = self { *ty } else { values.ty() }
    }

    /// The result for an empty segment of a vector of some length.
    fn if_empty(&self, len: usize) -> Option<Term> {
        match self {
            Self::Plain(_, neutral) => neutral.clone(),
            Self::BuiltIn(Aggregate::ArgMin | Aggregate::ArgMax, ty) => Some(Term::whole(*ty, len)),
            Self::BuiltIn(Aggregate::Count, ty) => Some(Term::zero(*ty)),
            Self::BuiltIn(_, ty) => {
                let zero = Term::zero(ty.computed());
                Some(zero.with(Div, &zero).cast(*ty))
            }
        }
    }
}

/// A vector in segments.
#[derive(Clone)]
pub(crate) struct Segmentation {
    values: Formula,
    starts: Formula,
    /// As `u64`, if the segments came from them. Only then can a segment be empty.
    offsets: Option<Formula>,
}

impl Segmentation {
    pub(crate) fn by_starts(values: Formula, starts: Formula) -> Result<Self> {
        Operation::Segmented.check(&[values.ty(), starts.ty()])?;
        Ok(Self { values, starts, offsets: None })
    }

    pub(crate) fn by_key(values: Formula, mut keys: Formula) -> Result<Self> {
        Operation::SegmentedByKey.check(&[values.ty(), keys.ty()])?;
        // Keys are compared after broadcasting, so that one key for all values makes one run.
        if values.shape.len() == 1 {
            keys.broadcast_with(&values)?;
        }
        Self::by_starts(values, key_changes(keys)?)
    }

    /// This waits while the offsets are checked.
    pub(crate) fn by_offsets(values: Formula, offsets: Formula) -> Result<Self> {
        Operation::SegmentedByOffsets.check(&[values.ty(), offsets.ty()])?;
        let offsets = checked_offsets(&values.shape, offsets)?;
        let starts =
            create::generate(offsets.own_queue()?.clone(), &values.shape, Term::scalar(false))?;
        let mark = Formula::constant(Term::scalar(true));
        let indices = (offsets.clone(), Placement::Replacing);
        Combine::Replace.scatter(&starts, 0, indices, mark, Some(OutOfRange::Skip))?;
        Ok(Self { values, starts: Formula::load(&starts), offsets: Some(offsets) })
    }

    pub(crate) fn values(&self) -> &Formula {
        &self.values
    }

    /// The number of elements in each segment.
    pub(crate) fn counts(&self) -> Result<Storage> {
        let ones = Self { values: self.values.clone().map(|_| Term::scalar(true)), ..self.clone() };
        ones.reduce(&SegmentOperator::reduction(Aggregate::Count, Type::Bool)?)
    }

    /// The points, and at each its value, whether it starts a segment, and any key.
    fn terms(&self, keys: Option<Formula>) -> Result<(Formula, Terms)> {
        let mut all = vec![self.values.clone(), self.starts.clone()];
        all.extend(keys);
        let (points, terms) = Formula::together(&all)?;
        ensure!(
            points.shape.len() == 1,
            Shape,
            "segments need one axis, not the shape {:?}",
            points.shape
        );
        Ok((points, terms))
    }

    pub(crate) fn scan(&self, fold: &SegmentOperator) -> Result<Storage> {
        let (points, terms) = self.terms(None)?;
        let out = Storage::uninit(points.own_queue()?, fold.result_type(&points), &points.shape)?;
        scheduler::run(out.queue(), |builder| {
            let terms = scheduler::fit(builder, &points.shape, &terms, OWN_STREAMS)?;
            let (state, operator) = fold.fold(&terms[0], points.len())?;
            engine::scan(
                Domain::whole(builder, &points.shape),
                &state,
                &operator,
                Some(&terms[1]),
                &|running| {
                    Ok(smallvec![Term::store(&out, fold.finish(&running.total).cast(out.ty()))])
                },
            )
        })?;
        Ok(out)
    }

    pub(crate) fn reduce(&self, fold: &SegmentOperator) -> Result<Storage> {
        let (Some(offsets), Some(neutral)) = (&self.offsets, fold.if_empty(self.values.len()))
        else {
            let mut points = self.values.clone();
            points.broadcast_with(&self.starts)?;
            let out =
                Storage::uninit(points.own_queue()?, fold.result_type(&points), &points.shape)?;
            check_not_recording("a reduction of segments that it has to count")?;
            return shortened(&out, &self.write_totals(fold, &out, None)?);
        };
        // A segment's total is the scan at its last element. An empty one's index is out of range.
        let number = |n: u64| Formula::constant(Term::scalar(n));
        let ends = offsets.sliced(s![1..])?;
        let is_empty = ends.clone().compare(Eq, offsets.sliced(s![..-1])?)?;
        let lasts = is_empty.select(number(0), ends)?.with(Sub, number(1))?;
        eval(gather::take(Formula::load(&self.scan(fold)?), 0, lasts, Beyond::fill(neutral))?)
    }

    /// Writes each segment's total, and its first key if there are keys, and gives their number.
    fn write_totals(
        &self,
        fold: &SegmentOperator,
        totals: &Storage,
        keys: Option<(Formula, &Storage)>,
    ) -> Result<Storage> {
        let (keys, runs) = keys.unzip();
        let (points, terms) = self.terms(keys)?;
        let mut queue = points.queue_to_write(totals)?;
        if let Some(runs) = runs {
            queue = queue.join(runs.queue())?;
            check_vector(runs)?;
        }
        check_vector(totals)?;
        let len = points.len();
        let count = new_count(&queue, len)?;
        scheduler::run(&queue, |builder| {
            let terms = scheduler::fit(builder, &points.shape, &terms, OWN_STREAMS)?;
            let is_last = Term::is_last(&points.shape)?;
            let is_first = Term::flat_index(&points.shape, 0)?.compare(Eq, &Term::index(0));
            let starts = scheduler::repeatable(builder, &terms[1])?.with(Or, &is_first);
            let (mut state, operator) = fold.fold(&terms[0], len)?;
            let fields = state.len();
            state.push(starts.clone().cast(counter(len)));

            // A segment's total is known where the next one starts, and the last one's at the very end.
            let output = |running: &Running| {
                let number = before(&running.total[fields]);
                let follows_one = starts.with(And, &running.has_previous);
                let mut writes: Terms = smallvec![
                    write_at(
                        totals,
                        &before(&number),
                        &fold.finish(&running.previous[..fields]),
                        &follows_one
                    ),
                    write_at(totals, &number, &fold.finish(&running.total[..fields]), &is_last),
                    write_at(&count, &Term::zero(number.ty()), &running.total[fields], &is_last),
                ];
                if let Some(runs) = runs {
                    writes.push(write_at(runs, &number, &terms[2], &starts));
                }
                Ok(writes)
            };
            let operator = operator.counting_segments(counter(len));
            engine::scan(Domain::whole(builder, &points.shape), &state, &operator, None, &output)
        })?;
        count.reshaped(&[])
    }
}

/// Offsets as `u64`, once they are seen to cut a vector of some shape into segments. This waits.
pub(super) fn checked_offsets(shape: &[usize], offsets: Formula) -> Result<Formula> {
    let own = &offsets.shape;
    ensure!(
        shape.len() == 1 && own.len() == 1 && own[0] > 0,
        Shape,
        "cannot cut the shape {shape:?} at offsets of the shape {own:?}"
    );
    let len = shape[0] as u64;
    // A negative offset becomes a huge one.
    let offsets = offsets.cast(Type::U64);
    let earlier = gather::shift(offsets.clone(), 0, 1, Beyond::EDGE)?;
    let is_first = Term::flat_index(&offsets.shape, 0)?.compare(Eq, &Term::index(0));
    let is_last = Term::is_last(&offsets.shape)?;
    let is_wrong = offsets.clone().map(|offset| {
        let misses =
            |is_here: &Term, end: u64| is_here.with(And, &offset.compare(Ne, &Term::scalar(end)));
        earlier
            .term
            .compare(Gt, &offset)
            .with(Or, &misses(&is_first, 0))
            .with(Or, &misses(&is_last, len))
    });
    let is_wrong = Aggregate::Any.eval(is_wrong, &Axes::from(..))?;
    check_not_recording("`segmented_by_offsets`")?;
    if read::<bool, 1>(&is_wrong)? == [false] {
        return Ok(offsets);
    }
    let [first] = read::<u64, 1>(&eval(offsets.sliced(s![0])?)?)?;
    let [last] = read::<u64, 1>(&eval(offsets.sliced(s![-1])?)?)?;
    ensure!(
        (first, last) == (0, len),
        Index,
        "offsets must run from 0 to {len}, not from {first} to {last}"
    );
    Err(error!(Index, "offsets must never decrease, nor be negative"))
}

/// The key and the total of each run of equal keys. This waits for their number.
pub(crate) fn reduce_by_key(
    values: Formula,
    keys: Formula,
    fold: &SegmentOperator,
) -> Result<[Storage; 2]> {
    let [key, total] = Operation::ReduceByKey.results(&[values.ty(), keys.ty()])?;
    let mut points = keys.clone();
    points.broadcast_with(&values)?;
    let room = |ty| Storage::uninit(points.own_queue()?, ty, &[points.len()]);
    let (runs, totals) = (room(key)?, room(total)?);
    let count = reduce_by_key_into(values, keys, fold, [&runs, &totals])?;
    check_not_recording("`reduce_by_key` or `run_lengths` without `_into`")?;
    Ok([shortened(&runs, &count)?, shortened(&totals, &count)?])
}

/// Writes as many keys and totals as fit, and gives the number of runs.
pub(crate) fn reduce_by_key_into(
    values: Formula,
    keys: Formula,
    fold: &SegmentOperator,
    [runs, totals]: [&Storage; 2],
) -> Result<Storage> {
    let [key, total] = Operation::ReduceByKey.results(&[values.ty(), keys.ty()])?;
    Operation::ReduceByKey.check_destination(key, runs.ty())?;
    Operation::ReduceByKey.check_destination(total, totals.ty())?;
    Segmentation::by_key(values, keys.clone())?.write_totals(fold, totals, Some((keys, runs)))
}

/// The value and the length of each run of equal elements. This waits for their number.
pub(crate) fn run_lengths(keys: Formula) -> Result<[Storage; 2]> {
    let [_, ty] = Operation::RunLengths.results(&[keys.ty()])?;
    reduce_by_key(Formula::constant(Term::whole(ty, 1)), keys, &SegmentOperator::ordered_sum(ty)?)
}

/// Writes as many values and lengths as fit, and gives the number of runs.
pub(crate) fn run_lengths_into(keys: Formula, outs: [&Storage; 2]) -> Result<Storage> {
    let [key, ty] = Operation::RunLengths.results(&[keys.ty()])?;
    Operation::RunLengths.check_destination(key, outs[0].ty())?;
    Operation::RunLengths.check_destination(ty, outs[1].ty())?;
    let ones = Formula::constant(Term::whole(ty, 1));
    reduce_by_key_into(ones, keys, &SegmentOperator::ordered_sum(ty)?, outs)
}

/// Cuts the segments of `len` points into tiles of equal work.
///
/// # Safety
/// The offsets are a vector of `u32` that runs from 0 to `len` and never decreases. They and the points together
/// number fewer than 2^32.
pub(super) unsafe fn tile(offsets: Formula, len: usize) -> Result<Segments> {
    let offsets = eval(offsets)?;
    let count = offsets.len() - 1;
    let numbers = |len| Formula::coordinate(offsets.queue(), &[len], 0, Type::U64);
    // A walk takes a step for each point, and one for each segment's end.
    let ends = Formula::load(&offsets.narrowed(0, 1, count)).cast(Type::U64);
    let end_steps = ends.with(Add, numbers(count)?)?;
    let tile_len = Formula::constant(Term::scalar(TILE as u64));
    let first_steps = numbers((len + count).div_ceil(TILE) + 1)?.with(Mul, tile_len)?;
    let ends_before_tile = eval(search(end_steps, first_steps, Side::Left)?.cast(Type::U32))?;
    // SAFETY: the caller vouches for the offsets, and both vectors are new.
    Ok(unsafe { Segments::new(offsets, ends_before_tile, len) })
}
