//! Sorts a few middling rows with the whole device, where merging would give each a single work-group. An item's place
//! is the number of those in its row that precede it, which is a reduction over all pairs.

use super::domain::Domain;
use super::reduce::reduce;
use crate::Result;
use crate::layout::{Dims, Layout};
use crate::scheduler::assign;
use crate::term::{Builder, Operator, Term, Terms, View, view_all};
use cluda_kernels::engines::merge::is_slower_than_ranking;
use cluda_kernels::ir::Function::{Add, And, Eq, Lt, Or};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;

/// More axes could need more parameters than a kernel has, since each key is read twice.
const MOST_AXES: usize = 4;

/// Whether this is the quickest way to sort rows along the domain's one axis.
pub(crate) fn suits_ranking(domain: Domain<'_>) -> bool {
    let len = domain.shape.iter().product();
    let target = domain.builder.target();
    domain.shape.len() <= MOST_AXES && is_slower_than_ranking(len, domain.row_len(), target)
}

/// Sorts the items at the points of a shape, of which there are some, along an axis. It writes each field
/// that has a destination to that, which may be what the items are read from.
///
/// `keys` turns an item into unsigned integers that have the wanted order, from the most significant on.
/// The terms fit in one kernel.
pub(crate) fn sort_by_rank(
    builder: &Builder<'_>,
    (shape, axis): (&[usize], usize),
    item: &mut [Term],
    keys: impl Fn(&[Term]) -> Terms,
    to: &[Option<&View>],
) -> Result<()> {
    stage(builder, shape, item, to)?;

    // Each point is paired with the others of its row, which lie along a new last axis.
    let rank = shape.len();
    let pairs: Dims = shape.iter().copied().chain([shape[axis]]).collect();
    let swapped: Dims = (0..axis).chain([rank]).chain(axis + 1..rank).chain([axis]).collect();
    let widened = |layout: &Layout| Ok(layout.broadcast(shape)?.spliced(rank, 0, 1));
    let own = view_all(item, widened)?;
    let other = view_all(&own, |layout| layout.permuted(&swapped))?;

    // Equal keys keep their order.
    let mut precedes =
        Term::coordinate(&pairs, rank)?.compare(Lt, &Term::coordinate(&pairs, axis)?);
    for (other, own) in keys(&other).iter().zip(&keys(&own)).rev() {
        precedes = other.compare(Lt, own).with(Or, &other.compare(Eq, own).with(And, &precedes));
    }

    let mut writes = Vec::new();
    for (to, value) in to.iter().zip(own).filter_map(|(to, value)| Some(((*to)?, value))) {
        let row_start = widened(to.layout())?.spliced(axis, 1, 1);
        writes.push((to, Term::position(row_start), value.cast(to.ty())));
    }
    let one = [precedes.cast(Type::U32)];
    let domain = Domain { builder, shape: &pairs, axes: AxisSet::only(rank) };
    reduce(domain, &one, &Operator::of(Add, &one[0]), |place| {
        let write = |(to, row_start, value): (&View, Term, Term)| {
            let place = place[0].clone().into_index(to.layout().reach().max(shape[axis] as u64));
            let offset = row_start.stepped(&place, to.layout().strides()[axis]);
            // SAFETY: the order is total, so each item of a row has a place of its own within it.
            unsafe { Term::scatter(to.memory(), offset, value, None) }
        };
        writes.into_iter().map(write).collect()
    })
}

/// Computes into memory the fields that are costly to read for every pair, or that the sort overwrites.
fn stage(
    builder: &Builder<'_>,
    shape: &[usize],
    item: &mut [Term],
    to: &[Option<&View>],
) -> Result<()> {
    let mut copies = Vec::new();
    let mut values = Terms::new();
    for field in item {
        if field.weight() > 2 || to.iter().flatten().any(|to| field.reads(to.memory())) {
            let copy = builder.temporary(field.ty(), shape)?;
            values.push(std::mem::replace(field, Term::load(&copy)));
            copies.push(copy);
        }
    }
    if copies.is_empty() { Ok(()) } else { assign(builder, &Vec::from_iter(&copies), &values) }
}
