//! Traces and small products, which are expressions.

use crate::Number;
use crate::api::expr::{Expr, IntoExpr};
use crate::ops::multilinear;

/// The sum of each matrix's main diagonal. The matrices need not be square.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let matrices = Array::arange(&device, 0..8)?.into_shape([2, 2, 2])?;
/// assert_eq!(cluda::linalg::trace(&matrices).to_vec()?, [3, 11]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// When it is evaluated: if there are fewer than two axes.
#[track_caller]
pub fn trace<'a, T: Number>(matrices: impl IntoExpr<'a, T>) -> Expr<'a, T> {
    matrices.into().step("trace", multilinear::trace)
}

/// The matrix of the products `a[i] * b[j]` of two vectors. Nothing is conjugated.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let (a, b) = (Array::from_slice(&device, &[1, 2])?, Array::from_slice(&device, &[1, 10, 100])?);
/// assert_eq!(cluda::linalg::outer(&a, &b).to_vec()?, [1, 10, 100, 2, 20, 200]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// When it is evaluated: if an operand has no axes, or the batches do not broadcast.
#[track_caller]
pub fn outer<'a, T: Number>(a: impl IntoExpr<'a, T>, b: impl IntoExpr<'a, T>) -> Expr<'a, T> {
    a.into().step_with("outer", [b.into().into_formula()], |a, [b]| multilinear::outer(a, b?))
}

/// The cross product of vectors that have three components.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let (x, y) = (Array::from_slice(&device, &[1, 0, 0])?, Array::from_slice(&device, &[0, 1, 0])?);
/// assert_eq!(cluda::linalg::cross(&x, &y).to_vec()?, [0, 0, 1]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// When it is evaluated: if an operand's last axis does not have 3 elements, or the batches do not broadcast.
#[track_caller]
pub fn cross<'a, T: Number>(a: impl IntoExpr<'a, T>, b: impl IntoExpr<'a, T>) -> Expr<'a, T> {
    a.into().step_with("cross", [b.into().into_formula()], |a, [b]| multilinear::cross(a, b?))
}

/// The Kronecker product: a block for each element of `a`, which is `b` times that element.
///
/// As in NumPy, this applies to every axis, so there is no batch. The operand with fewer axes gets leading ones of length 1.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let (a, b) = (Array::<i32>::eye(&device, 2)?, Array::from_slice(&device, &[1, 2])?);
/// assert_eq!(cluda::linalg::kron(&a, &b).to_vec()?, [1, 2, 0, 0, 0, 0, 1, 2]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// When it is evaluated: if the result is too large, or has over 16 axes.
#[track_caller]
pub fn kron<'a, T: Number>(a: impl IntoExpr<'a, T>, b: impl IntoExpr<'a, T>) -> Expr<'a, T> {
    a.into().step_with("kron", [b.into().into_formula()], |a, [b]| multilinear::kron(a, b?))
}
