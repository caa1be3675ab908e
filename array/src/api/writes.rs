//! Overwrites an array's elements with an expression.

use super::array::for_writers;
use super::expr::{Expr, Traced};
use crate::term::{Closure, Formula};
use crate::{Result, ops};

macro_rules! writes {
    () => {
        /// Sets every element to one value.
        ///
        /// # Errors
        /// If the device fails.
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
        pub fn assign<'e>(&mut self, value: impl Into<Expr<'e, T>>) -> Result<()> {
            ops::evaluate::assign(&self.storage, value.into().into_formula()?.outside_closures()?)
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
        pub fn update<'env>(
            &mut self,
            f: impl for<'t> FnOnce(&'t Traced<'env, T>) -> Expr<'t, T>,
        ) -> Result<()> {
            let closure = Closure::new();
            let old = closure.placeholder(Formula::load(&self.storage));
            ops::evaluate::assign(&self.storage, closure.accept(f(&old))?)
        }
    };
}

for_writers!(writes);
