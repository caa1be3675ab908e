//! Binary search in a sorted vector, and `repeat`, which is a search in the running sum of its counts.

use super::gather;
use super::scans::Cumulative;
use super::transfer::read;
use super::types::Operation;
use crate::engine::Aggregate;
use crate::error::ensure;
use crate::layout::check_axis;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Term, counter};
use crate::{Along, Axes, Result};
use cluda_kernels::ir::Function::{Add, Minimum, MulAdd, Precedes, PrecedesOrTies};
use cluda_kernels::ir::Type;
use smallvec::smallvec;

/// Which end of a run of equal elements a search finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The index of the first element that is not below the value.
    Left,
    /// The index of the first element that is above the value.
    Right,
}

/// A table of samples has the last element of each block of `1 << SAMPLE_BITS`, which is a cache line of `f32`.
const SAMPLE_BITS: u32 = 5;
/// A shorter vector than this stays in the nearest cache, and needs no samples.
const SHORTEST_SAMPLED: usize = 1 << 14;

/// A binary search with no branches, so that it is an expression like any other.
///
/// Its first probes are far apart, so each would take a cache line of its own. If there are enough values to pay for
/// building them, those probes go to two levels of sampled tables instead, as in a B-tree.
pub(crate) fn search(sorted: Formula, values: Formula, side: Side) -> Result<Formula> {
    Operation::Search.check(&[sorted.ty(), values.ty()])?;
    ensure!(
        sorted.shape.len() == 1,
        Shape,
        "can only search a vector, not the shape {:?}",
        sorted.shape
    );
    let len = sorted.shape[0];
    let mut found = values.clone();
    found.depend_on(&sorted)?;
    if len == 0 {
        return Ok(found.map(|_| Term::zero(Type::U64)));
    }
    let ty = counter(len.saturating_mul(4));
    let is_many = sorted
        .queue
        .as_ref()
        .is_some_and(|queue| values.len() >= len.max(queue.device().target().launch_len()));
    let levels = if is_many && len >= SHORTEST_SAMPLED { 2 } else { 0 };

    let value = values.term.clone().computed();
    let is_before = if side == Side::Left { Precedes } else { PrecedesOrTies };
    let number = |n| Term::whole(ty, n);
    // The index of the last element that is known to come before the value. It starts at -1, and can overshoot if all do.
    let mut last_before = number(usize::MAX);
    for level in (0..=levels).rev() {
        let table = samples(&sorted, 1 << (level * SAMPLE_BITS))?;
        let bits = if level == levels { table.len().ilog2() + 1 } else { SAMPLE_BITS };
        // Repeating the last step changes nothing, and lets similar lengths share a kernel.
        let spare = if levels == 0 { bits.next_multiple_of(4) - bits } else { 0 };
        for bit in (0..bits).rev().chain((0..spare).map(|_| 0)) {
            let index = last_before.with(Add, &number(1 << bit));
            let probe =
                gather::take_clamped(table.clone(), 0, values.clone().map(|_| index.clone()))?;
            last_before =
                probe.term.computed().compare(is_before, &value).select(&index, &last_before);
        }
        if level > 0 {
            let block = 1 << SAMPLE_BITS;
            last_before =
                Term::apply(MulAdd, ty, smallvec![last_before, number(block), number(block - 1)]);
        }
    }
    Ok(found.map(|_| last_before.with(Add, &number(1)).with(Minimum, &number(len)).cast(Type::U64)))
}

/// The last element of each block of a vector. The last block may be short.
fn samples(vector: &Formula, block: usize) -> Result<Formula> {
    if block == 1 {
        return vector.clone().ready_to_view();
    }
    let shape = [vector.shape[0].div_ceil(block)];
    let ends =
        Term::index(block as isize - 1).stepped(&Term::coordinate(&shape, 0)?, block as isize);
    gather::take_clamped(vector.clone(), 0, Formula::new(ends, &shape, None))?.tabulated()
}

/// Each element along an axis, as many times as its count says. This waits for their total.
pub(crate) fn repeat(values: Formula, axis: usize, counts: Formula) -> Result<Formula> {
    Operation::Repeat.check(&[values.ty(), counts.ty()])?;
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
    let most = Aggregate::Max.eval(counts.clone(), &Axes::from(..))?;
    let ends = Cumulative::Sum.eval(counts, Along::axis(0))?;
    check_not_recording("`repeat`")?;
    let [most] = read::<u64, 1>(&most)?;
    let total_fits = most <= i64::MAX as u64 / len as u64;
    ensure!(total_fits, Invalid, "cannot repeat an element {} times", most as i64);

    let [total] = read::<u64, 1>(&ends.narrowed(0, len - 1, 1))?;
    let index = Formula::coordinate(ends.queue(), &[total as usize], 0, Type::U64)?;
    gather::take_clamped(values, axis, search(Formula::load(&ends), index, Side::Right)?)
}
