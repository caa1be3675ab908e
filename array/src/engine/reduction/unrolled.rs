//! Writes a reduction of short rows out, as a tree of its operator over each of a row's points.

use super::Reduction;
use crate::layout::Layout;
use crate::term::{Expansion, Kind, Term, Terms, in_order, rewrite, view_all};
use crate::{Error, Result};
use cluda_kernels::plan::Target;

/// The longest row that is written out. Each length is a kernel to compile.
const LONGEST: usize = 32;
/// The engine reads rows of some multiple of this as whole vectors. Written out, their points would all fall in a few sets of
/// a GPU's cache.
const ALIGNED_ROW_BYTES: usize = 64;

pub(super) fn expansion(reduction: &Reduction, state: &[Term], target: &Target) -> Expansion {
    if reduction.row_len() > LONGEST || reduction.is_overwritten {
        return Expansion::Impossible;
    }
    // With few points the launch is all that counts, and the engine's one kernel serves every length.
    let is_large = reduction.shape.iter().product::<usize>() >= target.launch_len() / 4;
    if is_large && !suits_engine(reduction, state) {
        Expansion::Preferred
    } else {
        Expansion::Possible
    }
}

/// Whether the engine is quicker, as it is at a simple operator along aligned rows. One of several fields takes rows twice as long.
fn suits_engine(reduction: &Reduction, state: &[Term]) -> bool {
    let row_len = reduction.row_len();
    let is_aligned = |load: &Term| {
        let layout = load.layout().expect("a load has a layout");
        let stride = |axis| layout.broadcast_stride(axis, reduction.shape.len());
        let has_neighbours = (0..reduction.shape.len()).any(|axis| {
            reduction.shape[axis] == row_len && reduction.axes.contains(axis) && stride(axis) == 1
        });
        has_neighbours
            && (row_len * load.ty().size()).is_multiple_of(ALIGNED_ROW_BYTES * state.len().min(2))
    };
    let mut loads = in_order(state).filter(|term| matches!(term.kind(), Kind::Load(..))).peekable();
    loads.peek().is_some() && loads.all(is_aligned)
}

pub(super) fn results(reduction: &Reduction, state: &[Term]) -> Result<Terms> {
    // What does not change along the row is shared by all its points.
    let state = view_all(state, |layout| Ok(layout.unbroadcast()))?;
    let mut states = (0..reduction.row_len())
        .map(|index| state_at(reduction, &state, index))
        .collect::<Result<Vec<_>>>()?;
    let operator = reduction.fold.operator(&state);
    while states.len() > 1 {
        let combine = |pair: &[Terms]| match pair {
            [left, right] => operator.apply(left, right),
            _ => pair[0].clone(),
        };
        states = states.chunks(2).map(combine).collect();
    }
    Ok(reduction.results_from(&states[0]))
}

/// The state of the point that has this index in each row.
fn state_at(
    Reduction { shape, axes, .. }: &Reduction,
    state: &[Term],
    index: usize,
) -> Result<Terms> {
    // Each operand is one stream for all the row's points, so that a kernel needs few parameters.
    let displace = |layout: &Layout| {
        let mut start = layout.broadcast(shape)?.unbroadcast();
        let (mut rest, mut by, mut moves) = (index, 0, false);
        for axis in (0..shape.len()).rev().filter(|&axis| axes.contains(axis)) {
            by += (rest % shape[axis]) as isize * start.strides()[axis];
            rest /= shape[axis];
            moves |= start.shape()[axis] > 1;
            start = start.narrowed(axis, 0, 1, 1);
        }
        Ok::<_, Error>(moves.then_some((start, by)))
    };
    rewrite(state, |term, args| {
        Ok(match term.layout().map(displace).transpose()?.flatten() {
            // SAFETY: that is the offset of one of the row's points.
            Some((start, by)) => unsafe { term.displaced(start, by) },
            None => term.with_args(args),
        })
    })
}
