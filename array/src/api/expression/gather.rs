//! The methods of [`Expression`](super::Expression) that read at other indices. They all fuse.

use crate::Element;
use crate::ops::gather::Beyond;
use crate::term::Term;

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// This value.
    Constant(T),
    /// The nearest element.
    Edge,
    /// The same elements over again.
    Wrap,
}

impl<T: Element> Boundary<T> {
    pub(super) fn untyped(self) -> Beyond {
        match self {
            Self::Constant(value) => Beyond::fill(Term::scalar(value)),
            Self::Edge => Beyond::EDGE,
            Self::Wrap => Beyond::WRAP,
        }
    }
}

macro_rules! methods {
    () => {
        /// The elements at `indices` along an axis, which the axes of `indices` replace. A negative
        /// index counts from the end.
        ///
        /// This **waits** while the indices are checked. [`take_with`](Self::take_with) does not.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[10, 20, 30])?;
        /// let indices = Array::from_slice(&device, &[2, 0, -1])?;
        /// assert_eq!(x.take(0, &indices)?.sum()?.item()?, 70);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If an index is out of range.
        fn take<I: Integer>(
            self,
            axis: usize,
            indices: impl Into<Expr<'a, I>>,
        ) -> Result<Expr<'a, T>> {
            let taken = ops::gather::take_checked(
                self.into().into_formula()?,
                axis,
                indices.into().into_formula()?,
            )?;
            Ok(Expr::new(Ok(taken)))
        }

        /// Like [`take`](Self::take), but any index below zero or past the end reads the boundary.
        fn take_with<I: Integer>(
            self,
            axis: usize,
            indices: impl Into<Expr<'a, I>>,
            boundary: Boundary<T>,
        ) -> Expr<'a, T> {
            self.into().then(|formula| {
                ops::gather::take(formula, axis, indices.into().into_formula()?, boundary.untyped())
            })
        }

        /// The elements moved `by` places towards the end of an axis, with the boundary moving in
        /// behind them. So `shift(axis, 1, …)` is each element's neighbour before it.
        fn shift(self, axis: usize, by: isize, boundary: Boundary<T>) -> Expr<'a, T> {
            self.into().then(|formula| ops::gather::shift(formula, axis, by, boundary.untyped()))
        }

        /// [`shift`](Self::shift), with the elements that leave one end coming in at the other.
        fn roll(self, axis: usize, by: isize) -> Expr<'a, T> {
            self.shift(axis, by, Boundary::Wrap)
        }

        /// The elements with a boundary around them: for each axis, this wide before and after.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1, 2, 4])?;
        /// let padded = x.pad([(1, 1)], Boundary::Edge);
        /// let stencil = padded.slice(s![..-2]) + padded.slice(s![2..]); // One kernel, and no copy.
        /// assert_eq!(stencil.eval()?.to_vec()?, [3, 5, 6]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        fn pad(self, widths: impl AsRef<[(usize, usize)]>, boundary: Boundary<T>) -> Expr<'a, T> {
            self.into()
                .then(|formula| ops::gather::pad(formula, widths.as_ref(), boundary.untyped()))
        }

        /// Each element along an axis, from the second on, less the one before it.
        fn diff(self, axis: usize) -> Expr<'a, T>
        where
            T: Number,
        {
            self.into().then(|formula| ops::gather::diff(formula, axis))
        }
    };
}

pub(super) use methods;
