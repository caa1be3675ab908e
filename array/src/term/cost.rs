//! The arithmetic that terms take at one point, in instructions, for the scheduler's cost model.

use super::{Kind, Term, in_order};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;

/// The cost of a load that a cache serves. Traffic to memory is counted apart.
const LOAD_INSTRUCTIONS: usize = 4;

/// The instructions for one point of some terms, as far as their proxies. A shared term counts once.
pub(crate) fn instructions(terms: &[Term], rates: &Rates) -> usize {
    in_order(terms).map(|term| own_instructions(term, rates)).sum()
}

/// The instructions of a term apart from its arguments. Arithmetic on indices is cheap and much
/// shared, so it does not count.
pub(crate) fn own_instructions(term: &Term, rates: &Rates) -> usize {
    match term.kind() {
        Kind::Load(..) | Kind::Gather(_) | Kind::Proxy(_) => LOAD_INSTRUCTIONS,
        Kind::Apply(function) if term.ty() != Type::Index => {
            let ty = term.args()[0].ty();
            function.cost(ty.family()) * rates.slowdown(ty)
        }
        _ => 0,
    }
}
