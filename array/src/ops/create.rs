//! Makes storage from a rule for its elements.

use super::evaluate::eval;
use super::types::Operation;
use super::value::Value;
use crate::error::error;
use crate::term::{Formula, Storage, Term};
use crate::{Queue, Result, floats};
use cluda_kernels::ir::Function::{Add, Eq, Le, Minimum, Mul, Ne, Sub};
use cluda_kernels::ir::{Family, Type};
use std::ops::Range;

/// A power of two that brings the least subnormal into the normal range, even after a division by any number of steps.
const SUBNORMAL_SCALE: f64 = (1u128 << 120) as f64;

/// Computes a term that reads no memory at each point of a shape.
pub(crate) fn generate(queue: Queue, shape: &[usize], value: Term) -> Result<Storage> {
    eval(Formula::new(value, shape, Some(queue)))
}

pub(crate) fn ones(queue: Queue, ty: Type, shape: &[usize]) -> Result<Storage> {
    Operation::Ones.check(&[ty])?;
    generate(queue, shape, Value::one(ty).into_term())
}

/// Each point's index along one axis of a shape.
pub(crate) fn coordinate(queue: &Queue, ty: Type, shape: &[usize], axis: usize) -> Result<Formula> {
    Operation::Coordinate.check(&[ty])?;
    Formula::coordinate(queue, shape, axis, ty)
}

/// The numbers from the start of a range, one apart, that are below its end.
pub(crate) fn arange(queue: Queue, range: Range<Value>) -> Result<Storage> {
    let ty = Operation::Arange.result(&[range.start.ty(), range.end.ty()])?;
    let end = range.end.to_f64();
    let len = match (range.start.to_i128(), range.end.to_i128()) {
        (Some(start), Some(end)) => usize::try_from((end - start).max(0)).unwrap_or(usize::MAX),
        _ => count_floats(ty, range.start.to_f64(), end)
            .ok_or_else(|| error!(Invalid, "cannot count the numbers in {range:?}"))?,
    };
    let start = range.start.into_term().computed();
    let mut value = start.with(Add, &Term::coordinate(&[len], 0)?.cast(start.ty()));
    if start.ty().family() == Family::Float {
        // Where floats are more than one apart, the last few would round up to the end.
        value = value.with(Minimum, &Term::float(start.ty(), floats::next_down(ty, end)));
    }
    generate(queue, &[len], value.cast(ty))
}

/// How many floats of a type there are from `start` on, one apart, below `end`. None if there is no end.
fn count_floats(ty: Type, start: f64, end: f64) -> Option<usize> {
    let span = Some(end - start).filter(|span| span.is_finite())?;
    // Rounding of the bounds can put the span just over a whole number, as in `4.4 - 1.4`.
    let whole = span.round();
    let is_whole = floats::nearest(ty, start + whole) == end;
    Some(if is_whole { whole } else { span.ceil() } as usize)
}

/// `len` evenly spaced floats from `start` to `end`. The type holds both of those exactly.
pub(crate) fn linspace(
    queue: Queue,
    ty: Type,
    [start, end]: [f64; 2],
    len: usize,
) -> Result<Storage> {
    Operation::Linspace.check(&[ty])?;
    let index = Term::coordinate(&[len], 0)?;
    let gaps = len.saturating_sub(1).max(1);
    let [first, last] = [start, end].map(|bound| Term::float(ty, bound).computed());
    let (span, count) = (end - start, gaps as f64);
    let step = if span.is_finite() { span / count } else { end / count - start / count };
    // A subnormal step has few digits or none, so it is kept scaled up until it has been multiplied.
    let is_tiny = step.abs() < floats::least_normal(first.ty());
    let (step, scale) = if is_tiny {
        (span * SUBNORMAL_SCALE / count, SUBNORMAL_SCALE.recip())
    } else {
        (step, 1.0)
    };
    let [step, scale] = [step, scale].map(|value| Term::float(first.ty(), value));

    // Each half counts from its own end, so both ends are exact and no product overflows.
    let is_early = index.compare(Le, &Term::index(gaps as isize / 2));
    let steps = is_early.select(&index, &index.with(Sub, &Term::index(gaps as isize)));
    let from = is_early.select(&first, &last);
    let moves = steps.compare(Ne, &Term::index(0));
    let value = from.with(Add, &steps.cast(step.ty()).with(Mul, &step).with(Mul, &scale));
    generate(queue, &[len], moves.select(&value, &from).cast(ty))
}

/// The identity matrix.
pub(crate) fn eye(queue: Queue, ty: Type, side: usize) -> Result<Storage> {
    Operation::Eye.check(&[ty])?;
    let shape = [side, side];
    let is_diagonal = Term::coordinate(&shape, 0)?.compare(Eq, &Term::coordinate(&shape, 1)?);
    generate(queue, &shape, is_diagonal.cast(ty))
}
