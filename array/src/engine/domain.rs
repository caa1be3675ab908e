//! The points of a fold, and the schedule that it is added to.

use crate::term::Builder;
use cluda_kernels::plan::AxisSet;

#[derive(Clone, Copy)]
pub(crate) struct Domain<'a> {
    pub(crate) builder: &'a Builder<'a>,
    pub(crate) shape: &'a [usize],
    /// The axes along which states are combined.
    pub(crate) axes: AxisSet,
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
