//! What a planner is given: a graph, and the iteration space at whose points to run it.

use crate::ir::Graph;
use smallvec::SmallVec;

/// One dimension of the iteration space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The number of points along it, at least one.
    pub extent: i64,
    /// How far one step moves each stream, in elements.
    pub strides: SmallVec<[i64; 6]>,
}

/// Some of a job's axes, as a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxisSet(u64);

impl AxisSet {
    /// Every axis of a space of this rank.
    pub fn all(rank: usize) -> Self {
        Self((1 << rank) - 1)
    }

    /// One axis alone.
    pub fn only(axis: usize) -> Self {
        Self::default().with(axis)
    }

    /// This set and one more axis.
    pub fn with(self, axis: usize) -> Self {
        Self(self.0 | 1 << axis)
    }

    /// The number of points along these axes of a shape.
    pub fn points(self, shape: &[usize]) -> usize {
        let along = shape.iter().enumerate().filter(|&(axis, _)| self.contains(axis));
        along.map(|(_, extent)| extent).product()
    }

    /// A shape with one point along each of these axes.
    #[inline]
    pub fn collapsed(self, shape: &[usize]) -> SmallVec<[usize; 4]> {
        let mut kept = SmallVec::new();
        for (axis, &extent) in shape.iter().enumerate() {
            kept.push(if self.contains(axis) { 1 } else { extent });
        }
        kept
    }

    /// The order of all the axes that puts these after the rest.
    pub fn put_last<S: FromIterator<usize>>(self, rank: usize) -> S {
        let part = |wanted| (0..rank).filter(move |&axis| self.contains(axis) == wanted);
        part(false).chain(part(true)).collect()
    }

    /// The slowest axis in the set, if it has any.
    pub fn first(self) -> Option<usize> {
        (self.0 != 0).then(|| self.0.trailing_zeros() as usize)
    }

    /// Whether an axis is in the set.
    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }
}

/// A graph, and the points at which to run it.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// What to compute.
    pub graph: Graph,
    /// The dimensions, slowest first.
    pub axes: SmallVec<[Axis; 2]>,
    /// Each stream's offset at the first point.
    pub origins: SmallVec<[i64; 6]>,
    /// A bound on the magnitude of every offset and of every value of [`Type::Index`].
    ///
    /// [`Type::Index`]: crate::ir::Type::Index
    pub reach: u64,
}
