//! Traces, and the outer, cross and Kronecker products. Each is a view or two and some arithmetic, so it fuses.

use super::einsum::einsum;
use super::gather::{Beyond, shift};
use super::types::Operation;
use crate::Result;
use crate::error::{ensure, error};
use crate::layout::{Dims, check_shape};
use crate::term::Formula;
use cluda_kernels::ir::Function::{Mul, Sub};

/// The sum of the main diagonal of the last two axes.
pub(crate) fn trace(matrices: Formula) -> Result<Formula> {
    Operation::Trace.check(&[matrices.ty()])?;
    let rank = matrices.shape.len();
    ensure!(rank >= 2, Shape, "a trace needs two axes, but the shape is {:?}", matrices.shape);
    let order = Dims::from_iter((rank - 2..rank).chain(0..rank - 2));
    let diagonals = matrices
        .reindexed(|values| values.viewed(|layout| layout.permuted(&order)?.diagonal(0)))?;
    einsum("...i->...", vec![diagonals])
}

/// The product of each element of one vector with each of another, along the last axes.
pub(crate) fn outer(a: Formula, b: Formula) -> Result<Formula> {
    Operation::Outer.check(&[a.ty(), b.ty()])?;
    let with_new_axis = |vectors: Formula, from_end: usize| {
        let rank = vectors.shape.len();
        ensure!(rank > 0, Shape, "an outer product is of vectors, so use `*` for a scalar");
        vectors.reindexed(|values| values.viewed(|layout| layout.with_new_axis(rank - from_end)))
    };
    with_new_axis(a, 0)?.with(Mul, with_new_axis(b, 1)?)
}

/// The cross product of vectors of three components, along the last axes.
pub(crate) fn cross(a: Formula, b: Formula) -> Result<Formula> {
    Operation::Cross.check(&[a.ty(), b.ty()])?;
    // Component `i` of the result is `vectors[(i + by) % 3]`.
    let ahead = |vectors: &Formula, by: isize| {
        let shape = &vectors.shape;
        ensure!(
            shape.last() == Some(&3),
            Shape,
            "a cross product needs a last axis of 3, but the shape is {shape:?}"
        );
        vectors.clone().reindexed(|values| shift(values, shape.len() - 1, -by, Beyond::WRAP))
    };
    let product = |by_a, by_b| ahead(&a, by_a)?.with(Mul, ahead(&b, by_b)?);
    product(1, 2)?.with(Sub, product(2, 1)?)
}

/// The Kronecker product, along every axis. The operand with fewer axes gets leading ones of length 1.
pub(crate) fn kron(a: Formula, b: Formula) -> Result<Formula> {
    Operation::Kron.check(&[a.ty(), b.ty()])?;
    let rank = a.shape.len().max(b.shape.len());
    let [blocks, within] =
        [&a, &b].map(|own| [&vec![1; rank - own.shape.len()], &own.shape[..]].concat());
    let shape = blocks.iter().zip(&within).map(|(blocks, within)| blocks.checked_mul(*within));
    let shape = shape.collect::<Option<Dims>>().ok_or_else(|| {
        error!(Shape, "the Kronecker product of {:?} and {:?} is too large", a.shape, b.shape)
    })?;
    check_shape(&shape)?;

    // Each axis of the result is two: one that numbers the blocks, and one within a block.
    let of_a = Dims::from_iter(blocks.iter().flat_map(|&extent| [extent, 1]));
    let of_b = Dims::from_iter(within.iter().flat_map(|&extent| [1, extent]));
    let reshaped = |values: Formula, shape: &[usize]| values.reindexed(|own| own.reshaped(shape));
    reshaped(reshaped(a, &of_a)?.with(Mul, reshaped(b, &of_b)?)?, &shape)
}
