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

        /// Replaces each element with a function of itself, in one kernel. The closure runs once, on
        /// the host, with a placeholder for the old element.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut x = Array::from_slice(&device, &[1, 2, 3])?;
        /// let y = Array::full(&device, [3], 10)?;
        /// x.update(|x| x * 2 + &y)?;
        /// assert_eq!(x.to_vec()?, [12, 14, 16]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If the shapes or the devices do not match, or the placeholder is used other than
        /// elementwise. The elements are then unchanged.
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
            assign_with(&self.storage, closure.accept(f(&old)?)?, Aliasing::Excluded)
        }

        /// Like [`assign`](Self::assign), but only where a mask is true. Both broadcast to the elements' shape.
        ///
        /// For a mask of the elements themselves, as in NumPy's `x[x < 0] = 0`, use [`update`](Self::update).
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

        /// Copies one slice onto another, to whose shape it broadcasts. If they might share elements, it goes through a
        /// temporary.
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
