//! Reads values at other indices. These all fuse: the result is a formula whose loads have become gathers.

use super::indices::{Placement, Resolved, Rule, check_range};
use crate::error::{ensure, error};
use crate::layout::{check_axis, check_shape};
use crate::runtime::check_not_recording;
use crate::term::{Formula, Term, rewrite};
use crate::{Error, Result};
use cluda_kernels::ir::Function;

/// What lies beyond the ends of an axis.
#[derive(Clone)]
pub(crate) struct Beyond {
    rule: Rule,
    /// The value where the rule leaves an index out.
    fill: Option<Term>,
}

impl Beyond {
    pub(crate) const EDGE: Self = Self { rule: Rule::Clamp, fill: None };
    pub(crate) const WRAP: Self = Self { rule: Rule::Wrap, fill: None };
    pub(crate) const REFLECT: Self = Self { rule: Rule::Reflect, fill: None };
    pub(crate) const MIRROR: Self = Self { rule: Rule::Mirror, fill: None };

    pub(crate) fn fill(value: Term) -> Self {
        Self { rule: Rule::Skip, fill: Some(value) }
    }
}

pub(crate) fn take_checked(
    values: Formula,
    axis: usize,
    (mut indices, placement): (Formula, Placement),
) -> Result<Formula> {
    indices.depend_on(&values)?;
    check_not_recording("`take` or `take_along` without `_with`")?;
    check_range(&indices, axis, &values.shape)?;
    take_placed(values, axis, (&indices, placement), Beyond { rule: Rule::FromEnd, fill: None })
}

pub(crate) fn take_clamped(values: Formula, axis: usize, indices: Formula) -> Result<Formula> {
    take(values, axis, indices, Beyond::EDGE)
}

pub(crate) fn take(
    values: Formula,
    axis: usize,
    indices: Formula,
    beyond: Beyond,
) -> Result<Formula> {
    take_placed(values, axis, (&indices, Placement::Replacing), beyond)
}

pub(crate) fn take_along(
    values: Formula,
    axis: usize,
    indices: Formula,
    beyond: Beyond,
) -> Result<Formula> {
    take_placed(values, axis, (&indices, Placement::Along), beyond)
}

fn take_placed(
    values: Formula,
    axis: usize,
    indices: (&Formula, Placement),
    Beyond { rule, fill }: Beyond,
) -> Result<Formula> {
    let mut source = values.ready_to_view()?;
    let Resolved { index, in_range, shape } = Resolved::new(indices, axis, &source.shape, rule)?;
    source.depend_on(indices.0)?;
    if source.shape[axis] == 0 {
        ensure!(
            fill.is_some() || shape.contains(&0),
            Index,
            "cannot take from axis {axis} of {:?}: it is empty",
            source.shape
        );
        // Without a fill there are no points, so any value of the type will do.
        let term = fill.unwrap_or_else(|| Term::zero(source.term.ty()));
        return Ok(Formula { term, shape, ..source });
    }

    // Every operand that moves along the axis now moves by the index instead.
    let reindex = |term: &Term, args| {
        let Some(layout) = term.layout() else { return Ok(term.with_args(args)) };
        let layout = layout.broadcast(&source.shape)?;
        let mut rest = layout.spliced(axis, 1, shape.len() + 1 - source.shape.len());
        if term.leaf().is_some() {
            // The scheduler counts how often a leaf is read by its layout's points.
            rest = rest.broadcast(&shape)?;
        }
        let view = (layout.axis(axis), rest);
        // SAFETY: the index is within the axis.
        Ok::<_, Error>(unsafe {
            term.picked(args, view, std::slice::from_ref(&index), layout.reach())
        })
    };
    let taken = rewrite(std::slice::from_ref(&source.term), reindex)?.remove(0);
    let term = match (in_range, fill) {
        (Some(in_range), Some(fill)) => in_range.select(&taken, &fill),
        _ => taken,
    };
    Ok(Formula { term, shape, ..source })
}

/// The `len` elements of an axis from index `first` on, which may reach beyond it.
pub(super) fn window(
    values: Formula,
    axis: usize,
    first: isize,
    len: usize,
    mut beyond: Beyond,
) -> Result<Formula> {
    let indices = Formula::new(Term::flat_index(&[len], first)?, &[len], None);
    let extent = values.shape[axis] as isize;
    let is_near = first >= -extent && first + len as isize <= 2 * extent;
    if beyond.rule == Rule::Wrap && is_near {
        beyond.rule = Rule::WrapOnce;
    }
    take(values, axis, indices, beyond)
}

pub(crate) fn shift(values: Formula, axis: usize, by: isize, beyond: Beyond) -> Result<Formula> {
    check_axis(axis, &values.shape)?;
    let len = values.shape[axis];
    let most = len.max(1) as isize;
    let by = match beyond.rule {
        Rule::Wrap => by % most,
        Rule::Reflect => by % (2 * most - 2).max(1),
        Rule::Mirror => by % (2 * most),
        _ => by.clamp(-most, most),
    };
    window(values, axis, -by, len, beyond)
}

pub(crate) fn pad(
    mut values: Formula,
    widths: &[(usize, usize)],
    beyond: Beyond,
) -> Result<Formula> {
    let shape = &values.shape;
    ensure!(
        widths.len() == shape.len(),
        Shape,
        "the widths {widths:?} are not one pair for each axis of {shape:?}"
    );
    for (axis, &(before, after)) in widths.iter().enumerate().filter(|(_, pair)| **pair != (0, 0)) {
        let len = values.shape[axis].saturating_add(before).saturating_add(after);
        check_shape(&[len])?;
        values = window(values, axis, -(before as isize), len, beyond.clone())?;
    }
    Ok(values)
}

/// The values over again, so many times along each of the last axes. Either list is filled up with ones in front.
pub(crate) fn tile(values: Formula, times: &[usize]) -> Result<Formula> {
    let added = times.len().saturating_sub(values.shape.len());
    let shape = [&vec![1; added], &values.shape[..]].concat();
    let mut values = values.viewed(|layout| layout.broadcast(&shape))?;
    for (axis, &times) in (shape.len() - times.len()..).zip(times).filter(|(_, times)| **times != 1)
    {
        let len = shape[axis].saturating_mul(times);
        check_shape(&[len])?;
        values = window(values, axis, 0, len, Beyond::WRAP)?;
    }
    Ok(values)
}

/// Zeros, except where the last index less the one before it compares with `offset` as `keeps` says.
pub(crate) fn triangle(values: Formula, keeps: Function, offset: isize) -> Result<Formula> {
    let shape = &values.shape;
    let &[.., rows, columns] = &shape[..] else {
        return Err(error!(Shape, "a triangle needs two axes, but the shape is {shape:?}"));
    };
    let [row, column] = [0, 1].map(|axis| Term::coordinate(&[rows, columns], axis));
    let offset = Term::index(offset.clamp(-(rows as isize), columns as isize));
    let is_kept = column?.with(Function::Sub, &row?).compare(keeps, &offset);
    Ok(values.map(|value| is_kept.select(&value, &Term::zero(value.ty()))))
}

pub(crate) fn diff(values: Formula, axis: usize) -> Result<Formula> {
    check_axis(axis, &values.shape)?;
    let len = values.shape[axis].saturating_sub(1);
    let from =
        |first| values.clone().viewed(|layout| Ok(layout.clone().narrowed(axis, first, len, 1)));
    from(1)?.with(Function::Sub, from(0)?)
}
