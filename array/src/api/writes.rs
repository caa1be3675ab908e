//! Overwrites an array's elements with an expression.

use super::array::for_writers;
use super::expr::{Expr, IntoExpr, Traced};
use crate::ops::evaluate::{Aliasing, assign_with};
use crate::term::{Closure, Formula};
use crate::{Result, Slice, ops};

macro_rules! writes {
    () => {
        /// Sets every element to one value.
        ///
        /// # Errors
        /// If the device fails.
        #[track_caller]
        pub fn fill(&mut self, value: T) -> Result<()> {
            self.assign(Expr::constant(value))
        }

        /// Overwrites the elements with an expression that broadcasts to their shape. It allocates
        /// nothing. To read the old elements as well, use [`update`](Self::update).
        ///
        /// ```compile_fail,E0502
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut m = Array::<f32>::zeros(&device, [4, 4])?;
        /// m.assign(m.t())?; // A race, so it does not compile.
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If the shapes or the devices do not match. The elements are then unchanged.
        #[track_caller]
        pub fn assign<'e>(&mut self, value: impl IntoExpr<'e, T>) -> Result<()> {
            assign_with(
                &self.storage,
                value.into().into_formula()?.outside_closures()?,
                Aliasing::Excluded,
            )
        }

        /// Replaces the elements with an expression of their old values. The closure runs once, on the host, with a
        /// [placeholder](Traced) for those old values.
        ///
        /// An elementwise update is one kernel, and works in place. The closure may also read other points, through a
        /// view, a shift or a gather of the placeholder. The result is then computed into a temporary and copied back,
        /// so a loop of stencil steps is quicker with two arrays and [`assign`](Self::assign).
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut x = Array::from_slice(&device, &[1, 2, 3])?;
        /// let y = Array::full(&device, [3], 10)?;
        /// x.update(|x| x * 2 + &y)?;
        /// assert_eq!(x.to_vec()?, [12, 14, 16]);
        /// x.update(|x| x - x.flip(0))?;
        /// assert_eq!(x.to_vec()?, [-4, 0, 4]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If the shapes or the devices do not match, or the placeholder is given to a call that computes at once, such as
        /// `sum` or `eval`: reduce it with [`over`](crate::Expression::over) instead. The elements are then unchanged.
        #[track_caller]
        pub fn update<'env>(
            &mut self,
            f: impl for<'t> FnOnce(&'t Traced<'env, T>) -> Expr<'t, T>,
        ) -> Result<()> {
            self.try_update(|old| Ok(f(old)))
        }

        /// Like [`update`](Self::update), for a closure that uses `?`.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let (mut x, y) = (Array::full(&device, [2], 1)?, Array::arange(&device, 0..4)?);
        /// x.try_update(|x| Ok(x + y.slice(s![2..])? * y.sum()?))?;
        /// assert_eq!(x.to_vec()?, [13, 19]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for `update`, or the closure's own. The elements are then unchanged.
        #[track_caller]
        pub fn try_update<'env>(
            &mut self,
            f: impl for<'t> FnOnce(&'t Traced<'env, T>) -> Result<Expr<'t, T>>,
        ) -> Result<()> {
            let closure = Closure::new();
            let old = closure.placeholder(Formula::load(&self.storage));
            let new = f(&old)?;
            let aliasing =
                if new.reindexes_placeholder() { Aliasing::Unknown } else { Aliasing::Excluded };
            assign_with(&self.storage, closure.accept(new)?, aliasing)
        }

        /// Like [`assign`](Self::assign), but only where a mask is true. The mask and the value broadcast to this array's shape.
        ///
        /// If the mask depends on this array, as in NumPy's `x[x < 0] = 0`, use [`update`](Self::update).
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let (mut x, y) = (Array::arange(&device, -2..2)?, Array::arange(&device, 0..4)?);
        /// x.assign_where(y.gt(2), &y * 10)?;
        /// x.update(|x| x.lt(0).if_else(0, x))?;
        /// assert_eq!(x.to_vec()?, [0, 0, 0, 30]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for `assign`.
        #[doc(alias("copyto", "putmask", "masked_fill"))]
        #[track_caller]
        pub fn assign_where<'e>(
            &mut self,
            mask: impl IntoExpr<'e, bool>,
            value: impl IntoExpr<'e, T>,
        ) -> Result<()> {
            let (mask, value) = (mask.into().into_formula()?, value.into().into_formula()?);
            ops::scatter::assign_where(&self.storage, mask, value, Aliasing::Excluded)
        }

        /// Copies the slice `from` onto the slice `to`, broadcasting it to that shape. If the two might share elements, the
        /// copy goes through a temporary.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut u = Array::arange(&device, 0..6)?.into_shape([2, 3])?;
        /// u.copy_within(s![.., -2], s![.., 0])?; // NumPy's `u[:, 0] = u[:, -2]`.
        /// assert_eq!(u.to_vec()?, [1, 1, 2, 4, 4, 5]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If a slice is out of range, or the shapes do not match. The elements are then unchanged.
        #[track_caller]
        pub fn copy_within(&mut self, from: &[Slice], to: &[Slice]) -> Result<()> {
            ops::evaluate::copy_within(&self.storage, from, to)
        }
    };
}

for_writers!(writes);
