//! Merge sorts of rows: in one launch if a row fits in local memory, or on a CPU at any length. Each `try_` function
//! returns false, and adds no step, if its sort does not suit the rows.
//!
//! Keys are unsigned integers that have the wanted order, listed from the most significant on. The sorts are stable.
//! There must be at least one point, and the terms must fit in one kernel.

use super::domain::{Domain, Rows};
use crate::Result;
use crate::scheduler::assign;
use crate::term::{Builder, Term, Terms, View};
use cluda_kernels::engines::merge::{
    Direction, ENTRY, INDEX, KEY, MergeScheme, MergeVectors, PICKED, RANK, RANKS, SCRATCH, SORTED,
    SortRows, VALUE,
};
use cluda_kernels::ir::{Family, Function, OUTPUT, Root, Type};
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::slice::from_ref;

/// Sorts rows in local memory. Each of `writes` is a destination, and the value that goes there in the order of the keys.
///
/// The destinations have the rows' shape, but may all be shorter along the axis. If they are not, they may be what the
/// keys and the values are loaded from.
pub(crate) fn try_sort_rows(
    builder: &Builder<'_>,
    rows: Rows<'_>,
    keys: &[Term],
    writes: &[(&View, Term)],
) -> Result<bool> {
    let RankedOutput { kept, output } = output_by_rank(rows, writes);
    let in_place =
        kept == rows.row_len() && writes.iter().any(|(_, value)| is_overwritten(value, writes));
    let request = SortRows { axes: AxisSet::only(rows.axis), kept, in_place };
    let roots = [(&ENTRY, &entry(keys)[..]), (&OUTPUT, &output)];
    // SAFETY: terms stay within their memory, and a point is read before its place is written.
    Ok(unsafe { builder.launch(rows.shape, request, &roots) }.is_none())
}

/// Like [`try_sort_rows`], by a CPU's vectorised merge sort. Values that the sort would overwrite are copied first.
pub(crate) fn try_merge_entries(
    builder: &Builder<'_>,
    rows: Rows<'_>,
    keys: &[Term],
    writes: &[(&View, Term)],
) -> Result<bool> {
    let entry = entry(keys);
    let Some(scheme) =
        MergeScheme::of_entries(rows.count(), rows.row_len(), entry.len(), builder.target())
    else {
        return Ok(false);
    };
    let mut copied = writes.to_vec();
    for (_, value) in copied.iter_mut().filter(|(_, value)| is_overwritten(value, writes)) {
        let copy = builder.temporary(value.ty(), rows.shape)?;
        assign(builder, &[&copy], &[std::mem::replace(value, Term::load(&copy))])?;
    }
    merge(builder, rows, scheme, (&ENTRY, &entry), &copied, Direction::Ascending).map(|()| true)
}

/// Sorts numbers with no payload, on a CPU. Unlike a key, a number keeps its own type and its own order.
pub(crate) fn try_merge_keys(
    builder: &Builder<'_>,
    rows: Rows<'_>,
    number: &Term,
    direction: Direction,
    to: &View,
) -> Result<bool> {
    let ty = match (number.ty().family(), number.ty().size()) {
        // Widening would change the bits of a NaN.
        (Family::Half, _) => return Ok(false),
        (_, ..4) => Type::I32,
        _ => number.ty(),
    };
    let Some(scheme) = MergeScheme::of_keys(rows.count(), rows.row_len(), ty, builder.target())
    else {
        return Ok(false);
    };
    let (key, writes) = ([number.clone().cast(ty)], [(to, Term::state_field(&SORTED, 0, ty))]);
    merge(builder, rows, scheme, (&KEY, &key), &writes, direction).map(|()| true)
}

/// Adds the passes of a CPU's sort. The values read none of the destinations.
fn merge(
    builder: &Builder<'_>,
    rows: Rows<'_>,
    scheme: MergeScheme,
    input: (&'static Root, &[Term]),
    writes: &[(&View, Term)],
    direction: Direction,
) -> Result<()> {
    let RankedOutput { kept, output } = output_by_rank(rows, writes);
    let scratch = builder.temporary(scheme.word(), &[scheme.scratch_words()])?;
    // SAFETY: it has the size that the scheme asks for.
    let scratch = [unsafe { Term::address(scratch.memory(), scheme.word(), Term::index(0), true) }];
    let roots = [input, (&SCRATCH, &scratch), (&OUTPUT, &output)];
    for pass in scheme.passes() {
        // SAFETY: terms stay within their memory, and a row's keys are all read before any of its places is written.
        unsafe {
            builder.launch(
                rows.shape,
                MergeVectors { scheme, pass, axis: rows.axis, kept, direction },
                &roots,
            )
        };
    }
    Ok(())
}

/// The output of a sort, which runs for each [`RANK`] that is kept.
struct RankedOutput {
    /// How many of a row's first ranks the destinations have.
    kept: usize,
    /// The effects that write the values of one rank.
    output: Terms,
}

fn output_by_rank(Rows { shape, axis }: Rows<'_>, writes: &[(&View, Term)]) -> RankedOutput {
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
    RankedOutput { kept, output: writes.iter().map(write).collect() }
}

fn is_overwritten(value: &Term, writes: &[(&View, Term)]) -> bool {
    writes.iter().any(|(to, _)| value.reads(to.memory()))
}

/// Sorts each row by `key`, picks the `value` of each of some ranks, and runs the stores that `output` makes of those
/// values. The stores' layouts have one point along the domain's axes.
pub(crate) fn try_pick(
    domain: Domain<'_>,
    key: &Term,
    value: &Term,
    ranks: &[usize],
    output: impl FnOnce(&[Term]) -> Terms,
) -> Result<bool> {
    assert!(ranks.iter().all(|&rank| rank < domain.row_len()));
    let ranks: Terms = ranks.iter().map(|&rank| Term::index(rank as isize)).collect();
    let output = output(&Term::state(&PICKED, &vec![value.clone(); ranks.len()]));
    let entry = entry(from_ref(key));
    let roots =
        [(&ENTRY, &entry[..]), (&RANKS, &ranks), (&VALUE, from_ref(value)), (&OUTPUT, &output)];
    let request = SortRows { axes: domain.axes, kept: domain.row_len(), in_place: false };
    // SAFETY: terms stay within their memory, the ranks within a row, and each row stores to elements of its own.
    Ok(unsafe { domain.builder.launch(domain.shape, request, &roots) }.is_none())
}

/// The fields of an [`ENTRY`]: the keys and then the index. A last key of 32 bits shares a field with the index, so
/// that one comparison covers both.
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
