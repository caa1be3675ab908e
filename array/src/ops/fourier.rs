//! Fourier transforms along any axes, and their frequencies. A transform along several axes is one primitive for each.

use super::create::generate;
use super::gather::{Beyond, shift};
use super::types::Operation;
use crate::engine::{Fourier, Transform};
use crate::error::{ensure, error};
use crate::layout::{Dims, check_shape};
use crate::term::{Formula, Storage, Term};
use crate::{Axes, Queue, Result};
use cluda_kernels::engines::transform::is_smooth;
use cluda_kernels::ir::Function::{And, Eq, Lt, Mul, Or, Re, Sub};
use cluda_kernels::ir::Type;
use smallvec::smallvec;
use std::ops::Range;

/// Which direction of a [Fourier transform](crate::Expression::fft_with) divides by the number of points. This is
/// NumPy's `norm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FftNorm {
    /// The inverse.
    #[default]
    Backward,
    /// Both divide by its square root, which keeps the sum of squares.
    Ortho,
    /// The forward transform.
    Forward,
}

impl FftNorm {
    fn forward_scale(self, len: usize) -> f64 {
        match self {
            Self::Backward => 1.0,
            Self::Ortho => (len as f64).sqrt().recip(),
            Self::Forward => (len as f64).recip(),
        }
    }

    fn inverse_scale(self, len: usize) -> f64 {
        match self {
            Self::Backward => (len as f64).recip(),
            Self::Ortho => (len as f64).sqrt().recip(),
            Self::Forward => 1.0,
        }
    }
}

/// An axis to transform along, and the period that the signal is taken to have there.
pub(super) struct Period {
    pub(super) axis: usize,
    /// The length of the transform. A shorter signal is padded with zeros.
    pub(super) len: usize,
    /// The points that an inverse transform keeps.
    pub(super) wanted: Range<usize>,
}

/// Whether a signal is real. Its spectrum then has only `len / 2 + 1` frequencies along the last transformed axis.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Signal {
    Real,
    Complex,
}

pub(crate) fn fft(values: Formula, axes: &Axes, signal: Signal, norm: FftNorm) -> Result<Formula> {
    let operation = if signal == Signal::Real { Operation::Rfft } else { Operation::Fft };
    operation.check(&[values.ty()])?;
    let periods = periods(&values.shape, axes, signal)?;
    let is_real = values.ty() == values.ty().real();
    let spectrum = forwards(values, &periods, signal, norm)?;
    if is_real { with_real_ends(spectrum, &periods, signal) } else { Ok(spectrum) }
}

/// Makes the spectrum of real values exactly real at each frequency that is its own negative along every axis: zero, or
/// half an even length. Rounding would leave a small imaginary part there, unless only sums and differences lead to it.
fn with_real_ends(spectrum: Formula, periods: &[Period], signal: Signal) -> Result<Formula> {
    let is_exact = |(number, &Period { len, .. }): (usize, &Period)| {
        let is_real_transform = signal == Signal::Real && number + 1 == periods.len();
        is_smooth(len) && (is_real_transform || len.is_power_of_two() || !len.is_multiple_of(2))
    };
    if periods.iter().enumerate().all(is_exact) {
        return Ok(spectrum);
    }
    let mut is_end = Term::scalar(true);
    for &Period { axis, len, .. } in periods {
        let frequency = Term::coordinate(&spectrum.shape, axis)?;
        let other_end = if len.is_multiple_of(2) { len / 2 } else { 0 };
        let [is_first, is_other] =
            [0, other_end].map(|end| frequency.compare(Eq, &Term::index(end as isize)));
        is_end = is_end.with(And, &is_first.with(Or, &is_other));
    }
    Ok(spectrum
        .map(|value| is_end.select(&value.map(Re, value.ty().real()).cast(value.ty()), &value)))
}

pub(crate) fn ifft(values: Formula, axes: &Axes, norm: FftNorm) -> Result<Formula> {
    Operation::Ifft.check(&[values.ty()])?;
    let periods = periods(&values.shape, axes, Signal::Complex)?;
    backwards(values, &periods, Signal::Complex, norm)
}

pub(crate) fn irfft(values: Formula, axes: &Axes, len: usize, norm: FftNorm) -> Result<Formula> {
    Operation::Irfft.check(&[values.ty()])?;
    let mut periods = periods(&values.shape, axes, Signal::Real)?;
    let last = periods.last_mut().expect("a real signal has an axis");
    let (axis, has) = (last.axis, last.len);
    ensure!(len > 0, Shape, "a signal needs at least one point, not a length of 0");
    ensure!(
        has == len / 2 + 1,
        Shape,
        "a real signal of {len} points has {} frequencies, but axis {axis} of {:?} has {has}",
        len / 2 + 1,
        values.shape
    );
    *last = Period { axis, len, wanted: 0..len };
    backwards(values, &periods, Signal::Real, norm)
}

fn periods(shape: &[usize], axes: &Axes, signal: Signal) -> Result<Vec<Period>> {
    let axes = axes.listed(shape)?;
    ensure!(
        signal == Signal::Complex || !axes.is_empty(),
        Shape,
        "a real transform needs an axis, but has none of the shape {shape:?}"
    );
    let period = |axis: usize| match shape[axis] {
        0 => Err(error!(Shape, "cannot transform along axis {axis} of {shape:?}: it is empty")),
        len => Ok(Period { axis, len, wanted: 0..len }),
    };
    axes.into_iter().map(period).collect()
}

/// The forward transform. It goes from the last axis to the first, and [`backwards`] goes the other way. So in
/// `ifft(fft(x) * h)` the two transforms in the middle have the same axis, and share a kernel.
pub(super) fn forwards(
    mut values: Formula,
    periods: &[Period],
    signal: Signal,
    norm: FftNorm,
) -> Result<Formula> {
    for (number, &Period { axis, len, .. }) in periods.iter().rev().enumerate() {
        let is_real = signal == Signal::Real && number == 0;
        let output = 0..if is_real { len / 2 + 1 } else { len };
        let (scale, input_len) = (norm.forward_scale(len), values.shape[axis]);
        values = along(
            values,
            Fourier { axis, len, is_inverse: false, is_real, scale, input_len, output },
        )?;
    }
    Ok(made_complex(values))
}

/// The inverse transform.
pub(super) fn backwards(
    values: Formula,
    periods: &[Period],
    signal: Signal,
    norm: FftNorm,
) -> Result<Formula> {
    let mut values = made_complex(values);
    for (number, &Period { axis, len, ref wanted }) in periods.iter().enumerate() {
        let is_real = signal == Signal::Real && number + 1 == periods.len();
        let (scale, input_len) = (norm.inverse_scale(len), values.shape[axis]);
        values = along(
            values,
            Fourier {
                axis,
                len,
                is_inverse: true,
                is_real,
                scale,
                input_len,
                output: wanted.clone(),
            },
        )?;
    }
    Ok(values)
}

fn made_complex(values: Formula) -> Formula {
    let ty = values.ty().complex();
    values.cast(ty)
}

/// The transform along one axis.
fn along(values: Formula, fourier: Fourier) -> Result<Formula> {
    // The placeholders of `update` stand for arrays, and those of an operator have no queue.
    let values = if values.queue.is_none() { values.outside_closures()? } else { values };
    let ty = if fourier.is_real && fourier.is_inverse {
        values.ty().real()
    } else {
        values.ty().complex()
    };
    let mut shape = Dims::from_slice(&values.shape);
    shape[fourier.axis] = fourier.output.len();
    check_shape(&shape)?;
    let term = match fourier.len {
        // There are no lines, so any value of the type will do.
        _ if shape.contains(&0) => Term::zero(ty),
        1 if ty == ty.real() => values.term.map(Re, ty),
        1 => values.term.cast(ty),
        _ => Term::results_of(
            Transform { fourier, shape: shape.clone(), ty },
            smallvec![values.term],
        )?
        .remove(0),
    };
    Ok(Formula { term, shape, ..values })
}

/// Rolls each of some axes by half its length, rounded down: forwards if `sign` is 1, and backwards if it is -1.
pub(crate) fn roll_by_halves(values: Formula, axes: &Axes, sign: isize) -> Result<Formula> {
    axes.listed(&values.shape)?.into_iter().try_fold(values, |values, axis| {
        let by = sign * (values.shape[axis] / 2) as isize;
        shift(values, axis, by, Beyond::WRAP)
    })
}

/// The frequency at each point of the spectrum of `len` samples, which are `spacing` apart.
pub(crate) fn frequencies(
    queue: Queue,
    ty: Type,
    len: usize,
    spacing: f64,
    signal: Signal,
) -> Result<Storage> {
    Operation::Frequencies.check(&[ty])?;
    ensure!(len > 0, Shape, "a signal needs at least one point, not a length of 0");
    ensure!(spacing != 0.0 && spacing.is_finite(), Invalid, "samples cannot be {spacing} apart");
    let shape = [if signal == Signal::Real { len / 2 + 1 } else { len }];
    let mut cycles = Term::coordinate(&shape, 0)?;
    if signal == Signal::Complex {
        let is_positive = cycles.compare(Lt, &Term::index(len.div_ceil(2) as isize));
        cycles = is_positive.select(&cycles, &cycles.with(Sub, &Term::index(len as isize)));
    }
    let lowest = Term::float(ty.computed(), (len as f64 * spacing).recip());
    generate(queue, &shape, cycles.cast(lowest.ty()).with(Mul, &lowest).cast(ty))
}
