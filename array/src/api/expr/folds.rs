//! Rust's `Sum` and `Product`, which combine an iterator's arrays or expressions elementwise.

use super::{Expr, IntoExpr};
use crate::ops::types::Operation;
use crate::ops::value::Value;
use crate::term::Formula;
use crate::{Number, Result, ops};
use std::iter::{Product, Sum};

/// Adds arrays, views, expressions or scalars elementwise, from left to right as `a + b + c` does. The sum of an empty
/// iterator is the scalar zero, which broadcasts to any shape.
///
/// To add up the elements of one array, use [`Expression::sum`](crate::Expression::sum).
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let terms = [Array::from_slice(&device, &[2.0f32, 4.0])?, Array::from_slice(&device, &[6.0, 8.0])?];
/// let mean: Expr<f32> = terms.iter().map(|term| term * 0.5).sum();
/// assert_eq!(mean.to_vec()?, [4.0, 6.0]); // One kernel.
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// Evaluating the sum fails if its terms do not broadcast together, or are on different devices.
impl<'a, T: Number, X: IntoExpr<'a, T>> Sum<X> for Expr<'a, T> {
    fn sum<I: Iterator<Item = X>>(terms: I) -> Self {
        fold(Operation::Add, terms).unwrap_or_else(|| Self::constant(T::zeroed()))
    }
}

/// Multiplies arrays, views, expressions or scalars elementwise, from left to right as `a * b * c` does. The product of an
/// empty iterator is the scalar one, which broadcasts to any shape.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[0, 2, 5])?;
/// let polynomial: Expr<i32> = [1, 2, 3].into_iter().map(|root| &x - root).product();
/// assert_eq!(polynomial.to_vec()?, [-6, 0, 24]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// Evaluating the product fails if its factors do not broadcast together, or are on different devices.
impl<'a, T: Number, X: IntoExpr<'a, T>> Product<X> for Expr<'a, T> {
    fn product<I: Iterator<Item = X>>(factors: I) -> Self {
        fold(Operation::Mul, factors)
            .unwrap_or_else(|| Self::new(Ok(Formula::constant(Value::one(T::TYPE).into_term()))))
    }
}

/// Combines operands from left to right, unless there are none.
fn fold<'a, T: Number>(
    operation: Operation,
    operands: impl Iterator<Item = impl IntoExpr<'a, T>>,
) -> Option<Expr<'a, T>> {
    let formulas = operands.map(|operand| operand.into().formula);
    formulas.reduce(|total, operand| combine(operation, total?, operand?)).map(Expr::new)
}

/// One step of a fold. `Iterator::sum` hides its caller's line, so errors and schedules name the line that made the operand.
fn combine(operation: Operation, total: Formula, operand: Formula) -> Result<Formula> {
    let line = operand.term.line();
    let combined = ops::elementwise::apply(operation, total, [Ok(operand)]);
    let Some(line) = line else { return combined };
    let mut combined = combined.map_err(|error| error.placed(operation.name(), line))?;
    combined.term.mark(line);
    Ok(combined)
}
