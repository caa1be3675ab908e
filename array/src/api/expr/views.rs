//! Expressions of indices, and views of expressions and of the placeholders of `update`.

use super::{Expr, Traced};
use crate::layout::Layout;
use crate::{Element, Queue, Real, Result, Slice, ops};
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

/// Defines the views that arrays have, as expressions of the lifetime `$life`.
macro_rules! views {
    ($life:lifetime) => {
        /// The values that [`s!`](crate::s) picks, as by [`Array::slice`](crate::Array::slice).
        #[track_caller]
        pub fn slice(&self, slices: &[Slice]) -> Expr<$life, T> {
            Expr::from(self).viewed("slice", |layout| layout.sliced(slices))
        }

        /// The same values under another shape, as by [`Array::reshape`](crate::Array::reshape). If some operand has no
        /// strides for the new shape, the values are materialised in a temporary when they are needed.
        #[track_caller]
        pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Expr<$life, T> {
            Expr::from(self).reindex("reshape", |formula| formula.reshaped(shape.as_ref()))
        }

        /// The transpose, as by [`Array::t`](crate::Array::t).
        #[track_caller]
        pub fn t(&self) -> Expr<$life, T> {
            Expr::from(self).viewed("t", |layout| Ok(layout.transposed()))
        }

        /// The axes in another order, as by [`Array::permute`](crate::Array::permute).
        #[track_caller]
        pub fn permute(&self, axes: impl AsRef<[usize]>) -> Expr<$life, T> {
            Expr::from(self).viewed("permute", |layout| layout.permuted(axes.as_ref()))
        }

        /// The values with two axes exchanged, as by [`Array::swap_axes`](crate::Array::swap_axes).
        #[track_caller]
        pub fn swap_axes(&self, first: usize, second: usize) -> Expr<$life, T> {
            Expr::from(self).viewed("swap_axes", |layout| layout.with_swapped_axes(first, second))
        }

        /// The values with one axis reversed, as by [`Array::flip`](crate::Array::flip).
        #[track_caller]
        pub fn flip(&self, axis: usize) -> Expr<$life, T> {
            Expr::from(self).viewed("flip", |layout| layout.flipped(axis))
        }

        /// A diagonal of the first two axes, as by [`Array::diagonal`](crate::Array::diagonal).
        #[track_caller]
        pub fn diagonal(&self, offset: isize) -> Expr<$life, T> {
            Expr::from(self).viewed("diagonal", |layout| layout.diagonal(offset))
        }

        /// The values without the axes of length 1, as by [`Array::squeeze`](crate::Array::squeeze).
        #[track_caller]
        pub fn squeeze(&self) -> Expr<$life, T> {
            Expr::from(self).viewed("squeeze", |layout| Ok(layout.squeezed()))
        }

        /// The values without one axis of length 1, as by [`Array::squeeze_axis`](crate::Array::squeeze_axis).
        #[track_caller]
        pub fn squeeze_axis(&self, axis: usize) -> Expr<$life, T> {
            Expr::from(self).viewed("squeeze_axis", |layout| layout.without_axis(axis))
        }

        /// The values with a new axis of length 1, as by [`Array::insert_axis`](crate::Array::insert_axis).
        #[track_caller]
        pub fn insert_axis(&self, axis: usize) -> Expr<$life, T> {
            Expr::from(self).viewed("insert_axis", |layout| layout.with_new_axis(axis))
        }

        /// Every window of some sizes along the last axes, as by [`Array::windows`](crate::Array::windows).
        #[track_caller]
        pub fn windows(&self, sizes: impl AsRef<[usize]>) -> Expr<$life, T> {
            Expr::from(self).viewed("windows", |layout| layout.windows(sizes.as_ref()))
        }

        /// The values repeated to fill a shape, as by [`Array::broadcast`](crate::Array::broadcast).
        #[track_caller]
        pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Expr<$life, T> {
            Expr::from(self).viewed("broadcast", |layout| layout.broadcast(shape.as_ref()))
        }

        /// The values before `index` along an axis, and the rest, as by [`Array::split_at`](crate::Array::split_at).
        #[track_caller]
        pub fn split_at(&self, axis: usize, index: usize) -> (Expr<$life, T>, Expr<$life, T>) {
            let parts = |layout: &Layout| layout.split_at(axis, index);
            (
                Expr::from(self).viewed("split_at", |layout| Ok(parts(layout)?.0)),
                Expr::from(self).viewed("split_at", |layout| Ok(parts(layout)?.1)),
            )
        }

        /// The same bytes as another type, as by [`Array::reinterpret`](crate::Array::reinterpret). Unlike the other
        /// views, this one does not fuse: the values are materialised in a temporary, in row-major order.
        #[track_caller]
        pub fn reinterpret<U: Element>(&self) -> Expr<$life, U> {
            Expr::from(self)
                .reindex("reinterpret", |values| ops::views::reinterpret_value(values, U::TYPE))
        }
    };
}

/// An expression has the same views as an array. Each is an expression too, which computes only the values that it keeps.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let m = Array::arange(&device, 0..4)?.into_shape([2, 2])?;
/// assert_eq!((&m * 10).diagonal(0).to_vec()?, [0, 30]);
/// assert_eq!((&m * 10).swap_axes(0, 1).to_vec()?, [0, 20, 10, 30]);
/// assert_eq!(m.over(1).sum().squeeze_axis(1).shape()?, [2]);
///
/// let (top, bottom) = m.square().split_at(0, 1);
/// assert_eq!((bottom - top).squeeze().to_vec()?, [4, 8]);
/// assert_eq!(m.cast::<f32>().reinterpret::<u32>().to_vec()?[1], 0x3f80_0000);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// A view fails for the same reasons as an array's, but needs no `?`. The expression keeps the error, and the call that
/// evaluates it returns that error.
impl<'a, T: Element> Expr<'a, T> {
    views!('a);

    /// Applies a change of layout to every operand, as a [`step`](Self::step).
    #[track_caller]
    fn viewed(self, name: &str, view: impl Fn(&Layout) -> Result<Layout>) -> Self {
        self.reindex(name, |formula| formula.viewed(view))
    }
}

/// The placeholder that [`update`](crate::Array::update) passes to its closure has the same views as an [`Expr`]. They read
/// the old elements.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let mut m = Array::arange(&device, 0..4)?.into_shape([2, 2])?;
/// m.update(|m| m + m.t())?;
/// assert_eq!(m.to_vec()?, [0, 3, 3, 6]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// As for the views of an `Expr`. The placeholders of an operator, as in [`reduce_with`](crate::Expression::reduce_with),
/// stand for single values, so any view of those is an error.
impl<T: Element> Traced<'_, T> {
    views!('_);
}
