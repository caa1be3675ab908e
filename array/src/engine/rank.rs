//! Rank sort, or sorting by counting: an item's index in the result is the number of items in its row that precede it,
//! which is a reduction over all pairs. The work is quadratic but fills the device, so it suits a few rows of some
//! thousands of items, to each of which a merge sort would give a single work-group.

use super::domain::{Domain, Rows};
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

/// Sorts the items of some rows, which are not empty. It writes each field that has a destination in `to`, and a
/// destination may be what the items are read from.
///
/// `keys` turns an item into unsigned integers that have the wanted order, from the most significant on. The terms fit
/// in one kernel.
pub(crate) fn sort_by_rank(
    builder: &Builder<'_>,
    Rows { shape, axis }: Rows<'_>,
    item: &mut [Term],
    keys: impl Fn(&[Term]) -> Terms,
    to: &[Option<&View>],
) -> Result<()> {
    materialise_fields(builder, shape, item, to)?;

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
    reduce(domain, &one, &Operator::of(Add, &one[0]), |index| {
        let write = |(to, row_start, value): (&View, Term, Term)| {
            let index = index[0].clone().into_index(to.layout().reach().max(shape[axis] as u64));
            let offset = row_start.stepped(&index, to.layout().strides()[axis]);
            // SAFETY: the order is total, so each item of a row has a place of its own within it.
            unsafe { Term::scatter(to.memory(), offset, value, None) }
        };
        writes.into_iter().map(write).collect()
    })
}

/// Materialises the fields that would be costly to compute for every pair, or that the sort overwrites.
fn materialise_fields(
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
