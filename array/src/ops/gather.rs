//! The methods of [`Expression`](super::Expression) that read at other indices. They all fuse.

use super::indices::{Resolved, Rule, check_range};
use crate::error::ensure;
use crate::expr::{Formula, Kind, Term, rewrite};
use crate::layout::check_axis;
use crate::{Element, Result};
use cluda_kernels::Function;

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// This value.
    Constant(T),
    /// The nearest element.
    Edge,
    /// The same elements over again.
    Wrap,
}

macro_rules! methods {
    () => {
        /// The elements at `indices` along an axis, which the axes of `indices` replace. A negative
        /// index counts from the end.
        ///
        /// This **waits** while the indices are checked. [`take_with`](Self::take_with) does not.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[10, 20, 30])?;
        /// let indices = Array::from_slice(&device, &[2, 0, -1])?;
        /// assert_eq!(x.take(0, &indices)?.sum()?.item()?, 70);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// # Errors
        /// If an index is out of range.
        fn take<I: $crate::Integer>(
            self,
            axis: usize,
            indices: impl Into<Expr<'a, I>>,
        ) -> Result<Expr<'a, T>> {
            let taken =
                self.into().into_formula()?.take_checked(axis, indices.into().into_formula()?)?;
            Ok(Expr::new(Ok(taken)))
        }

        /// Like [`take`](Self::take), but any index below zero or past the end reads the boundary.
        fn take_with<I: $crate::Integer>(
            self,
            axis: usize,
            indices: impl Into<Expr<'a, I>>,
            boundary: $crate::Boundary<T>,
        ) -> Expr<'a, T> {
            self.into().then(|formula| {
                formula.take(axis, indices.into().into_formula()?, boundary.split())
            })
        }

        /// The elements moved `by` places towards the end of an axis, with the boundary moving in
        /// behind them. So `shift(axis, 1, …)` is each element's neighbour before it.
        fn shift(self, axis: usize, by: isize, boundary: $crate::Boundary<T>) -> Expr<'a, T> {
            self.into().then(|formula| formula.shift(axis, by, boundary.split()))
        }

        /// [`shift`](Self::shift), with the elements that leave one end coming in at the other.
        fn roll(self, axis: usize, by: isize) -> Expr<'a, T> {
            self.shift(axis, by, $crate::Boundary::Wrap)
        }

        /// The elements with a boundary around them: for each axis, this wide before and after.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1, 2, 4])?;
        /// let padded = x.pad([(1, 1)], Boundary::Edge);
        /// let stencil = padded.slice(s![..-2]) + padded.slice(s![2..]); // One kernel, and no copy.
        /// assert_eq!(stencil.eval()?.to_vec()?, [3, 5, 6]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        fn pad(
            self,
            widths: impl AsRef<[(usize, usize)]>,
            boundary: $crate::Boundary<T>,
        ) -> Expr<'a, T> {
            self.into().then(|formula| formula.pad(widths.as_ref(), boundary.split()))
        }

        /// Each element along an axis, from the second on, less the one before it.
        fn diff(self, axis: usize) -> Expr<'a, T>
        where
            T: $crate::Number,
        {
            self.into().then(|formula| formula.diff(axis))
        }
    };
}

pub(super) use methods;

/// A boundary without its type: the rule for indices, and the value if that rule leaves some out.
pub(super) type Beyond = (Rule, Option<Term>);

impl<T: Element> Boundary<T> {
    pub(super) fn split(self) -> Beyond {
        match self {
            Self::Constant(value) => (Rule::Skip, Some(Term::scalar(value))),
            Self::Edge => (Rule::Clamp, None),
            Self::Wrap => (Rule::Wrap, None),
        }
    }
}

impl Formula {
    pub(super) fn take_checked(self, axis: usize, mut indices: Self) -> Result<Self> {
        indices.admit_operand(&self)?;
        check_range(&indices, axis, &self.shape)?;
        self.take(axis, indices, (Rule::FromEnd, None))
    }

    pub(crate) fn take_clamped(self, axis: usize, indices: Self) -> Result<Self> {
        self.take(axis, indices, (Rule::Clamp, None))
    }

    pub(super) fn take(self, axis: usize, indices: Self, (rule, fill): Beyond) -> Result<Self> {
        let mut source = self.outside_closures()?;
        let Resolved { index, in_range, shape } =
            Resolved::new(&indices, axis, &source.shape, rule)?;
        source.admit_operand(&indices)?;
        if source.shape[axis] == 0 {
            ensure!(
                fill.is_some() || shape.contains(&0),
                Index,
                "cannot take from axis {axis} of {:?}: it is empty",
                source.shape
            );
            // Without a fill there are no points, so any value of the type will do.
            let term = fill.unwrap_or_else(|| Term::zero(source.term.ty()));
            return Ok(Self { term, shape, ..source });
        }

        // Every operand that moves along the axis now moves by the index instead.
        let reindex = |term: &Term, args| {
            let Some(layout) = term.layout() else { return Ok(term.with_args(args)) };
            let layout = layout.broadcast(&source.shape)?;
            let (stride, rest) =
                (layout.strides()[axis], layout.spliced(axis, 1, indices.shape.len()));
            if stride == 0 {
                return term.viewed(args, |_| Ok(rest));
            }
            let steps = index.clone().into_index(layout.reach().max(source.shape[axis] as u64));
            let offset = Term::position(rest).stepped(&steps, stride);
            Ok(match term.kind() {
                // SAFETY: the index is within the axis, so this is an offset of the old layout.
                Kind::Load(memory, _) => unsafe { Term::gather(memory, term.ty(), offset) },
                _ => offset,
            })
        };
        let taken = rewrite(std::slice::from_ref(&source.term), reindex)?.remove(0);
        let term = in_range
            .zip(fill)
            .map_or(taken.clone(), |(in_range, fill)| in_range.select(&taken, &fill));
        Ok(Self { term, shape, ..source })
    }

    /// The `len` elements of an axis from index `first` on, which may reach beyond it.
    fn window(self, axis: usize, first: isize, len: usize, (rule, fill): Beyond) -> Result<Self> {
        let indices = Self::new(Term::flat_index(&[len], first)?, &[len], None);
        let extent = self.shape[axis] as isize;
        let is_near = first >= -extent && first + len as isize <= 2 * extent;
        self.take(
            axis,
            indices,
            (if rule == Rule::Wrap && is_near { Rule::WrapOnce } else { rule }, fill),
        )
    }

    pub(super) fn shift(self, axis: usize, by: isize, beyond: Beyond) -> Result<Self> {
        check_axis(axis, &self.shape)?;
        let len = self.shape[axis];
        let most = len.max(1) as isize;
        let by = if beyond.0 == Rule::Wrap { by % most } else { by.clamp(-most, most) };
        self.window(axis, -by, len, beyond)
    }

    pub(super) fn pad(mut self, widths: &[(usize, usize)], beyond: Beyond) -> Result<Self> {
        let shape = &self.shape;
        ensure!(
            widths.len() == shape.len(),
            Shape,
            "the widths {widths:?} are not one pair for each axis of {shape:?}"
        );
        for (axis, &(before, after)) in
            widths.iter().enumerate().filter(|(_, pair)| **pair != (0, 0))
        {
            let len = self.shape[axis].saturating_add(before).saturating_add(after);
            crate::layout::check_shape(&[len])?;
            self = self.window(axis, -(before as isize), len, beyond.clone())?;
        }
        Ok(self)
    }

    pub(super) fn diff(self, axis: usize) -> Result<Self> {
        check_axis(axis, &self.shape)?;
        let (ty, len) = (self.term.ty(), self.shape[axis].saturating_sub(1));
        let from =
            |first| self.clone().viewed(|layout| Ok(layout.clone().narrowed(axis, first, len, 1)));
        from(1)?.apply(Function::Sub, ty, [from(0)])
    }
}
