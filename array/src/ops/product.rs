//! `matmul` and `tensordot`: checks their shapes, and recognises attention and products over windows.

use super::attention;
use super::multiplication::{Slide, multiply, multiply_windows};
use super::types::Operation;
use crate::error::{ensure, error};
use crate::layout::{Dims, Layout, MAX_RANK, WindowAxes, broadcast_shapes, check_shape};
use crate::term::Formula;
use crate::{Axes, Precision, Result};
use cluda_kernels::engines::product::Multiply;

/// NumPy's `a @ b`.
pub(crate) fn matmul(a: Formula, b: Formula, precision: Precision) -> Result<Formula> {
    Operation::Matmul.check(&[a.ty(), b.ty()])?;
    let mismatch =
        |why| error!(Shape, "cannot multiply the shapes {:?} and {:?}: {why}", a.shape, b.shape);
    let (Some((&depth, outer)), false) = (a.shape.split_last(), b.shape.is_empty()) else {
        return Err(mismatch("each needs an axis, so use `*` for a scalar".into()));
    };
    // A vector has no rows or no columns, and neither has the result.
    let (left_batch, rows) = outer.split_at(outer.len().saturating_sub(1));
    let (right_batch, matrix) = b.shape.split_at(b.shape.len().saturating_sub(2));
    let columns = &matrix[1..];
    if matrix[0] != depth {
        return Err(mismatch(format!(
            "the first has rows of {depth}, and the second columns of {}",
            matrix[0]
        )));
    }
    let batch = broadcast_shapes(left_batch, right_batch)
        .map_err(|_| mismatch("their leading axes do not broadcast together".into()))?;

    let extent = |axis: &[usize]| axis.first().copied().unwrap_or(1);
    let left = [left_batch, &[extent(rows), depth, 1]].concat();
    let right = [right_batch, &[1, depth, extent(columns)]].concat();
    let shape = [&batch, rows, columns].concat();
    // Attention's weights are better stored than computed again for each matrix of values that shares them.
    let is_left_shared = left_batch != &batch[..];
    with_placeholders(a, b, |a, b| {
        let (b, allows_tf32) = (b.reshaped(&right)?, precision == Precision::Tf32);
        if a.term.defers() && !is_left_shared {
            let weights = a.clone().reshaped(&left[..left.len() - 1])?;
            if let Some(fused) = attention::try_fuse(&weights, &b, allows_tf32)? {
                return fused.reshaped(&shape);
            }
        }
        let request = Multiply { allows_tf32, ..Multiply::along(batch.len() + 1) };
        multiply(a.reshaped(&left)?, b, request)?.reshaped(&shape)
    })
}

/// NumPy's `tensordot`, along pairs of axes.
pub(crate) fn tensordot(a: Formula, b: Formula, axes: [&[usize]; 2]) -> Result<Formula> {
    Operation::Tensordot.check(&[a.ty(), b.ty()])?;
    let (_, rows) = Axes::from(axes[0]).resolve(&a.shape)?;
    let (_, columns) = Axes::from(axes[1]).resolve(&b.shape)?;
    let extents =
        |axes: &[usize], shape: &Dims| Dims::from_iter(axes.iter().map(|&axis| shape[axis]));
    let summed = extents(axes[0], &a.shape);
    ensure!(
        summed == extents(axes[1], &b.shape),
        Shape,
        "cannot sum along the axes {:?} of the shape {:?} and {:?} of {:?}: their lengths differ",
        axes[0],
        a.shape,
        axes[1],
        b.shape
    );
    let shape = [&rows[..], &columns].concat();
    check_shape(&shape)?;

    // The free axes come before the summed ones, and keep their order.
    let matrix = |factor: Formula, summed_axes: &[usize], free: &[usize]| {
        let others = (0..factor.shape.len()).filter(|axis| !summed_axes.contains(axis));
        let order: Dims = others.chain(summed_axes.iter().copied()).collect();
        let lines = [free.iter().product(), summed.iter().product()];
        factor.viewed(|layout| layout.permuted(&order))?.reshaped(&lines)
    };
    with_placeholders(a, b, |a, b| {
        if let Some(sums) = over_windows([&a, &b], axes)? {
            return sums.reshaped(&shape);
        }
        let right = matrix(b, axes[1], &columns)?.viewed(|layout| Ok(layout.transposed()))?;
        matmul(matrix(a, axes[0], &rows)?, right, Precision::Full)?.reshaped(&shape)
    })
}

/// A `tensordot` that copies no patches, if one factor is overlapping windows whose points are summed. The result has one point
/// along each summed axis, after the rest.
fn over_windows(factors: [&Formula; 2], axes: [&[usize]; 2]) -> Result<Option<Formula>> {
    let free = [0, 1].map(|number| factors[number].shape.len() - axes[number].len());
    let (first_summed, rank) = (free[0] + free[1], free[0] + free[1] + axes[0].len());
    if rank > MAX_RANK || factors.iter().any(|factor| factor.len() == 0) {
        return Ok(None);
    }
    // Gives a factor the other's free axes too, and puts the summed ones last, as the pairs in `order`.
    let aligned = |number: usize, order: &[usize]| {
        let (factor, summed) = (factors[number], axes[number]);
        let others = (0..factor.shape.len()).filter(|axis| !summed.contains(axis));
        let order: Dims = others.chain(order.iter().map(|&pair| summed[pair])).collect();
        let gap = if number == 0 { free[0] } else { 0 };
        factor
            .clone()
            .viewed(|layout| Ok(layout.permuted(&order)?.spliced(gap, 0, free[1 - number])))
    };
    for number in 0..2 {
        let slides = Slide::find(&factors[number].clone().ready_to_view()?, axes[number]);
        if slides.is_empty() {
            continue;
        }
        // The windows' own axes come before the channels.
        let mut order = Dims::from_iter(0..axes[0].len());
        order.sort_by_key(|&pair| {
            !slides.iter().any(|slide| slide.axes.within == axes[number][pair])
        });
        let moved = |slide: &Slide| {
            let WindowAxes { across, within } = slide.axes;
            let before = (0..across).filter(|axis| !axes[number].contains(axis)).count();
            let place =
                order.iter().position(|&pair| axes[number][pair] == within).expect("it is summed");
            let axes =
                WindowAxes { across: number * free[0] + before, within: first_summed + place };
            Slide { axes, ..*slide }
        };
        let slides = Vec::from_iter(slides.iter().map(moved));
        let without_windows = |layout: &Layout| {
            Ok(slides.iter().fold(layout.clone(), |layout, slide| {
                layout.without_windows(slide.axes, slide.step)
            }))
        };
        let (signal, filter) =
            (aligned(number, &order)?.viewed(without_windows)?, aligned(1 - number, &order)?);
        return multiply_windows(signal, &slides, filter, first_summed, Precision::Full).map(Some);
    }
    Ok(None)
}

/// Calls `product` with factors that it may read at any point. Inside an `update`, a factor may stand for an array that is being
/// overwritten, so such a factor is replaced by a copy that is made before anything is written.
pub(super) fn with_placeholders(
    a: Formula,
    b: Formula,
    product: impl FnOnce(Formula, Formula) -> Result<Formula>,
) -> Result<Formula> {
    let mut both = a.clone();
    both.depend_on(&b)?;
    let copied = |factor: Formula| match (factor.closure, &factor.queue) {
        (Some(_), Some(_)) => Ok(Formula { closure: None, ..factor.tabulated()? }),
        _ => factor.outside_closures(),
    };
    Ok(Formula { closure: both.closure, ..product(copied(a)?, copied(b)?)? })
}
