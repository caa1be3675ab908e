//! Convolutions as sums of the products of a signal's windows with a filter.

use super::flipped;
use crate::Result;
use crate::engine::{Aggregate, Convolution};
use crate::layout::{Layout, WindowAxes, Windows, check_shape};
use crate::ops::fourier::Period;
use crate::ops::gather::{Beyond, window};
use crate::term::{Formula, Term};
use cluda_kernels::ir::Family;
use cluda_kernels::ir::Function::Mul;
use cluda_kernels::plan::AxisSet;

/// The convolution. The axes within a window stay at the end of its shape, with one point each.
pub(super) fn convolve(
    mut values: Formula,
    filter: Formula,
    periods: &[Period],
) -> Result<Formula> {
    let (ty, rank) = (values.ty(), values.shape.len());
    let is_integer = matches!(ty.family(), Family::Signed | Family::Unsigned);
    // The first index and the length of the part of the signal that the windows cover, which may reach beyond its ends.
    let covered = |period: &Period| {
        let taps = filter.shape[period.axis];
        (period.wanted.start as isize + 1 - taps as isize, period.wanted.len() + taps - 1)
    };
    let to_pad = periods.iter().filter(|period| covered(period) != (0, values.shape[period.axis]));
    let to_pad = Vec::from_iter(to_pad);
    if !to_pad.is_empty() && !is_integer {
        values = values.map(|value| Convolution::unlike_padding(&value));
    }
    for period in &to_pad {
        let padding = if is_integer { Term::zero(ty) } else { Convolution::padding(ty) };
        let (first, len) = covered(period);
        values = window(values, period.axis, first, len, Beyond::fill(padding))?;
    }

    let with_windows = |layout: &Layout, count_along: fn(&Period) -> usize| {
        let mut layout = layout.spliced(rank, 0, periods.len());
        for (within, period) in (rank..).zip(periods) {
            let count = count_along(period);
            let windows = Windows { first: 0, count, size: filter.shape[period.axis], step: 1 };
            layout = layout.with_windows(WindowAxes { across: period.axis, within }, windows);
        }
        check_shape(layout.shape()).map(|()| layout)
    };
    let windows = values.viewed(|layout| with_windows(layout, |period| period.wanted.len()))?;
    let taps = flipped(filter.clone(), &Vec::from_iter(periods.iter().map(|period| period.axis)))?;
    let taps = taps.viewed(|layout| with_windows(layout, |_| 1))?;
    let within = Vec::from_iter(rank..rank + periods.len());
    if is_integer {
        return Aggregate::Sum.over(windows.with(Mul, taps)?, &within[..].into());
    }
    let (points, inputs) = Formula::together(&[windows, taps])?;
    let axes = within.into_iter().fold(AxisSet::default(), AxisSet::with);
    let sums = Convolution { shape: points.shape.clone(), axes, is_padded: !to_pad.is_empty(), ty };
    let term = Term::results_of(sums, inputs)?.remove(0);
    Ok(Formula { term, shape: axes.collapsed(&points.shape), ..points })
}
