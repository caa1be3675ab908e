//! What terms cost at one point, in instructions.

use super::{Kind, Term, in_order};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;

/// A load that a cache serves.
const LOAD_INSTRUCTIONS: usize = 4;

/// What computing some terms costs, as far as their leaves.
pub(crate) fn instructions(terms: &[Term], rates: &Rates) -> usize {
    in_order(terms).map(|term| own_instructions(term, rates)).sum()
}

/// What a term costs apart from its arguments. Offsets are cheap and much shared, so they do not count.
pub(crate) fn own_instructions(term: &Term, rates: &Rates) -> usize {
    match term.kind() {
        Kind::Load(..) | Kind::Gather(_) | Kind::Leaf(_) => LOAD_INSTRUCTIONS,
        Kind::Apply(function) if term.ty() != Type::Index => {
            let ty = term.args()[0].ty();
            function.cost(ty.family()) * rates.slowdown(ty)
        }
        _ => 0,
    }
}
