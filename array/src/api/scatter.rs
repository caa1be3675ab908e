//! Writes at computed indices.

use super::array::for_writers;
use super::expr::{Expr, IntoExpr};
use crate::ops::indices::Placement;
use crate::ops::scatter::Combine;
use crate::ops::types::same_class;
use crate::term::Storage;
use crate::{Element, Integer, Number, Ordered, OutOfRange, Result};

macro_rules! extremes {
    ($checked:ident $with_rule:ident $combine:ident $which:literal) => {
        #[doc = concat!("Like [`put`](Self::put), but each element becomes the ", $which, " of itself and the values sent to it, or NaN if any of those is NaN.")]
        ///
        /// Types of 8 and 16 bits need a temporary of 32 bits for each element. This **waits** while the indices are
        /// checked.
        ///
        /// # Errors
        /// As for `put`, or for a type of 64 bits on a device without such atomic operations.
        #[track_caller]
        pub fn $checked<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl IntoExpr<'e, I>,
            values: impl IntoExpr<'e, T>,
        ) -> Result<()>
        where
            T: Ordered,
        {
            same_class!(Ordered, Combine::$combine.operation());
            scatter(Combine::$combine, &self.storage, axis, indices.into(), values.into(), None)
        }

        #[doc = concat!("Like [`", stringify!($checked), "`](Self::", stringify!($checked), "), with a rule for indices out of range instead of a check.")]
        #[track_caller]
        pub fn $with_rule<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl IntoExpr<'e, I>,
            values: impl IntoExpr<'e, T>,
            rule: OutOfRange,
        ) -> Result<()>
        where
            T: Ordered,
        {
            scatter(Combine::$combine, &self.storage, axis, indices.into(), values.into(), Some(rule))
        }
    };
}

macro_rules! scatters {
    () => {
        /// The reverse of [`take`](crate::Expression::take): writes `values` at `indices` along an
        /// axis. They broadcast to the shape that `take` would give.
        ///
        /// Where an index is repeated, any one of its values is kept, and the choice may differ from run to run.
        /// This **waits** while the indices are checked. [`put_with`](Self::put_with) does not.
        ///
        /// # Errors
        /// If an index is out of range, or the shapes or devices do not match. Nothing is then written.
        #[track_caller]
        pub fn put<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl IntoExpr<'e, I>,
            values: impl IntoExpr<'e, T>,
        ) -> Result<()> {
            scatter(Combine::Replace, &self.storage, axis, indices.into(), values.into(), None)
        }

        /// Like [`put`](Self::put), with a rule for indices out of range instead of a check.
        #[track_caller]
        pub fn put_with<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl IntoExpr<'e, I>,
            values: impl IntoExpr<'e, T>,
            rule: OutOfRange,
        ) -> Result<()> {
            scatter(Combine::Replace, &self.storage, axis, indices.into(), values.into(), Some(rule))
        }

        /// The reverse of [`take_along`](crate::Expression::take_along). It checks indices, waits and fails as
        /// [`put`](Self::put) does.
        #[doc(alias = "put_along_axis")]
        #[track_caller]
        pub fn put_along<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl IntoExpr<'e, I>,
            values: impl IntoExpr<'e, T>,
        ) -> Result<()> {
            let indices = (indices.into().into_formula()?, Placement::Along);
            Combine::Replace.scatter(&self.storage, axis, indices, values.into().into_formula()?, None)
        }

        extremes!(scatter_min scatter_min_with Minimum "smallest");
        extremes!(scatter_max scatter_max_with Maximum "largest");

        /// Like [`put`](Self::put), but adds each value to its element, so repeated indices add up.
        ///
        /// Floats are added in no fixed order, so their last bits vary from run to run, and a GPU may
        /// flush subnormal `f32` values. Types of 8 and 16 bits need a temporary of 32 bits for each
        /// element. This **waits** while the indices are checked.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut counts = Array::<u32>::zeros(&device, [3])?;
        /// counts.scatter_add(0, &Array::from_slice(&device, &[2, 0, 2])?, 1)?;
        /// assert_eq!(counts.to_vec()?, [1, 0, 2]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for `put`, or for `f64` and `Complex<f64>` on a device without 64-bit atomic operations.
        #[track_caller]
        pub fn scatter_add<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl IntoExpr<'e, I>,
            values: impl IntoExpr<'e, T>,
        ) -> Result<()>
        where
            T: Number,
        {
            scatter(Combine::Add, &self.storage, axis, indices.into(), values.into(), None)
        }

        /// Like [`scatter_add`](Self::scatter_add), with a rule for indices out of range instead of a
        /// check.
        #[track_caller]
        pub fn scatter_add_with<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl IntoExpr<'e, I>,
            values: impl IntoExpr<'e, T>,
            rule: OutOfRange,
        ) -> Result<()>
        where
            T: Number,
        {
            scatter(Combine::Add, &self.storage, axis, indices.into(), values.into(), Some(rule))
        }
    };
}

for_writers!(scatters);

#[track_caller]
fn scatter<I: Integer, T: Element>(
    combine: Combine,
    to: &Storage,
    axis: usize,
    indices: Expr<'_, I>,
    values: Expr<'_, T>,
    rule: Option<OutOfRange>,
) -> Result<()> {
    let indices = (indices.into_formula()?, Placement::Replacing);
    combine.scatter(to, axis, indices, values.into_formula()?, rule)
}
