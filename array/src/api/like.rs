//! Makes arrays with the type, the shape and the queue of another, or of an expression.

use super::array::Array;
use super::expr::IntoExpr;
use crate::{Element, Result, Scalar};

impl<T: Element> Array<T> {
    /// [`zeros`](Self::zeros), with the type, the shape and the queue of an array or an expression.
    ///
    /// # Errors
    /// If building the expression went wrong, or it is made of constants alone.
    #[track_caller]
    pub fn zeros_like<'a>(other: impl IntoExpr<'a, T>) -> Result<Self> {
        Self::full_like(other, T::zeroed())
    }

    /// [`ones`](Self::ones), in the manner of [`zeros_like`](Self::zeros_like).
    #[track_caller]
    pub fn ones_like<'a>(other: impl IntoExpr<'a, T>) -> Result<Self>
    where
        T: Scalar,
    {
        let other = other.into().into_formula()?;
        Self::ones(other.own_queue()?, &other.shape)
    }

    /// [`full`](Self::full), in the manner of [`zeros_like`](Self::zeros_like).
    #[track_caller]
    pub fn full_like<'a>(other: impl IntoExpr<'a, T>, value: T) -> Result<Self> {
        let other = other.into().into_formula()?;
        Self::full(other.own_queue()?, &other.shape, value)
    }
}
