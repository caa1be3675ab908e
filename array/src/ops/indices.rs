//! Brings computed indices within their axis, for gathers and scatters.

use super::transfer::read;
use crate::engine::Domain;
use crate::error::{ensure, error};
use crate::layout::{Dims, broadcast_shapes, check_axis, check_shape};
use crate::term::{Formula, Operator, Storage, Term};
use crate::{Result, engine, scheduler};
use cluda_kernels::ir::Function::{ClampIndex, InRange, Maximum, Minimum, Modulo, Sub, WrapOnce};
use cluda_kernels::ir::{Family, Type};
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// What becomes of an index that is out of range.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// It has been checked, and if negative counts from the end.
    FromEnd,
    /// Its point is left out.
    Skip,
    Clamp,
    Wrap,
    /// It wraps, and is known to be less than one length out.
    WrapOnce,
    /// It is reflected, without repeating the end: `2 1 | 0 1 2 | 1 0`.
    Reflect,
    /// It is reflected, and repeats the end: `1 0 | 0 1 2 | 2 1`.
    Mirror,
}

/// How the axes of some indices relate to those of the array that they index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// As in `take`: the indices' axes replace the indexed axis.
    Replacing,
    /// As in `take_along`: the indices have the array's axes, and broadcast with it along all but the indexed one.
    Along,
}

/// Indices that stand in for one axis of a shape.
pub(super) struct Resolved {
    /// Always within the axis, unless that is empty.
    pub(super) index: Term,
    /// Under [`Rule::Skip`], whether the index was within the axis before it was clamped.
    pub(super) in_range: Option<Term>,
    /// The shape with the indices' axes in place of the indexed one. The terms broadcast to it.
    pub(super) shape: Dims,
}

impl Resolved {
    pub(super) fn new(
        (indices, placement): (&Formula, Placement),
        axis: usize,
        of: &[usize],
        rule: Rule,
    ) -> Result<Self> {
        check_axis(axis, of)?;
        let (shape, placed) = match placement {
            Placement::Replacing => replacing(indices, axis, of)?,
            Placement::Along => (shape_along(&indices.shape, axis, of)?, indices.term.clone()),
        };

        // Compare in a type that holds both the index and the length.
        let is_signed = placed.ty().family() == Family::Signed;
        let reach = if matches!(rule, Rule::Reflect | Rule::Mirror) { 2 } else { 1 } * of[axis];
        let is_small = placed.ty().size() <= 4 && i32::try_from(reach).is_ok();
        let ty = match (placed.ty(), is_small, is_signed) {
            (Type::Index, ..) => Type::Index,
            (_, true, true) => Type::I32,
            (_, true, false) => Type::U32,
            (_, false, true) => Type::I64,
            (_, false, false) => Type::U64,
        };
        let (index, len) = (placed.cast(ty), Term::whole(ty, of[axis]));
        let in_range = (rule == Rule::Skip).then(|| index.compare(InRange, &len));
        let reflected = |period: usize, far_end: usize| {
            let phase = index.with(Modulo, &Term::whole(ty, period.max(1)));
            phase.with(Minimum, &Term::whole(ty, far_end).with(Sub, &phase))
        };
        let index = match rule {
            Rule::FromEnd if is_signed => index.with(WrapOnce, &len).with(ClampIndex, &len),
            Rule::FromEnd | Rule::Skip | Rule::Clamp => index.with(ClampIndex, &len),
            Rule::Wrap => index.with(Modulo, &len),
            Rule::WrapOnce => index.with(WrapOnce, &len),
            Rule::Reflect => reflected(reach.saturating_sub(2), reach.saturating_sub(2)),
            Rule::Mirror => reflected(reach, reach.saturating_sub(1)),
        };
        Ok(Self { index, in_range, shape })
    }
}

/// Checked indices for each of some adjacent axes, from `first_axis` on. They have one shape, whose axes replace those axes.
pub(super) fn resolve_adjacent(
    indices: &[Formula],
    first_axis: usize,
    of: &[usize],
) -> Result<Vec<Resolved>> {
    ensure!(!indices.is_empty(), Invalid, "indexing needs an array of indices");
    check_axis(first_axis + indices.len() - 1, of)?;
    let (before, rest) = of.split_at(first_axis);
    let (indexed, after) = rest.split_at(indices.len());
    let resolve = |(own, &len): (&Formula, &usize)| {
        let shapes = [&own.shape, &indices[0].shape];
        ensure!(shapes[0] == shapes[1], Shape, "indices need one shape, not {shapes:?}");
        let of = [before, &[len], after].concat();
        let at = Resolved::new((own, Placement::Replacing), first_axis, &of, Rule::FromEnd)?;
        ensure!(len > 0 || at.shape.contains(&0), Index, "cannot index an axis that is empty");
        Ok(at)
    };
    indices.iter().zip(indexed).map(resolve).collect()
}

/// The shape in which the indices' axes replace one, and the indices at its points.
fn replacing(indices: &Formula, axis: usize, of: &[usize]) -> Result<(Dims, Term)> {
    let shape: Dims = [&of[..axis], &indices.shape, &of[axis + 1..]].concat().into();
    check_shape(&shape)?;
    let rank = indices.shape.len();
    let placed = match of.len() - 1 - axis {
        0 => indices.term.clone(),
        after => indices.clone().viewed(|layout| Ok(layout.spliced(rank, 0, after)))?.term,
    };
    Ok((shape, placed))
}

fn shape_along(indices: &[usize], axis: usize, of: &[usize]) -> Result<Dims> {
    let rows: Dims = AxisSet::only(axis).collapsed(of);
    broadcast_shapes(&rows, indices).ok().filter(|_| indices.len() == of.len()).ok_or_else(|| {
        error!(
            Shape,
            "indices along axis {axis} of {of:?} need the same other axes, not the shape {indices:?}"
        )
    })
}

/// Checks that every index is within an axis, counting negative ones from its end. This waits.
pub(super) fn check_range(indices: &Formula, axis: usize, shape: &[usize]) -> Result<()> {
    check_axis(axis, shape)?;
    let indices = indices.clone().outside_closures()?;
    if indices.shape.contains(&0) {
        return Ok(());
    }
    let len = shape[axis] as i128;
    for index in extremes(&indices)? {
        ensure!(
            (-len..len).contains(&index),
            Index,
            "index {index} is out of range for axis {axis} of the shape {shape:?}"
        );
    }
    Ok(())
}

/// The least and the greatest of one or more integers, found in one pass. This waits.
pub(crate) fn extremes(values: &Formula) -> Result<[i128; 2]> {
    let is_signed = values.ty().family() == Family::Signed;
    let wide = if is_signed { Type::I64 } else { Type::U64 };
    let both = Storage::uninit(values.own_queue()?, Type::U64, &[2])?;
    scheduler::run(both.queue(), |builder| {
        let value = scheduler::fit(builder, &values.shape, std::slice::from_ref(&values.term), 2)?;
        let state = [value[0].clone(), value[0].clone()];
        let operator = Operator::commutative(&state, |a, b| {
            smallvec![a[0].with(Minimum, &b[0]), a[1].with(Maximum, &b[1])]
        });
        engine::reduce(Domain::whole(builder, &values.shape), &state, &operator, |total| {
            let slot =
                |at| both.with_layout(both.layout().clone().narrowed(0, at, 1, 1).squeezed());
            (0..2)
                .map(|at| Term::store(&slot(at), total[at].clone().cast(wide).cast(Type::U64)))
                .collect()
        })
    })?;
    let value = |bits: u64| if is_signed { i128::from(bits as i64) } else { bits.into() };
    Ok(read(&both)?.map(value))
}
