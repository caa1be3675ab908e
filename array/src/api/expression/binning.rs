//! The methods of [`Expression`](super::Expression) that search and count.

macro_rules! methods {
    () => {
        /// For each of `values`, the index at which to insert it to keep this vector sorted. The vector must be in ascending
        /// order, with any NaN last. If it is not, the indices mean nothing but are still in range.
        #[doc(alias = "digitize")]
        #[track_caller]
        fn searchsorted(self, values: impl IntoExpr<'a, T>, side: Side) -> Expr<'a, u64>
        where
            T: Ordered,
        {
            self.into().step_with(
                "searchsorted",
                [values.into().into_formula()],
                |sorted, [values]| ops::search::search(sorted, values?, side),
            )
        }

        /// Linear interpolation between the points (`xs`, `ys`), at each of these values. `xs` must be in ascending order.
        /// A value beyond either end of `xs` gives the `ys` at that end.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let (xs, ys) = (Array::from_slice(&device, &[0.0f32, 2.0])?, Array::from_slice(&device, &[10.0, 20.0])?);
        /// let at = Array::from_slice(&device, &[-1.0, 0.5, 3.0])?;
        /// assert_eq!(at.interp(&xs, &ys).to_vec()?, [10.0, 12.5, 20.0]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn interp(self, xs: impl IntoExpr<'a, T>, ys: impl IntoExpr<'a, T>) -> Expr<'a, T>
        where
            T: Float,
        {
            let points = [xs.into().into_formula(), ys.into().into_formula()];
            self.into().step_with("interp", points, |values, [xs, ys]| {
                ops::interpolate::interpolate(values, [xs?, ys?])
            })
        }

        /// The number of elements in each of `bins` equal parts of a range. As in NumPy, a bin includes
        /// its lower edge, the last includes its upper edge too, and values outside the range are not counted. A range of
        /// one number, such as `min..=max` of constant data, is widened by a half on each side.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[0.0f32, 0.5, 0.7, 1.0, 1.5])?;
        /// assert_eq!(x.histogram(2, 0.0..=1.0)?.to_vec()?, [1, 3]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// This may **wait** to upload the edges: for integers in bins of unequal widths, or on a device without `f64`.
        ///
        /// # Errors
        /// If there are no bins or over 2^20, or the range is not finite and wide enough to tell them apart.
        #[track_caller]
        fn histogram(self, bins: usize, range: std::ops::RangeInclusive<f64>) -> Result<Array<u64>>
        where
            T: Real,
        {
            ops::binning::histogram(self.into().into_formula()?, bins, range).map(Array::new)
        }

        /// Like [`histogram`](Self::histogram), with the bins given by a vector of their edges. It **waits** to check that
        /// they are in order.
        #[track_caller]
        fn histogram_by_edges(self, edges: impl IntoExpr<'a, T>) -> Result<Array<u64>>
        where
            T: Ordered,
        {
            let edges = edges.into().into_formula()?;
            ops::binning::histogram_by_edges(self.into().into_formula()?, edges).map(Array::new)
        }

        /// How often each number in `0..len` occurs. Other numbers are not counted.
        #[track_caller]
        fn bincount(self, len: usize) -> Result<Array<u64>>
        where
            T: Integer,
        {
            ops::binning::bincount(self.into().into_formula()?, len).map(Array::new)
        }

        /// Like [`bincount`](Self::bincount), but sums weights, as [`Array::scatter_add`] does.
        #[track_caller]
        fn bincount_weighted<W: Number>(
            self,
            len: usize,
            weights: impl IntoExpr<'a, W>,
        ) -> Result<Array<W>>
        where
            T: Integer,
        {
            let values = self.into().into_formula()?;
            ops::binning::bincount_weighted(values, len, weights.into().into_formula()?)
                .map(Array::new)
        }

        /// Each element along an axis, as many times as its count says. This **waits** for their total,
        /// and keeps 8 bytes for each count. The result is an expression, which fuses like any other.
        ///
        /// # Errors
        /// If there is not one count for each index along the axis, or a count is negative.
        #[track_caller]
        fn repeat<I: Integer>(
            self,
            axis: usize,
            counts: impl IntoExpr<'a, I>,
        ) -> Result<Expr<'a, T>> {
            let (values, counts) = (self.into().into_formula()?, counts.into().into_formula()?);
            let repeated = values.reindexed(|values| ops::search::repeat(values, axis, counts))?;
            Ok(Expr::marked(Ok(repeated)))
        }
    };
}

pub(super) use methods;
