//! Sorts rows that fit on the chip, in one launch. Each function does nothing, and says so, if they do not.
//!
//! Keys are unsigned integers that have the wanted order, from the most significant on. Equal ones keep their order.
//! The domain has some points, and the terms fit in one kernel.

use super::domain::Domain;
use crate::Result;
use crate::term::{Builder, Term, Terms, View};
use cluda_kernels::engines::merge::{ENTRY, INDEX, PICKED, RANK, RANKS, SortRows, VALUE};
use cluda_kernels::ir::{Function, OUTPUT, Type};
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::slice::from_ref;

/// Writes values in the order of their keys along an axis, each to its destination.
///
/// The destinations have the shape, but may all be shorter along the axis. If they are not, they may be what the keys
/// and the values are loaded from.
pub(crate) fn try_sort_rows(
    builder: &Builder<'_>,
    (shape, axis): (&[usize], usize),
    keys: &[Term],
    writes: &[(&View, Term)],
) -> Result<bool> {
    let kept = writes[0].0.shape()[axis];
    let mut expected = shape.to_vec();
    expected[axis] = kept.clamp(1, shape[axis]);
    let write = |(to, value): &(&View, Term)| {
        assert_eq!(to.shape(), expected);
        let row_start = Term::position(to.layout().spliced(axis, 1, 1));
        let offset = row_start.stepped(&Term::variable(&RANK), to.layout().strides()[axis]);
        // SAFETY: each of a row's points has a rank of its own, and this runs only for those below `kept`.
        unsafe { Term::scatter(to.memory(), offset, value.clone().cast(to.ty()), None) }
    };
    let output: Terms = writes.iter().map(write).collect();
    let is_read = |(to, _): &(&View, Term)| {
        writes.iter().map(|(_, value)| value).any(|value| value.reads(to.memory()))
    };
    let in_place = kept == shape[axis] && writes.iter().any(is_read);
    let request = SortRows { axes: AxisSet::only(axis), kept, in_place };
    let roots = [(&ENTRY, &entry(keys)[..]), (&OUTPUT, &output)];
    // SAFETY: terms stay within their memory, and a point is read before its place is written.
    Ok(unsafe { builder.launch(shape, request, &roots) }.is_none())
}

/// Runs the stores that `output` makes of the values that would be at some places of each sorted row. Their layouts
/// have one point along the domain's axes.
pub(crate) fn try_pick(
    domain: Domain<'_>,
    [key, value]: [&Term; 2],
    places: &[usize],
    output: impl FnOnce(&[Term]) -> Terms,
) -> Result<bool> {
    assert!(places.iter().all(|&place| place < domain.row_len()));
    let ranks: Terms = places.iter().map(|&place| Term::index(place as isize)).collect();
    let output = output(&Term::state(&PICKED, &vec![value.clone(); places.len()]));
    let entry = entry(from_ref(key));
    let roots =
        [(&ENTRY, &entry[..]), (&RANKS, &ranks), (&VALUE, from_ref(value)), (&OUTPUT, &output)];
    let request = SortRows { axes: domain.axes, kept: domain.row_len(), in_place: false };
    // SAFETY: terms stay within their memory, the ranks within a row, and each row stores to elements of its own.
    Ok(unsafe { domain.builder.launch(domain.shape, request, &roots) }.is_none())
}

/// The keys and then the index. A last key of one word shares a field with it, so that they are compared at once.
fn entry(keys: &[Term]) -> Terms {
    let mut fields = Terms::from(keys);
    let index = Term::variable(&INDEX).cast(Type::U32);
    let last = match keys.last().filter(|key| key.ty() == Type::U32) {
        Some(key) => {
            fields.pop();
            Term::apply(Function::JoinWords, Type::U64, smallvec![index, key.clone()])
        }
        None => index,
    };
    fields.push(last);
    fields
}
