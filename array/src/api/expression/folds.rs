//! The methods of [`Expression`](super::Expression) whose operator is a closure.

macro_rules! methods {
    () => {
        /// Folds the elements in row-major order, or gives `neutral` if there are none.
        ///
        /// The closure runs once, on the host, with placeholders for an earlier and a later value. It
        /// must be associative, and need not commute. It can use constants, but no arrays.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[3.0f32, -7.0, 5.0])?;
        /// assert_eq!(x.reduce_with(0.0, |a, b| a.abs().maximum(b.abs()))?.item()?, 7.0);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// As with `Iterator::reduce`, a single element is its own result.
        #[track_caller]
        fn reduce_with(self, neutral: T, operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>) -> Result<Array<T>> {
            self.reduce_axis_with(.., neutral, operator)
        }

        /// [`reduce_with`](Self::reduce_with) along some [axes](crate::Axes).
        #[track_caller]
        fn reduce_axis_with(
            self,
            axes: impl Into<Axes>,
            neutral: T,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
        ) -> Result<Array<T>> {
            let fold = trace_operator(self.into().into_formula()?, operator)?;
            Ok(Array::new(fold.reduce(&axes.into(), &[Term::scalar(neutral)])?.remove(0)))
        }

        /// The running results of an operator [along](crate::Along) an axis. The operator is a closure, as for
        /// [`reduce_with`](Self::reduce_with), and its first operand is the one that comes earlier in the scan.
        /// The scan cannot be exclusive, since it has no neutral value.
        #[track_caller]
        fn scan_with(
            self,
            along: impl Into<Along>,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
        ) -> Result<Array<T>> {
            Ok(Array::new(trace_operator(self.into().into_formula()?, operator)?.scan(along.into())?.remove(0)))
        }
    };
}

pub(super) use methods;
