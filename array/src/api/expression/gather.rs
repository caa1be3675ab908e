//! The methods of [`Expression`](super::Expression) that read at other indices. They all fuse.

use crate::Element;
use crate::ops::gather::Beyond;
use crate::term::Term;

/// What lies beyond the ends of an axis, for [`pad`](crate::Expression::pad), [`shift`](crate::Expression::shift),
/// [`take_with`](crate::Expression::take_with) and [`take_along_with`](crate::Expression::take_along_with).
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[1, 2, 3])?;
/// let padded = |boundary| x.pad([(2, 2)], boundary).to_vec();
/// assert_eq!(padded(Boundary::Constant(0))?, [0, 0, 1, 2, 3, 0, 0]);
/// assert_eq!(padded(Boundary::Edge)?,        [1, 1, 1, 2, 3, 3, 3]);
/// assert_eq!(padded(Boundary::Wrap)?,        [2, 3, 1, 2, 3, 1, 2]);
/// assert_eq!(padded(Boundary::Reflect)?,     [3, 2, 1, 2, 3, 2, 1]);
/// assert_eq!(padded(Boundary::Symmetric)?,   [2, 1, 1, 2, 3, 3, 2]);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// This value: `0 0 | a b c` for `Constant(0)`.
    Constant(T),
    /// The nearest element: `a a | a b c`.
    #[doc(alias("Clamp", "Nearest", "Replicate"))]
    Edge,
    /// The same elements over again, for a periodic axis: `b c | a b c`.
    #[doc(alias("Periodic", "Circular"))]
    Wrap,
    /// The same elements in reverse, without the one at the end: `c b | a b c`. This is NumPy's `reflect`.
    Reflect,
    /// The same elements in reverse, with the one at the end: `b a | a b c`. This is NumPy's `symmetric`, and
    /// `reflect` in `scipy.ndimage`.
    Symmetric,
}

impl<T: Element> Boundary<T> {
    pub(super) fn untyped(self) -> Beyond {
        match self {
            Self::Constant(value) => Beyond::fill(Term::scalar(value)),
            Self::Edge => Beyond::EDGE,
            Self::Wrap => Beyond::WRAP,
            Self::Reflect => Beyond::REFLECT,
            Self::Symmetric => Beyond::MIRROR,
        }
    }
}

macro_rules! methods {
    () => {
        /// The elements at `indices` along an axis. In the result's shape, the axes of `indices` replace that axis. A
        /// negative index counts from the end.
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
        #[track_caller]
        fn take<I: Integer>(
            self,
            axis: usize,
            indices: impl IntoExpr<'a, I>,
        ) -> Result<Expr<'a, T>> {
            let values = self.into().into_formula()?;
            let indices = (indices.into().into_formula()?, Placement::Replacing);
            let taken =
                values.reindexed(|values| ops::gather::take_checked(values, axis, indices))?;
            Ok(Expr::marked(Ok(taken)))
        }

        /// Like [`take`](Self::take), but any index below zero or past the end reads the [`Boundary`].
        #[track_caller]
        fn take_with<I: Integer>(
            self,
            axis: usize,
            indices: impl IntoExpr<'a, I>,
            boundary: Boundary<T>,
        ) -> Expr<'a, T> {
            self.into().step_with(
                "take_with",
                [indices.into().into_formula()],
                |values, [indices]| {
                    values.reindexed(|values| {
                        ops::gather::take(values, axis, indices?, boundary.untyped())
                    })
                },
            )
        }

        /// The elements at `indices` along an axis, where each row has indices of its own, as from
        /// [`argsort`](Self::argsort). The other axes broadcast, and a negative index counts from the end.
        ///
        /// This **waits** while the indices are checked. [`take_along_with`](Self::take_along_with) does not, and fuses.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let m = Array::from_slice(&device, &[3, 1, 2, 9, 8, 7])?.into_shape([2, 3])?;
        /// let sorted = m.take_along(1, &m.argsort(1)?)?;
        /// assert_eq!(sorted.to_vec()?, [1, 2, 3, 7, 8, 9]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If an index is out of range, or the numbers of axes differ.
        #[doc(alias("take_along_axis", "gather"))]
        #[track_caller]
        fn take_along<I: Integer>(
            self,
            axis: usize,
            indices: impl IntoExpr<'a, I>,
        ) -> Result<Array<T>> {
            let indices = (indices.into().into_formula()?, Placement::Along);
            let taken = ops::gather::take_checked(self.into().into_formula()?, axis, indices)?;
            ops::evaluate::eval(taken).map(Array::new)
        }

        /// Like [`take_along`](Self::take_along), but any index below zero or past the end reads the [`Boundary`].
        #[track_caller]
        fn take_along_with<I: Integer>(
            self,
            axis: usize,
            indices: impl IntoExpr<'a, I>,
            boundary: Boundary<T>,
        ) -> Expr<'a, T> {
            self.into().step_with(
                "take_along_with",
                [indices.into().into_formula()],
                |values, [indices]| {
                    values.reindexed(|values| {
                        ops::gather::take_along(values, axis, indices?, boundary.untyped())
                    })
                },
            )
        }

        /// The elements moved `by` places towards the end of an axis, so that element `i` of the result is element `i - by`.
        ///
        /// The [`Boundary`] fills the places that are left empty. It is one of [`Constant(value)`](Boundary::Constant),
        /// [`Edge`](Boundary::Edge), [`Wrap`](Boundary::Wrap), [`Reflect`](Boundary::Reflect) and
        /// [`Symmetric`](Boundary::Symmetric).
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1, 2, 3])?;
        /// assert_eq!(x.shift(0, 1, Boundary::Constant(0)).to_vec()?, [0, 1, 2]);
        /// assert_eq!(x.shift(0, -1, Boundary::Edge).to_vec()?, [2, 3, 3]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn shift(self, axis: usize, by: isize, boundary: Boundary<T>) -> Expr<'a, T> {
            self.into().reindex("shift", |formula| {
                ops::gather::shift(formula, axis, by, boundary.untyped())
            })
        }

        /// [`shift`](Self::shift), with the elements that leave one end coming in at the other.
        #[track_caller]
        fn roll(self, axis: usize, by: isize) -> Expr<'a, T> {
            self.into().reindex("roll", |formula| {
                ops::gather::shift(formula, axis, by, Boundary::<T>::Wrap.untyped())
            })
        }

        /// The elements with a border around them. `widths` has a pair for each axis: the border's width before and after.
        ///
        /// The [`Boundary`] fills the border. It is one of [`Constant(value)`](Boundary::Constant),
        /// [`Edge`](Boundary::Edge), [`Wrap`](Boundary::Wrap), [`Reflect`](Boundary::Reflect) and
        /// [`Symmetric`](Boundary::Symmetric).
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
        #[track_caller]
        fn pad(self, widths: impl AsRef<[(usize, usize)]>, boundary: Boundary<T>) -> Expr<'a, T> {
            self.into().reindex("pad", |formula| {
                ops::gather::pad(formula, widths.as_ref(), boundary.untyped())
            })
        }

        /// The whole array repeated, as by NumPy's `tile`. `times` has a count for each of the last axes. If there are more
        /// counts than axes, new axes are added in front.
        #[track_caller]
        fn tile(self, times: impl AsRef<[usize]>) -> Expr<'a, T> {
            self.into().reindex("tile", |formula| ops::gather::tile(formula, times.as_ref()))
        }

        /// The last two axes' lower triangles, with zeros above the diagonal that is `offset` places above the main one.
        #[track_caller]
        fn tril(self, offset: isize) -> Expr<'a, T> {
            self.into().step("tril", |formula| ops::gather::triangle(formula, Function::Le, offset))
        }

        /// The last two axes' upper triangles, with zeros below the diagonal that is `offset` places above the main one.
        #[track_caller]
        fn triu(self, offset: isize) -> Expr<'a, T> {
            self.into().step("triu", |formula| ops::gather::triangle(formula, Function::Ge, offset))
        }

        /// The differences of neighbours along an axis, `x[i + 1] - x[i]`. That axis becomes one shorter.
        #[track_caller]
        fn diff(self, axis: usize) -> Expr<'a, T>
        where
            T: Number,
        {
            self.into().reindex("diff", |formula| ops::gather::diff(formula, axis))
        }
    };
}

pub(super) use methods;
