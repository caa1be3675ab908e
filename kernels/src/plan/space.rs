//! Loop ordering and coalescing: sorts a job's axes by their strides, and merges those that are contiguous in every
//! stream, so that a kernel divides as seldom as possible to find a point.

use super::job::{Axis, AxisSet, Job};
use crate::ir::Role;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A number for each stream of a graph.
pub(crate) type PerStream = SmallVec<[i64; 6]>;
pub(crate) type AxisList = SmallVec<[Axis; 2]>;

/// A job's axes in the order of its loops, slowest first. Each point of the outer axes is a *row*. An engine folds,
/// scans or sorts along the inner axes, and elementwise work vectorises along them.
#[derive(Clone, Debug)]
pub(crate) struct Space {
    pub(crate) outer: AxisList,
    pub(crate) inner: AxisList,
    pub(crate) origins: PerStream,
}

impl Job {
    /// The *leader*: the stream whose order in memory the loops should follow. It is the stream with the most bytes,
    /// and a written stream wins a tie.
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

    /// Reverses those of the `reversible` axes along which a stream has a negative stride, so that its packets can be vectors.
    pub(crate) fn make_strides_positive(
        &mut self,
        stream: usize,
        reversible: impl Fn(usize) -> bool,
    ) {
        let axes = self.axes.iter_mut().enumerate();
        for (_, axis) in
            axes.filter(|(number, axis)| reversible(*number) && axis.strides[stream] < 0)
        {
            axis.reverse(&mut self.origins);
        }
    }

    /// Divides the axes into outer and inner, sorts each part by the leader's strides, and merges what it can.
    ///
    /// The inner axes are sorted only if `traversal` is free. There is always at least one of them.
    pub(crate) fn space(
        &self,
        inner: AxisSet,
        traversal: Traversal,
        leader: Option<usize>,
    ) -> Space {
        self.space_with(inner, traversal, leader, AxisSet::default())
    }

    /// Like [`space`](Self::space), but the axes in `apart` are merged with no other.
    pub(crate) fn space_with(
        &self,
        inner: AxisSet,
        traversal: Traversal,
        leader: Option<usize>,
        apart: AxisSet,
    ) -> Space {
        let part = |wanted: bool, leader| {
            let axes = self.axes.iter().enumerate().filter(|(i, _)| inner.contains(*i) == wanted);
            simplify(axes.map(|(number, axis)| (axis, !apart.contains(number))), leader)
        };
        let outer = part(false, leader);
        let mut inner = part(true, leader.filter(|_| traversal == Traversal::Free));
        if inner.is_empty() {
            inner.push(Axis::unit(self.origins.len()));
        }
        Space { outer, inner, origins: self.origins.clone() }
    }
}

/// Whether the points of some axes may be visited in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Traversal {
    Free,
    RowMajor,
}

impl Axis {
    /// An axis of one point. Its strides are never used, and are those of contiguous operands so
    /// that a single element needs no kernel of its own.
    pub(crate) fn unit(streams: usize) -> Self {
        Self { extent: 1, strides: SmallVec::from_elem(1, streams) }
    }

    /// Reverses the axis, and moves each stream's origin to what was the last point.
    pub(crate) fn reverse(&mut self, origins: &mut [i64]) {
        for (origin, stride) in origins.iter_mut().zip(&mut self.strides) {
            *origin += (self.extent - 1) * *stride;
            *stride = -*stride;
        }
    }

    /// A key that sorts axes from a stream's fastest to its slowest: by the stride's magnitude, with a stride of 0 last.
    pub(crate) fn stride_order(&self, stream: usize) -> u64 {
        self.strides[stream].unsigned_abs().wrapping_sub(1)
    }
}

/// Drops axes of one point, sorts the rest by the leader's strides, and merges neighbours that are contiguous in every
/// stream. Each axis comes with whether it may be merged.
fn simplify<'a>(axes: impl Iterator<Item = (&'a Axis, bool)>, leader: Option<usize>) -> AxisList {
    let mut sorted: SmallVec<[_; 4]> = axes.filter(|(axis, _)| axis.extent != 1).collect();
    if let Some(leader) = leader {
        sorted.sort_by_key(|(axis, _)| Reverse(axis.stride_order(leader)));
    }
    let (mut merged, mut last_may_merge) = (AxisList::new(), false);
    for (axis, may_merge) in sorted {
        let continues = |slower: &Axis| {
            let mut pairs = slower.strides.iter().zip(&axis.strides);
            pairs.all(|(&slow, &fast)| fast.checked_mul(axis.extent) == Some(slow))
        };
        match merged.last_mut() {
            Some(slower) if last_may_merge && may_merge && continues(slower) => {
                *slower = Axis { extent: slower.extent * axis.extent, ..axis.clone() };
            }
            _ => merged.push(axis.clone()),
        }
        last_may_merge = may_merge;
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

    /// The same points, with an outer axis even for a single row, so that it needs no kernel of its own.
    pub(crate) fn with_outer_axis(mut self) -> Self {
        if self.outer.is_empty() {
            self.outer
                .push(Axis { extent: 1, strides: SmallVec::from_elem(0, self.origins.len()) });
        }
        self
    }

    /// Whether the leader's fastest axis is an outer one, as when the columns of a row-major matrix are summed.
    /// Work-items then coalesce their accesses by taking neighbouring rows, and not neighbouring points of one row.
    pub(crate) fn runs_across(&self, leader: Option<usize>) -> bool {
        let (Some(leader), Some(outer)) = (leader, self.outer.last()) else { return false };
        points(&self.inner) == 1
            || self.inner.iter().all(|axis| outer.stride_order(leader) < axis.stride_order(leader))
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
        assert_eq!(
            simplify(axes.iter().zip(std::iter::repeat(true)), Some(0))[..],
            [axis(12, &[1, 1])]
        );
    }

    #[test]
    fn axes_stay_apart_if_any_stream_needs_them() {
        let axes = [axis(3, &[4, 0]), axis(4, &[1, 1])];
        assert_eq!(simplify(axes.iter().zip(std::iter::repeat(true)), Some(0))[..], axes);
    }

    #[test]
    fn axes_keep_their_order_without_a_leader() {
        let axes = [axis(3, &[1]), axis(4, &[3])];
        assert_eq!(simplify(axes.iter().zip(std::iter::repeat(true)), None)[..], axes);
    }
}
