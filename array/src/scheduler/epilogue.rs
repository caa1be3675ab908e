//! Rewrites a kernel's stores so that they can run as a primitive's epilogue.
//!
//! An epilogue runs at the primitive's points, where the kernel has each result in a register. But
//! the stores were written at the points of their destination, and may read the result through a
//! view. So the view is undone, by applying its inverse to every other operand and to the
//! destination:
//!
//! ```text
//! y = transpose(matmul(a, b)) + c    becomes    transpose(y) = matmul(a, b) + transpose(c)
//! ```
//!
//! That works for permutations and reshapes, which read each result exactly once.

use crate::Order;
use crate::layout::{Dims, Layout};
use crate::term::{Consumer, Epilogue, Points, Proxy, Term, in_order, view_all};
use std::cmp::Reverse;

/// Moves `stores` from the points of `shape` to those of the primitive that `proxy` reads, so that
/// the proxy reads [in place](Proxy::is_in_place). Gives nothing if the primitive or the strides do
/// not allow that.
pub(super) fn as_epilogue_of(proxy: &Proxy, shape: &[usize], stores: &[Term]) -> Option<Consumer> {
    let primitive = proxy.source.primitive().filter(|_| !proxy.is_gather())?;
    if primitive.epilogue() == Epilogue::Broadcast {
        return as_broadcast_epilogue(proxy, &primitive.domain(), shape, stores);
    }
    // The epilogue has only the result at its own point, so every proxy of this primitive must read
    // that one.
    let mut others = in_order(stores).filter_map(Term::proxy);
    let is_read_alike = |other: &Proxy| {
        !other.is_of(&proxy.source)
            || (!other.is_gather() && other.shape == proxy.shape && other.layout == proxy.layout)
    };
    let order = reading_order(proxy, shape).filter(|_| others.all(is_read_alike))?;
    let reshaped = |to: &[usize]| {
        view_all(stores, |layout| layout.broadcast(shape)?.permuted(&order)?.reshaped(to)).ok()
    };
    if let Some(stores) = reshaped(&proxy.shape) {
        return Some(Consumer { stores, points: Points::OfResults });
    }
    // Some operand has no strides for the result's shape, but may have once the result's axes are
    // split.
    let permuted = Dims::from_iter(order.iter().map(|&axis| shape[axis]));
    let pieces = split_to_match(&proxy.shape, &permuted)
        .filter(|_| primitive.epilogue() == Epilogue::SplitAxes)?;
    let stores = reshaped(&Dims::from_iter(pieces.iter().flatten().copied()))?;
    Some(Consumer { stores, points: Points::SplitAxes(pieces) })
}

/// [`as_epilogue_of`] for a reduction or a scan, whose epilogue can run at the points of its
/// results or of its whole domain. The stores are reshaped to whichever has as many points as they
/// do.
fn as_broadcast_epilogue(
    proxy: &Proxy,
    domain: &[usize],
    shape: &[usize],
    stores: &[Term],
) -> Option<Consumer> {
    let len = |shape: &[usize]| shape.iter().product::<usize>();
    let mut choices =
        [(&proxy.shape[..], Points::OfResults), (domain, Points::OfDomain)].into_iter();
    let (target, points) = choices.find(|(target, _)| len(target) == len(shape))?;
    if shape == target {
        return proxy.is_in_place(target).then(|| Consumer { stores: stores.into(), points });
    }
    let moved = |layout: &Layout| layout.broadcast(shape)?.reshaped(target);
    Proxy { layout: moved(&proxy.layout).ok()?, ..proxy.clone() }
        .is_in_place(target)
        .then_some(())?;
    Some(Consumer { stores: view_all(stores, moved).ok()?, points })
}

/// The permutation of the axes of `shape` under which a proxy reads all of its source in row-major
/// order, if there is one.
fn reading_order(proxy: &Proxy, shape: &[usize]) -> Option<Dims> {
    let layout = proxy.layout.broadcast(shape).ok()?;
    let mut order: Dims = (0..shape.len()).collect();
    order.sort_by_key(|&axis| Reverse(layout.strides()[axis]));
    let is_whole =
        layout.len() == proxy.source_len() && layout.permuted(&order).ok()?.is_contiguous(Order::C);
    is_whole.then_some(order)
}

/// Splits each axis of `shape` into pieces, such that every axis of `other`, which has as many
/// points, is also a run of whole pieces. For `[6, 20]` and `[6, 4, 5]` that gives `[[6], [4, 5]]`.
///
/// Gives nothing if the shapes have no such common refinement, as `[2, 3]` and `[3, 2]` have not.
fn split_to_match(shape: &[usize], other: &[usize]) -> Option<Vec<Dims>> {
    let mut others = other.iter().copied().filter(|&extent| extent > 1);
    // What is left of the other shape's current axis.
    let mut left = 1;
    let split = |&(mut extent): &usize| {
        let mut pieces = Dims::new();
        while extent > 1 {
            left = if left == 1 { others.next()? } else { left };
            let piece = left.min(extent);
            left.max(extent).is_multiple_of(piece).then_some(())?;
            pieces.push(piece);
            (left, extent) = (left / piece, extent / piece);
        }
        Some(if pieces.is_empty() { Dims::from_slice(&[1]) } else { pieces })
    };
    shape.iter().map(split).collect()
}
