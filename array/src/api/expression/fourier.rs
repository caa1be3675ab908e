//! The methods of [`Expression`](super::Expression) for Fourier transforms and convolutions.

macro_rules! methods {
    () => {
        /// The Fourier transform along some axes, of any length, with NumPy's signs and scaling. It takes `f32`, `f64`
        /// and their complex numbers.
        ///
        /// Elementwise work before and after the transform is fused into its kernels, and so is an inverse transform along the
        /// same axis. Each evaluation transforms again, so `eval` a spectrum once if several calls need it.
        ///
        /// ```
        /// # use cluda::{Complex, prelude::*};
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1.0f32, 2.0, 3.0, 4.0])?;
        /// assert_eq!(x.fft(0).to_vec()?[..2], [Complex::new(10.0, 0.0), Complex::new(-2.0, 2.0)]);
        /// let circular_autocorrelation = x.fft(0).norm_sqr().ifft(0).re(); // One kernel.
        /// assert_eq!(circular_autocorrelation.to_vec()?, [30.0, 24.0, 22.0, 24.0]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias("fft2", "fftn", "dft"))]
        #[track_caller]
        fn fft(self, axes: impl Into<Axes>) -> Expr<'a, Complex<T::Real>>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            self.fft_with(axes, FftNorm::Backward)
        }

        /// [`fft`](Self::fft), with a choice of scaling.
        #[track_caller]
        fn fft_with(self, axes: impl Into<Axes>, norm: FftNorm) -> Expr<'a, Complex<T::Real>>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            self.into().step("fft", |values| {
                ops::fourier::fft(values, &axes.into(), Signal::Complex, norm)
            })
        }

        /// The inverse of [`fft`](Self::fft).
        #[doc(alias("ifft2", "ifftn"))]
        #[track_caller]
        fn ifft(self, axes: impl Into<Axes>) -> Expr<'a, Complex<T::Real>>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            self.ifft_with(axes, FftNorm::Backward)
        }

        /// [`ifft`](Self::ifft), with a choice of scaling.
        #[track_caller]
        fn ifft_with(self, axes: impl Into<Axes>, norm: FftNorm) -> Expr<'a, Complex<T::Real>>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            self.into().step("ifft", |values| ops::fourier::ifft(values, &axes.into(), norm))
        }

        /// The [`fft`](Self::fft) of real values, without the negative frequencies of the last of the axes: `n` points
        /// there give `n / 2 + 1`. For an even `n`, it takes half the time.
        #[doc(alias("rfft2", "rfftn"))]
        #[track_caller]
        fn rfft(self, axes: impl Into<Axes>) -> Expr<'a, Complex<T>>
        where
            T: Float,
            Complex<T>: Element,
        {
            self.rfft_with(axes, FftNorm::Backward)
        }

        /// [`rfft`](Self::rfft), with a choice of scaling.
        #[track_caller]
        fn rfft_with(self, axes: impl Into<Axes>, norm: FftNorm) -> Expr<'a, Complex<T>>
        where
            T: Float,
            Complex<T>: Element,
        {
            self.into()
                .step("rfft", |values| ops::fourier::fft(values, &axes.into(), Signal::Real, norm))
        }

        /// The inverse of [`rfft`](Self::rfft), with `len` points along the last of the axes. The spectrum must have
        /// `len / 2 + 1` points along that axis. Imaginary parts that are zero in the spectrum of every real signal are ignored.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let signal = Array::from_slice(&device, &[1.0f32, 3.0, 1.0, 3.0])?;
        /// let is_low = Array::<f32>::rfftfreq(&device, 4, 1.0)?.lt(0.5).eval()?;
        /// let smooth = signal.rfft(0).scale(is_low.cast::<f32>()).irfft(0, 4); // One kernel.
        /// assert_eq!(smooth.to_vec()?, [2.0; 4]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias("irfft2", "irfftn"))]
        #[track_caller]
        fn irfft(self, axes: impl Into<Axes>, len: usize) -> Expr<'a, T::Real>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            self.irfft_with(axes, len, FftNorm::Backward)
        }

        /// [`irfft`](Self::irfft), with a choice of scaling.
        #[track_caller]
        fn irfft_with(self, axes: impl Into<Axes>, len: usize, norm: FftNorm) -> Expr<'a, T::Real>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            self.into().step("irfft", |values| ops::fourier::irfft(values, &axes.into(), len, norm))
        }

        /// A spectrum [rolled](Self::roll) along some axes, so that the frequency zero is in the middle.
        #[track_caller]
        fn fftshift(self, axes: impl Into<Axes>) -> Expr<'a, T> {
            self.into()
                .reindex("fftshift", |values| ops::fourier::roll_by_halves(values, &axes.into(), 1))
        }

        /// The inverse of [`fftshift`](Self::fftshift), from which it differs for odd lengths.
        #[track_caller]
        fn ifftshift(self, axes: impl Into<Axes>) -> Expr<'a, T> {
            self.into().reindex("ifftshift", |values| {
                ops::fourier::roll_by_halves(values, &axes.into(), -1)
            })
        }

        /// The convolution with a filter along some axes, with zeros beyond the ends, as in `scipy.signal`. The filter has
        /// either just those axes, or as many axes as this input. In the second case its other axes broadcast.
        ///
        /// Integers, and filters of up to 256 points, are summed directly. Larger filters of floats go by way of
        /// [`fft`](Self::fft), so their errors are relative to the largest results. Either way, NaN and infinity affect
        /// only the results whose sums include them, and nothing overflows on the way to a result that fits.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let (x, filter) = (Array::arange(&device, 1..5)?, Array::from_slice(&device, &[1, 10])?);
        /// assert_eq!(x.convolve(&filter, 0, ConvolveMode::Full).to_vec()?, [1, 12, 23, 34, 40]);
        /// assert_eq!(x.correlate(&filter, 0, ConvolveMode::Valid).to_vec()?, [21, 32, 43]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[doc(alias("fftconvolve", "convolve2d"))]
        #[track_caller]
        fn convolve(
            self,
            filter: impl IntoExpr<'a, T>,
            axes: impl Into<Axes>,
            mode: ConvolveMode,
        ) -> Expr<'a, T>
        where
            T: Number,
        {
            let filter = [filter.into().into_formula()];
            self.into().step_with("convolve", filter, |a, [b]| {
                ops::convolve::convolve(a, b?, &axes.into(), mode)
            })
        }

        /// The cross-correlation: [`convolve`](Self::convolve), with the filter reversed and conjugated.
        #[doc(alias = "correlate2d")]
        #[track_caller]
        fn correlate(
            self,
            filter: impl IntoExpr<'a, T>,
            axes: impl Into<Axes>,
            mode: ConvolveMode,
        ) -> Expr<'a, T>
        where
            T: Number,
        {
            let filter = [filter.into().into_formula()];
            self.into().step_with("correlate", filter, |a, [b]| {
                ops::convolve::correlate(a, b?, &axes.into(), mode)
            })
        }
    };
}

pub(super) use methods;
