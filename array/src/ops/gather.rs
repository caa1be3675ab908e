//! Reads values at other indices. These all fuse: the result is a formula whose loads have become gathers.

use super::indices::{Placement, Resolved, Rule, check_range, resolve_adjacent};
use super::table::reads_table;
use super::types::Operation;
use crate::engine::{Aggregate, Product};
use crate::error::{ensure, error};
use crate::layout::{Dims, Layout, check_axis, check_shape};
use crate::runtime::check_not_recording;
use crate::term::{Formula, Kind, Term, rewrite};
use crate::{Error, Result};
use cluda_kernels::ir::{Family, Function, Type};
use cluda_kernels::plan::AxisSet;
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use std::cell::RefCell;
use std::num::NonZeroUsize;

/// A boundary condition: what lies beyond the ends of an axis.
#[derive(Clone)]
pub(crate) struct Beyond {
    rule: Rule,
    /// Under [`Rule::Skip`], the value at an index that is out of range.
    fill: Option<Term>,
}

impl Beyond {
    /// For indices that have been checked: a negative one counts from the end.
    pub(crate) const FROM_END: Self = Self { rule: Rule::FromEnd, fill: None };
    pub(crate) const EDGE: Self = Self { rule: Rule::Clamp, fill: None };
    pub(crate) const WRAP: Self = Self { rule: Rule::Wrap, fill: None };
    pub(crate) const REFLECT: Self = Self { rule: Rule::Reflect, fill: None };
    pub(crate) const MIRROR: Self = Self { rule: Rule::Mirror, fill: None };

    pub(crate) fn fill(value: Term) -> Self {
        Self { rule: Rule::Skip, fill: Some(value) }
    }

    /// The type of what lies beyond some values.
    fn ty(&self, values: &Formula) -> Type {
        self.fill.as_ref().unwrap_or(&values.term).ty()
    }

    /// A value that has been taken, or the fill where its index was not in range.
    fn filled(&self, taken: Term, in_range: Option<&Term>) -> Term {
        match (in_range, &self.fill) {
            (Some(in_range), Some(fill)) => in_range.select(&taken, fill),
            _ => taken,
        }
    }
}

pub(crate) fn take_checked(
    values: Formula,
    axis: usize,
    (mut indices, placement): (Formula, Placement),
) -> Result<Formula> {
    let operation =
        if placement == Placement::Along { Operation::TakeAlong } else { Operation::Take };
    operation.check(&[values.ty(), indices.ty(), values.ty()])?;
    indices.depend_on(&values)?;
    check_not_recording("`take` or `take_along` without `_with`")?;
    check_range(&indices, axis, &values.shape)?;
    take_placed(values, axis, (&indices, placement), Beyond::FROM_END)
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
    Operation::Take.check(&[values.ty(), indices.ty(), beyond.ty(&values)])?;
    take_placed(values, axis, (&indices, Placement::Replacing), beyond)
}

pub(crate) fn take_along(
    values: Formula,
    axis: usize,
    indices: Formula,
    beyond: Beyond,
) -> Result<Formula> {
    Operation::TakeAlong.check(&[values.ty(), indices.ty(), beyond.ty(&values)])?;
    take_placed(values, axis, (&indices, Placement::Along), beyond)
}

fn take_placed(
    values: Formula,
    axis: usize,
    indices: (&Formula, Placement),
    beyond: Beyond,
) -> Result<Formula> {
    let (taken, in_range) = reindexed(values, axis, indices, &beyond)?;
    Ok(taken.map(|taken| beyond.filled(taken, in_range.as_ref())))
}

/// The values at some indices, which the rule brings into range. Under [`Rule::Skip`], it also returns whether each index
/// was in range already.
fn reindexed(
    values: Formula,
    axis: usize,
    indices: (&Formula, Placement),
    Beyond { rule, fill }: &Beyond,
) -> Result<(Formula, Option<Term>)> {
    let mut source = values.outside_closures()?;
    let Resolved { index, in_range, shape } = Resolved::new(indices, axis, &source.shape, *rule)?;
    if indices.1 == Placement::Along
        && shape == AxisSet::only(axis).collapsed(&source.shape)
        && reads_table(&source)
    {
        source = with_tables_folded(source, axis, &index)?;
    }
    let mut source = source.ready_to_view()?;
    source.depend_on(indices.0)?;
    if source.shape[axis] == 0 {
        ensure!(
            fill.is_some() || shape.contains(&0),
            Index,
            "cannot take from axis {axis} of {:?}: it is empty",
            source.shape
        );
        // Without a fill there are no points, so any value of the type will do.
        let term = fill.clone().unwrap_or_else(|| Term::zero(source.term.ty()));
        return Ok((Formula { term, shape, ..source }, None));
    }

    Ok((picked(source, axis, &[index], shape)?, in_range))
}

/// The same values at one index along an axis, with each table of float products replaced by the sum of a row that is zero
/// elsewhere. The product's kernel can fold that, where a gather would need the table in memory.
fn with_tables_folded(values: Formula, axis: usize, index: &Term) -> Result<Formula> {
    let target = values.own_queue()?.device().target();
    let is_taken = Term::coordinate(&values.shape, axis)?.compare(Function::Eq, index);
    let term = rewrite(&[values.term.inlined()], |term, args| {
        let is_table = term
            .proxy()
            .is_some_and(|proxy| !proxy.is_gather() && Product::table_of(proxy, target).is_some());
        if !is_table || !matches!(term.ty().family(), Family::Half | Family::Float) {
            return Ok(term.with_args(args));
        }
        // Only the negative zero leaves every number as it is.
        let row = values.clone().map(|_| is_taken.select(term, &Term::float(term.ty(), -0.0)));
        Aggregate::Sum.over_rounded(row, &axis.into(), term.ty()).map(|sum| sum.term)
    })?;
    Ok(values.clone().map(|_| term[0].clone()))
}

/// The values at checked indices for each of some adjacent axes, which count from the end if they are negative.
pub(crate) fn take_at(values: Formula, first_axis: usize, indices: &[Formula]) -> Result<Formula> {
    let mut source = values.ready_to_view()?;
    for own in indices {
        Operation::Take.check(&[source.ty(), own.ty(), source.ty()])?;
        source.depend_on(own)?;
    }
    let resolved = resolve_adjacent(indices, first_axis, &source.shape)?;
    let shape = resolved[0].shape.clone();
    if shape.contains(&0) {
        // There are no points, so any value of the type will do.
        return Ok(Formula { term: Term::zero(source.ty()), shape, ..source });
    }
    picked(source, first_axis, &Vec::from_iter(resolved.into_iter().map(|at| at.index)), shape)
}

/// Every operand that moves along some adjacent axes moves by their indices instead. Those are [`Resolved`] for `shape`, and
/// none of the axes is empty.
fn picked(source: Formula, first_axis: usize, indices: &[Term], shape: Dims) -> Result<Formula> {
    let count = indices.len();
    let reindex = |term: &Term, args| {
        let Some(layout) = term.layout() else { return Ok(term.with_args(args)) };
        let layout = layout.broadcast(&source.shape)?;
        let mut rest = layout.spliced(first_axis, count, shape.len() + count - source.shape.len());
        if term.proxy().is_some() {
            // The scheduler counts how often a proxy is read by its layout's points.
            rest = rest.broadcast(&shape)?;
        }
        let axes = (first_axis + 1..first_axis + count)
            .fold(layout.axis(first_axis), |axes, axis| axes.followed_by(&layout.axis(axis)));
        // SAFETY: each index is within its axis.
        Ok::<_, Error>(unsafe { term.picked(args, (axes, rest), indices, layout.reach()) })
    };
    let term = rewrite(std::slice::from_ref(&source.term), reindex)?.remove(0);
    Ok(Formula { term, shape, ..source })
}

/// Some points of an axis, which may reach beyond it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Window {
    axis: usize,
    first: isize,
    len: usize,
    rule: Rule,
}

/// Where a window's points are in an array. The terms hold no memory, so they can be kept.
#[derive(Clone)]
struct Offsets {
    offset: Term,
    /// Under [`Rule::Skip`], whether each point is in range.
    in_range: Option<Term>,
}

thread_local! {
    /// The offsets of the latest windows on plain arrays. Without this cache, each step of a stencil would spend half its
    /// time building them again.
    static OFFSETS: RefCell<LruCache<(Layout, Window), Offsets, FxBuildHasher>> =
        RefCell::new(LruCache::with_hasher(const { NonZeroUsize::new(64).unwrap() }, FxBuildHasher));
}

impl Window {
    fn indices(self) -> Result<Formula> {
        Ok(Formula::new(Term::flat_index(&[self.len], self.first)?, &[self.len], None))
    }

    fn offsets(self, layout: &Layout, beyond: &Beyond) -> Result<Offsets> {
        let make = || {
            let positions = Formula::new(Term::position(layout.clone()), layout.shape(), None);
            let (offsets, in_range) =
                reindexed(positions, self.axis, (&self.indices()?, Placement::Replacing), beyond)?;
            Ok(Offsets { offset: offsets.term, in_range })
        };
        let kept = OFFSETS.try_with(|kept| {
            kept.borrow_mut().try_get_or_insert((layout.clone(), self), make).cloned()
        });
        kept.unwrap_or_else(|_| make())
    }
}

/// The `len` elements of an axis from index `first` on, which may reach beyond it.
pub(super) fn window(
    mut values: Formula,
    axis: usize,
    first: isize,
    len: usize,
    mut beyond: Beyond,
) -> Result<Formula> {
    let extent = values.shape[axis] as isize;
    let is_near = first >= -extent && first + len as isize <= 2 * extent;
    if beyond.rule == Rule::Wrap && is_near {
        beyond.rule = Rule::WrapOnce;
    }
    let window = Window { axis, first, len, rule: beyond.rule };
    if let Kind::Load(memory, layout) = values.term.kind()
        && values.closure.is_none()
        && layout.shape().iter().eq(&values.shape)
        && extent > 1
        && layout.strides()[axis] != 0
    {
        let Offsets { offset, in_range } = window.offsets(layout, &beyond)?;
        // SAFETY: each is an offset of the load's layout.
        values.term =
            beyond.filled(unsafe { Term::gather(memory, values.ty(), offset) }, in_range.as_ref());
        values.shape[axis] = len;
        return Ok(values);
    }
    take(values, axis, window.indices()?, beyond)
}

pub(crate) fn shift(values: Formula, axis: usize, by: isize, beyond: Beyond) -> Result<Formula> {
    Operation::Shift.check(&[values.ty(), beyond.ty(&values)])?;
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
    Operation::Pad.check(&[values.ty(), beyond.ty(&values)])?;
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

/// NumPy's `tile`: repeats the values `times` along the last axes. The shorter of that list and the shape is padded with ones
/// in front.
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

/// Keeps the values of the last two axes where `keeps(column - row, offset)` holds, and gives zeros elsewhere.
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
    Operation::Diff.check(&[values.ty()])?;
    check_axis(axis, &values.shape)?;
    let len = values.shape[axis].saturating_sub(1);
    let from =
        |first| values.clone().viewed(|layout| Ok(layout.clone().narrowed(axis, first, len, 1)));
    from(1)?.with(Function::Sub, from(0)?)
}
