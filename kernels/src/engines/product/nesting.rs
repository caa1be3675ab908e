//! Several of a job's axes, walked as one: a side of a product's result, or its depth.
//!
//! In each stream, the point at `index` has the offset `index * stride + Σ index / run * jump`, with one term in the sum for
//! each axis but the innermost. Attention's heads are nested so in an epilogue, and a convolution's windows in a factor.

use crate::plan::Axis;
use crate::plan::space::{AxisList, PerStream};
use smallvec::smallvec;

#[derive(Clone)]
pub(super) struct Nesting {
    /// All the points, with the strides of the innermost axis.
    pub(super) axis: Axis,
    /// From the innermost outwards.
    pub(super) jumps: Vec<Jump>,
}

/// What one step of an outer axis adds to the offsets, beyond all the steps of the axes within it.
#[derive(Clone)]
pub(super) struct Jump {
    /// The points from one such step to the next.
    pub(super) run: usize,
    pub(super) strides: PerStream,
}

impl Nesting {
    /// Some axes, from the outermost to the innermost, of a job that has so many streams. No axes make a single point.
    pub(super) fn of(axes: &[Axis], streams: usize) -> Self {
        let point = || Axis { extent: 1, strides: smallvec![0; streams] };
        let (mut axis, mut jumps) = (axes.last().cloned().unwrap_or_else(point), Vec::new());
        for pair in axes.windows(2).rev() {
            jumps.push(Jump { run: axis.extent as usize, strides: excess(&pair[0], &pair[1]) });
            axis.extent *= pair[0].extent;
        }
        Self { axis, jumps }
    }

    /// Removes some axes from a list, and nests them in the order of `numbers`.
    pub(super) fn take(axes: &mut AxisList, numbers: &[usize], streams: usize) -> Self {
        let taken = Vec::from_iter(numbers.iter().map(|&number| axes[number].clone()));
        let all = std::mem::take(axes).into_iter().enumerate();
        axes.extend(all.filter(|(number, _)| !numbers.contains(number)).map(|(_, axis)| axis));
        Self::of(&taken, streams)
    }

    /// The points between two jumps of some streams, if those have any.
    pub(super) fn run_of(&self, streams: &[usize]) -> Option<usize> {
        let moves = |jump: &&Jump| streams.iter().any(|&stream| jump.strides[stream] != 0);
        self.jumps.iter().find(moves).map(|jump| jump.run)
    }
}

/// How much further a step of an outer axis moves each stream than the whole of an inner one does.
pub(super) fn excess(outer: &Axis, inner: &Axis) -> PerStream {
    outer
        .strides
        .iter()
        .zip(&inner.strides)
        .map(|(outer, step)| outer - inner.extent * step)
        .collect()
}
