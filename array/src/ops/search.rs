//! Finds where values fall among sorted ones.

use super::counts::counter;
use super::gather;
use super::reductions::Aggregate;
use super::scans::Cumulative;
use super::transfer::read;
use crate::error::ensure;
use crate::layout::check_axis;
use crate::term::{Formula, Term};
use crate::{Along, Axes, Result};
use cluda_kernels::ir::Function::{Add, And, IsNan, Le, Lt, Or, Sub};
use cluda_kernels::ir::Type;

/// Which end of a run of equal elements a search finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The index of the first element that is not below the value.
    Left,
    /// The index of the first element that is above the value.
    Right,
}

/// A binary search with no branches, so that it is an expression like any other.
pub(crate) fn search(sorted: Formula, values: Formula, side: Side) -> Result<Formula> {
    ensure!(
        sorted.shape.len() == 1,
        Shape,
        "can only search a vector, not the shape {:?}",
        sorted.shape
    );
    let len = sorted.shape[0];
    let mut found = values.clone();
    found.depend_on(&sorted)?;
    let ty = counter(len.saturating_mul(2));
    let number =
        |n: usize| if ty == Type::U32 { Term::scalar(n as u32) } else { Term::scalar(n as u64) };
    let precedes = |a: &Term, b: &Term| {
        a.compare(Lt, b)
            .with(Or, &b.map(IsNan, Type::Bool).with(And, &a.map(IsNan, Type::Bool).not()))
    };

    // The number of steps is rounded up with steps of zero, so that similar lengths share a kernel.
    let bits = (usize::BITS - len.leading_zeros()) as usize;
    let padding = std::iter::repeat_n(0, bits.next_multiple_of(4) - bits);
    let (end, one) = (number(len), number(1));
    let mut below = number(0);
    for step in (0..bits).rev().map(|bit| 1 << bit).chain(padding) {
        let further = below.with(Add, &number(step));
        let probe = gather::take_clamped(
            sorted.clone(),
            0,
            values.clone().map(|_| further.with(Sub, &one)),
        )?
        .term;
        let passes = if side == Side::Left {
            precedes(&probe, &values.term)
        } else {
            precedes(&values.term, &probe).not()
        };
        below = passes.with(And, &further.compare(Le, &end)).select(&further, &below);
    }
    Ok(found.map(|_| below.cast(Type::U64)))
}

/// Each element along an axis, as many times as its count says. This waits for their total.
pub(crate) fn repeat(values: Formula, axis: usize, counts: Formula) -> Result<Formula> {
    let (shape, own) = (&values.shape, &counts.shape[..]);
    check_axis(axis, shape)?;
    ensure!(
        own == [shape[axis]],
        Shape,
        "cannot repeat along axis {axis} of {shape:?} by counts of the shape {own:?}"
    );
    let len = own[0];
    if len == 0 {
        return Ok(values);
    }
    // A negative count becomes a huge one.
    let counts = counts.cast(Type::U64);
    let most = Aggregate::Max.eval(counts.clone(), &Axes::from(..), Type::U64)?;
    let ends = Cumulative::new(Add, Term::scalar(0u64), Along::axis(0)).eval(counts)?;
    let [most] = read::<u64, 1>(&most)?;
    let total_fits = most <= i64::MAX as u64 / len as u64;
    ensure!(total_fits, Invalid, "cannot repeat an element {} times", most as i64);

    let [total] = read::<u64, 1>(&ends.narrowed(0, len - 1, 1))?;
    let index = Formula::coordinate(ends.queue(), &[total as usize], 0, Type::U64)?;
    gather::take_clamped(values, axis, search(Formula::load(&ends), index, Side::Right)?)
}
