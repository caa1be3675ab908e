//! Reductions and scans whose operator is a Rust closure, traced into the kernel.

use super::evaluate::views;
use super::reductions::{defer_fold, fold_fields, with_kept_axes};
use super::scans::scan_along;
use super::types::Operation;
use crate::engine::{Domain, Running};
use crate::error::ensure;
use crate::term::{Closure, Formula, Operator, Storage, Term, Terms};
use crate::{Along, Axes, Result, engine, scheduler};
use smallvec::smallvec;

/// Some values, and an operator on states made of them.
pub(crate) struct TracedFold {
    pub(super) values: Vec<Formula>,
    pub(super) operator: Operator,
}

impl TracedFold {
    /// `trace` is given the closure's token and a formula for each placeholder on each side.
    pub(crate) fn new(
        values: Vec<Formula>,
        trace: impl FnOnce(Closure, [Vec<Formula>; 2]) -> Result<Vec<Formula>>,
    ) -> Result<Self> {
        let operator = Operator::ordered(
            &Terms::from_iter(values.iter().map(|value| value.term.clone())),
            |a, b| {
                let side = |fields: &[Term]| {
                    fields.iter().map(|field| Formula::constant(field.clone())).collect()
                };
                let results = trace(Closure::new(), [side(a), side(b)])?;
                for (value, result) in values.iter().zip(&results) {
                    Operation::Fold.check(&[value.ty(), result.ty()])?;
                }
                let is_plain = results.iter().all(|result| {
                    result.queue.is_none() && result.shape.is_empty() && !result.term.defers()
                });
                ensure!(
                    is_plain,
                    Invalid,
                    "an operator can use only its placeholders and constants, not arrays"
                );
                let combined: Terms = results.into_iter().map(|result| result.term).collect();
                scheduler::check_operator(&combined)?;
                Ok(combined)
            },
        )?;
        Ok(Self { values, operator })
    }

    pub(crate) fn reduce(self, axes: &Axes, neutral: &[Term]) -> Result<Vec<Storage>> {
        self.check_neutral(neutral)?;
        let (points, state) = Formula::together(&self.values)?;
        fold_fields(&points, axes, state, self.operator, neutral)
    }

    /// Checks that each neutral value has the type of its field.
    pub(super) fn check_neutral(&self, neutral: &[Term]) -> Result<()> {
        let mut pairs = self.values.iter().zip(neutral);
        pairs.try_for_each(|(value, neutral)| Operation::Fold.check(&[value.ty(), neutral.ty()]))
    }

    /// The fold of one value, with one point along each of the axes.
    pub(crate) fn over(self, axes: &Axes, neutral: Term) -> Result<Formula> {
        self.check_neutral(std::slice::from_ref(&neutral))?;
        let points = &self.values[0];
        let (set, _) = axes.resolve(&points.shape)?;
        let state = smallvec![points.term.clone()];
        defer_fold(points, set, state, self.operator, |total| total[0].clone(), || Ok(neutral))
    }

    pub(crate) fn scan(self, along: Along) -> Result<Vec<Storage>> {
        ensure!(
            !along.exclusive,
            Invalid,
            "`scan_with` has no neutral value to start an exclusive scan with: `shift` its result"
        );
        let (points, state) = Formula::together(&self.values)?;
        let results = points.uninit_like(&state, &points.shape)?;
        scan_along(&points, state, along, &self.operator, &results, &|running: &Running| {
            running.total.clone()
        })?;
        Ok(results)
    }
}

/// Reduces a state that users' C computes at the points of a formula, into new arrays. With no points, those are `neutral`.
/// The C may have side effects, so it bypasses fusion and materialisation, and runs exactly once at each point.
pub(crate) fn reduce_snippets(
    points: &Formula,
    state: &[Term],
    axes: &Axes,
    operator: &Operator,
    neutral: &[Term],
) -> Result<Vec<Storage>> {
    let queue = points.own_queue()?;
    let (set, shape) = axes.resolve(&points.shape)?;
    let results = points.uninit_like(state, &shape)?;
    if points.shape.contains(&0) {
        scheduler::run_assignment(queue, &views(&results), neutral)?;
        return Ok(results);
    }
    let outs = results
        .iter()
        .map(|result| with_kept_axes(result, &points.shape, axes))
        .collect::<Result<Vec<_>>>()?;
    scheduler::run(queue, |builder| {
        engine::reduce(
            Domain { builder, shape: &points.shape, axes: set },
            state,
            operator,
            |total| {
                outs.iter().zip(total).map(|(out, field)| Term::store(out, field.clone())).collect()
            },
        )
    })?;
    Ok(results)
}
