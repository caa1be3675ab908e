//! Convolutions and correlations, summed directly or by way of spectra.

use super::fourier::{FftNorm, Period, Signal, backwards, forwards};
use super::gather::{Beyond, window};
use super::product::with_placeholders;
use super::reductions::Aggregate;
use crate::error::{ensure, error};
use crate::layout::{Dims, broadcast_shapes};
use crate::term::{Formula, Term};
use crate::{Axes, Result};
use cluda_kernels::engines::transform::next_fast_len;
use cluda_kernels::ir::Family;
use cluda_kernels::ir::Function::{Conj, Mul};

/// The largest filter of floats that is summed directly. Its taps are written out, and fuse with their consumer.
const MOST_TAPS: usize = 32;

/// Which points of a [convolution](crate::Expression::convolve) of `n` values with `m` are kept, as in SciPy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConvolveMode {
    /// All `n + m - 1` at which they overlap.
    #[default]
    Full,
    /// The middle `n`.
    Same,
    /// Those at which one lies wholly within the other.
    Valid,
}

pub(crate) fn convolve(a: Formula, b: Formula, axes: &Axes, mode: ConvolveMode) -> Result<Formula> {
    let axes = axes.listed(&a.shape)?;
    with_placeholders(a, b, |a, b| {
        let b = aligned(b, &a.shape, &axes)?;
        convolve_aligned(a, b, &axes, mode)
    })
}

pub(crate) fn correlate(
    a: Formula,
    b: Formula,
    axes: &Axes,
    mode: ConvolveMode,
) -> Result<Formula> {
    let axes = axes.listed(&a.shape)?;
    with_placeholders(a, b, |a, b| {
        let b = flipped(aligned(b, &a.shape, &axes)?, &axes)?;
        convolve_aligned(a, b.map(|value| value.map(Conj, value.ty())), &axes, mode)
    })
}

/// A filter with all the axes of a shape, given one that has those or only the convolved ones.
fn aligned(filter: Formula, shape: &[usize], axes: &[usize]) -> Result<Formula> {
    let rank = filter.shape.len();
    if rank == shape.len() {
        return Ok(filter);
    }
    ensure!(
        rank == axes.len(),
        Shape,
        "a filter of the shape {:?} has neither all the axes of {shape:?} nor just the axes {axes:?}",
        filter.shape
    );
    let mut added = rank..;
    let place = |axis| axes.iter().position(|&own| own == axis).or_else(|| added.next());
    let order: Dims = (0..shape.len()).filter_map(place).collect();
    filter.viewed(|layout| layout.spliced(rank, 0, shape.len() - rank).permuted(&order))
}

fn flipped(values: Formula, axes: &[usize]) -> Result<Formula> {
    values
        .viewed(|layout| axes.iter().try_fold(layout.clone(), |layout, &axis| layout.flipped(axis)))
}

fn convolve_aligned(a: Formula, b: Formula, axes: &[usize], mode: ConvolveMode) -> Result<Formula> {
    let mismatch = |why| {
        error!(
            Shape,
            "cannot slide the shapes {:?} and {:?} over each other along {axes:?}: {why}",
            a.shape,
            b.shape
        )
    };
    let (set, _) = Axes::from(axes).resolve(&a.shape)?;
    let mut shape =
        broadcast_shapes(&set.collapsed::<Dims>(&a.shape), &set.collapsed::<Dims>(&b.shape))
            .map_err(|_| mismatch("their other axes do not broadcast together"))?;
    let covers = |a: &Formula, b: &Formula| axes.iter().all(|&axis| a.shape[axis] >= b.shape[axis]);
    let taps = [&a, &b].map(|operand| set.points(&operand.shape));
    if taps.contains(&0) {
        return Err(mismatch("one is empty"));
    }
    if mode == ConvolveMode::Valid && !covers(&a, &b) && !covers(&b, &a) {
        return Err(mismatch("neither lies wholly within the other"));
    }

    let period = |&axis: &usize| {
        let (n, m) = (a.shape[axis], b.shape[axis]);
        let wanted = match mode {
            ConvolveMode::Full => 0..n + m - 1,
            ConvolveMode::Same => (m - 1) / 2..(m - 1) / 2 + n,
            ConvolveMode::Valid => n.min(m) - 1..n.max(m),
        };
        shape[axis] = wanted.len();
        // What wraps round may fall on points that are not wanted.
        let len = next_fast_len(wanted.end.max(n + m - 1 - wanted.start));
        Period { axis, len, wanted }
    };
    let periods = Vec::from_iter(axes.iter().map(period));
    let ty = a.ty();
    if shape.contains(&0) {
        let mut both = a;
        both.depend_on(&b)?;
        return Ok(Formula { term: Term::zero(ty), shape, ..both });
    }
    let [a, b] =
        if taps[0] >= taps[1] { [a, b] } else { [b, a] }.map(|operand| operand.map(Term::computed));
    let signal = match a.ty().family() {
        _ if taps[0].min(taps[1]) <= MOST_TAPS => None,
        Family::Float => Some(Signal::Real),
        Family::Complex => Some(Signal::Complex),
        _ => None,
    };
    let Some(signal) = signal else {
        return Ok(directly(a, b, &periods)?.reshaped(&shape)?.cast(ty));
    };
    let [a, b] = [a, b].map(|operand| forwards(operand, &periods, signal, FftNorm::Backward));
    Ok(backwards(a?.with(Mul, b?)?, &periods, signal, FftNorm::Backward)?.cast(ty))
}

/// The sums of a filter's products with windows of some values. It has twice their axes.
fn directly(mut values: Formula, filter: Formula, periods: &[Period]) -> Result<Formula> {
    let (ty, rank) = (values.ty(), values.shape.len());
    let mut sizes = vec![1; rank];
    for Period { axis, wanted, .. } in periods {
        let taps = filter.shape[*axis];
        sizes[*axis] = taps;
        let (first, len) = (wanted.start as isize + 1 - taps as isize, wanted.len() + taps - 1);
        if (first, len) != (0, values.shape[*axis]) {
            values = window(values, *axis, first, len, Beyond::fill(Term::zero(ty)))?;
        }
    }
    let filter = flipped(filter, &Vec::from_iter(periods.iter().map(|period| period.axis)))?;
    let [values, filter] =
        [values, filter].map(|operand| operand.viewed(|layout| layout.windows(&sizes)));
    let within = Vec::from_iter(rank..2 * rank);
    Aggregate::Sum.over(values?.with(Mul, filter?)?, &within[..].into(), ty)
}
