//! Slices, and the [`s!`](crate::s) macro that writes them.

use super::{Layout, check_shape};
use crate::Result;
use crate::error::ensure;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// Says what to keep of each axis, as in ndarray.
///
/// | Item | Keeps |
/// | --- | --- |
/// | `2`, `-1` | One index, and drops the axis. Negative numbers count from the end |
/// | `..`, `1..`, `..-1`, `2..=5` | A range |
/// | `1..;2` | Every second index of the range |
/// | `1..4;-1` | The range backwards: 3, 2, 1 |
/// | [`NewAxis`] | Adds an axis of length 1 |
///
/// Axes that are not mentioned are kept whole. An index or a bound beyond its axis is an error. A range goes from its
/// lower bound to its upper whatever the step, so NumPy's `2:0:-1` is `1..3;-1`, and `2..0;-1` is an error.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let m = Array::arange(&device, 0..12)?.into_shape([3, 4])?;
/// assert_eq!(m.slice(s![-1, ..;-2])?.to_vec()?, [11, 9]);
/// assert_eq!(m.slice(s![..;m.ndim(), 0])?.to_vec()?, [0, 8]);
/// assert_eq!(m.slice(s![1.., NewAxis])?.shape(), [2, 1, 4]);
/// # Ok::<(), cluda::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    ($($item:expr $(; $step:expr)?),* $(,)?) => {
        &[$({
            #[allow(clippy::reversed_empty_ranges)]
            let item = $item;
            $crate::Slice::from(item)$(.step($step))?
        }),*]
    };
}

/// In [`s!`](crate::s), adds an axis of length 1.
#[derive(Clone, Copy, Debug)]
pub struct NewAxis;

/// One item of [`s!`](crate::s): an index, a range or [`NewAxis`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pick: Pick,
    step: isize,
}

/// Numbers are wide enough to keep any `usize` or `isize` as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pick {
    Index(i128),
    Range { start: i128, end: End },
    NewAxis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum End {
    Before(i128),
    At(i128),
    Open,
}

impl Slice {
    /// Keeps every `step`th index of a range, from its end if `step` is negative. The step is of any integer type.
    #[must_use]
    pub fn step(self, step: impl TryInto<i128>) -> Self {
        // Any step that is longer than the axis keeps the same one index.
        let step =
            step.try_into().unwrap_or(i128::MAX).clamp(isize::MIN as i128, isize::MAX as i128);
        Self { step: step as isize, ..self }
    }
}

macro_rules! picks {
    ($($from:ty: |$value:pat_param| $pick:expr;)*) => {$(
        impl From<$from> for Slice {
            fn from($value: $from) -> Self {
                Self { pick: $pick, step: 1 }
            }
        }
    )*};
}

macro_rules! numbers {
    ($($n:ty)*) => {$(picks! {
        $n: |index| Pick::Index(index as i128);
        Range<$n>: |r| Pick::Range { start: r.start as i128, end: End::Before(r.end as i128) };
        RangeFrom<$n>: |r| Pick::Range { start: r.start as i128, end: End::Open };
        RangeTo<$n>: |r| Pick::Range { start: 0, end: End::Before(r.end as i128) };
        RangeInclusive<$n>: |r| Pick::Range { start: *r.start() as i128, end: End::At(*r.end() as i128) };
        RangeToInclusive<$n>: |r| Pick::Range { start: 0, end: End::At(r.end as i128) };
    })*};
}

numbers!(i32 isize usize);
picks! {
    RangeFull: |_| Pick::Range { start: 0, end: End::Open };
    NewAxis: |_| Pick::NewAxis;
}

impl Layout {
    pub(crate) fn sliced(&self, slices: &[Slice]) -> Result<Self> {
        let (shape, named) =
            (&self.shape, slices.iter().filter(|s| s.pick != Pick::NewAxis).count());
        ensure!(named <= shape.len(), Index, "cannot slice {named} axes of the shape {shape:?}");
        let mut layout = self.clone();
        // `axis` counts the old axes, and `at` the new.
        let (mut axis, mut at) = (0, 0);
        for &Slice { pick, step } in slices {
            ensure!(step != 0, Index, "the step along axis {axis} is zero");
            let extent = shape.get(axis).copied().unwrap_or(0);
            // A place from 0 up to `extent`, after `past` has been added to it.
            let place = |written: i128, past: i128| {
                let from_start = if written < 0 { written + extent as i128 } else { written };
                ensure!(
                    from_start >= 0 && from_start + past <= extent as i128,
                    Index,
                    "index {written} is out of range for axis {axis} of the shape {shape:?}"
                );
                Ok((from_start + past) as usize)
            };
            match pick {
                Pick::NewAxis => layout = layout.spliced(at, 0, 1),
                Pick::Index(index) => {
                    layout.narrow(at, place(index, 1)? - 1, 1, 1);
                    layout.shape.remove(at);
                    layout.strides.remove(at);
                }
                Pick::Range { start, end } => {
                    let start = place(start, 0)?;
                    // The bound is the end as it was written, but counted from the start.
                    let (end, bound) = match end {
                        End::Before(end) => place(end, 0).map(|end| (end, end))?,
                        End::At(last) => place(last, 1).map(|end| (end, end - 1))?,
                        End::Open => (extent, extent),
                    };
                    // Going down, an exclusive end leaves its bound out, and an inclusive one keeps it.
                    ensure!(
                        step > 0 || start <= bound,
                        Index,
                        "the range along axis {axis} goes down from {start} to {bound}, but a range is written from its \
                         lower bound whatever the step: use `{}..{};{step}`",
                        bound + usize::from(end == bound),
                        extent.min(start + 1)
                    );
                    let count = end.saturating_sub(start).div_ceil(step.unsigned_abs());
                    layout.narrow(
                        at,
                        if step > 0 { start } else { end.saturating_sub(1) },
                        count,
                        step,
                    );
                }
            }
            axis += usize::from(pick != Pick::NewAxis);
            at += usize::from(!matches!(pick, Pick::Index(_)));
        }
        check_shape(&layout.shape)?;
        Ok(layout)
    }
}
