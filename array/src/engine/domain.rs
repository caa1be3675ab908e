//! Where a fold runs, and over which points.

use crate::Queue;
use cluda_kernels::plan::AxisSet;

#[derive(Clone, Copy)]
pub(crate) struct Domain<'a> {
    pub(crate) queue: &'a Queue,
    pub(crate) shape: &'a [usize],
    /// The axes along which states are combined.
    pub(crate) axes: AxisSet,
}

impl<'a> Domain<'a> {
    /// All the points of a shape, as one row.
    pub(crate) fn whole(queue: &'a Queue, shape: &'a [usize]) -> Self {
        Self { queue, shape, axes: AxisSet::all(shape.len()) }
    }

    /// The number of points that each result combines.
    pub(crate) fn row_len(&self) -> usize {
        self.axes.points(self.shape)
    }
}
