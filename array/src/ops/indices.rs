//! Brings computed indices within their axis, for gathers and scatters.

use super::transfer::read;
use crate::engine::Domain;
use crate::error::ensure;
use crate::layout::{Dims, check_axis, check_shape};
use crate::term::{Formula, Operator, Storage, Term};
use crate::{Result, engine};
use cluda_kernels::ir::Function::{ClampIndex, InRange, Maximum, Minimum, Modulo, WrapOnce};
use cluda_kernels::ir::{Family, Type};
use smallvec::smallvec;

/// What becomes of an index that is out of range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// It has been checked, and if negative counts from the end.
    FromEnd,
    /// Its point is left out.
    Skip,
    Clamp,
    Wrap,
    /// It wraps, and is known to be less than one length out.
    WrapOnce,
}

/// Indices that stand in for one axis of a shape.
pub(super) struct Resolved {
    /// Always within the axis, unless that is empty.
    pub(super) index: Term,
    /// Whether it was so to begin with, under [`Rule::Skip`].
    pub(super) in_range: Option<Term>,
    /// The shape with the indices' axes in that one's place. The terms broadcast to it.
    pub(super) shape: Dims,
}

impl Resolved {
    pub(super) fn new(indices: &Formula, axis: usize, of: &[usize], rule: Rule) -> Result<Self> {
        check_axis(axis, of)?;
        let shape: Dims = [&of[..axis], &indices.shape, &of[axis + 1..]].concat().into();
        check_shape(&shape)?;
        let rank = indices.shape.len();
        let after = of.len() - 1 - axis;
        let placed = match after {
            0 => indices.term.clone(),
            _ => indices.clone().viewed(|layout| Ok(layout.spliced(rank, 0, after)))?.term,
        };

        // Compare in a type that holds both the index and the length.
        let is_signed = placed.ty().family() == Family::Signed;
        let is_small = placed.ty().size() <= 4 && i32::try_from(of[axis]).is_ok();
        let (index, len) = match (placed.ty(), is_small, is_signed) {
            (Type::Index, ..) => (placed, Term::index(of[axis] as isize)),
            (_, true, true) => (placed.cast(Type::I32), Term::scalar(of[axis] as i32)),
            (_, true, false) => (placed.cast(Type::U32), Term::scalar(of[axis] as u32)),
            (_, false, true) => (placed.cast(Type::I64), Term::scalar(of[axis] as i64)),
            (_, false, false) => (placed.cast(Type::U64), Term::scalar(of[axis] as u64)),
        };
        let in_range = (rule == Rule::Skip).then(|| index.compare(InRange, &len));
        let index = match rule {
            Rule::FromEnd if is_signed => index.with(WrapOnce, &len).with(ClampIndex, &len),
            Rule::FromEnd | Rule::Skip | Rule::Clamp => index.with(ClampIndex, &len),
            Rule::Wrap => index.with(Modulo, &len),
            Rule::WrapOnce => index.with(WrapOnce, &len),
        };
        Ok(Self { index, in_range, shape })
    }
}

/// Waits to see that every index is within an axis, counting negative ones from its end.
pub(super) fn check_range(indices: &Formula, axis: usize, shape: &[usize]) -> Result<()> {
    check_axis(axis, shape)?;
    let indices = indices.clone().outside_closures()?;
    if indices.shape.contains(&0) {
        return Ok(());
    }
    let is_signed = indices.term.ty().family() == Family::Signed;
    let domain = Domain::whole(indices.own_queue()?, &indices.shape);
    let wide = if is_signed { Type::I64 } else { Type::U64 };
    let len = shape[axis] as i128;
    for bits in extremes(domain, indices.term.clone(), wide)? {
        let index = if is_signed { i128::from(bits as i64) } else { bits.into() };
        ensure!(
            (-len..len).contains(&index),
            Index,
            "index {index} is out of range for axis {axis} of the shape {shape:?}"
        );
    }
    Ok(())
}

/// The bits of the least and the greatest value as a 64-bit type, found in one pass.
fn extremes(domain: Domain<'_>, value: Term, wide: Type) -> Result<[u64; 2]> {
    let mut value = [value];
    engine::schedule(domain.queue, domain.shape, &mut value, 2)?;
    let state = [value[0].clone(), value[0].clone()];
    let operator = Operator::commutative(&state, |a, b| {
        smallvec![a[0].with(Minimum, &b[0]), a[1].with(Maximum, &b[1])]
    });
    let both = Storage::uninit(domain.queue, Type::U64, &[2])?;
    engine::reduce(domain, &state, &operator, |total| {
        let slot = |at| both.with_layout(both.layout().clone().narrowed(0, at, 1, 1).squeezed());
        (0..2)
            .map(|at| Term::store(&slot(at), total[at].clone().cast(wide).cast(Type::U64)))
            .collect()
    })?;
    read(&both)
}
