//! Makes arrays. Each constructor takes a `&Device` or a `&Queue`.

use super::Array;
use crate::ops::fourier::Signal;
use crate::ops::value::Value;
use crate::runtime::Call;
use crate::term::{Storage, Term};
use crate::{Element, Float, Order, Queue, Real, Result, Scalar, ops};

impl<T: Element> Array<T> {
    /// A copy of a slice, with one axis. It returns once `values` has been read.
    ///
    /// # Errors
    /// If memory runs out, as for every constructor.
    #[doc(alias("array", "asarray"))]
    pub fn from_slice(on: impl Into<Queue>, values: &[T]) -> Result<Self> {
        ops::transfer::from_bytes(&on.into(), T::TYPE, bytemuck::cast_slice(values)).map(Self::new)
    }

    /// An array of zeros. The shape `[]` gives one element and no axes.
    ///
    /// # Errors
    /// If the shape has over 32 axes, or its size overflows.
    #[track_caller]
    pub fn zeros(on: impl Into<Queue>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(on, shape, T::zeroed())
    }

    /// An array of ones, or of `true`.
    ///
    /// # Errors
    /// If the shape has over 32 axes, or its size overflows.
    #[track_caller]
    pub fn ones(on: impl Into<Queue>, shape: impl AsRef<[usize]>) -> Result<Self>
    where
        T: Scalar,
    {
        let _call = Call::enter();
        ops::create::ones(on.into(), T::TYPE, shape.as_ref()).map(Self::new)
    }

    /// An array of one value.
    ///
    /// # Errors
    /// If the shape has over 32 axes, or its size overflows.
    #[track_caller]
    pub fn full(on: impl Into<Queue>, shape: impl AsRef<[usize]>, value: T) -> Result<Self> {
        let _call = Call::enter();
        ops::create::generate(on.into(), shape.as_ref(), Term::scalar(value)).map(Self::new)
    }

    /// An array that holds whatever its memory held before, for a kernel to fill.
    ///
    /// # Safety
    /// Each element must be written before it is read. Until then it may hold another array's data.
    ///
    /// # Errors
    /// If the shape has over 32 axes, or its size overflows.
    #[doc(alias = "empty")]
    pub unsafe fn uninit(on: impl Into<Queue>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Storage::uninit(&on.into(), T::TYPE, shape.as_ref()).map(Self::new)
    }

    /// Like [`uninit`](Self::uninit), with OpenCL memory flags: a vendor's choice of an FPGA's memory
    /// bank, say. CUDA has no such flags, and ignores them. The memory is not reused afterwards.
    ///
    /// # Safety
    /// As for `uninit`, and the array is used only as the flags allow.
    ///
    /// # Errors
    /// If the shape is impossible, or the driver refuses the flags.
    pub unsafe fn uninit_with_flags(
        on: impl Into<Queue>,
        shape: impl AsRef<[usize]>,
        flags: u64,
    ) -> Result<Self> {
        Storage::uninit_with(&on.into(), T::TYPE, shape.as_ref(), Order::C, Some(flags))
            .map(Self::new)
    }

    /// The numbers `start`, `start + 1` and so on, up to but not including the end of the range.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// assert_eq!(Array::arange(&device, -1..2)?.to_vec()?, [-1, 0, 1]);
    /// assert_eq!(Array::arange(&device, 0.5f32..2.0)?.to_vec()?, [0.5, 1.5]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a bound is not finite, or the range is too long.
    #[track_caller]
    pub fn arange(on: impl Into<Queue>, range: std::ops::Range<T>) -> Result<Self>
    where
        T: Real,
    {
        let _call = Call::enter();
        ops::create::arange(on.into(), Value::of(range.start)..Value::of(range.end)).map(Self::new)
    }

    /// `len` evenly spaced numbers, of which the first is `start` and the last is `end`.
    ///
    /// # Errors
    /// If `len` is too large.
    #[track_caller]
    pub fn linspace(on: impl Into<Queue>, start: T, end: T, len: usize) -> Result<Self>
    where
        T: Float,
    {
        let _call = Call::enter();
        ops::create::linspace(
            on.into(),
            T::TYPE,
            [start, end].map(|bound| Value::of(bound).to_f64()),
            len,
        )
        .map(Self::new)
    }

    /// The frequency at each point of the [`fft`](crate::Expression::fft) of `len` samples that are `spacing` apart, in
    /// cycles per unit of `spacing`. The positive ones come first.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// assert_eq!(Array::fftfreq(&device, 4, 0.125f32)?.to_vec()?, [0.0, 2.0, -4.0, -2.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `len` is zero or too large, or `spacing` is zero or not finite.
    #[track_caller]
    pub fn fftfreq(on: impl Into<Queue>, len: usize, spacing: T) -> Result<Self>
    where
        T: Float,
    {
        let _call = Call::enter();
        ops::fourier::frequencies(
            on.into(),
            T::TYPE,
            len,
            Value::of(spacing).to_f64(),
            Signal::Complex,
        )
        .map(Self::new)
    }

    /// Like [`fftfreq`](Self::fftfreq), for the `len / 2 + 1` points of an [`rfft`](crate::Expression::rfft).
    ///
    /// # Errors
    /// As for `fftfreq`.
    #[track_caller]
    pub fn rfftfreq(on: impl Into<Queue>, len: usize, spacing: T) -> Result<Self>
    where
        T: Float,
    {
        let _call = Call::enter();
        ops::fourier::frequencies(
            on.into(),
            T::TYPE,
            len,
            Value::of(spacing).to_f64(),
            Signal::Real,
        )
        .map(Self::new)
    }

    /// The identity matrix of `side` rows and columns.
    ///
    /// # Errors
    /// If its size overflows.
    #[track_caller]
    pub fn eye(on: impl Into<Queue>, side: usize) -> Result<Self>
    where
        T: Scalar,
    {
        let _call = Call::enter();
        ops::create::eye(on.into(), T::TYPE, side).map(Self::new)
    }
}
