//! Counts values in bins: `bincount` and histograms. Each computes a bin's number for every value, and adds to that bin.

use super::create::generate;
use super::evaluate::eval;
use super::indices::Placement;
use super::scatter::{Combine, OutOfRange};
use super::search::{Side, search};
use super::transfer::read;
use super::types::Operation;
use super::value::{Value, integer_range};
use super::{gather, transfer};
use crate::engine::Aggregate;
use crate::error::ensure;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage, Term};
use crate::{Axes, Queue, Result, engine, floats, s, scheduler};
use cluda_kernels::ir::Function::{
    self, Add, And, Div, Eq, Ge, InRange, Le, Lt, Minimum, Mul, MulAdd, RoundTiesEven, Sub,
};
use cluda_kernels::ir::{Family, Type};
use std::ops::RangeInclusive;

/// How often each number from 0 up to `len` occurs.
pub(crate) fn bincount(values: Formula, len: usize) -> Result<Storage> {
    Operation::Bincount.check(&[values.ty()])?;
    count(values.cast(Type::U64), None, len)
}

/// The sum of the weights of each number from 0 up to `len`.
pub(crate) fn bincount_weighted(values: Formula, len: usize, weights: Formula) -> Result<Storage> {
    let ty = Operation::BincountWeighted.result(&[values.ty(), weights.ty()])?;
    let sums = generate(values.own_queue()?.clone(), &[len], Term::zero(ty))?;
    Combine::Add.scatter(
        &sums,
        0,
        (values, Placement::Replacing),
        weights,
        Some(OutOfRange::Skip),
    )?;
    Ok(sums)
}

/// Counts the unsigned bin numbers that are below `len`, where any `condition` holds.
fn count(bins: Formula, condition: Option<Term>, len: usize) -> Result<Storage> {
    let bins = bins.outside_closures()?;
    let totals = Storage::uninit(bins.own_queue()?, Type::U64, &[len])?;
    let in_range = bins.term.compare(InRange, &Term::scalar(len as u64).cast(bins.term.ty()));
    let is_counted = condition.map_or(in_range.clone(), |condition| condition.with(And, &in_range));
    if len > 0 {
        let offset = bins.term.into_index(len as u64);
        let update = engine::Update { offset, value: Term::scalar(1u32), condition: is_counted };
        // SAFETY: a bin counts only if it is below `len`.
        scheduler::run(totals.queue(), |builder| unsafe {
            engine::scatter_by(
                builder,
                Add,
                &bins.shape,
                &totals,
                engine::Contents::Uninit,
                &update,
            )
        })?;
    }
    Ok(totals)
}

/// Counts real numbers in equal parts of a range.
pub(crate) fn histogram(
    values: Formula,
    bins: usize,
    range: RangeInclusive<f64>,
) -> Result<Storage> {
    Operation::Histogram.check(&[values.ty()])?;
    const MOST_BINS: usize = 1 << 20;
    ensure!(
        (1..=MOST_BINS).contains(&bins),
        Invalid,
        "an even histogram has 1 to {MOST_BINS} bins, not {bins}"
    );
    let is_point = range.start() == range.end() && range.start().is_finite();
    let margin = if is_point { 0.5 } else { 0.0 };
    let (low, high) = (range.start() - margin, range.end() + margin);
    let step = (high - low) / bins as f64;
    let lower_edges = (0..bins as i32).map(|k| f64::from(k) * step + low);
    let stored = values.ty();
    let mut edges: Vec<_> = lower_edges.chain([high]).collect();
    floats::round_all(stored, &mut edges);
    let (first, last) = (edges[0], edges[bins]);
    // These checks do not stop early, so that they run on vectors.
    let is_usable = edges.iter().zip(&edges[1..]).fold(true, |all, (a, b)| all & (a < b))
        && (last - first).is_finite();
    if is_point && !is_usable {
        // The type has too few values near the point for edges, so the middle bin has the point alone.
        let alone = count_equal(values, *range.start())?;
        let is_middle = Term::coordinate(&[bins], 0)?.compare(Eq, &Term::index(bins as isize / 2));
        let counts = is_middle.select(&Term::load(&alone), &Term::zero(Type::U64));
        return eval(Formula::new(counts, &[bins], Some(alone.queue().clone())));
    }
    ensure!(
        is_usable,
        Invalid,
        "cannot make {bins} bins of {} from the range {range:?}",
        stored.name()
    );
    if matches!(stored.family(), Family::Signed | Family::Unsigned) {
        return histogram_of_integers(values, &edges);
    }

    let x = values.term.clone().computed();
    let ty = x.ty();
    let narrow = |value| floats::nearest(ty, value);
    let number = |value| Term::float(ty, value);
    let inside = x.compare(Ge, &number(first)).with(And, &x.compare(Le, &number(last)));

    // Scaling a value gives the number of its nearest edge. Rounding can put it on the wrong side, so it is then compared
    // with that edge. The kernel computes the edge if all are exactly `first + k * step` (`is_even`), and otherwise looks it
    // up. If the edges are only a few ulps apart (not `is_coarse`), a binary search replaces all that.
    let numbered = (0..bins as i32 + 1).map(f64::from).zip(&edges);
    let is_even = match ty {
        // This product is exact, and `mul_add` is slow where it is a call.
        Type::F32 => {
            let step = narrow(step);
            numbered.fold(true, |all, (k, &edge)| all & ((k * step + first) as f32 == edge as f32))
        }
        _ => numbered.fold(true, |all, (k, &edge)| all & (k.mul_add(step, first) == edge)),
    };
    let largest = first.abs().max(last.abs());
    let nudged = largest + step / 8.0;
    let is_coarse = floats::nearest(if is_even { ty } else { stored }, nudged) > largest
        && (narrow(1.0 / step) as f32).is_normal()
        && narrow(last - first).is_finite();
    let table = || edges_on(values.own_queue()?, stored, &edges, low, step);
    let after = if is_coarse {
        let nearest =
            x.with(Sub, &number(first)).with(Mul, &number(1.0 / step)).map(RoundTiesEven, ty);
        let whole = inside.select(&nearest, &number(0.0)).map(Function::SmallWhole, Type::U32);
        let edge = if is_even {
            Term::apply(MulAdd, ty, [nearest, number(step), number(first)].into_iter().collect())
        } else {
            gather::take_clamped(table()?, 0, values.clone().map(|_| whole.clone()))?
                .term
                .computed()
        };
        whole.with(Add, &x.compare(Ge, &edge).cast(Type::U32))
    } else {
        search(table()?, values.clone(), Side::Right)?.term.cast(Type::U32)
    };
    let bin = after.with(Minimum, &Term::scalar(bins as u32)).with(Sub, &Term::scalar(1u32));
    count(values.map(|_| bin), Some(inside), bins)
}

/// Counts the values that equal a number, within the rounding of either to the other's type.
fn count_equal(values: Formula, number: f64) -> Result<Storage> {
    let ty = values.ty();
    if matches!(ty.family(), Family::Signed | Family::Unsigned) {
        return histogram_of_integers(values, &[number.next_down(), number.next_up()]);
    }
    let is_equal = values.term.compare(Eq, &Term::float(ty, number));
    count(values.map(|_| Term::scalar(0u32)), Some(is_equal), 1)
}

/// Counts integers between edges that ascend. Each edge is first moved inwards to a whole number, which is exact.
fn histogram_of_integers(values: Formula, edges: &[f64]) -> Result<Storage> {
    let (ty, bins) = (values.ty(), edges.len() - 1);
    let (lowest, highest) = integer_range(ty).into_inner();
    let starts = Vec::from_iter(edges[..bins].iter().map(|edge| edge.ceil() as i128));
    let (first, last) = (starts[0].max(lowest), (edges[bins].floor() as i128).min(highest));
    if first > last {
        return count(values.map(|_| Term::scalar(0u32)), Some(Term::scalar(false)), bins);
    }
    let number = |ty: Type, value: i128| Value::integer(ty, value).into_term();
    let x = &values.term;
    let inside = x.compare(Ge, &number(ty, first)).with(And, &x.compare(Le, &number(ty, last)));

    let width = starts.get(1).map_or(1, |second| second.saturating_sub(starts[0]));
    let is_even = starts[0] == first
        && (1..=highest - lowest).contains(&width)
        && starts.windows(2).all(|pair| pair[1].saturating_sub(pair[0]) == width);
    let bin = if is_even {
        let wide = if ty.size() > 4 { Type::U64 } else { Type::U32 };
        let bin =
            x.clone().cast(wide).with(Sub, &number(wide, first)).with(Div, &number(wide, width));
        bin.with(Minimum, &Term::whole(wide, bins - 1))
    } else {
        let reached = starts.iter().take_while(|&&start| start <= highest);
        let bytes =
            reached.flat_map(|&start| start.max(lowest).to_le_bytes().into_iter().take(ty.size()));
        let table = transfer::from_bytes(values.own_queue()?, ty, &Vec::from_iter(bytes))?;
        search(Formula::load(&table), values.clone(), Side::Right)?
            .term
            .with(Sub, &Term::scalar(1u64))
    };
    count(values.map(|_| bin), Some(inside), bins)
}

/// A histogram's edges on the device. A device that has `f64` works them out again, since an upload waits.
fn edges_on(queue: &Queue, ty: Type, edges: &[f64], low: f64, step: f64) -> Result<Formula> {
    let bins = edges.len() - 1;
    let table = if queue.device().info().fp64 {
        let numbers = Formula::coordinate(queue, &[bins + 1], 0, Type::F64)?;
        eval(numbers.map(|k| {
            let lower = k.with(Mul, &Term::scalar(step)).with(Add, &Term::scalar(low)).cast(ty);
            k.compare(Lt, &Term::scalar(bins as f64)).select(&lower, &Term::float(ty, edges[bins]))
        }))
    } else {
        let bytes: Vec<_> = edges.iter().flat_map(|&edge| floats::to_bytes(ty, edge)).collect();
        transfer::from_bytes(queue, ty, &bytes)
    };
    Ok(Formula::load(&table?))
}

/// Counts values between a vector of edges. This waits to check that they are in order.
pub(crate) fn histogram_by_edges(values: Formula, edges: Formula) -> Result<Storage> {
    Operation::HistogramByEdges.check(&[values.ty(), edges.ty()])?;
    check_not_recording("`histogram_by_edges`")?;
    let shape = &edges.shape;
    ensure!(
        shape.len() == 1 && shape[0] > 1,
        Shape,
        "a histogram needs a vector of two or more edges, not the shape {shape:?}"
    );
    let bins = shape[0] - 1;
    let ascends = edges.sliced(s![..-1])?.compare(Le, edges.sliced(s![1..])?)?;
    let all_ascend = Aggregate::All.eval(ascends, &Axes::from(..))?;
    ensure!(
        read::<bool, 1>(&all_ascend)? == [true],
        Invalid,
        "a histogram's edges must be in ascending order"
    );

    // The last bin includes its upper edge.
    let number = |n: u64| Formula::constant(Term::scalar(n));
    let is_last_edge = values.clone().compare(Eq, edges.sliced(s![-1])?)?;
    let after = is_last_edge.select(number(bins as u64), search(edges, values, Side::Right)?)?;
    count(after.with(Sub, number(1))?, None, bins)
}
