//! Makes an array like another: a copy, or one with the type, the shape and the queue of an array or an expression.

use super::array::Array;
use super::expr::IntoExpr;
use super::expression::Expression;
use crate::{Element, Order, Result, Scalar};

impl<T: Element> Array<T> {
    /// A copy in new memory, on the same queue. Arrays do not implement `Clone`, because allocating can fail.
    ///
    /// The copy is contiguous: in column-major order if this array is, and otherwise in row-major order. To copy a view, use
    /// [`eval`](crate::Expression::eval).
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let mut x = Array::from_slice(&device, &[1, 2])?;
    /// let before = x.try_clone()?;
    /// x.fill(0)?;
    /// assert_eq!(before.to_vec()?, [1, 2]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If memory runs out, or the device fails.
    #[doc(alias("clone", "copy"))]
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let is_column_major = self.is_contiguous(Order::F) && !self.is_contiguous(Order::C);
        self.to_order(if is_column_major { Order::F } else { Order::C })
    }

    /// [`zeros`](Self::zeros), with the type, the shape and the queue of an array or an expression.
    ///
    /// # Errors
    /// If the expression has kept an error, or is made of scalars alone and so has no device.
    #[track_caller]
    pub fn zeros_like<'a>(other: impl IntoExpr<'a, T>) -> Result<Self> {
        Self::full_like(other, T::zeroed())
    }

    /// Like [`zeros_like`](Self::zeros_like), but filled with ones.
    #[track_caller]
    pub fn ones_like<'a>(other: impl IntoExpr<'a, T>) -> Result<Self>
    where
        T: Scalar,
    {
        let other = other.into().into_formula()?;
        Self::ones(other.own_queue()?, &other.shape)
    }

    /// Like [`zeros_like`](Self::zeros_like), but filled with one value.
    #[track_caller]
    pub fn full_like<'a>(other: impl IntoExpr<'a, T>, value: T) -> Result<Self> {
        let other = other.into().into_formula()?;
        Self::full(other.own_queue()?, &other.shape, value)
    }
}
