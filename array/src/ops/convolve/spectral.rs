//! Long convolutions of floats, as the product of two spectra. A signal that is much longer than its filter goes by
//! overlap-save, in blocks that fit on the chip.
//!
//! A transform spreads NaN and infinity along its line, and its sums can overflow where the result would not. So it is
//! given only the finite values, scaled down by a power of two. Direct sums then replace the points that the other values
//! touch, and any that have overflowed all the same.

use super::fallback::{InMemory, Overlap};
use crate::engine::Aggregate;
use crate::layout::{Dims, WindowAxes, Windows};
use crate::ops::fourier::{FftNorm, Period, Signal, backwards, forwards};
use crate::ops::gather::{Beyond, window};
use crate::ops::reductions::defer_fold;
use crate::term::{Formula, Kind, Operator, Term, Terms};
use crate::{Axes, Result};
use cluda_kernels::engines::transform::Transform;
use cluda_kernels::ir::Function::{
    Abs, Add, And, Div, Exponent, Im, IsFinite, Ldexp, Maximum, Minimum, Mul, Re, Sub,
};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// Values are scaled to below two to this power. Sums of any number of their products then fit, and the scale itself is
/// never subnormal.
const SCALED_EXPONENT: i32 = 8;
/// Each [peak](Operand::peaks) covers at least two to this power of elements.
const LEAST_BLOCK_BITS: u32 = 6;
/// A block of overlap-save is at least this many times as long as the filter, if that fits on the chip.
const BLOCK_TAPS: usize = 4;
/// A longer block would leave a compute unit too few work-groups.
const LONGEST_BLOCK: usize = 16_384;

/// The convolution at each point of its shape.
pub(super) fn convolve(
    values: Formula,
    filter: Formula,
    periods: &[Period],
    shape: &[usize],
) -> Result<Term> {
    // The search for a value that is not finite takes a step for each block of a row, and then for each element of a block.
    // So a block is best about the square root of a row.
    let last = periods.last().expect("a long filter has an axis").axis;
    let row_len = values.shape[last].min(filter.shape[last]);
    let block_bits = (row_len.ilog2() / 2).max(LEAST_BLOCK_BITS);
    let [a, b] = [values, filter].map(|values| Operand::new(values, periods, block_bits));
    let (a, b) = (a?, b?);

    let (signal, filter) = (a.finite_and_scaled()?, b.finite_and_scaled()?);
    // The result is materialised. As an epilogue, the direct sums would be unrolled for each point that a work-item holds.
    let scaled = match block_len(&signal, &filter, periods) {
        Some(len) => overlap_save(signal, filter, &periods[0], len)?,
        None => circular(signal, filter, periods)?.tabulated()?,
    };
    let estimate = scaled.with_real(Div, a.scale.clone())?.with_real(Div, b.scale.clone())?.term;

    let overlap = Overlap { periods, shape };
    let non_finite_sum = |own: &Operand, other: &Operand| {
        // SAFETY: the peaks are those of the first operand, in blocks of this size.
        unsafe {
            overlap.non_finite_sum(
                [&own.memory, &other.memory],
                own.is_finite.not(),
                &own.peaks,
                block_bits,
            )
        }
    };
    let non_finite = non_finite_sum(&a, &b)?.with(Add, &non_finite_sum(&b, &a)?);
    let is_untouched = is_finite(&non_finite);
    let has_overflowed = is_untouched.with(And, &is_finite(&estimate).not());
    let direct = overlap.sum([&a.memory, &b.memory], has_overflowed.clone())?;
    Ok(is_untouched.select(&has_overflowed.select(&direct, &estimate), &non_finite))
}

/// The wanted points of the circular convolution with these periods.
fn circular(values: Formula, filter: Formula, periods: &[Period]) -> Result<Formula> {
    let signal = if values.ty() == values.ty().real() { Signal::Real } else { Signal::Complex };
    let spectrum = |operand| forwards(operand, periods, signal, FftNorm::Backward);
    backwards(spectrum(values)?.with(Mul, spectrum(filter)?)?, periods, signal, FftNorm::Backward)
}

/// The length of the blocks for overlap-save, if only one axis is convolved and it is long enough for several.
fn block_len(values: &Formula, filter: &Formula, periods: &[Period]) -> Option<usize> {
    let [Period { axis, len, .. }] = periods else { return None };
    let taps = filter.shape[*axis];
    let longest =
        Transform::longest(values.ty().complex(), values.queue.as_ref()?.device().target());
    let is_last = values.shape[axis + 1..].iter().all(|&extent| extent == 1);
    let on_chip = if is_last { longest.at_best.min(LONGEST_BLOCK) } else { longest.in_any_layout };
    let block = (BLOCK_TAPS * taps).next_power_of_two().min(1 << on_chip.ilog2());
    (2 * taps <= block && 2 * block <= *len).then_some(block)
}

/// The wanted points, materialised. Each block of the signal overlaps the previous one by `taps - 1` points. As many points
/// at the start of its circular convolution are spoilt by wrapping round, and are dropped.
fn overlap_save(values: Formula, filter: Formula, period: &Period, len: usize) -> Result<Formula> {
    let Period { axis, ref wanted, .. } = *period;
    let (taps, axes) = (filter.shape[axis], WindowAxes { across: axis, within: axis + 1 });
    let step = len - taps + 1;
    let blocks = Windows { first: 0, count: wanted.len().div_ceil(step), size: len, step };
    let (first, zero) = (wanted.start as isize + 1 - taps as isize, Term::zero(values.ty()));
    let covered = window(values, axis, first, blocks.count * step + taps - 1, Beyond::fill(zero))?;
    let values = covered
        .viewed(|layout| Ok(layout.with_new_axis(axes.within)?.with_windows(axes, blocks)))?;
    let filter = filter.viewed(|layout| layout.with_new_axis(axis))?;

    let periods = [Period { axis: axes.within, len, wanted: taps - 1..len }];
    let in_blocks = circular(values, filter, &periods)?.tabulated()?;
    let mut shape = in_blocks.shape.clone();
    shape[axis] *= shape.remove(axes.within);
    in_blocks
        .reshaped(&shape)?
        .viewed(|layout| Ok(layout.clone().narrowed(axis, 0, wanted.len(), 1)))
}

/// The signal or the filter, with what a first pass over its values has found.
struct Operand {
    values: Formula,
    memory: InMemory,
    /// The largest magnitude in each block of a line, which is not finite if any element is not.
    peaks: InMemory,
    /// For each line, whether all of it is finite.
    is_finite: Term,
    /// For each line, the power of two to multiply it by.
    scale: Formula,
}

impl Operand {
    fn new(values: Formula, periods: &[Period], block_bits: u32) -> Result<Self> {
        let is_array = matches!(values.term.kind(), Kind::Load(..));
        let values = if is_array { values } else { values.tabulated()? };
        let axes = Vec::from_iter(periods.iter().map(|period| period.axis));
        let (convolved, _) = Axes::from(&axes[..]).resolve(&values.shape)?;
        let lines: Dims = convolved.collapsed(&values.shape);

        let peaks = block_peaks(&values, &axes, 1 << block_bits)?;
        let blocks = peaks.len() / lines.iter().product::<usize>();
        let peaks = peaks.reshaped(&[&lines[..], &[blocks]].concat())?.tabulated()?;
        let are_finite = peaks.clone().map(|peak| is_finite(&peak));
        let is_finite = Aggregate::All.over(are_finite, &lines.len().into())?;
        Ok(Self {
            is_finite: is_finite.reshaped(&lines)?.tabulated()?.term,
            scale: scale(&peaks)?.reshaped(&lines)?.tabulated()?,
            memory: InMemory::new(&values)?,
            peaks: InMemory::new(&peaks)?,
            values,
        })
    }

    /// What the transform is given: the scaled values, with zeros for those that are not finite.
    fn finite_and_scaled(&self) -> Result<Formula> {
        let finite = self.values.clone().map(|value| or_zero(&value));
        finite.with_real(Mul, self.scale.clone())
    }
}

/// The largest magnitude of a real or an imaginary part in each block of each line. A line is `axes`, in row-major order.
fn block_peaks(values: &Formula, axes: &[usize], block_len: usize) -> Result<Formula> {
    let others = (0..values.shape.len()).filter(|axis| !axes.contains(axis));
    let order: Dims = others.chain(axes.iter().copied()).collect();
    let line_len: usize = axes.iter().map(|&axis| values.shape[axis]).product();
    let (lines, blocks) = (values.len() / line_len, line_len.div_ceil(block_len));
    let rows =
        values.clone().viewed(|layout| layout.permuted(&order))?.reshaped(&[lines, line_len])?;
    let padded = window(rows, 1, 0, blocks * block_len, Beyond::EDGE)?
        .reshaped(&[lines, blocks, block_len])?;

    let real = values.ty().real();
    let magnitudes = padded.map(|value| {
        let [re, im] = [Re, Im].map(|part| value.map(part, real).map(Abs, real));
        re.with(Maximum, &im)
    });
    Aggregate::Max.over(magnitudes, &2.into())
}

/// The scale of each line, given its peaks along the last axis. A block that is not finite is ignored, since the
/// direct sums make up for any overflow.
fn scale(peaks: &Formula) -> Result<Formula> {
    let ty = peaks.ty();
    let state: Terms = smallvec![or_zero(&peaks.term)];
    let operator = Operator::of(Maximum, &state[0]);
    let finish = |largest: &[Term]| {
        let excess = Term::scalar(SCALED_EXPONENT).with(Sub, &largest[0].map(Exponent, Type::I32));
        Term::float(ty, 1.0).with(Ldexp, &excess.with(Minimum, &Term::scalar(0)))
    };
    let axis = AxisSet::only(peaks.shape.len() - 1);
    defer_fold(peaks, axis, state, operator, finish, || unreachable!("a line has a block"))
}

fn is_finite(value: &Term) -> Term {
    value.map(IsFinite, Type::Bool)
}

fn or_zero(value: &Term) -> Term {
    is_finite(value).select(value, &Term::zero(value.ty()))
}
