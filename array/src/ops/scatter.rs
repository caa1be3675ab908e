//! Writes at computed indices, or where a mask holds.

use super::evaluate::{Aliasing, apart_from, assign_with};
use super::indices::{Placement, Resolved, Rule, check_range, resolve_adjacent};
use super::types::Operation;
use super::views::complex_parts;
use crate::engine::{Aggregate, Contents, Update};
use crate::error::ensure;
use crate::layout::check_broadcast;
use crate::runtime::check_not_recording;
use crate::term::{Builder, Formula, Storage, Term, Terms, View};
use crate::{Axes, Queue, Result, engine, scheduler};
use cluda_kernels::ir::{Family, Function, Type};
use cluda_kernels::plan::AxisSet;

/// The longest axis, and the fewest lines along it, for which a sum of one-hot terms beats atomic additions.
const MOST_ONE_HOT: usize = 16;
const FEWEST_ONE_HOT_LINES: usize = 1024;

/// What a write does with an index that is below zero or past the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutOfRange {
    /// Writes nothing.
    Skip,
    /// Writes at the nearest end.
    Clamp,
    /// Takes the index modulo the length.
    Wrap,
}

/// What a scatter makes of an element and a value for it.
#[derive(Clone, Copy)]
pub(crate) enum Combine {
    Replace,
    Add,
    Minimum,
    Maximum,
}

impl Combine {
    pub(crate) const fn operation(self) -> Operation {
        match self {
            Self::Replace => Operation::Put,
            Self::Add => Operation::ScatterAdd,
            Self::Minimum => Operation::ScatterMin,
            Self::Maximum => Operation::ScatterMax,
        }
    }

    /// Writes values at indices along an axis. Without a rule, this waits while the indices are checked.
    pub(crate) fn scatter(
        self,
        to: &Storage,
        axis: usize,
        indices: (Formula, Placement),
        values: Formula,
        rule: Option<OutOfRange>,
    ) -> Result<()> {
        self.operation().check(&[to.ty(), indices.0.ty(), values.ty()])?;
        let (indices, values) = ((apart_from(to, indices.0)?, indices.1), apart_from(to, values)?);
        self.write(Scatter::new(to, axis, indices, values, rule)?)
    }

    /// Writes values at checked indices for each of some adjacent axes, which count from the end if they are negative.
    pub(crate) fn scatter_at(
        self,
        to: &Storage,
        first_axis: usize,
        indices: Vec<Formula>,
        values: Formula,
    ) -> Result<()> {
        let mut values = apart_from(to, values)?;
        let check = |own: Formula| {
            self.operation().check(&[to.ty(), own.ty(), values.ty()])?;
            values.depend_on(&own)?;
            apart_from(to, own)
        };
        let indices = indices.into_iter().map(check).collect::<Result<Vec<_>>>()?;
        let mut resolved = resolve_adjacent(&indices, first_axis, to.shape())?;
        let at = resolved.remove(0);
        check_broadcast(&values.shape, &at.shape)?;
        let (queue, values) = (values.queue_to_write(to)?, values.outside_closures()?.term);
        let further = resolved.into_iter().map(|at| at.index).collect();
        self.write(Scatter { to, axis: first_axis, queue, at, further, values })
    }

    fn write(self, scatter: Scatter<'_>) -> Result<()> {
        match self {
            Self::Replace => scatter.put(),
            Self::Add => scatter.add(),
            Self::Minimum => scatter.keep_extremes(Function::Minimum),
            Self::Maximum => scatter.keep_extremes(Function::Maximum),
        }
    }
}

/// Overwrites some elements with a value where a mask holds. Both broadcast to their shape.
pub(crate) fn assign_where(
    to: &Storage,
    mask: Formula,
    value: Formula,
    aliasing: Aliasing,
) -> Result<()> {
    Operation::AssignWhere.check(&[to.ty(), mask.ty(), value.ty()])?;
    assign_with(to, mask.select(value, Formula::load(to))?.outside_closures()?, aliasing)
}

/// A checked request to write values along an axis.
struct Scatter<'a> {
    to: &'a Storage,
    axis: usize,
    queue: Queue,
    at: Resolved,
    /// The indices of the axes that follow `axis`, if those are indexed too.
    further: Terms,
    values: Term,
}

impl<'a> Scatter<'a> {
    fn new(
        to: &'a Storage,
        axis: usize,
        (mut indices, placement): (Formula, Placement),
        values: Formula,
        rule: Option<OutOfRange>,
    ) -> Result<Self> {
        indices.depend_on(&values)?;
        let queue = indices.queue_to_write(to)?;
        indices.queue = Some(queue.clone());
        let indices = indices.outside_closures()?;
        let shape = to.shape();
        let rule = match rule {
            None => {
                check_not_recording("a `put` or a `scatter` without `_with`")?;
                check_range(&indices, axis, shape).map(|()| Rule::FromEnd)?
            }
            Some(OutOfRange::Skip) => Rule::Skip,
            Some(OutOfRange::Clamp) => Rule::Clamp,
            Some(OutOfRange::Wrap) => Rule::Wrap,
        };
        let at = Resolved::new((&indices, placement), axis, shape, rule)?;
        check_broadcast(&values.shape, &at.shape)?;
        let has_place = shape[axis] > 0 || rule == Rule::Skip || at.shape.contains(&0);
        ensure!(has_place, Index, "cannot write along axis {axis} of {shape:?}: it is empty");
        Ok(Self { to, axis, queue, at, further: Terms::new(), values: values.term })
    }

    /// For each point: its offset in `to`, which has the destination's shape; `value`; and whether it
    /// counts. The offset is always that of an element, if there are any.
    fn terms(&self, to: &View, value: Term) -> [Term; 3] {
        let (layout, count) = (to.layout(), 1 + self.further.len());
        let rest = layout.spliced(self.axis, count, self.at.shape.len() + count - to.shape().len());
        let indices = [&self.at.index].into_iter().chain(&self.further);
        let offset = indices.zip(&layout.strides()[self.axis..]).fold(
            Term::position(rest),
            |offset, (index, &stride)| {
                offset.stepped(&index.clone().into_index(layout.reach()), stride)
            },
        );
        [offset, value, self.at.in_range.clone().unwrap_or_else(|| Term::scalar(true))]
    }

    fn put(self) -> Result<()> {
        self.run(|builder| {
            let terms = scheduler::fit(
                builder,
                &self.at.shape,
                &self.terms(self.to, self.values.clone()),
                1,
            )?;
            let [offset, value, counts] = std::array::from_fn(|number| terms[number].clone());
            // SAFETY: the offset is that of one of the destination's elements, which may hold any bytes.
            let write = unsafe { Term::scatter(self.to.memory(), offset, value, Some(counts)) };
            // SAFETY: repeated indices race, but only over which value is kept.
            unsafe { builder.for_each(&self.at.shape, &[write]) };
            Ok(())
        })
    }

    fn add(self) -> Result<()> {
        if self.suits_one_hot() {
            return self.add_one_hot();
        }
        let to = self.to;
        self.run(|builder| {
            let add_to = |to: &View, value| self.fold_into(builder, Function::Add, to, value);
            match (to.ty().family(), to.ty().size()) {
                (Family::Complex, _) => {
                    let [re, im] = complex_parts(to)?;
                    add_to(&re, self.values.map(Function::Re, re.ty()))?;
                    add_to(&im, self.values.map(Function::Im, im.ty()))
                }
                (_, 4..) => add_to(to, self.values.clone()),
                _ => self.widened(builder, add_to),
            }
        })
    }

    /// Whether there are many lines along the axis, each with only a few elements to add to, so that on a GPU atomic
    /// additions would collide.
    fn suits_one_hot(&self) -> bool {
        let (shape, along) = (self.to.shape(), AxisSet::only(self.axis));
        let target = self.queue.device().target();
        target.stages_rows()
            && self.further.is_empty()
            && self.at.shape.len() == shape.len()
            && target.is_worth_staging(self.at.shape.iter().product())
            && self.to.ty().family() != Family::Complex
            && (1..=MOST_ONE_HOT).contains(&shape[self.axis])
            && along.collapsed(&self.at.shape) == along.collapsed(shape)
            && self.to.len() / shape[self.axis] >= FEWEST_ONE_HOT_LINES
    }

    /// Adds to each element the sum of the values whose index is its own. That is a product with the indices' one-hot
    /// matrix, which needs no atomic operations.
    fn add_one_hot(self) -> Result<()> {
        let (axis, ty) = (self.axis, self.to.ty());
        let wide = ty.computed();
        // The destination's axis comes before the indices', which is summed.
        let widened = |term: Term| {
            Formula::new(term, &self.at.shape, Some(self.queue.clone()))
                .viewed(|layout| layout.with_new_axis(axis))
        };
        let mut places = vec![1; self.at.shape.len() + 1];
        places[axis] = self.to.shape()[axis];
        let index = self.at.index.clone().cast(Type::I32);
        let index = match &self.at.in_range {
            Some(in_range) => in_range.select(&index, &Term::scalar(-1)),
            None => index,
        };
        let place = Formula::coordinate(&self.queue, &places, axis, Type::I32)?;
        let is_own = widened(index)?.compare(Function::Eq, place)?;
        let nothing = Formula::constant(engine::neutral(Function::Add, wide));
        let terms = is_own.select(widened(self.values.clone().cast(wide))?, nothing)?;
        let sums = Aggregate::Sum.over(terms, &Axes::from(axis + 1))?;
        let to = self.to.with_layout(self.to.layout().with_new_axis(axis + 1)?);
        let total = Formula::load(&to).cast(wide).with(Function::Add, sums)?;
        assign_with(&to, total.cast(ty), Aliasing::Excluded)
    }

    /// Makes each element the `Minimum` or the `Maximum` of itself and its values.
    fn keep_extremes(self, function: Function) -> Result<()> {
        let device = self.queue.device();
        ensure!(
            self.to.ty().size() < 8 || device.info().atomics64,
            Unsupported,
            "{device} has no 64-bit atomic operations: scatter into a type of 32 bits"
        );
        self.run(|builder| {
            let write = |to: &View, value| self.fold_into(builder, function, to, value);
            match self.to.ty().size() {
                4.. => write(self.to, self.values.clone()),
                _ => self.widened(builder, write),
            }
        })
    }

    /// Combines values with the elements of `to`, which has the destination's shape.
    fn fold_into(
        &self,
        builder: &Builder<'_>,
        function: Function,
        to: &View,
        value: Term,
    ) -> Result<()> {
        let [offset, value, condition] = self.terms(to, value);
        let update = Update { offset, value, condition };
        // SAFETY: the offset is that of one of `to`'s elements.
        unsafe {
            engine::scatter_by(builder, function, &self.at.shape, to, Contents::Values, &update)
        }
    }

    /// Runs some steps, unless the destination is empty.
    fn run(&self, add_steps: impl Fn(&Builder<'_>) -> Result<()>) -> Result<()> {
        if self.to.len() == 0 { Ok(()) } else { scheduler::run(&self.queue, add_steps) }
    }

    /// Writes the values to a copy of 32 bits, since devices have no atomic operations on narrow types.
    fn widened(
        &self,
        builder: &Builder<'_>,
        write: impl FnOnce(&View, Term) -> Result<()>,
    ) -> Result<()> {
        let ty = match self.to.ty().family() {
            Family::Half => Type::F32,
            Family::Signed => Type::I32,
            _ => Type::U32,
        };
        let wide = builder.temporary(ty, self.to.shape())?;
        scheduler::assign(builder, &[&wide], &[Term::load(self.to).cast(ty)])?;
        write(&wide, self.values.clone().cast(ty))?;
        scheduler::assign(builder, &[self.to], &[Term::load(&wide).cast(self.to.ty())])
    }
}
