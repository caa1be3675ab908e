//! Writes at computed indices.

use super::array::for_writers;
use super::expr::Expr;
use crate::ops::scatter::Scatter;
use crate::term::Storage;
use crate::{Element, Integer, Number, OutOfRange, Result};

macro_rules! scatters {
    () => {
        /// The reverse of [`take`](crate::Expression::take): writes `values` at `indices` along an
        /// axis. They broadcast to the shape that `take` would give.
        ///
        /// Where an index is repeated, any one of its values is kept, and not the same on every run.
        /// This **waits** while the indices are checked. [`put_with`](Self::put_with) does not.
        ///
        /// # Errors
        /// If an index is out of range, or the shapes or devices do not match. Nothing is then written.
        pub fn put<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
        ) -> Result<()> {
            checked(&self.storage, axis, indices.into(), values.into(), None)?.put()
        }

        /// Like [`put`](Self::put), with a rule for indices out of range instead of a check.
        pub fn put_with<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
            rule: OutOfRange,
        ) -> Result<()> {
            checked(&self.storage, axis, indices.into(), values.into(), Some(rule))?.put()
        }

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
        /// As for `put`, or for `f64` parts on a device without 64-bit atomic operations.
        pub fn scatter_add<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
        ) -> Result<()>
        where
            T: Number,
        {
            checked(&self.storage, axis, indices.into(), values.into(), None)?.add()
        }

        /// Like [`scatter_add`](Self::scatter_add), with a rule for indices out of range instead of a
        /// check.
        pub fn scatter_add_with<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
            rule: OutOfRange,
        ) -> Result<()>
        where
            T: Number,
        {
            checked(&self.storage, axis, indices.into(), values.into(), Some(rule))?.add()
        }
    };
}

for_writers!(scatters);

fn checked<'a, I: Integer, T: Element>(
    to: &'a Storage,
    axis: usize,
    indices: Expr<'_, I>,
    values: Expr<'_, T>,
    rule: Option<OutOfRange>,
) -> Result<Scatter<'a>> {
    Scatter::new(to, axis, indices.into_formula()?, values.into_formula()?, rule)
}
