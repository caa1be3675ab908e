//! The methods of [`Expression`](super::Expression) that work on segments.

macro_rules! methods {
    () => {
        /// A vector or the rows of a matrix in segments, each of which begins where the vector `starts` is true. The first
        /// begins at 0.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1, 2, 3, 4])?;
        /// let starts = Array::from_slice(&device, &[true, false, true, false])?;
        /// assert_eq!(x.segmented(&starts).cumsum()?.to_vec()?, [1, 3, 3, 7]);
        /// assert_eq!(x.segmented(&starts).sum()?.to_vec()?, [3, 7]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn segmented(self, starts: impl IntoExpr<'a, bool>) -> Segmented<'a, T> {
            Segmented::new(self.into(), starts.into(), Segmentation::by_starts)
        }

        /// A vector or the rows of a matrix in segments, each of which is a run of equal keys in a vector. To group equal keys
        /// that are apart, sort by them first.
        #[track_caller]
        fn segmented_by_key<K: Scalar>(self, keys: impl IntoExpr<'a, K>) -> Segmented<'a, T> {
            Segmented::new(self.into(), keys.into(), Segmentation::by_key)
        }

        /// A vector or the rows of a matrix in segments, where segment `s` runs from `offsets[s]` up to `offsets[s + 1]`.
        /// Segments may be empty.
        ///
        /// This **waits** while the offsets are checked, and keeps a copy of them and a byte for each row. The result
        /// can be used many times.
        ///
        /// # Errors
        /// If the offsets do not start at 0, do not end at the first axis's length, or ever decrease.
        #[track_caller]
        fn segmented_by_offsets<I: Integer>(self, offsets: impl IntoExpr<'a, I>) -> Result<Segmented<'a, T>> {
            Segmented::new(self.into(), offsets.into(), Segmentation::by_offsets).checked()
        }

        /// The value and the length of each run of equal elements of a vector. This **waits**.
        #[track_caller]
        fn run_lengths(self) -> Result<(Array<T>, Array<u64>)>
        where
            T: Scalar,
        {
            let [values, lengths] = ops::segments::run_lengths(self.into().into_formula()?)?;
            Ok((Array::new(values), Array::new(lengths)))
        }

        /// [`run_lengths`](Self::run_lengths) into existing arrays. Like [`filter_into`](Self::filter_into), it does not wait,
        /// and gives the number of runs.
        #[track_caller]
        fn run_lengths_into<'o>(self, values: impl Into<ArrayViewMut<'o, T>>, lengths: impl Into<ArrayViewMut<'o, u64>>) -> Result<Array<u64>>
        where
            T: Scalar,
        {
            let outs = [&values.into().storage, &lengths.into().storage];
            ops::segments::run_lengths_into(self.into().into_formula()?, outs).map(Array::new)
        }

        /// The key of each run of equal keys, and that run's elements folded by an operator. The operator is a closure, as
        /// for [`reduce_with`](Self::reduce_with). This **waits**.
        #[track_caller]
        fn reduce_by_key<K: Scalar>(
            self,
            keys: impl IntoExpr<'a, K>,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
        ) -> Result<(Array<K>, Array<T>)> {
            let keys = keys.into().into_formula()?;
            let values = self.into().into_formula()?;
            let operator = SegmentOperator::traced(trace_operator(values.clone(), operator)?, None)?;
            let [runs, totals] = ops::segments::reduce_by_key(values, keys, &operator)?;
            Ok((Array::new(runs), Array::new(totals)))
        }

        /// [`reduce_by_key`](Self::reduce_by_key) into existing arrays. Like [`filter_into`](Self::filter_into), it does
        /// not wait, and gives the number of runs.
        #[track_caller]
        fn reduce_by_key_into<'o, K: Scalar>(
            self,
            keys: impl IntoExpr<'a, K>,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
            runs: impl Into<ArrayViewMut<'o, K>>,
            totals: impl Into<ArrayViewMut<'o, T>>,
        ) -> Result<Array<u64>> {
            let values = self.into().into_formula()?;
            let operator = SegmentOperator::traced(trace_operator(values.clone(), operator)?, None)?;
            let outs = [&runs.into().storage, &totals.into().storage];
            ops::segments::reduce_by_key_into(values, keys.into().into_formula()?, &operator, outs).map(Array::new)
        }
    };
}

pub(super) use methods;
