//! The medians and quantiles of [`Expression`](super::Expression).

macro_rules! methods {
    () => {
        /// The middle element, or the mean of the two middle ones. It is NaN if any element is, or there are none.
        ///
        /// A long row is not sorted: it is read four times, or seven for `f64`. If it is an expression with float arithmetic,
        /// it is materialised first. For integers, [`cast`](Self::cast) to a float, which costs nothing.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[7.0f32, 1.0, 3.0, 5.0])?;
        /// assert_eq!(x.median()?.item()?, 4.0);
        /// assert_eq!(x.quantiles([0.0, 0.25, 1.0])?.to_vec()?, [1.0, 2.5, 7.0]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn median(self) -> Result<Array<T>>
        where
            T: Float,
        {
            self.median_axis(..)
        }

        /// [`median`](Self::median) along some [axes](crate::Axes).
        #[track_caller]
        fn median_axis(self, axes: impl Into<Axes>) -> Result<Array<T>>
        where
            T: Float,
        {
            quantiles(self.into().into_formula()?, &axes.into(), Wanted::Median).map(Array::new)
        }

        /// The [`median`](Self::median) of the elements that are not NaN, or NaN if there are none.
        ///
        /// Rows of up to 1024 elements are sorted into a copy. A longer one is not sorted, and is copied only if it is an
        /// expression or its elements are not neighbours in memory.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[7.0, f32::NAN, 1.0, 3.0])?;
        /// assert_eq!(x.nanmedian()?.item()?, 3.0);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn nanmedian(self) -> Result<Array<T>>
        where
            T: Float,
        {
            self.nanmedian_axis(..)
        }

        /// [`nanmedian`](Self::nanmedian) along some [axes](crate::Axes).
        #[track_caller]
        fn nanmedian_axis(self, axes: impl Into<Axes>) -> Result<Array<T>>
        where
            T: Float,
        {
            ops::nanmedian::nanmedian(self.into().into_formula()?, &axes.into()).map(Array::new)
        }

        /// The value that is a fraction of the way through the sorted elements, interpolated linearly between the two nearest, as
        /// by NumPy's default rule. Its cost and its NaNs are those of [`median`](Self::median). Interpolating between an
        /// infinity and a number gives that infinity.
        ///
        /// # Errors
        /// If the fraction is not from 0 to 1.
        #[doc(alias = "percentile")]
        #[track_caller]
        fn quantile(self, fraction: f64) -> Result<Array<T>>
        where
            T: Float,
        {
            self.quantile_axis(.., fraction)
        }

        /// [`quantile`](Self::quantile) along some [axes](crate::Axes).
        #[track_caller]
        fn quantile_axis(self, axes: impl Into<Axes>, fraction: f64) -> Result<Array<T>>
        where
            T: Float,
        {
            quantiles(self.into().into_formula()?, &axes.into(), Wanted::Quantile(fraction))
                .map(Array::new)
        }

        /// A [`quantile`](Self::quantile) for each fraction. Up to eight share their passes over the data, and more share
        /// one sort.
        #[track_caller]
        fn quantiles(self, fractions: impl AsRef<[f64]>) -> Result<Array<T>>
        where
            T: Float,
        {
            self.quantiles_axis(.., fractions)
        }

        /// [`quantiles`](Self::quantiles) along some [axes](crate::Axes). The fractions are the result's first axis.
        #[track_caller]
        fn quantiles_axis(
            self,
            axes: impl Into<Axes>,
            fractions: impl AsRef<[f64]>,
        ) -> Result<Array<T>>
        where
            T: Float,
        {
            let wanted = Wanted::Quantiles(fractions.as_ref());
            quantiles(self.into().into_formula()?, &axes.into(), wanted).map(Array::new)
        }
    };
}

pub(super) use methods;
