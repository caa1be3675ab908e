//! Makes arrays. Each constructor takes a `&Device` or a `&Queue`.

use super::Storage;
use crate::error::error;
use crate::expr::{Formula, Term};
use crate::{Array, Element, Float, Order, Queue, Real, Result, Scalar, floats};
use cluda_kernels::{Function, Type};

impl<T: Element> Array<T> {
    /// A copy of a slice, with one axis. It returns once `values` has been read.
    ///
    /// # Errors
    /// If memory runs out, as for every constructor.
    pub fn from_slice(on: impl Into<Queue>, values: &[T]) -> Result<Self> {
        let storage = Storage::uninit(on.into(), T::TYPE, &[values.len()], Order::C)?;
        storage.upload(bytemuck::cast_slice(values))?;
        Ok(Self::new(storage))
    }

    /// An array of zeros. The shape `[]` gives one element and no axes.
    ///
    /// # Errors
    /// If the shape has over 32 axes, or its size overflows.
    pub fn zeros(on: impl Into<Queue>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(on, shape, T::zeroed())
    }

    /// An array of one value.
    ///
    /// # Errors
    /// If the shape has over 32 axes, or its size overflows.
    pub fn full(on: impl Into<Queue>, shape: impl AsRef<[usize]>, value: T) -> Result<Self> {
        Self::from_term(on, shape.as_ref(), Term::scalar(value))
    }

    /// An array that holds whatever its memory held before, for a kernel to fill.
    ///
    /// # Safety
    /// Each element must be written before it is read. Until then it may hold another array's data.
    ///
    /// # Errors
    /// If the shape has over 32 axes, or its size overflows.
    pub unsafe fn uninit(on: impl Into<Queue>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Storage::uninit(on.into(), T::TYPE, shape.as_ref(), Order::C).map(Self::new)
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
        Storage::uninit_with_flags(on.into(), T::TYPE, shape.as_ref(), Order::C, Some(flags))
            .map(Self::new)
    }

    /// The numbers from the start of a range, one apart, that are below its end.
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
    pub fn arange(on: impl Into<Queue>, range: std::ops::Range<T>) -> Result<Self>
    where
        T: Real,
    {
        let len = match (range.start.as_i128(), range.end.as_i128()) {
            (Some(start), Some(end)) => usize::try_from((end - start).max(0)).unwrap_or(usize::MAX),
            _ => count_floats(T::TYPE, range.start.as_f64(), range.end.as_f64())
                .ok_or_else(|| error!(Invalid, "cannot count the numbers in {range:?}"))?,
        };
        let start = Term::scalar(range.start).computed();
        let mut value = start.with(Function::Add, &Term::coordinate(&[len], 0)?.cast(start.ty()));
        if range.end.as_i128().is_none() {
            // Where floats are more than one apart, the last few would round up to the end.
            let highest = floats::next_down(T::TYPE, range.end.as_f64());
            value = value.with(Function::Minimum, &Term::float(start.ty(), highest));
        }
        Self::from_term(on, &[len], value.cast(T::TYPE))
    }

    /// `len` evenly spaced numbers, of which the first is `start` and the last is `end`.
    ///
    /// # Errors
    /// If `len` is too large.
    pub fn linspace(on: impl Into<Queue>, start: T, end: T, len: usize) -> Result<Self>
    where
        T: Float,
    {
        let (index, gaps) = (Term::coordinate(&[len], 0)?, len.saturating_sub(1).max(1));
        let [first, last] = [start, end].map(|bound| Term::scalar(bound).computed());
        let step = match end.as_f64() - start.as_f64() {
            span if span.is_finite() => span / gaps as f64,
            _ => end.as_f64() / gaps as f64 - start.as_f64() / gaps as f64,
        };
        let step = Term::float(first.ty(), step);
        // Each half counts from its own end, so both ends are exact and no product overflows.
        let is_early = index.compare(Function::Le, &Term::index(gaps as isize / 2));
        let steps =
            is_early.select(&index, &index.with(Function::Sub, &Term::index(gaps as isize)));
        let (from, moves) =
            (is_early.select(&first, &last), steps.compare(Function::Ne, &Term::index(0)));
        let value = from.with(Function::Add, &steps.cast(step.ty()).with(Function::Mul, &step));
        Self::from_term(on, &[len], moves.select(&value, &from).cast(T::TYPE))
    }

    /// The identity matrix of `side` rows and columns.
    ///
    /// # Errors
    /// If its size overflows.
    pub fn eye(on: impl Into<Queue>, side: usize) -> Result<Self>
    where
        T: Scalar,
    {
        let (row, column) =
            (Term::coordinate(&[side, side], 0)?, Term::coordinate(&[side, side], 1)?);
        Self::from_term(on, &[side, side], row.compare(Function::Eq, &column).cast(T::TYPE))
    }

    fn from_term(on: impl Into<Queue>, shape: &[usize], term: Term) -> Result<Self> {
        Formula::new(term, shape, Some(on.into())).eval(Order::C).map(Self::new)
    }
}

/// How many floats of a type there are from `start` on, one apart, below `end`. None if there is no end.
fn count_floats(ty: Type, start: f64, end: f64) -> Option<usize> {
    let span = Some(end - start).filter(|span| span.is_finite())?;
    // Rounding the bounds can put a whole span just over, as it does 4.4 less 1.4.
    let whole = span.round();
    let is_whole = floats::nearest(ty, start + whole) == end;
    Some(if is_whole { whole } else { span.ceil() } as usize)
}
