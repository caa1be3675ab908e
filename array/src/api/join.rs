//! Joins arrays into a larger one.

use super::array::{Array, ArrayViewMut};
use super::expr::IntoExpr;
use crate::ops::join::{Join, JoinAxis};
use crate::runtime::Call;
use crate::{Element, Result};

/// Joins arrays, views or expressions along one of their axes. One launch copies many small parts, and parts that have
/// work in common are computed by one kernel.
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
/// If there are no parts, or their shapes differ other than along that axis.
#[doc(alias("concat", "hstack", "vstack"))]
#[track_caller]
pub fn concatenate<'a, T: Element>(
    axis: usize,
    parts: impl IntoIterator<Item = impl IntoExpr<'a, T>>,
) -> Result<Array<T>> {
    let _call = Call::enter();
    join(JoinAxis::Existing(axis), parts)?.eval().map(Array::new)
}

/// [`concatenate`] into an existing array.
///
/// # Errors
/// As for the form that allocates, or if `out` has another shape. Its elements are then unchanged.
#[track_caller]
pub fn concatenate_into<'a, 'o, T: Element>(
    axis: usize,
    parts: impl IntoIterator<Item = impl IntoExpr<'a, T>>,
    out: impl Into<ArrayViewMut<'o, T>>,
) -> Result<()> {
    let _call = Call::enter();
    join(JoinAxis::Existing(axis), parts)?.assign(&out.into().storage)
}

/// Joins arrays, views or expressions of one shape along a new axis, which is axis number `axis` of the result. Parts share
/// launches as in [`concatenate`].
///
/// # Errors
/// If there are no parts, or their shapes differ.
#[track_caller]
pub fn stack<'a, T: Element>(
    axis: usize,
    parts: impl IntoIterator<Item = impl IntoExpr<'a, T>>,
) -> Result<Array<T>> {
    let _call = Call::enter();
    join(JoinAxis::New(axis), parts)?.eval().map(Array::new)
}

/// [`stack`] into an existing array.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[1, 2])?;
/// let mut powers = Array::zeros(&device, [2, 2])?;
/// cluda::stack_into(0, [x.square(), x.square() * &x], &mut powers)?;
/// assert_eq!(powers.to_vec()?, [1, 4, 1, 8]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// As for the form that allocates, or if `out` has another shape. Its elements are then unchanged.
#[track_caller]
pub fn stack_into<'a, 'o, T: Element>(
    axis: usize,
    parts: impl IntoIterator<Item = impl IntoExpr<'a, T>>,
    out: impl Into<ArrayViewMut<'o, T>>,
) -> Result<()> {
    let _call = Call::enter();
    join(JoinAxis::New(axis), parts)?.assign(&out.into().storage)
}

#[track_caller]
fn join<'a, T: Element>(
    along: JoinAxis,
    parts: impl IntoIterator<Item = impl IntoExpr<'a, T>>,
) -> Result<Join> {
    // A closure would hide the user's line.
    let parts = parts.into_iter();
    let mut formulas = Vec::with_capacity(parts.size_hint().0);
    for part in parts {
        formulas.push(part.into().into_formula()?);
    }
    Join::new(along, formulas)
}
