//! Einstein summation.

use super::expr::Expr;
use crate::{Number, ops};
use std::panic::Location;

/// NumPy's `einsum`: the product of some operands, summed along the axes that the result's subscripts leave out.
///
/// The subscripts have a letter for each axis of each operand, with commas between the operands, and then `->` and the
/// result's letters. Without `->`, the result has the letters that appear once, in alphabetical order with capitals first. A
/// letter that one operand has twice takes a diagonal. `...` stands for any further axes, and an axis of length 1 broadcasts.
///
/// The operands are multiplied two at a time, in an order that is chosen from their shapes to be cheap. Each step is a
/// [`matmul`](crate::Expression::matmul), and is rounded as that is. Nothing is conjugated.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let (a, b) = (Array::<f32>::ones(&device, [8, 3, 4])?, Array::ones(&device, [8, 4, 5])?);
/// let weights = Array::full(&device, [5], 0.5)?;
/// let sums = cluda::einsum("bij,bjk,k->bi", [&a, &b, &weights]).eval()?;
/// assert_eq!((sums.shape(), sums.max()?.item()?), (&[8, 3][..], 10.0));
///
/// // Operands of different Rust types are made expressions.
/// let total = cluda::einsum("i,i", [Expr::from(&weights), &weights * 4.0]);
/// assert_eq!(total.item()?, 5.0);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// When it is evaluated: if the subscripts are malformed or do not fit the operands, or one letter has two lengths.
#[doc(alias("contract", "multi_dot"))]
#[track_caller]
pub fn einsum<'a, T: Number>(
    subscripts: &str,
    operands: impl IntoIterator<Item = impl Into<Expr<'a, T>>>,
) -> Expr<'a, T> {
    let line = Location::caller();
    // A closure would hide the user's line.
    let mut formulas = Vec::new();
    for operand in operands {
        match operand.into().into_formula() {
            Ok(formula) => formulas.push(formula),
            Err(error) => return Expr::new(Err(error)),
        }
    }
    let result = ops::einsum::einsum(subscripts, formulas);
    Expr::marked(result.map_err(|error| error.placed("einsum", line)))
}
