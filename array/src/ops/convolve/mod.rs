//! Convolutions and correlations, summed directly for a short filter, and by Fourier transforms for a long one.

mod direct;
mod fallback;
mod spectral;

use super::fourier::Period;
use super::product::with_placeholders;
use super::types::Operation;
use crate::error::{ensure, error};
use crate::layout::{Dims, broadcast_shapes, check_shape};
use crate::term::{Formula, Term};
use crate::{Axes, Result};
use cluda_kernels::engines::transform::next_fast_len;
use cluda_kernels::ir::Family;
use cluda_kernels::ir::Function::Conj;

/// The longest filter of floats that is summed directly. A direct sum's error is relative to each point's own terms, where
/// a transform's is relative to the whole line.
const MOST_DIRECT_TAPS: usize = 256;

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

/// How a long filter is applied.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    /// By transforms, whose errors are relative to the largest results.
    Quickest,
    /// By plain sums, which keep exact zeros and the digits of small results.
    Direct,
}

pub(crate) fn convolve(a: Formula, b: Formula, axes: &Axes, mode: ConvolveMode) -> Result<Formula> {
    Operation::Convolve.check(&[a.ty(), b.ty()])?;
    let axes = axes.listed(&a.shape)?;
    with_placeholders(a, b, |a, b| {
        let b = aligned(b, &a.shape, &axes)?;
        convolve_aligned(a, b, &axes, mode, Method::Quickest)
    })
}

pub(crate) fn correlate(
    a: Formula,
    b: Formula,
    axes: &Axes,
    mode: ConvolveMode,
) -> Result<Formula> {
    correlate_by(Method::Quickest, a, b, axes, mode)
}

pub(crate) fn correlate_by(
    method: Method,
    a: Formula,
    b: Formula,
    axes: &Axes,
    mode: ConvolveMode,
) -> Result<Formula> {
    Operation::Correlate.check(&[a.ty(), b.ty()])?;
    let axes = axes.listed(&a.shape)?;
    with_placeholders(a, b, |a, b| {
        let b = flipped(aligned(b, &a.shape, &axes)?, &axes)?;
        let b =
            if b.ty() == b.ty().real() { b } else { b.map(|value| value.map(Conj, value.ty())) };
        convolve_aligned(a, b, &axes, mode, method)
    })
}

/// The filter with the same axes as `shape`. If it has only the convolved axes, it gets one point along each of the others.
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

fn convolve_aligned(
    a: Formula,
    b: Formula,
    axes: &[usize],
    mode: ConvolveMode,
    method: Method,
) -> Result<Formula> {
    let mismatch = |why| {
        error!(
            Shape,
            "cannot slide the shapes {:?} and {:?} over each other along {axes:?}: {why}",
            a.shape,
            b.shape
        )
    };
    let (set, _) = Axes::from(axes).resolve(&a.shape)?;
    let mut shape = broadcast_shapes(&set.collapsed(&a.shape), &set.collapsed(&b.shape))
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
        // A circular convolution may be shorter than `n + m - 1`, if what wraps round falls on unwanted points.
        let len = next_fast_len(wanted.end.max(n + m - 1 - wanted.start));
        Period { axis, len, wanted }
    };
    let periods = Vec::from_iter(axes.iter().map(period));
    check_shape(&shape)?;
    let (ty, mut both) = (a.ty(), a.clone());
    both.depend_on(&b)?;
    let zeros = Formula { term: Term::zero(ty), shape, ..both };
    if zeros.shape.contains(&0) {
        return Ok(zeros);
    }

    // Convolution commutes, so the filter is whichever is shorter.
    let [values, filter] =
        if taps[0] >= taps[1] { [a, b] } else { [b, a] }.map(|operand| operand.map(Term::computed));
    let is_integer = matches!(values.ty().family(), Family::Signed | Family::Unsigned);
    let result =
        if is_integer || method == Method::Direct || taps[0].min(taps[1]) <= MOST_DIRECT_TAPS {
            direct::convolve(values, filter, &periods)?.reshaped(&zeros.shape)?.term
        } else {
            spectral::convolve(values, filter, &periods, &zeros.shape)?
        };
    Ok(zeros.map(|_| result.cast(ty)))
}
