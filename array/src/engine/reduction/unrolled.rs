//! Unrolls a reduction of short rows into elementwise terms: a tree of its operator over the points of a row.

use super::Reduction;
use crate::layout::Layout;
use crate::term::{Expansion, Kind, Term, Terms, in_order, rewrite, view_all};
use crate::{Error, Result};
use cluda_kernels::plan::{AxisSet, Target};

/// The longest row that is unrolled. Each length is a kernel to compile.
const LONGEST: usize = 32;
/// The `reduce` engine reads rows of a multiple of this many bytes as whole vectors. Unrolled, the loads of such rows
/// would all fall in a few sets of a GPU's cache.
const ALIGNED_ROW_BYTES: usize = 64;
/// The most operations to unroll for a reduction that could have a kernel of its own.
const MOST_NODES: usize = 360;
/// A GPU stages windows if they read each element at least this often.
const SHARED_OVERLAP: f64 = 1.9;
/// The same on a CPU, whose cache serves a few loads of each element as quickly.
const CPU_SHARED_OVERLAP: f64 = 16.0;

pub(super) fn expansion(reduction: &Reduction, state: &[Term], target: &Target) -> Expansion {
    if reduction.row_len() > LONGEST || reduction.is_overwritten {
        return Expansion::Impossible;
    }
    // With few points the launch is all that counts, and the engine's one kernel serves every length.
    let is_large = reduction.shape.iter().product::<usize>() >= target.launch_len() / 4;
    if is_large
        && is_small(reduction, state)
        && !suits_engine(reduction, state)
        && !suits_staging(reduction, state, target)
    {
        Expansion::Preferred
    } else {
        Expansion::Possible
    }
}

/// Whether the unrolled reduction leaves enough of a kernel's budget for an epilogue.
fn is_small(reduction: &Reduction, state: &[Term]) -> bool {
    let operator = reduction.fold.operator(state);
    let varying = |terms| {
        in_order(terms)
            .filter(|term| !matches!(term.kind(), Kind::Scalar(_) | Kind::StateField(..)))
            .count()
    };
    // A load becomes an index, a sum and a gather.
    let loads = in_order(state).filter(|term| term.layout().is_some()).count();
    reduction.row_len() * (varying(state) + 2 * loads + varying(&operator.combined)) <= MOST_NODES
}

/// Whether a staged tile is quicker than unrolling. It is where results share their inputs. On a GPU it is also quicker
/// where the unrolled loads would be of narrow elements, or would not coalesce.
fn suits_staging(reduction: &Reduction, state: &[Term], target: &Target) -> bool {
    let Reduction { shape, axes, .. } = reduction;
    let layouts =
        || in_order(state).filter_map(Term::layout).filter_map(|own| own.broadcast(shape).ok());
    let least_overlap = if target.stages_rows() { SHARED_OVERLAP } else { CPU_SHARED_OVERLAP };
    if layouts().any(|layout| layout.overlap() >= least_overlap) {
        return true;
    }
    let kept =
        Vec::from_iter((0..shape.len()).filter(|&axis| !axes.contains(axis) && shape[axis] > 1));
    let is_awkward = |load: &Term| {
        let Ok(layout) = load.layout().expect("a load has a layout").broadcast(shape) else {
            return false;
        };
        let stride = |axis: &usize| layout.strides()[*axis].unsigned_abs();
        let moving = kept.iter().filter(|axis| stride(axis) > 0);
        let is_large = layout.unbroadcast().len() * LONGEST >= layout.len();
        is_large
            && (load.ty().size() < 4
                || moving.clone().count() < kept.len()
                || !moving.rev().is_sorted_by_key(stride))
    };
    let is_gathered = in_order(state).any(|term| matches!(term.kind(), Kind::Gather(_)));
    let mut loads = in_order(state).filter(|term| matches!(term.kind(), Kind::Load(..)));
    target.stages_rows() && !is_gathered && loads.any(is_awkward)
}

/// Whether the `reduce` engine is quicker than unrolling, as it is along aligned rows. A state of several fields needs
/// rows twice as long for that.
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
        .map(|index| state_at((&reduction.shape, reduction.axes), &state, index))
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
pub(super) fn state_at(
    (shape, axes): (&[usize], AxisSet),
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
