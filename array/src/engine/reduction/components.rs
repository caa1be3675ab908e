//! Folds the few components of a vector side by side, as the fields of one state, so that they share their common work.
//!
//! The force on a body is such a sum: its three components have one distance, which would otherwise be computed for each.

use super::Reduction;
use crate::layout::{Dims, Layout};
use crate::term::{
    Operator, Term, Terms, in_order, own_instructions, rewrite, view_all, with_fields,
};
use crate::{Error, Result};
use cluda_kernels::plan::Target;
use rustc_hash::FxHashSet;

/// The most fields that the components have in all.
const MOST_FIELDS: usize = 8;
/// The fewest instructions that the components must share. With fewer, the reduction is bound by memory anyway.
const FEWEST_SHARED_INSTRUCTIONS: usize = 24;

/// A fold whose shape has one point along the components' axis.
pub(super) struct Components {
    pub(super) shape: Dims,
    pub(super) state: Terms,
    pub(super) operator: Operator,
    pub(super) stores: Terms,
}

impl Components {
    /// The same fold and stores, if some short axis that the results keep has enough work in common along it.
    pub(super) fn of(
        Reduction { shape, axes, .. }: &Reduction,
        (state, operator): (&[Term], &Operator),
        stores: &[Term],
        target: &Target,
    ) -> Result<Option<Self>> {
        let suits = |&axis: &usize| {
            !axes.contains(axis)
                && (2..=MOST_FIELDS / state.len()).contains(&shape[axis])
                && target.is_worth_staging(shape.iter().product())
                && shared_instructions(state, (axis, shape.len()), target)
                    >= FEWEST_SHARED_INSTRUCTIONS
        };
        let Some(axis) = (0..shape.len()).find(suits) else { return Ok(None) };
        let mut own_shape = shape.clone();
        own_shape[axis] = 1;

        // What does not change along the axis is then one term for all the components.
        let unbroadcast = |terms| view_all(terms, |layout| Ok(layout.unbroadcast()));
        let (state, stores) = (unbroadcast(state)?, unbroadcast(stores)?);
        let component = |terms: &[Term], index| {
            rewrite(terms, |term, args| {
                match term.layout().filter(|own| moves(own, (axis, shape.len()))) {
                    Some(layout) => {
                        let own_axis = axis + layout.shape().len() - shape.len();
                        Ok::<_, Error>(
                            term.with_layout(args, layout.clone().narrowed(own_axis, index, 1, 1)),
                        )
                    }
                    None => Ok(term.with_args(args)),
                }
            })
        };
        let mut all = Self {
            shape: own_shape,
            state: component(&state, 0)?,
            operator: operator.clone(),
            stores: component(&stores, 0)?,
        };
        for index in 1..shape[axis] {
            let first = all.state.len();
            let field = |total, number: usize| {
                Term::state_field(total, (first + number) as u8, state[number].ty())
            };
            all.stores.extend(with_fields(&component(&stores, index)?, field));
            all.state.extend(component(&state, index)?);
            all.operator = all.operator.beside(operator);
        }
        Ok(Some(all))
    }
}

fn moves(layout: &Layout, (axis, rank): (usize, usize)) -> bool {
    layout.broadcast_stride(axis, rank) != 0
}

/// The instructions of the terms that are the same all along an axis.
fn shared_instructions(state: &[Term], axis: (usize, usize), target: &Target) -> usize {
    let mut varying = FxHashSet::default();
    let mut shared = 0;
    for term in in_order(state) {
        let varies = term.layout().is_some_and(|layout| moves(layout, axis))
            || term.args().iter().any(|arg| varying.contains(&arg.identity()));
        if varies {
            varying.insert(term.identity());
        } else if term.memory().is_none() {
            shared += own_instructions(term, &target.rates);
        }
    }
    shared
}
