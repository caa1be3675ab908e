//! Sums of products, as either a tiled product or, for small or thin matrices, a reduction.

use crate::engine::{Aggregate, Product};
use crate::layout::{Dims, Layout, WindowAxes, Windows};
use crate::term::{Formula, Kind, Term, in_order};
use crate::{Axes, Order, Queue, Result};
use cluda_kernels::engines::product::{Multiply, is_slower_than_reducing};
use cluda_kernels::ir::Function::Mul;
use cluda_kernels::plan::AxisSet;
use std::slice::from_ref;

/// A product is too small for tiles if K is at most `TINY_DEPTH`, and M or N is at most `TINY_SIDE`.
const TINY_DEPTH: usize = 8;
const TINY_SIDE: usize = 4;
/// A product is also too small for tiles if M, N and K are all at most this.
const TINY_MATRIX: usize = 12;

/// How exactly a [matrix product](crate::Expression::matmul_with) multiplies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// With every bit of the factors.
    #[default]
    Full,
    /// Factors of `f32`, or of its complex numbers, may be cut to ten bits of fraction, which errs by up to a part
    /// in a thousand. Tensor cores are several times as fast with those. Sums stay `f32`.
    Tf32,
}

/// The sums of the products of two factors along the request's axes, which are kept. The factors broadcast together.
pub(super) fn multiply(left: Formula, right: Formula, request: Multiply) -> Result<Formula> {
    let (points, factors) = Formula::together(&[left.clone(), right.clone()])?;
    let (ty, axes) = (left.ty(), request.axes);
    if !suits_tiles(&points, [&left, &right], axes) {
        let products = left.map(Term::computed).with(Mul, right.map(Term::computed))?;
        let summed = Dims::from_iter((0..points.shape.len()).filter(|&axis| axes.contains(axis)));
        return Aggregate::Sum.over_rounded(products, &Axes::from(&summed[..]), ty);
    }
    let term =
        Term::results_of(Product { shape: points.shape.clone(), request, ty }, factors)?.remove(0);
    Ok(Formula { shape: axes.collapsed(&points.shape), term, ..points })
}

/// Whether a product is quicker tiled than as a reduction. `points` has the shape and the queue of both factors together.
fn suits_tiles(points: &Formula, factors: [&Formula; 2], summed: AxisSet) -> bool {
    let depth = summed.points(&points.shape);
    // Each element of the left factor is used once for each column, and each of the right once for each row. Batch axes along
    // which a factor is broadcast count too.
    let [columns, rows] = factors.map(|factor| points.len().checked_div(factor.len()).unwrap_or(0));
    let shorter_side = rows.min(columns);
    let pads_too_much = |queue: &Queue| {
        is_slower_than_reducing(points.ty(), rows, columns, queue.device().target())
    };
    !(shorter_side <= 1
        || depth == 1
        || (depth <= TINY_DEPTH && shorter_side <= TINY_SIDE)
        || depth.max(rows).max(columns) <= TINY_MATRIX
        || points.queue.as_ref().is_none_or(pads_too_much))
}

/// How windows slide along one axis of a signal.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    pub(super) axes: WindowAxes,
    /// The points of a window, and how far apart they are.
    pub(super) size: usize,
    pub(super) dilation: usize,
    /// How far apart the windows are.
    pub(super) step: usize,
}

impl Slide {
    /// The overlapping windows in some values that have their points along one of the `summed` axes, and slide along another axis.
    pub(super) fn find(values: &Formula, summed: &[usize]) -> Vec<Self> {
        let (shape, mut slides) = (&values.shape, Vec::<Self>::new());
        let layouts = Vec::from_iter(in_order(from_ref(&values.term)).filter_map(Term::layout));
        for &within in summed {
            let along = |across: usize| {
                let strides = |layout: &&Layout| {
                    [across, within].map(|axis| layout.broadcast_stride(axis, shape.len()))
                };
                let [outer, inner] = layouts.iter().map(strides).find(|&[_, inner]| inner != 0)?;
                let step = usize::try_from(outer / inner)
                    .ok()
                    .filter(|step| (1..shape[within]).contains(step))?;
                let is_shared = layouts
                    .iter()
                    .map(strides)
                    .all(|[outer, inner]| outer == step as isize * inner);
                is_shared.then_some(Self {
                    axes: WindowAxes { across, within },
                    size: shape[within],
                    dilation: 1,
                    step,
                })
            };
            let is_free = |axis: &usize| {
                !summed.contains(axis) && slides.iter().all(|slide| slide.axes.across != *axis)
            };
            let found = (0..shape.len()).filter(is_free).find_map(along);
            slides.extend(found);
        }
        slides
    }

    /// The points from a window's first to its last.
    pub(super) fn span(self) -> usize {
        (self.size - 1).saturating_mul(self.dilation).saturating_add(1)
    }

    fn windows_of(self, layout: Layout) -> Layout {
        let (count, size) =
            ((layout.shape()[self.axes.across] - self.span()) / self.step + 1, self.span());
        // A step that is never taken may be too long for a stride.
        let [step, dilation] = [(count, self.step), (self.size, self.dilation)]
            .map(|(len, step)| if len > 1 { step } else { 1 });
        let windows = layout.with_windows(self.axes, Windows { first: 0, count, size, step });
        windows.narrowed(self.axes.within, 0, self.size, dilation as isize)
    }
}

/// The sums of the products of a filter and each window of a signal, along the axes from `first_summed` on, which are kept. The
/// signal has one point along each window's own axis, and any other summed axes are its channels, which come last.
pub(super) fn multiply_windows(
    signal: Formula,
    slides: &[Slide],
    filter: Formula,
    first_summed: usize,
    precision: Precision,
) -> Result<Formula> {
    let windowed = |signal: Formula| {
        signal.viewed(|layout| {
            Ok(slides.iter().fold(layout.clone(), |layout, slide| slide.windows_of(layout)))
        })
    };
    let axes = (first_summed..signal.shape.len()).fold(AxisSet::default(), AxisSet::with);
    let request = Multiply {
        axes,
        is_over_windows: true,
        allows_tf32: precision == Precision::Tf32,
        ..Multiply::along(0)
    };
    let windows = windowed(signal.clone())?;
    let (points, _) = Formula::together(&[windows.clone(), filter.clone()])?;
    if !suits_tiles(&points, [&windows, &filter], axes) {
        return multiply(windows, filter, request);
    }
    // The kernel reads each element many times, and fastest from an array in which the summed axes are the innermost.
    let last_long = signal.shape.iter().rposition(|&extent| extent > 1).unwrap_or(0);
    let signal = contiguous_from(signal, first_summed.min(last_long))?;
    multiply(windowed(signal)?, contiguous_from(filter, first_summed)?, request)
}

/// The same values, from an array whose axes from `first` on are contiguous.
fn contiguous_from(values: Formula, first: usize) -> Result<Formula> {
    let Kind::Load(_, layout) = values.term.kind() else { return values.tabulated() };
    let (layout, wanted) =
        (layout.broadcast(&values.shape)?, Layout::contiguous(&values.shape, Order::C)?);
    let rank = values.shape.len();
    let is_ready = (first..rank)
        .all(|axis| layout.broadcast_stride(axis, rank) == wanted.broadcast_stride(axis, rank));
    if is_ready { Ok(values) } else { values.tabulated() }
}
