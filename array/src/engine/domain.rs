//! The iteration spaces of folds, scans and sorts.

use crate::term::Builder;
use cluda_kernels::plan::AxisSet;

/// The points of a fold or a scan, and the schedule to which its steps are added.
#[derive(Clone, Copy)]
pub(crate) struct Domain<'a> {
    pub(crate) builder: &'a Builder<'a>,
    pub(crate) shape: &'a [usize],
    /// The axes along which states are combined.
    pub(crate) axes: AxisSet,
}

/// The points of a sort: a shape whose rows lie along one axis.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) shape: &'a [usize],
    pub(crate) axis: usize,
}

impl Rows<'_> {
    /// The number of points in a row.
    pub(crate) fn row_len(self) -> usize {
        self.shape[self.axis]
    }

    /// The number of rows, which must not be empty.
    pub(crate) fn count(self) -> usize {
        self.shape.iter().product::<usize>() / self.row_len()
    }
}

impl<'a> Domain<'a> {
    /// All the points of a shape, as one row.
    pub(crate) fn whole(builder: &'a Builder<'a>, shape: &'a [usize]) -> Self {
        Self { builder, shape, axes: AxisSet::all(shape.len()) }
    }

    /// The number of points that each result combines.
    pub(crate) fn row_len(&self) -> usize {
        self.axes.points(self.shape)
    }
}
