//! Moves a kernel's stores to the points of a primitive that they read, so that they can be its epilogue.

use crate::Order;
use crate::layout::{Dims, Layout};
use crate::term::{Consumer, Epilogue, Leaf, Points, Term, in_order, view_all};
use std::cmp::Reverse;

/// Stores at the points of a shape, moved so that one of their leaves reads in place, if its primitive allows that.
pub(super) fn moved_to(leaf: &Leaf, shape: &[usize], stores: &[Term]) -> Option<Consumer> {
    let primitive = leaf.source.primitive().filter(|_| leaf.picked.shape().is_empty())?;
    if primitive.epilogue() == Epilogue::Broadcast {
        return reshaped_to(leaf, &primitive.domain(), shape, stores);
    }
    // The kernel has each result at only one point.
    let mut others = in_order(stores).filter_map(Term::leaf);
    let is_read_alike = |other: &Leaf| {
        !other.is_of(&leaf.source)
            || (other.picked.shape().is_empty()
                && other.shape == leaf.shape
                && other.layout == leaf.layout)
    };
    let order = order_of(leaf, shape).filter(|_| others.all(is_read_alike))?;
    let reshaped = |to: &[usize]| {
        view_all(stores, |layout| layout.broadcast(shape)?.permuted(&order)?.reshaped(to)).ok()
    };
    if let Some(stores) = reshaped(&leaf.shape) {
        return Some(Consumer { stores, points: Points::OfResults });
    }
    let turned = Dims::from_iter(order.iter().map(|&axis| shape[axis]));
    let pieces =
        split_to_match(&leaf.shape, &turned).filter(|_| primitive.epilogue() == Epilogue::Split)?;
    let stores = reshaped(&Dims::from_iter(pieces.iter().flatten().copied()))?;
    Some(Consumer { stores, points: Points::Split(pieces) })
}

/// Stores under the shape of a primitive's results or of its domain, if they have as many points as that and the leaf then
/// reads in place.
fn reshaped_to(
    leaf: &Leaf,
    domain: &[usize],
    shape: &[usize],
    stores: &[Term],
) -> Option<Consumer> {
    let len = |shape: &[usize]| shape.iter().product::<usize>();
    let mut choices =
        [(&leaf.shape[..], Points::OfResults), (domain, Points::OfDomain)].into_iter();
    let (own, points) = choices.find(|(own, _)| len(own) == len(shape))?;
    if shape == own {
        return leaf.is_in_place(own).then(|| Consumer { stores: stores.into(), points });
    }
    let moved = |layout: &Layout| layout.broadcast(shape)?.reshaped(own);
    Leaf { layout: moved(&leaf.layout).ok()?, ..leaf.clone() }.is_in_place(own).then_some(())?;
    Some(Consumer { stores: view_all(stores, moved).ok()?, points })
}

/// The order of a shape's axes in which its points read those of a leaf's source one after another, if there is one.
fn order_of(leaf: &Leaf, shape: &[usize]) -> Option<Dims> {
    let layout = leaf.layout.broadcast(shape).ok()?;
    let mut order: Dims = (0..shape.len()).collect();
    order.sort_by_key(|&axis| Reverse(layout.strides()[axis]));
    let is_whole =
        layout.len() == leaf.source_len() && layout.permuted(&order).ok()?.is_contiguous(Order::C);
    is_whole.then_some(order)
}

/// The pieces to split each axis of a shape into, so that every axis of another shape, which has as many points, is a run of whole
/// pieces too. There are none if the two cut the points at places that do not divide each other.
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
