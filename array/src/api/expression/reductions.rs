//! The reductions of [`Expression`](super::Expression).

/// Each row is a reduction's three methods, the class of types that has it, and its result's type.
macro_rules! rows {
    ($($(#[$doc:meta])* $all:ident $along:ident $into:ident($($arg:ident: $ty:ty)?): $class:ident -> $out:ty = $kind:ident $({ $field:ident })?;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $all(self $(, $arg: $ty)?) -> Result<Array<$out>>
        where
            T: $class,
        {
            self.$along(.. $(, $arg)?)
        }

        #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along some [axes](crate::Axes).")]
        #[track_caller]
        fn $along(self, axes: impl Into<Axes> $(, $arg: $ty)?) -> Result<Array<$out>>
        where
            T: $class,
        {
            same_class!($class, Operation::$kind);
            Aggregate::$kind $({ $field })?.eval(self.into().into_formula()?, &axes.into()).map(Array::new)
        }

        #[doc = concat!("[`", stringify!($along), "`](Self::", stringify!($along), ") into an existing array.")]
        #[track_caller]
        fn $into<'o>(self, axes: impl Into<Axes>, $($arg: $ty,)? out: impl Into<ArrayViewMut<'o, $out>>) -> Result<()>
        where
            T: $class,
        {
            Aggregate::$kind $({ $field })?.write(self.into().into_formula()?, &axes.into(), &out.into().storage)
        }
    )*};
}

macro_rules! methods {
    () => {
        reductions::rows! {
            /// The sum, or 0 if there are no elements. Like every reduction, it leaves its result on
            /// the device, as an array with no axes.
            ///
            /// Integers wrap, so [`cast`](Self::cast) first to widen, which costs nothing. Floats have the rounding
            /// error of pairwise summation, and give the same bits on every run.
            ///
            /// ```
            /// # use cluda::prelude::*;
            /// # let device = Device::from_config()?;
            /// let x = Array::from_slice(&device, &[200u8, 100])?;
            /// assert_eq!(x.sum()?.item()?, 44);
            /// assert_eq!(x.cast::<u64>().sum()?.item()?, 300);
            /// # Ok::<(), cluda::Error>(())
            /// ```
            sum sum_axis sum_into(): Number -> T = Sum;
            /// The product, or 1 if there are no elements.
            #[doc(alias = "product")]
            prod prod_axis prod_into(): Number -> T = Product;
            /// The smallest element, or NaN if any element is NaN. It is an error if there are no elements.
            min min_axis min_into(): Ordered -> T = Min;
            /// The largest element, or NaN if any element is NaN. It is an error if there are no elements.
            max max_axis max_into(): Ordered -> T = Max;
            /// The row-major index of the first smallest element, or of the first NaN. It is an error
            /// if there are no elements.
            argmin argmin_axis argmin_into(): Ordered -> u64 = ArgMin;
            /// The row-major index of the first largest element, or of the first NaN. It is an error
            /// if there are no elements.
            argmax argmax_axis argmax_into(): Ordered -> u64 = ArgMax;
            /// Whether some element is true.
            any any_axis any_into(): Mask -> bool = Any;
            /// Whether no element is false.
            all all_axis all_into(): Mask -> bool = All;
            /// The number of elements that are not zero or false.
            count_nonzero count_nonzero_axis count_nonzero_into(): Scalar -> u64 = Count;
            /// The mean, or NaN if there are no elements.
            mean mean_axis mean_into(): Inexact -> T = Mean;
            /// The variance: the sum of squared distances from the mean, divided by the number of elements
            /// minus `ddof`. It reads its input once, and stays accurate when the mean is large.
            var var_axis var_into(ddof: usize): Inexact -> <T as Number>::Real = Variance { ddof };
            /// The standard deviation: the square root of [`var`](Self::var).
            std std_axis std_into(ddof: usize): Inexact -> <T as Number>::Real = Deviation { ddof };
            /// The Euclidean norm: the square root of the sum of squared magnitudes. It is right even where those
            /// squares would overflow or underflow.
            norm norm_axis norm_into(): Inexact -> <T as Number>::Real = Norm;
            /// The [`sum`](Self::sum) of the elements that are not NaN.
            nansum nansum_axis nansum_into(): Inexact -> T = NanSum;
            /// The [`mean`](Self::mean) of the elements that are not NaN.
            nanmean nanmean_axis nanmean_into(): Inexact -> T = NanMean;
            /// The smallest element that is not NaN, or NaN if all are. It is an error if there are no elements.
            nanmin nanmin_axis nanmin_into(): Float -> T = NanMin;
            /// The largest element that is not NaN, or NaN if all are. It is an error if there are no elements.
            nanmax nanmax_axis nanmax_into(): Float -> T = NanMax;
            /// The row-major index of the first smallest element that is not NaN.
            ///
            /// This and the `_axis` form **wait** to see that every row has such an element. The `_into` form and
            /// [`over`](Self::over) do not. For a row of only NaN they give the row's length, which is out of range.
            ///
            /// ```
            /// # use cluda::prelude::*;
            /// # let device = Device::from_config()?;
            /// let x = Array::from_slice(&device, &[f32::NAN, 4.0, f32::NAN, f32::NAN])?.into_shape([2, 2])?;
            /// assert_eq!(x.nanargmin()?.item()?, 1);
            /// assert!(x.nanargmin_axis(1).is_err());
            /// assert_eq!(x.over(1).nanargmin().to_vec()?, [1, 2]);
            /// # Ok::<(), cluda::Error>(())
            /// ```
            ///
            /// # Errors
            /// If there are no elements, or all are NaN.
            nanargmin nanargmin_axis nanargmin_into(): Float -> u64 = NanArgMin;
            /// Like [`nanargmin`](Self::nanargmin), for the largest. It **waits** and fails as that does.
            nanargmax nanargmax_axis nanargmax_into(): Float -> u64 = NanArgMax;
            /// The [`var`](Self::var) of the elements that are not NaN, or NaN unless they number more than `ddof`.
            ///
            /// ```
            /// # use cluda::prelude::*;
            /// # let device = Device::from_config()?;
            /// let x = Array::from_slice(&device, &[1.0, f32::NAN, 5.0])?;
            /// assert_eq!((x.nanvar(0)?.item()?, x.nanvar(1)?.item()?), (4.0, 8.0));
            /// # Ok::<(), cluda::Error>(())
            /// ```
            nanvar nanvar_axis nanvar_into(ddof: usize): Inexact -> <T as Number>::Real = NanVariance { ddof };
            /// The square root of [`nanvar`](Self::nanvar).
            nanstd nanstd_axis nanstd_into(ddof: usize): Inexact -> <T as Number>::Real = NanDeviation { ddof };
        }

        /// Chooses [axes](crate::Axes) to reduce or scan along within an expression. A reduction keeps those axes, with length 1,
        /// so that it broadcasts against its input.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1.0f32, 3.0, 4.0, 4.0])?.into_shape([2, 2])?;
        /// let shares = (&x / x.over(1).sum()).eval()?; // One kernel, which reads `x` once.
        /// assert_eq!(shares.to_vec()?, [0.25, 0.75, 0.5, 0.5]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias = "keepdims")]
        fn over(self, axes: impl Into<Axes>) -> Over<'a, T> {
            Over::new(self.into(), axes.into())
        }

        /// The exponentials, divided by their sum along some [axes](crate::Axes). Large values do not overflow, and minus
        /// infinity gives 0. A row is NaN if it holds NaN or infinity, or nothing but minus infinity.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1e30f32, f32::NEG_INFINITY, 1e30])?;
        /// assert_eq!(x.softmax(0).eval()?.to_vec()?, [0.5, 0.0, 0.5]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn softmax(self, axes: impl Into<Axes>) -> Expr<'a, T>
        where
            T: Float,
        {
            self.into().step("softmax", |values| ops::softmax::softmax(values, &axes.into()))
        }

        /// The logarithm of [`softmax`](Self::softmax), which is right even where the softmax would underflow.
        #[track_caller]
        fn log_softmax(self, axes: impl Into<Axes>) -> Expr<'a, T>
        where
            T: Float,
        {
            self.into()
                .step("log_softmax", |values| ops::softmax::log_softmax(values, &axes.into()))
        }

        /// The logarithm of the sum of the exponentials along some axes. The result drops those axes unless they are
        /// [kept](crate::Axes::keep). It is right for large and infinite values, and is minus infinity for an empty row.
        #[track_caller]
        fn logsumexp(self, axes: impl Into<Axes>) -> Expr<'a, T>
        where
            T: Float,
        {
            self.into().step("logsumexp", |values| ops::softmax::logsumexp(values, &axes.into()))
        }

        /// The sum of the products of two vectors' elements. Complex numbers are not conjugated.
        ///
        /// Both must have one axis, of the same length. For more axes, use [`matmul`](Self::matmul).
        #[track_caller]
        fn dot(self, other: impl IntoExpr<'a, T>) -> Result<Array<T>>
        where
            T: Number,
        {
            ops::reductions::dot(self.into().into_formula()?, other.into().into_formula()?)
                .map(Array::new)
        }

        /// Whether each value equals `other`, or `other` is finite and the two differ by no more than
        /// `absolute + relative * abs(other)`.
        #[doc(alias = "isclose")]
        #[track_caller]
        fn is_close(
            self,
            other: impl IntoExpr<'a, T>,
            relative: T::Real,
            absolute: T::Real,
        ) -> Expr<'a, bool>
        where
            T: Inexact,
        {
            let [relative, absolute] =
                [relative, absolute].map(|bound| Ok(Formula::constant(Term::scalar(bound))));
            self.into()
                .elementwise(Operation::IsClose, [other.into().into_formula(), relative, absolute])
        }

        /// Whether [`is_close`](Self::is_close) holds everywhere.
        #[doc(alias = "allclose")]
        #[track_caller]
        fn all_close(
            self,
            other: impl IntoExpr<'a, T>,
            relative: T::Real,
            absolute: T::Real,
        ) -> Result<Array<bool>>
        where
            T: Inexact,
        {
            self.is_close(other, relative, absolute).all()
        }
    };
}

pub(super) use {methods, rows};
