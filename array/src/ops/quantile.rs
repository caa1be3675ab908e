//! Medians and quantiles, by NumPy's default rule.
//!
//! Each interpolates linearly between two neighbours in the sorted row. NaN sorts last, so the result is NaN if the row's
//! last element is. Short rows are sorted on the chip, and long ones go by radix selection unless many quantiles are wanted.

use super::sorting::{key, sort_rows};
use super::types::Operation;
use crate::engine::{Domain, OrderStatistic};
use crate::error::ensure;
use crate::layout::Dims;
use crate::term::{Builder, Formula, Operator, Storage, Term, Terms, View, counter};
use crate::{Axes, Result, engine, floats, scheduler};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::ir::Function::{Add, Gt, IsFinite, IsNan, Maximum, Minimum, Mul, Sub};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::slice::from_ref;

/// The most quantiles that one kernel writes.
const MOST_AT_ONCE: usize = 8;

/// Selecting from a longer row is quicker than sorting it on the chip.
const LONGEST_MERGED: usize = 1024;

/// What is wanted of each row.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Median,
    Quantile(f64),
    /// The result has a new first axis for these.
    Quantiles(&'a [f64]),
}

/// A value between two neighbours of a sorted row.
struct Between {
    /// The indices of the lower and the upper neighbour.
    places: [usize; 2],
    /// How far it is from the lower to the upper. None for a median, which is a plain mean.
    share: Option<f64>,
}

impl Between {
    fn median(len: usize) -> Self {
        Self { places: [(len - 1) / 2, len / 2], share: None }
    }

    fn quantile(len: usize, fraction: f64) -> Self {
        let gaps = (len - 1) as f64;
        let place = fraction * gaps;
        // A fraction that stands for a whole place, as 0.07 does for 7 of 100, takes nothing of the next element.
        let place = if place.round() / gaps == fraction { place.round() } else { place };
        let places = [place.floor(), place.ceil()].map(|place| (place as usize).min(len - 1));
        Self { places, share: Some(place.fract()) }
    }

    /// Its value, given the two neighbours and the row's last element.
    fn value(&self, lower: &Term, upper: &Term, last: &Term) -> Term {
        let number = |value| Term::float(lower.ty(), value);
        let close = match self.share {
            None => lower.with(Add, upper).with(Mul, &number(0.5)),
            // Going from the nearer end keeps it between them.
            Some(share) => {
                let is_upper = share >= 0.5;
                let step = number(if is_upper { share - 1.0 } else { share });
                let from = Term::scalar(is_upper).select(upper, lower);
                from.with(Add, &upper.with(Sub, lower).with(Mul, &step))
            }
        };
        // That is not finite if a neighbour is infinite, or their sum or difference overflows. A weighted mean is right
        // then, provided that no weight is zero.
        let share = self.share.unwrap_or(0.5).max(floats::least_normal(lower.ty()));
        let weighted =
            lower.with(Mul, &number(1.0 - share)).with(Add, &upper.with(Mul, &number(share)));
        let value = close.map(IsFinite, Type::Bool).select(&close, &weighted);
        last.map(IsNan, Type::Bool).select(last, &value)
    }
}

/// The median of two values, which is right for huge and infinite ones too.
pub(super) fn midpoint(lower: &Term, upper: &Term) -> Term {
    Between::median(2).value(lower, upper, upper)
}

/// One quantile to compute for every row.
struct Task {
    between: Between,
    /// Its destination, which has one point along the rows.
    out: View,
}

pub(crate) fn quantiles(values: Formula, axes: &Axes, wanted: Wanted<'_>) -> Result<Storage> {
    let operation =
        if matches!(wanted, Wanted::Median) { Operation::Median } else { Operation::Quantile };
    let ty = operation.result(&[values.ty()])?;
    let values = values.outside_closures()?;
    let (axes, mut shape) = axes.resolve(&values.shape)?;
    let fractions = match &wanted {
        Wanted::Median => &[0.5],
        Wanted::Quantile(one) => std::slice::from_ref(one),
        Wanted::Quantiles(several) => {
            shape.insert(0, several.len());
            *several
        }
    };
    for fraction in fractions {
        ensure!(
            (0.0..=1.0).contains(fraction),
            Invalid,
            "a quantile is from 0 to 1, not {fraction}"
        );
    }
    let queue = &values.own_queue()?.clone();
    let out = Storage::uninit(queue, ty, &shape)?;
    let len = axes.points(&values.shape);
    if len == 0 || out.len() == 0 {
        scheduler::run_assignment(queue, &[&out], &[Term::float(out.ty(), f64::NAN)])?;
        return Ok(out);
    }

    let kept: Dims = axes.collapsed(&values.shape);
    let by_fraction = out.view().reshaped(&[fractions.len(), out.len() / fractions.len()])?;
    let task = |(number, &fraction)| {
        let between = match wanted {
            Wanted::Median => Between::median(len),
            _ => Between::quantile(len, fraction),
        };
        Ok(Task { between, out: by_fraction.narrowed(0, number, 1).reshaped(&kept)? })
    };
    let tasks = fractions.iter().enumerate().map(task).collect::<Result<Vec<Task>>>()?;

    if let [Task { between, out: to }] = &tasks[..]
        && OrderStatistic::suits(&values.term, (&values.shape, axes), queue.device().target())
    {
        let value = values.term.clone().computed();
        let [lower, upper] = [0, 1].map(|field| Term::state_field(&TOTAL, field, value.ty()));
        let (shape, places) = (values.shape.clone(), between.places);
        // One element is its own median.
        let between =
            if places[0] == places[1] { lower } else { between.value(&lower, &upper, &upper) };
        let result = Term::results_of(
            OrderStatistic { shape, axes, places, between, ty },
            smallvec![value],
        )?;
        return scheduler::run_assignment(queue, &[to], &result).map(|()| out);
    }

    // A task has a destination, and up to twice as many bytes of scalars.
    let outputs = 3 * tasks.len().min(MOST_AT_ONCE);
    scheduler::run(queue, |builder| {
        let term =
            scheduler::fit(builder, &values.shape, from_ref(&values.term), outputs)?.remove(0);
        let mut values = Formula { term, ..values.clone() };
        if tasks.len() > MOST_AT_ONCE || counter(len) != Type::U32 {
            by_sorting(builder, values, axes, &tasks)
        } else if len <= LONGEST_MERGED && try_on_chip(builder, &mut values, axes, &tasks)? {
            Ok(())
        } else {
            by_selection(builder, values, axes, &tasks)
        }
    })?;
    Ok(out)
}

/// The places in a sorted row that some tasks need: each task's two neighbours, and then the row's last.
fn places(tasks: &[Task], len: usize) -> Vec<usize> {
    tasks.iter().flat_map(|task| task.between.places).chain([len - 1]).collect()
}

/// The tasks' results, given the values at their [`places`].
fn results(tasks: &[Task], picked: &[Term]) -> Terms {
    let last = &picked[2 * tasks.len()];
    let result = |(Task { between, out }, pair): (&Task, &[Term])| {
        between.value(&pair[0], &pair[1], last).cast(out.ty())
    };
    tasks.iter().zip(picked.chunks(2)).map(result).collect()
}

fn stores(tasks: &[Task], picked: &[Term]) -> Terms {
    let store = |(task, result): (&Task, Term)| Term::store(&task.out, result);
    tasks.iter().zip(results(tasks, picked)).map(store).collect()
}

fn try_on_chip(
    builder: &Builder<'_>,
    values: &mut Formula,
    axes: AxisSet,
    tasks: &[Task],
) -> Result<bool> {
    let domain = Domain { builder, shape: &values.shape, axes };
    values.term = scheduler::reproducible_under_fast_math(builder, &values.term)?;
    let value = values.term.clone().computed();
    let places = places(tasks, domain.row_len());
    engine::try_pick(domain, &key(&value).whole(), &value, &places, |picked| stores(tasks, picked))
}

/// Finds each lower neighbour's key. One more pass then finds the values on each side of that, and any NaN.
fn by_selection(
    builder: &Builder<'_>,
    mut values: Formula,
    axes: AxisSet,
    tasks: &[Task],
) -> Result<()> {
    let order: Dims = axes.put_last(values.shape.len());
    if order.is_sorted() {
        values.term = scheduler::reproducible(builder, &values.term)?;
    } else {
        // The rows are strided, so no pass would be coalesced. Transpose them once.
        let mut transposed = values.viewed(|layout| layout.permuted(&order))?;
        let copy = builder.temporary(transposed.ty(), &transposed.shape)?;
        scheduler::assign(
            builder,
            &[&copy],
            &[std::mem::replace(&mut transposed.term, Term::load(&copy))],
        )?;
        let mut back = Dims::from_iter(0..order.len());
        back.sort_by_key(|&place| order[place]);
        values = transposed.viewed(|layout| layout.permuted(&back))?;
    }
    let domain = Domain { builder, shape: &values.shape, axes };
    let value = values.term.clone().computed();
    let lower_places = Vec::from_iter(tasks.iter().map(|task| task.between.places[0]));
    let found = engine::find_nth(domain, key(&value), &lower_places)?;

    // For each task: the largest value up to that key, the least above it, and how many are above. Then the largest.
    let own = key(&value).whole();
    let infinity = |sign: f64| Term::float(value.ty(), sign * f64::INFINITY);
    let mut state = Terms::new();
    for nth in &found {
        let is_above = own.compare(Gt, &nth.key);
        state.push(is_above.select(&infinity(-1.0), &value));
        state.push(is_above.select(&value, &infinity(1.0)));
        state.push(is_above.cast(Type::U32));
    }
    state.push(value);
    let operator = Operator::commutative(&state, |a, b| {
        let functions = [Maximum, Minimum, Add].into_iter().cycle();
        a.iter().zip(b).zip(functions).map(|((a, b), function)| a.with(function, b)).collect()
    });
    engine::reduce(domain, &state, &operator, |total| {
        let mut picked = Terms::new();
        for (Task { between, .. }, fields) in tasks.iter().zip(total.chunks(3)) {
            let after_upper = Term::scalar((domain.row_len() - 1 - between.places[1]) as u32);
            let upper = fields[2].compare(Gt, &after_upper).select(&fields[1], &fields[0]);
            picked.extend([fields[0].clone(), upper]);
        }
        picked.extend(total.last().cloned());
        stores(tasks, &picked)
    })
}

/// Many quantiles cost less from one sort.
fn by_sorting(builder: &Builder<'_>, values: Formula, axes: AxisSet, tasks: &[Task]) -> Result<()> {
    let len = axes.points(&values.shape);
    let matrix = [values.len() / len, len];
    let order: Dims = axes.put_last(values.shape.len());
    let unsorted = values.viewed(|layout| layout.permuted(&order))?.reshaped(&matrix)?;
    let rows = builder.temporary(unsorted.ty(), &matrix)?;
    sort_rows(builder, &matrix, &[unsorted.term], 1, 1.into(), &[Some(&rows)])?;
    for tasks in tasks.chunks(MOST_AT_ONCE) {
        let column = |place| {
            Ok(Term::load(&rows.narrowed(1, place, 1).reshaped(tasks[0].out.shape())?).computed())
        };
        let picked = places(tasks, len).into_iter().map(column).collect::<Result<Terms>>()?;
        let outs = Vec::from_iter(tasks.iter().map(|task| &task.out));
        scheduler::assign(builder, &outs, &results(tasks, &picked))?;
    }
    Ok(())
}
