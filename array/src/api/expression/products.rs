//! The methods of [`Expression`](super::Expression) that multiply matrices.

macro_rules! methods {
    () => {
        /// The matrix product, as NumPy's `@`. The last two axes of each operand are a matrix, and any before them
        /// broadcast. A vector is a row on the left and a column on the right, and its axis is dropped.
        ///
        /// Elementwise work on the product is fused into its kernel as an epilogue, unless the product is also used in another
        /// way. Each evaluation multiplies again, so `eval` a product once if several calls need it.
        ///
        /// `f16` and `bf16` are summed in `f32`, and integers wrap. The result has the same bits on every run.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::arange(&device, 0.0f32..6.0)?.into_shape([2, 3])?;
        /// let gram = (x.matmul(x.t()) - 10.0).maximum(0.0).eval()?;
        /// assert_eq!(gram.to_vec()?, [0.0, 4.0, 4.0, 40.0]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias("gemm", "gemv", "bmm", "mm"))]
        #[track_caller]
        fn matmul(self, other: impl IntoExpr<'a, T>) -> Expr<'a, T>
        where
            T: Number,
        {
            self.matmul_with(other, Precision::Full)
        }

        /// [`matmul`](Self::matmul), with a choice of precision.
        #[track_caller]
        fn matmul_with(self, other: impl IntoExpr<'a, T>, precision: Precision) -> Expr<'a, T>
        where
            T: Number,
        {
            let other = [other.into().into_formula()];
            self.into().step_with("matmul", other, |a, [b]| ops::product::matmul(a, b?, precision))
        }

        /// The sums of products along some `axes`, each paired with one of `other_axes`. The result has the
        /// remaining axes of `self`, and then those of `other`. It is computed as a [`matmul`](Self::matmul).
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let (images, filters) = (Array::<f32>::ones(&device, [8, 3, 5])?, Array::ones(&device, [5, 3, 4])?);
        /// let sums = images.tensordot(&filters, [1, 2], [1, 0]).eval()?;
        /// assert_eq!((sums.shape(), sums.max()?.item()?), (&[8, 4][..], 15.0));
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn tensordot(
            self,
            other: impl IntoExpr<'a, T>,
            axes: impl AsRef<[usize]>,
            other_axes: impl AsRef<[usize]>,
        ) -> Expr<'a, T>
        where
            T: Number,
        {
            let (other, axes) =
                ([other.into().into_formula()], [axes.as_ref(), other_axes.as_ref()]);
            self.into().step_with("tensordot", other, |a, [b]| ops::product::tensordot(a, b?, axes))
        }

        /// A neural network's convolution layer, as PyTorch's `conv1d`, `conv2d` and `conv3d`. The filters are not flipped, as
        /// those of [`convolve`](Self::convolve) are.
        ///
        /// The shape of `filters` is their number, the channels that each takes, and their sizes along 1 to 3 axes. That of `self` is any
        /// batch, its channels, and its extents along those axes. The result has a channel for each filter. For channels that come
        /// last, [`permute`](crate::Expr::permute) the input and the result, which copies neither.
        ///
        /// It is a [`matmul`](Self::matmul) that reads each window in place, and takes a bias and an activation as its epilogue.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let (images, filters) = (Array::<f32>::ones(&device, [8, 3, 32, 32])?, Array::ones(&device, [16, 3, 3, 3])?);
        /// let bias = Array::full(&device, [16, 1, 1], -20.0)?;
        /// let features = (images.conv(&filters, Conv::new().stride(2).padding(1)) + &bias).maximum(0.0).eval()?;
        /// assert_eq!((features.shape(), features.max()?.item()?), (&[8, 16, 16, 16][..], 7.0));
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias("conv1d", "conv2d", "conv3d"))]
        #[track_caller]
        fn conv(self, filters: impl IntoExpr<'a, T>, options: $crate::Conv) -> Expr<'a, T>
        where
            T: Number,
        {
            let filters = [filters.into().into_formula()];
            self.into().step_with("conv", filters, |input, [filters]| {
                ops::conv::conv(input, filters?, &options)
            })
        }
    };
}

pub(super) use methods;
