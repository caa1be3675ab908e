//! Expressions of indices, and views of expressions.

use super::Expr;
use crate::{Element, Queue, Real, Slice, ops};
use std::panic::Location;

impl<T: Real> Expr<'_, T> {
    /// Each point's index along one axis of a shape. It takes no memory.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let [row, column] = [0, 1].map(|axis| Expr::<i32>::coordinate(&device, [2, 3], axis));
    /// assert_eq!((row * 10 + column).eval()?.to_vec()?, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[doc(alias("indices", "meshgrid", "mgrid"))]
    #[track_caller]
    pub fn coordinate(on: impl Into<Queue>, shape: impl AsRef<[usize]>, axis: usize) -> Self {
        let place = Location::caller();
        let indices = ops::create::coordinate(&on.into(), T::TYPE, shape.as_ref(), axis);
        Self::marked(indices.map_err(|error| error.placed("coordinate", place)))
    }
}

/// A view of an expression is the expression of views of its operands, so only the elements that it
/// keeps are ever computed. Like all else about an expression, an error shows when it is evaluated.
impl<T: Element> Expr<'_, T> {
    /// Like [`Array::slice`](crate::Array::slice).
    #[track_caller]
    pub fn slice(&self, slices: &[Slice]) -> Self {
        self.clone().step("slice", |formula| formula.viewed(|layout| layout.sliced(slices)))
    }

    /// Like [`Array::reshape`](crate::Array::reshape). If some operand has no strides for the new shape, the
    /// values are computed into a temporary when they are needed.
    #[track_caller]
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        self.clone().step("reshape", |formula| formula.reshaped(shape.as_ref()))
    }

    /// Like [`Array::t`](crate::Array::t).
    #[track_caller]
    pub fn t(&self) -> Self {
        self.clone().step("t", |formula| formula.viewed(|layout| Ok(layout.transposed())))
    }

    /// Like [`Array::permute`](crate::Array::permute).
    #[track_caller]
    pub fn permute(&self, axes: impl AsRef<[usize]>) -> Self {
        self.clone()
            .step("permute", |formula| formula.viewed(|layout| layout.permuted(axes.as_ref())))
    }

    /// Like [`Array::flip`](crate::Array::flip).
    #[track_caller]
    pub fn flip(&self, axis: usize) -> Self {
        self.clone().step("flip", |formula| formula.viewed(|layout| layout.flipped(axis)))
    }

    /// Like [`Array::insert_axis`](crate::Array::insert_axis).
    #[track_caller]
    pub fn insert_axis(&self, axis: usize) -> Self {
        self.clone()
            .step("insert_axis", |formula| formula.viewed(|layout| layout.with_new_axis(axis)))
    }

    /// Like [`Array::windows`](crate::Array::windows).
    #[track_caller]
    pub fn windows(&self, sizes: impl AsRef<[usize]>) -> Self {
        self.clone()
            .step("windows", |formula| formula.viewed(|layout| layout.windows(sizes.as_ref())))
    }

    /// Like [`Array::broadcast`](crate::Array::broadcast).
    #[track_caller]
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Self {
        self.clone()
            .step("broadcast", |formula| formula.viewed(|layout| layout.broadcast(shape.as_ref())))
    }
}
