//! Joins arrays into a larger one.

use super::array::Array;
use super::expr::Expr;
use crate::{Element, Result, ops};

/// Joins arrays, views or expressions along one of their axes. Small parts share their launches.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[1, 2])?;
/// assert_eq!(cluda::concatenate(0, [&x + 0, -&x])?.to_vec()?, [1, 2, -1, -2]);
/// assert_eq!(cluda::stack(1, [&x, &x])?.to_vec()?, [1, 1, 2, 2]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// If there are none, or their shapes differ other than along that axis.
#[doc(alias("concat", "hstack", "vstack"))]
pub fn concatenate<'a, T: Element>(
    axis: usize,
    parts: impl IntoIterator<Item = impl Into<Expr<'a, T>>>,
) -> Result<Array<T>> {
    let parts = parts.into_iter().map(|part| part.into().into_formula());
    ops::join::join(axis, parts.collect::<Result<_>>()?).map(Array::new)
}

/// Joins arrays, views or expressions of one shape along a new axis, which has the number `axis`.
///
/// # Errors
/// If there are none, or their shapes differ.
pub fn stack<'a, T: Element>(
    axis: usize,
    parts: impl IntoIterator<Item = impl Into<Expr<'a, T>>>,
) -> Result<Array<T>> {
    concatenate(axis, parts.into_iter().map(|part| part.into().insert_axis(axis)))
}
