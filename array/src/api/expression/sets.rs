//! The methods of [`Expression`](super::Expression) that take its elements as a set.

macro_rules! methods {
    () => {
        /// Each value once, in ascending order, as NumPy's `unique` gives them. All NaNs are one value, which is last.
        ///
        /// This costs a sort, and **waits** for their number.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let keys = Array::from_slice(&device, &[7, 2, 7, 9])?;
        /// assert_eq!(keys.distinct()?.to_vec()?, [2, 7, 9]);
        /// assert_eq!(keys.distinct_counts()?.1.to_vec()?, [1, 2, 1]);
        /// assert_eq!(keys.distinct_inverse()?.1.to_vec()?, [1, 0, 1, 2]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias = "unique_values")]
        #[track_caller]
        fn distinct(self) -> Result<Array<T>>
        where
            T: Ordered,
        {
            ops::sets::distinct(self.into().into_formula()?).map(Array::new)
        }

        /// The [`distinct`](Self::distinct) values, and how often each occurs.
        #[doc(alias("unique_counts", "value_counts"))]
        #[track_caller]
        fn distinct_counts(self) -> Result<(Array<T>, Array<u64>)>
        where
            T: Ordered,
        {
            let [values, counts] = ops::sets::distinct_counts(self.into().into_formula()?)?;
            Ok((Array::new(values), Array::new(counts)))
        }

        /// The [`distinct`](Self::distinct) values, and an array of this shape that has each element's index among them.
        #[doc(alias("unique_inverse", "factorize"))]
        #[track_caller]
        fn distinct_inverse(self) -> Result<(Array<T>, Array<u64>)>
        where
            T: Ordered,
        {
            let [values, inverse] = ops::sets::distinct_inverse(self.into().into_formula()?)?;
            Ok((Array::new(values), Array::new(inverse)))
        }

        /// Whether each element equals one of `members`, which NaN never does. This call sorts a copy of `members`. The
        /// search is an expression, which fuses like any other.
        #[track_caller]
        fn isin<'m>(self, members: impl IntoExpr<'m, T>) -> Result<Expr<'a, bool>>
        where
            T: Ordered,
        {
            let found =
                ops::sets::is_in(self.into().into_formula()?, members.into().into_formula()?)?;
            Ok(Expr::marked(Ok(found)))
        }
    };
}

pub(super) use methods;
