//! `matmul` and `tensordot`: checks their shapes, and makes either a tiled product or, for small or thin matrices, a reduction.

use super::types::Operation;
use crate::engine::Aggregate;
use crate::engine::Product;
use crate::error::{ensure, error};
use crate::layout::{Dims, broadcast_shapes, check_shape};
use crate::term::{Formula, Term};
use crate::{Axes, Queue, Result};
use cluda_kernels::engines::product::{Multiply, is_slower_than_reducing};
use cluda_kernels::ir::Function::Mul;
use cluda_kernels::plan::AxisSet;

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
    with_placeholders(a, b, |a, b| {
        multiply(a.reshaped(&left)?, b.reshaped(&right)?, precision)?.reshaped(&shape)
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
        let right = matrix(b, axes[1], &columns)?.viewed(|layout| Ok(layout.transposed()))?;
        matmul(matrix(a, axes[0], &rows)?, right, Precision::Full)?.reshaped(&shape)
    })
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

/// The sums of the products of two factors along their last axis but one, which is kept. They broadcast together.
fn multiply(left: Formula, right: Formula, precision: Precision) -> Result<Formula> {
    let (points, factors) = Formula::together(&[left.clone(), right.clone()])?;
    let (ty, axis) = (left.ty(), points.shape.len() - 2);
    let depth = points.shape[axis];
    // Each element of the left factor is used once for each column, and each of the right once for each row. Batch axes along
    // which a factor is broadcast count too.
    let uses = |factor: &Formula| points.len().checked_div(factor.len()).unwrap_or(0);
    let (rows, columns) = (uses(&right), uses(&left));
    let shorter_side = rows.min(columns);
    let pads_too_much =
        |queue: &Queue| is_slower_than_reducing(ty, rows, columns, queue.device().target());
    if shorter_side <= 1
        || depth == 1
        || (depth <= TINY_DEPTH && shorter_side <= TINY_SIDE)
        || depth.max(rows).max(columns) <= TINY_MATRIX
        || points.queue.as_ref().is_none_or(pads_too_much)
    {
        let products = left.map(Term::computed).with(Mul, right.map(Term::computed))?;
        return Aggregate::Sum.over_rounded(products, &axis.into(), ty);
    }
    let request = Multiply { allows_tf32: precision == Precision::Tf32, ..Multiply::along(axis) };
    let term =
        Term::results_of(Product { shape: points.shape.clone(), request, ty }, factors)?.remove(0);
    Ok(Formula { shape: AxisSet::only(axis).collapsed(&points.shape), term, ..points })
}
