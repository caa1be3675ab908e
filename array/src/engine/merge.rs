//! Sorts rows by merging: in one launch if they fit on the chip, or on a CPU at any length. Each function does nothing,
//! and says so, if its sort does not suit the rows.
//!
//! Keys are unsigned integers that have the wanted order, from the most significant on. Equal ones keep their order.
//! The domain has some points, and the terms fit in one kernel.

use super::domain::Domain;
use crate::Result;
use crate::scheduler::assign;
use crate::term::{Builder, Term, Terms, View};
use cluda_kernels::engines::merge::{
    ENTRY, INDEX, KEY, MergeScheme, MergeVectors, PICKED, RANK, RANKS, SCRATCH, SORTED, SortRows,
    VALUE,
};
use cluda_kernels::ir::{Family, Function, OUTPUT, Root, Type};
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
    let (kept, output) = output_by_rank((shape, axis), writes);
    let in_place =
        kept == shape[axis] && writes.iter().any(|(_, value)| is_overwritten(value, writes));
    let request = SortRows { axes: AxisSet::only(axis), kept, in_place };
    let roots = [(&ENTRY, &entry(keys)[..]), (&OUTPUT, &output)];
    // SAFETY: terms stay within their memory, and a point is read before its place is written.
    Ok(unsafe { builder.launch(shape, request, &roots) }.is_none())
}

/// Does the work of [`try_sort_rows`] on a CPU.
pub(crate) fn try_merge_entries(
    builder: &Builder<'_>,
    (shape, axis): (&[usize], usize),
    keys: &[Term],
    writes: &[(&View, Term)],
) -> Result<bool> {
    let entry = entry(keys);
    let rows = shape.iter().product::<usize>() / shape[axis];
    let Some(scheme) = MergeScheme::of_entries(rows, shape[axis], entry.len(), builder.target())
    else {
        return Ok(false);
    };
    let mut copied = writes.to_vec();
    for (_, value) in copied.iter_mut().filter(|(_, value)| is_overwritten(value, writes)) {
        let copy = builder.temporary(value.ty(), shape)?;
        assign(builder, &[&copy], &[std::mem::replace(value, Term::load(&copy))])?;
    }
    merge(builder, (shape, axis), scheme, (&ENTRY, &entry), &copied, false).map(|()| true)
}

/// Sorts numbers that nothing moves with, on a CPU. Unlike a key, a number has its own type, and its own order.
pub(crate) fn try_merge_keys(
    builder: &Builder<'_>,
    (shape, axis): (&[usize], usize),
    (number, descending): (&Term, bool),
    to: &View,
) -> Result<bool> {
    let ty = match (number.ty().family(), number.ty().size()) {
        // Widening would change the bits of a NaN.
        (Family::Half, _) => return Ok(false),
        (_, ..4) => Type::I32,
        _ => number.ty(),
    };
    let rows = shape.iter().product::<usize>() / shape[axis];
    let Some(scheme) = MergeScheme::of_keys(rows, shape[axis], ty, builder.target()) else {
        return Ok(false);
    };
    let (key, writes) = ([number.clone().cast(ty)], [(to, Term::state_field(&SORTED, 0, ty))]);
    merge(builder, (shape, axis), scheme, (&KEY, &key), &writes, descending).map(|()| true)
}

/// Adds the passes of a CPU's sort. The values read none of the destinations.
fn merge(
    builder: &Builder<'_>,
    (shape, axis): (&[usize], usize),
    scheme: MergeScheme,
    input: (&'static Root, &[Term]),
    writes: &[(&View, Term)],
    descending: bool,
) -> Result<()> {
    let (kept, output) = output_by_rank((shape, axis), writes);
    let scratch = builder.temporary(scheme.word(), &[scheme.scratch_words()])?;
    // SAFETY: it has the size that the scheme asks for.
    let scratch = [unsafe { Term::address(scratch.memory(), scheme.word(), Term::index(0), true) }];
    let roots = [input, (&SCRATCH, &scratch), (&OUTPUT, &output)];
    for pass in scheme.passes() {
        // SAFETY: terms stay within their memory, and a row's keys are all read before any of its places is written.
        unsafe {
            builder.launch(shape, MergeVectors { scheme, pass, axis, kept, descending }, &roots)
        };
    }
    Ok(())
}

/// How many of a row's first ranks the destinations have, and the effects that write the values at one of those.
fn output_by_rank((shape, axis): (&[usize], usize), writes: &[(&View, Term)]) -> (usize, Terms) {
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
    (kept, writes.iter().map(write).collect())
}

fn is_overwritten(value: &Term, writes: &[(&View, Term)]) -> bool {
    writes.iter().any(|(to, _)| value.reads(to.memory()))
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
