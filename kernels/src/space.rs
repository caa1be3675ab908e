//! The points that a kernel visits, and their simplification before each launch.

use crate::graph::{Graph, Role};
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A number for each stream of a graph.
pub(crate) type PerStream = SmallVec<[i64; 6]>;
pub(crate) type Axes = SmallVec<[Axis; 2]>;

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

    /// This set and one more axis.
    pub fn with(self, axis: usize) -> Self {
        Self(self.0 | 1 << axis)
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
    /// [`Type::Index`]: crate::Type::Index
    pub reach: u64,
}

/// A job's axes in the order of its loops. An engine combines along the inner ones, or vectorises.
#[derive(Clone, Debug)]
pub(crate) struct Space {
    pub(crate) outer: Axes,
    pub(crate) inner: Axes,
    pub(crate) origins: PerStream,
}

impl Job {
    /// The stream whose order in memory the loops should follow: the one with the most bytes, and of
    /// equals one that is written.
    pub(crate) fn leader(&self) -> Option<usize> {
        let bytes = |index: usize| {
            let moving = self.axes.iter().filter(|axis| axis.strides[index] != 0);
            let elements: i64 = moving.map(|axis| axis.extent).product();
            elements.saturating_mul(self.graph.streams[index].ty.size() as i64)
        };
        (self.graph.streams.iter().enumerate())
            .filter(|(_, stream)| stream.role != Role::Position)
            .max_by_key(|&(index, stream)| {
                (bytes(index), stream.role == Role::Write, Reverse(index))
            })
            .map(|(index, _)| index)
    }

    /// Divides the axes into outer and inner, simplified for `leader`.
    ///
    /// The inner ones keep their order unless `order` frees them, and there is at least one.
    pub(crate) fn space(&self, inner: AxisSet, order: Order, leader: Option<usize>) -> Space {
        let part = |wanted: bool, leader| {
            let axes = self.axes.iter().enumerate().filter(|(i, _)| inner.contains(*i) == wanted);
            simplify(axes.map(|(_, axis)| axis), leader)
        };
        let (outer, mut inner) =
            (part(false, leader), part(true, leader.filter(|_| order == Order::Free)));
        if inner.is_empty() {
            inner.push(Axis::unit(self.origins.len()));
        }
        Space { outer, inner, origins: self.origins.clone() }
    }
}

/// Whether the points of some axes may be visited in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Free,
    RowMajor,
}

impl Axis {
    /// An axis of one point. Its strides are never used, and are those of contiguous operands so
    /// that a single element needs no kernel of its own.
    pub(crate) fn unit(streams: usize) -> Self {
        Self { extent: 1, strides: SmallVec::from_elem(1, streams) }
    }

    /// The distance between a stream's neighbours. A broadcast axis counts as the slowest.
    pub(crate) fn pace(&self, stream: usize) -> u64 {
        self.strides[stream].unsigned_abs().wrapping_sub(1)
    }
}

/// Drops axes of one point, sorts the rest by the leader's strides, and merges neighbours that
/// every stream walks as one.
fn simplify<'a>(axes: impl Iterator<Item = &'a Axis>, leader: Option<usize>) -> Axes {
    let mut sorted: SmallVec<[&Axis; 4]> = axes.filter(|axis| axis.extent != 1).collect();
    if let Some(leader) = leader {
        sorted.sort_by_key(|axis| Reverse(axis.pace(leader)));
    }
    let mut merged = Axes::new();
    for axis in sorted {
        let continues = |slower: &Axis| {
            let mut pairs = slower.strides.iter().zip(&axis.strides);
            pairs.all(|(&slow, &fast)| fast.checked_mul(axis.extent) == Some(slow))
        };
        match merged.last_mut() {
            Some(slower) if continues(slower) => {
                *slower = Axis { extent: slower.extent * axis.extent, ..axis.clone() };
            }
            _ => merged.push(axis.clone()),
        }
    }
    merged
}

/// The number of points of some axes.
pub(crate) fn points(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent as usize).product()
}

impl Space {
    pub(crate) fn axes(&self) -> impl Iterator<Item = &Axis> + Clone {
        self.outer.iter().chain(&self.inner)
    }

    pub(crate) fn rank(&self) -> usize {
        self.outer.len() + self.inner.len()
    }

    pub(crate) fn axis(&self, number: usize) -> &Axis {
        self.outer.get(number).unwrap_or_else(|| &self.inner[number - self.outer.len()])
    }

    /// Whether the leader's neighbours in memory lie along an outer axis.
    pub(crate) fn runs_across(&self, leader: Option<usize>) -> bool {
        let (Some(leader), Some(outer)) = (leader, self.outer.last()) else { return false };
        points(&self.inner) == 1
            || self.inner.iter().all(|axis| outer.pace(leader) < axis.pace(leader))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axis(extent: i64, strides: &[i64]) -> Axis {
        Axis { extent, strides: strides.into() }
    }

    #[test]
    fn fortran_order_operands_become_one_axis() {
        let axes = [axis(3, &[1, 1]), axis(1, &[7, 9]), axis(4, &[3, 3])];
        assert_eq!(simplify(axes.iter(), Some(0))[..], [axis(12, &[1, 1])]);
    }

    #[test]
    fn axes_stay_apart_if_any_stream_needs_them() {
        let axes = [axis(3, &[4, 0]), axis(4, &[1, 1])];
        assert_eq!(simplify(axes.iter(), Some(0))[..], axes);
    }

    #[test]
    fn axes_keep_their_order_without_a_leader() {
        let axes = [axis(3, &[1]), axis(4, &[3])];
        assert_eq!(simplify(axes.iter(), None)[..], axes);
    }
}
