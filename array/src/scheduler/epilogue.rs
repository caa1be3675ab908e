//! Moves a kernel's stores to the points of a primitive that they read, so that they can be its epilogue.

use crate::layout::{Dims, Layout};
use crate::term::{Epilogue, Leaf, Points, Term, Terms, in_order, rewrite, view_all};
use crate::{Error, Order, Result};
use cluda_kernels::ir::Type;
use std::cmp::Reverse;

/// Stores at the points of a shape, moved so that one of their leaves reads in place, if its primitive allows that.
pub(super) fn moved_to(leaf: &Leaf, shape: &[usize], stores: &[Term]) -> Option<(Terms, Points)> {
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
    let turned = |layout: &Layout| layout.broadcast(shape)?.permuted(&order);
    let moved = match view_all(stores, |layout| turned(layout)?.reshaped(&leaf.shape)) {
        Err(_) if primitive.epilogue() == Epilogue::Indexed => {
            by_coordinates(stores, turned, &leaf.shape)
        }
        moved => moved,
    };
    Some((moved.ok()?, Points::OfResults))
}

/// Stores under the shape of a primitive's results or of its domain, if they have as many points as that and the leaf then
/// reads in place.
fn reshaped_to(
    leaf: &Leaf,
    domain: &[usize],
    shape: &[usize],
    stores: &[Term],
) -> Option<(Terms, Points)> {
    let len = |shape: &[usize]| shape.iter().product::<usize>();
    let mut choices =
        [(&leaf.shape[..], Points::OfResults), (domain, Points::OfDomain)].into_iter();
    let (own, points) = choices.find(|(own, _)| len(own) == len(shape))?;
    if shape == own {
        return leaf.is_in_place(own).then(|| (stores.into(), points));
    }
    let moved = |layout: &Layout| layout.broadcast(shape)?.reshaped(own);
    Leaf { layout: moved(&leaf.layout).ok()?, ..leaf.clone() }.is_in_place(own).then_some(())?;
    Some((view_all(stores, moved).ok()?, points))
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

/// Stores whose `turned` layouts are taken in row-major order at the points of another shape. One that has no strides there is
/// gathered or scattered, by the coordinates that each point had.
fn by_coordinates(
    stores: &[Term],
    turned: impl Fn(&Layout) -> Result<Layout>,
    shape: &[usize],
) -> Result<Terms> {
    let old = turned(&Layout::default())?;
    let ty = if u32::try_from(old.len()).is_ok() { Type::U32 } else { Type::U64 };
    let mut coordinates = vec![Term::flat_index(shape, 0)?.cast(ty)];
    for &extent in old.shape()[1..].iter().rev() {
        let slower = coordinates.remove(0);
        let [quotient, remainder] =
            if extent > 1 { slower.div_rem(extent) } else { [slower, Term::zero(ty)] };
        coordinates.splice(..0, [quotient, remainder]);
    }
    rewrite(stores, |term, args| {
        let Some(layout) = term.layout() else { return Ok::<_, Error>(term.with_args(args)) };
        let layout = turned(layout)?;
        let (view, indices) = match layout.reshaped(shape) {
            Ok(strided) => (strided.split_axes(0), &[][..]),
            Err(_) => (layout.split_axes(coordinates.len()), &coordinates[..]),
        };
        // SAFETY: either view has the layout's own offsets, and each point has the coordinates of a different one.
        Ok(unsafe { term.picked(args, view, indices, layout.reach()) })
    })
}
