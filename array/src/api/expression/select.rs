//! The methods of [`Expression`](super::Expression) that keep some elements.

macro_rules! methods {
    () => {
        /// The elements where `keep` is true, in row-major order, with one axis. The two broadcast together, so to
        /// pick whole rows, as NumPy's `m[mask]` does, use [`compress`](Self::compress).
        ///
        /// This **waits** for their number, and needs memory for all the elements meanwhile.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[3, 1, 4, 1, 5])?;
        /// assert_eq!(x.filter(x.gt(2))?.to_vec()?, [3, 4, 5]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias("extract", "masked_select"))]
        #[track_caller]
        fn filter(self, keep: impl IntoExpr<'a, bool>) -> Result<Array<T>> {
            Selection::filter(self.into().into_formula()?, keep.into().into_formula()?)?
                .eval()
                .map(Array::new)
        }

        /// [`filter`](Self::filter) into the start of an array of one axis, without waiting. It gives the
        /// number that were selected. Any that do not fit are left out, but counted.
        #[track_caller]
        fn filter_into<'o>(
            self,
            keep: impl IntoExpr<'a, bool>,
            out: impl Into<ArrayViewMut<'o, T>>,
        ) -> Result<Array<u64>> {
            let selection =
                Selection::filter(self.into().into_formula()?, keep.into().into_formula()?)?;
            selection.write(&out.into().storage).map(Array::new)
        }

        /// The slices along an axis for which a vector of that length is true.
        ///
        /// This **waits** for their number, and keeps 8 bytes for each. The result is an expression, which fuses like any other.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let m = Array::arange(&device, 0..6)?.into_shape([3, 2])?;
        /// let rows = m.compress(0, m.sum_axis(1)?.gt(2))?;
        /// assert_eq!(rows.to_vec()?, [2, 3, 4, 5]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn compress<'k>(self, axis: usize, keep: impl IntoExpr<'k, bool>) -> Result<Expr<'a, T>> {
            let (values, keep) = (self.into().into_formula()?, keep.into().into_formula()?);
            let kept = values.reindexed(|values| ops::select::compress(values, axis, keep))?;
            Ok(Expr::marked(Ok(kept)))
        }

        /// The row-major indices of the elements that are not zero or false. This **waits**.
        #[doc(alias = "flatnonzero")]
        #[track_caller]
        fn nonzero(self) -> Result<Array<u64>>
        where
            T: Scalar,
        {
            Selection::nonzero(self.into().into_formula()?)?.eval().map(Array::new)
        }

        /// [`nonzero`](Self::nonzero) into an existing array. Like [`filter_into`](Self::filter_into), it does not wait,
        /// and gives the number of results.
        #[track_caller]
        fn nonzero_into<'o>(self, out: impl Into<ArrayViewMut<'o, u64>>) -> Result<Array<u64>>
        where
            T: Scalar,
        {
            Selection::nonzero(self.into().into_formula()?)?
                .write(&out.into().storage)
                .map(Array::new)
        }

        /// The elements of a vector that differ from the one before. This **waits**.
        ///
        /// It drops only neighbours. NumPy's `unique` is [`distinct`](Self::distinct).
        #[doc(alias("dedup", "unique_consecutive"))]
        #[track_caller]
        fn unique(self) -> Result<Array<T>>
        where
            T: Scalar,
        {
            Selection::unique(self.into().into_formula()?)?.eval().map(Array::new)
        }

        /// [`unique`](Self::unique) into an existing array. Like [`filter_into`](Self::filter_into), it does not wait,
        /// and gives the number of results.
        #[track_caller]
        fn unique_into<'o>(self, out: impl Into<ArrayViewMut<'o, T>>) -> Result<Array<u64>>
        where
            T: Scalar,
        {
            Selection::unique(self.into().into_formula()?)?
                .write(&out.into().storage)
                .map(Array::new)
        }

        /// A vector that has the elements where `first` is true and then the other elements, each group in row-major order.
        /// The second result is the size of the first group. It reads `first` twice, and does not wait.
        #[track_caller]
        fn partition(self, first: impl IntoExpr<'a, bool>) -> Result<(Array<T>, Array<u64>)> {
            let [out, count] =
                ops::select::partition(self.into().into_formula()?, first.into().into_formula()?)?;
            Ok((Array::new(out), Array::new(count)))
        }

        /// [`partition`](Self::partition) into an array of one axis and as many elements.
        #[track_caller]
        fn partition_into<'o>(
            self,
            first: impl IntoExpr<'a, bool>,
            out: impl Into<ArrayViewMut<'o, T>>,
        ) -> Result<Array<u64>> {
            let (values, first) = (self.into().into_formula()?, first.into().into_formula()?);
            ops::select::partition_into(values, first, &out.into().storage).map(Array::new)
        }
    };
}

pub(super) use methods;
