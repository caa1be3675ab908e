//! How reductions and scans name their axes.

use super::{Dims, check_axis, few};
use crate::Result;
use crate::error::ensure;
use cluda_kernels::plan::AxisSet;
use std::ops::RangeFull;

/// The axes of a reduction or a transform: one, as `1`; several, as `[0, 2]`; or all, as `..`.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let m = Array::full(&device, [2, 3, 4], 1)?;
/// assert_eq!(m.sum_axis([0, 2])?.to_vec()?, [8, 8, 8]);
/// assert_eq!(m.sum_axis(Axes::keep(1))?.shape(), [2, 1, 4]);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axes {
    /// None for all.
    list: Option<Dims>,
    kept: bool,
}

impl Axes {
    /// The same axes, left in the result with length 1 so that it broadcasts against the input.
    pub fn keep(axes: impl Into<Self>) -> Self {
        Self { kept: true, ..axes.into() }
    }

    /// The axes of `shape` that are meant, in the order in which they were named.
    pub(crate) fn listed(&self, shape: &[usize]) -> Result<Dims> {
        self.resolve(shape)?;
        Ok(self.list.clone().unwrap_or_else(|| (0..shape.len()).collect()))
    }

    /// The axes of `shape` that are meant, as a set, and the shape of a reduction along them.
    pub(crate) fn resolve(&self, shape: &[usize]) -> Result<(AxisSet, Dims)> {
        let mut set =
            if self.list.is_none() { AxisSet::all(shape.len()) } else { AxisSet::default() };
        for &axis in self.list.iter().flatten() {
            check_axis(axis, shape)?;
            ensure!(!set.contains(axis), Index, "axis {axis} is named twice");
            set = set.with(axis);
        }
        let left = |(axis, &extent)| {
            if set.contains(axis) { self.kept.then_some(1) } else { Some(extent) }
        };
        Ok((set, few(shape.iter().enumerate().filter_map(left))))
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self { list: None, kept: false }
    }
}

impl From<&[usize]> for Axes {
    fn from(axes: &[usize]) -> Self {
        Self { list: Some(axes.into()), kept: false }
    }
}

impl<const N: usize> From<[usize; N]> for Axes {
    fn from(axes: [usize; N]) -> Self {
        axes[..].into()
    }
}

impl From<usize> for Axes {
    fn from(axis: usize) -> Self {
        [axis].into()
    }
}

/// The axis of a scan, and how to go along it. A plain number means forwards and inclusive.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[3, 1, 4])?;
/// assert_eq!(x.cumsum(0)?.to_vec()?, [3, 4, 8]);
/// assert_eq!(x.cumsum(Along::axis(0).exclusive())?.to_vec()?, [0, 3, 4]);
/// assert_eq!(x.cumsum(Along::axis(0).backwards())?.to_vec()?, [8, 5, 4]);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    pub(crate) axis: usize,
    pub(crate) exclusive: bool,
    pub(crate) backwards: bool,
}

impl Along {
    /// Forwards along an axis, with each result including its own element.
    pub fn axis(axis: usize) -> Self {
        Self { axis, exclusive: false, backwards: false }
    }

    /// Leaves each element out of its own result. The first result is then the operator's neutral
    /// element: 0 for a sum, 1 for a product, the lowest value for a maximum.
    #[must_use]
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    /// Starts from the last element.
    #[must_use]
    pub fn backwards(self) -> Self {
        Self { backwards: true, ..self }
    }
}

impl From<usize> for Along {
    fn from(axis: usize) -> Self {
        Self::axis(axis)
    }
}
