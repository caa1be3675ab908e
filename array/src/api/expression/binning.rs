//! The methods of [`Expression`](super::Expression) that search and count.

macro_rules! methods {
    () => {
        /// For each of `values`, the index at which it would go in this vector, which is in ascending
        /// order with any NaN last. If it is not, the indices mean nothing but are still in range.
        fn searchsorted(self, values: impl Into<Expr<'a, T>>, side: Side) -> Expr<'a, u64>
        where
            T: Ordered,
        {
            self.into()
                .then(|sorted| ops::search::search(sorted, values.into().into_formula()?, side))
        }

        /// The number of elements in each of `bins` equal parts of a range. As in NumPy, a bin includes
        /// its lower edge, the last includes its upper edge too, and the rest are not counted.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[0.0f32, 0.5, 0.7, 1.0, 1.5])?;
        /// assert_eq!(x.histogram(2, 0.0..=1.0)?.to_vec()?, [1, 3]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// On a device without `f64`, this may **wait** to upload the edges.
        ///
        /// # Errors
        /// If there are no bins or over 2^20, or the range is not finite and wide enough to tell them apart.
        fn histogram(self, bins: usize, range: std::ops::RangeInclusive<f64>) -> Result<Array<u64>>
        where
            T: Float,
        {
            ops::binning::histogram(self.into().into_formula()?, bins, range).map(Array::new)
        }

        /// Like [`histogram`](Self::histogram), between a vector of edges. It **waits** to check that
        /// they are in order.
        fn histogram_by_edges(self, edges: impl Into<Expr<'a, T>>) -> Result<Array<u64>>
        where
            T: Ordered,
        {
            let edges = edges.into().into_formula()?;
            ops::binning::histogram_by_edges(self.into().into_formula()?, edges).map(Array::new)
        }

        /// How often each number from 0 up to `len` occurs. Others are not counted.
        fn bincount(self, len: usize) -> Result<Array<u64>>
        where
            T: Integer,
        {
            ops::binning::count(self.cast::<u64>().into_formula()?, None, len).map(Array::new)
        }

        /// Like [`bincount`](Self::bincount), but sums weights, as [`Array::scatter_add`] does.
        fn bincount_weighted<W: Number>(
            self,
            len: usize,
            weights: impl Into<Expr<'a, W>>,
        ) -> Result<Array<W>>
        where
            T: Integer,
        {
            let indices = self.into();
            let mut sums = Array::zeros(indices.clone().into_formula()?.own_queue()?, [len])?;
            sums.scatter_add_with(0, indices, weights, OutOfRange::Skip)?;
            Ok(sums)
        }

        /// Each element along an axis, as many times as its count says. This **waits** for their total,
        /// and keeps 8 bytes for each count. The rest fuses.
        ///
        /// # Errors
        /// Unless there is a count for each element, and none is negative.
        fn repeat<I: Integer>(
            self,
            axis: usize,
            counts: impl Into<Expr<'a, I>>,
        ) -> Result<Expr<'a, T>> {
            let values = self.into().into_formula()?;
            Ok(Expr::new(Ok(ops::search::repeat(values, axis, counts.into().into_formula()?)?)))
        }
    };
}

pub(super) use methods;
