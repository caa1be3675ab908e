//! Joins arrays into a larger one.

use crate::array::Storage;
use crate::error::{ensure, error};
use crate::expr::Formula;
use crate::layout::{Order, check_axis};
use crate::{Array, Element, Expr, Result};

/// Joins arrays, views or expressions along one of their axes, with a kernel for each.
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
pub fn concatenate<'a, T: Element>(
    axis: usize,
    parts: impl IntoIterator<Item = impl Into<Expr<'a, T>>>,
) -> Result<Array<T>> {
    let parts = parts.into_iter().map(|part| part.into().into_formula());
    join(axis, parts.collect::<Result<_>>()?).map(Array::new)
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

fn join(axis: usize, parts: Vec<Formula>) -> Result<Storage> {
    let mut whole =
        parts.first().cloned().ok_or_else(|| error!(Invalid, "there is nothing to join"))?;
    check_axis(axis, &whole.shape)?;
    for part in &parts[1..] {
        let (first, own) = (&parts[0].shape, &part.shape);
        let agree =
            first.len() == own.len() && (0..own.len()).all(|a| a == axis || first[a] == own[a]);
        ensure!(agree, Shape, "cannot join {first:?} and {own:?} along axis {axis}");
        whole.admit_operand(part)?;
        whole.shape[axis] = whole.shape[axis].saturating_add(own[axis]);
    }
    let whole = whole.outside_closures()?;
    let result =
        Storage::uninit(whole.own_queue()?.clone(), whole.term.ty(), &whole.shape, Order::C)?;
    let mut first = 0;
    for part in parts {
        let len = part.shape[axis];
        result.with_layout(result.layout.clone().narrowed(axis, first, len, 1)).assign(part)?;
        first += len;
    }
    Ok(result)
}
