//! Medians that skip NaN.
//!
//! NaN sorts last, so the middle of a row's numbers is at a place that depends on their count. Short rows are sorted, and
//! read at that place. Radix selection seeks one place in every row, so long rows are padded to bring their middles there.

use super::evaluate::{copy, eval, in_memory};
use super::gather::{Beyond, pad, take_along};
use super::quantile::midpoint;
use super::sorting::{key, sorted};
use super::types::Operation;
use crate::engine::{Aggregate, Domain};
use crate::layout::Dims;
use crate::term::{Formula, Operator, Storage, Term, counter};
use crate::{Axes, Result, engine, scheduler};
use cluda_kernels::ir::Function::{Add, And, Eq, Gt, IsNan, Lt, Maximum, Minimum, Shr, Sub};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// Selecting from a longer row is quicker than sorting it.
const LONGEST_SORTED: usize = 1024;

pub(crate) fn nanmedian(values: Formula, axes: &Axes) -> Result<Storage> {
    let ty = Operation::NanMedian.result(&[values.ty()])?;
    let values = values.outside_closures()?;
    let (set, shape) = axes.resolve(&values.shape)?;
    if values.len() == 0 {
        return eval(Formula { term: Term::float(ty, f64::NAN), shape, ..values });
    }
    let len = set.points(&values.shape);
    // A padded row is half as long again, and its places must fit in 32 bits.
    let medians = if len > LONGEST_SORTED && counter(2 * len) == Type::U32 {
        by_selection(as_matrix(values, set)?)?
    } else if let [axis] = axes.listed(&values.shape)?[..] {
        by_sorting(values, axis)?
    } else {
        by_sorting(as_matrix(values, set)?, 1)?
    };
    medians.reshaped(&shape)
}

/// The values, with a row for each result of a reduction along some axes.
fn as_matrix(values: Formula, axes: AxisSet) -> Result<Formula> {
    let len = axes.points(&values.shape);
    let (matrix, order): (_, Dims) = ([values.len() / len, len], axes.put_last(values.shape.len()));
    values.viewed(|layout| layout.permuted(&order))?.reshaped(&matrix)
}

pub(super) fn is_number(values: Formula) -> Formula {
    values.map(|value| value.map(IsNan, Type::Bool).not())
}

/// The places of the two middles of `count` sorted values, which are the same if that is odd. With no values the lower wraps.
fn middle_places(count: &Term) -> [Term; 2] {
    let one = Term::whole(count.ty(), 1);
    [count.with(Sub, &one).with(Shr, &one), count.with(Shr, &one)]
}

/// The median of the `counts` sorted values from index `firsts` on along an axis, or NaN for none. `firsts` and `counts`
/// are `u64`, and are shaped like the indices of `take_along`.
pub(super) fn median_of_sorted(
    sorted: &Storage,
    axis: usize,
    firsts: Formula,
    counts: &Storage,
) -> Result<Formula> {
    let counts = Formula::load(counts);
    let [lower, upper] = middle_places(&counts.term).map(|place| {
        let indices = counts.clone().map(|_| place).with(Add, firsts.clone())?;
        Ok::<_, crate::Error>(take_along(Formula::load(sorted), axis, indices, Beyond::EDGE)?.term)
    });
    let median = midpoint(&lower?.computed(), &upper?.computed());
    let is_empty = counts.term.compare(Eq, &Term::zero(Type::U64));
    let median = is_empty.select(&Term::float(median.ty(), f64::NAN), &median);
    Ok(counts.map(|_| median.cast(sorted.ty())))
}

fn by_sorting(values: Formula, axis: usize) -> Result<Storage> {
    let rows = sorted(values, axis.into())?;
    let counts = Aggregate::Count.eval(is_number(Formula::load(&rows)), &Axes::keep(axis))?;
    eval(median_of_sorted(&rows, axis, Formula::constant(Term::zero(Type::U64)), &counts)?)
}

/// Finds the key of each row's lower middle. One more pass then finds the values on each side of that key.
fn by_selection(matrix: Formula) -> Result<Storage> {
    // Every pass reads the same stored values, along neighbours in memory.
    let mut rows = in_memory(matrix)?;
    if rows.layout().strides()[1].abs() > 1 {
        rows = copy(&rows)?;
    }
    let counts = Aggregate::Count.eval(is_number(Formula::load(&rows)), &Axes::keep(1))?;
    let [lower_place, upper_place] = middle_places(&Term::load(&counts).cast(Type::U32));

    // The padding is never stored. It starts with as many of minus infinity as move the lower middle up to the place
    // that is sought, and the rest of it is NaN. A row of only NaN has NaN at that place however it is padded.
    let [height, len] = [0, 1].map(|axis| rows.shape()[axis]);
    let sought = (len - 1) / 2;
    let end_of_lowest = Term::whole(Type::U32, len + sought).with(Sub, &lower_place);
    let column = Term::coordinate(&[height, len + sought], 1)?.cast(Type::U32);
    let [lowest, nan] = [f64::NEG_INFINITY, f64::NAN].map(|value| Term::float(rows.ty(), value));
    let padding = Beyond::fill(column.compare(Lt, &end_of_lowest).select(&lowest, &nan));
    let padded = pad(Formula::load(&rows), &[(0, 0), (0, sought)], padding)?;

    let out = Storage::uninit(rows.queue(), rows.ty(), counts.shape())?;
    scheduler::run(out.queue(), |builder| {
        let domain = Domain { builder, shape: &padded.shape, axes: AxisSet::only(1) };
        let keys = key(&padded.term.clone().computed());
        let lower = engine::find_nth(domain, keys, &[sought])?.remove(0);

        // The largest value up to that key, the least number above it, and how many values are up to it. A row of only
        // NaN has the key of NaN, and so NaN for its largest.
        let value = Term::load(&rows).computed();
        let is_above = key(&value).whole().compare(Gt, &lower.key);
        let is_number_above = is_above.with(And, &value.map(IsNan, Type::Bool).not());
        let infinity = |sign: f64| Term::float(value.ty(), sign * f64::INFINITY);
        let state = [
            is_above.select(&infinity(-1.0), &value),
            is_number_above.select(&value, &infinity(1.0)),
            is_above.not().cast(Type::U32),
        ];
        let operator = Operator::commutative(&state, |a, b| {
            smallvec![a[0].with(Maximum, &b[0]), a[1].with(Minimum, &b[1]), a[2].with(Add, &b[2])]
        });
        engine::reduce(Domain { shape: rows.shape(), ..domain }, &state, &operator, |total| {
            let upper = total[2].compare(Gt, &upper_place).select(&total[0], &total[1]);
            smallvec![Term::store(&out, midpoint(&total[0], &upper).cast(out.ty()))]
        })
    })?;
    Ok(out)
}
