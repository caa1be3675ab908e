//! Writes at computed indices.

use super::indices::{Resolved, Rule, check_range};
use crate::array::{Storage, for_writers};
use crate::error::ensure;
use crate::expr::{Formula, Term};
use crate::layout::{Order, check_broadcast};
use crate::{Expr, Integer, Number, Queue, Result, engine};
use cluda_kernels::{Family, Function, Type};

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

macro_rules! scatters {
    () => {
        /// The reverse of [`take`](crate::Expression::take): writes `values` at `indices` along an
        /// axis. They broadcast to the shape that `take` would give.
        ///
        /// Where an index is repeated, any one of its values is kept, and not the same on every run.
        /// This **waits** while the indices are checked. [`put_with`](Self::put_with) does not.
        ///
        /// # Errors
        /// If an index is out of range, or the shapes or devices do not match. Nothing is then written.
        pub fn put<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
        ) -> Result<()> {
            Scatter::new(&self.storage, axis, indices.into(), values.into(), None)?.put()
        }

        /// Like [`put`](Self::put), with a rule for indices out of range instead of a check.
        pub fn put_with<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
            rule: OutOfRange,
        ) -> Result<()> {
            Scatter::new(&self.storage, axis, indices.into(), values.into(), Some(rule))?.put()
        }

        /// Like [`put`](Self::put), but adds each value to its element, so repeated indices add up.
        ///
        /// Floats are added in no fixed order, so their last bits vary from run to run, and a GPU may
        /// flush subnormal `f32` values. Types of 8 and 16 bits need a temporary of 32 bits for each
        /// element. This **waits** while the indices are checked.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut counts = Array::<u32>::zeros(&device, [3])?;
        /// counts.scatter_add(0, &Array::from_slice(&device, &[2, 0, 2])?, 1)?;
        /// assert_eq!(counts.to_vec()?, [1, 0, 2]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// As for `put`, or for `f64` parts on a device without 64-bit atomic operations.
        pub fn scatter_add<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
        ) -> Result<()>
        where
            T: Number,
        {
            Scatter::new(&self.storage, axis, indices.into(), values.into(), None)?.add()
        }

        /// Like [`scatter_add`](Self::scatter_add), with a rule for indices out of range instead of a
        /// check.
        pub fn scatter_add_with<'e, I: Integer>(
            &mut self,
            axis: usize,
            indices: impl Into<Expr<'e, I>>,
            values: impl Into<Expr<'e, T>>,
            rule: OutOfRange,
        ) -> Result<()>
        where
            T: Number,
        {
            Scatter::new(&self.storage, axis, indices.into(), values.into(), Some(rule))?.add()
        }
    };
}

for_writers!(scatters);

/// A checked request to write values along an axis.
struct Scatter<'a> {
    to: &'a Storage,
    axis: usize,
    queue: Queue,
    at: Resolved,
    values: Term,
}

impl<'a> Scatter<'a> {
    fn new<I: Integer, T: crate::Element>(
        to: &'a Storage,
        axis: usize,
        indices: Expr<'_, I>,
        values: Expr<'_, T>,
        rule: Option<OutOfRange>,
    ) -> Result<Self> {
        Self::untyped(to, axis, indices.into_formula()?, values.into_formula()?, rule)
    }

    fn untyped(
        to: &'a Storage,
        axis: usize,
        mut indices: Formula,
        values: Formula,
        rule: Option<OutOfRange>,
    ) -> Result<Self> {
        indices.admit_operand(&values)?;
        let queue = to.queue_with(&indices)?;
        indices.queue = Some(queue.clone());
        let (indices, shape) = (indices.outside_closures()?, to.shape());
        let rule = match rule {
            None => check_range(&indices, axis, shape).map(|()| Rule::FromEnd)?,
            Some(OutOfRange::Skip) => Rule::Skip,
            Some(OutOfRange::Clamp) => Rule::Clamp,
            Some(OutOfRange::Wrap) => Rule::Wrap,
        };
        let at = Resolved::new(&indices, axis, shape, rule)?;
        check_broadcast(&values.shape, &at.shape)?;
        let has_place = shape[axis] > 0 || rule == Rule::Skip || at.shape.contains(&0);
        ensure!(has_place, Index, "cannot write along axis {axis} of {shape:?}: it is empty");
        Ok(Self { to, axis, queue, at, values: values.term })
    }

    /// For each point: its offset in `to`, which has the destination's shape; `value`; and whether it
    /// counts. The offset is always that of an element, if there are any.
    fn terms(&self, to: &Storage, value: Term) -> [Term; 3] {
        let rest = to.layout.spliced(self.axis, 1, self.at.shape.len() + 1 - to.shape().len());
        let steps = self.at.index.clone().into_index(to.layout.reach());
        let offset = Term::position(rest).stepped(&steps, to.layout.strides()[self.axis]);
        [offset, value, self.at.in_range.clone().unwrap_or_else(|| Term::scalar(true))]
    }

    fn put(self) -> Result<()> {
        if self.to.layout.len() == 0 {
            return Ok(());
        }
        let mut terms = self.terms(self.to, self.values.clone());
        engine::fit(&self.queue, &self.at.shape, &mut terms, 1)?;
        let [offset, value, counts] = terms;
        // SAFETY: the offset is that of one of the destination's elements.
        let write = unsafe { Term::scatter(&self.to.memory, offset, value, Some(counts)) };
        engine::for_each(&self.queue, &self.at.shape, &[write])
    }

    fn add(self) -> Result<()> {
        let to = self.to;
        let add_to = |to: &Storage, value| match to.layout.len() {
            0 => Ok(()),
            // SAFETY: the offset is that of one of `to`'s elements.
            _ => unsafe {
                engine::scatter_add(
                    &self.queue,
                    &self.at.shape,
                    (to, engine::Sums::Begun),
                    self.terms(to, value),
                )
            },
        };
        match (to.ty.family(), to.ty.size()) {
            (Family::Complex, _) => {
                let [re, im] = to.complex_parts()?;
                add_to(&re, self.values.map(Function::Re, re.ty))?;
                add_to(&im, self.values.map(Function::Im, im.ty))
            }
            (_, 4..) => add_to(to, self.values.clone()),
            // Devices have no atomic operations on narrow types.
            (family, _) => {
                let ty = if family == Family::Half { Type::F32 } else { Type::U32 };
                let wide = Storage::uninit(self.queue.clone(), ty, to.shape(), Order::C)?;
                engine::assign(&self.queue, &[&wide], &mut [Term::load(to).cast(ty)])?;
                add_to(&wide, self.values.clone().cast(ty))?;
                engine::assign(&self.queue, &[to], &mut [Term::load(&wide).cast(to.ty)])
            }
        }
    }
}

impl Storage {
    /// Views of the real and the imaginary parts of complex elements.
    fn complex_parts(&self) -> Result<[Self; 2]> {
        let (ty, rank) = (self.ty.real(), self.shape().len());
        let pairs = self.layout.with_new_axis(rank)?.resized(self.ty.size(), ty.size())?;
        Ok([0, 1].map(|part| Self {
            ty,
            ..self.with_layout(pairs.clone().narrowed(rank, part, 1, 1).spliced(rank, 1, 0))
        }))
    }
}
