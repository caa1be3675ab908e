//! Reductions and scans whose operator is a Rust closure, traced into the kernel.

use super::scans::scan_along;
use super::tuples::together;
use crate::array::Storage;
use crate::engine::{self, Domain, Operator, Running};
use crate::error::ensure;
use crate::expr::{Closure, Formula, Term, Terms};
use crate::layout::Order;
use crate::{Along, Axes, Result};

macro_rules! methods {
    () => {
        /// Folds the elements in row-major order, or gives `neutral` if there are none.
        ///
        /// The closure runs once, on the host, with placeholders for an earlier and a later value. It
        /// must be associative, and need not commute. It can use constants, but no arrays.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[3.0f32, -7.0, 5.0])?;
        /// assert_eq!(x.reduce_with(0.0, |a, b| a.abs().maximum(b.abs()))?.item()?, 7.0);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// As with `Iterator::reduce`, a single element is its own result.
        fn reduce_with(self, neutral: T, operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>) -> Result<Array<T>> {
            self.reduce_axis_with(.., neutral, operator)
        }

        /// [`reduce_with`](Self::reduce_with) along some [axes](crate::Axes).
        fn reduce_axis_with(
            self,
            axes: impl Into<$crate::Axes>,
            neutral: T,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
        ) -> Result<Array<T>> {
            let fold = $crate::ops::folds::TracedFold::single(self.into(), operator)?;
            Ok(Array::new(fold.reduce(&axes.into(), &mut [$crate::expr::Term::scalar(neutral)])?.remove(0)))
        }

        /// The running results of an operator [along](crate::Along) an axis, which is traced as for
        /// [`reduce_with`](Self::reduce_with). Its first operand is the one that the scan came to first.
        /// The scan cannot be exclusive, since it has no neutral value.
        fn scan_with(
            self,
            along: impl Into<$crate::Along>,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
        ) -> Result<Array<T>> {
            Ok(Array::new($crate::ops::folds::TracedFold::single(self.into(), operator)?.scan(along.into())?.remove(0)))
        }
    };
}

pub(super) use methods;

/// Some values, and an operator on states made of them.
pub(crate) struct TracedFold {
    values: Vec<Formula>,
    operator: Operator,
}

impl TracedFold {
    /// `trace` is given the closure's token and a formula for each placeholder on each side.
    pub(crate) fn new(
        values: Vec<Formula>,
        trace: impl FnOnce(Closure, [Vec<Formula>; 2]) -> Result<Vec<Formula>>,
    ) -> Result<Self> {
        let operator = Operator::ordered(&together(&values)?.1, |a, b| {
            let side = |fields: &[Term]| {
                fields.iter().map(|field| Formula::new(field.clone(), &[], None)).collect()
            };
            let results = trace(Closure::new(), [side(a), side(b)])?;
            let is_plain =
                results.iter().all(|result| result.queue.is_none() && result.shape.is_empty());
            ensure!(
                is_plain,
                Invalid,
                "an operator can use only its placeholders and constants, not arrays"
            );
            let combined: Terms = results.into_iter().map(|result| result.term).collect();
            engine::check_operator(&combined)?;
            Ok(combined)
        })?;
        Ok(Self { values, operator })
    }

    pub(crate) fn single<T: crate::Element>(
        value: crate::Expr<'_, T>,
        operator: impl for<'t> FnOnce(
            &'t crate::Traced<'static, T>,
            &'t crate::Traced<'static, T>,
        ) -> crate::Expr<'t, T>,
    ) -> Result<Self> {
        Self::new(vec![value.into_formula()?], |closure, sides| {
            let [a, b] = sides.map(|mut side| closure.placeholder(side.remove(0)));
            Ok(vec![closure.accept(operator(&a, &b))?])
        })
    }

    pub(crate) fn into_operator(self) -> Operator {
        self.operator
    }

    pub(crate) fn reduce(self, axes: &Axes, neutral: &mut [Term]) -> Result<Vec<Storage>> {
        let (points, mut state) = together(&self.values)?;
        engine::fit(points.own_queue()?, &points.shape, &mut state, 2 * neutral.len())?;
        reduce_ordered(&points, &state, axes, &self.operator, neutral)
    }

    pub(crate) fn scan(self, along: Along) -> Result<Vec<Storage>> {
        ensure!(
            !along.exclusive,
            Invalid,
            "`scan_with` has no neutral value to start an exclusive scan with: `shift` its result"
        );
        let (points, state) = together(&self.values)?;
        let results = points.uninit_like(&state, &points.shape)?;
        scan_along(&points, state, along, &self.operator, &results, &|running: &Running| {
            running.total.clone()
        })?;
        Ok(results)
    }
}

/// Folds a state at the points of a formula into new arrays, which are `neutral` if there are none.
pub(crate) fn reduce_ordered(
    points: &Formula,
    state: &[Term],
    axes: &Axes,
    operator: &Operator,
    neutral: &mut [Term],
) -> Result<Vec<Storage>> {
    let (queue, (set, shape)) = (points.own_queue()?, axes.resolve(&points.shape)?);
    let results = points.uninit_like(state, &shape)?;
    if points.shape.contains(&0) {
        engine::assign(queue, &results.iter().collect::<Vec<_>>(), neutral)?;
        return Ok(results);
    }
    let outs = results
        .iter()
        .map(|result| result.for_reduction(&points.shape, axes))
        .collect::<Result<Vec<_>>>()?;
    let domain = Domain { queue, shape: &points.shape, axes: set };
    engine::reduce(domain, state, operator, |total| {
        outs.iter().zip(total).map(|(out, field)| Term::store(out, field.clone())).collect()
    })?;
    Ok(results)
}

impl Formula {
    /// New memory on its queue, for each of some values' types.
    pub(crate) fn uninit_like(&self, values: &[Term], shape: &[usize]) -> Result<Vec<Storage>> {
        let queue = self.own_queue()?;
        values
            .iter()
            .map(|value| Storage::uninit(queue.clone(), value.ty(), shape, Order::C))
            .collect()
    }
}
