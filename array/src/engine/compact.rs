//! Runs effects at chosen points, each with its place among them.

use super::lower::Roots;
use super::{Domain, Operator, scan, settle};
use crate::Result;
use crate::expr::{Term, Terms};
use cluda_kernels::graph::Variable;
use cluda_kernels::{Function, Request, Type};

/// Counts the points of a domain at which `keep` holds, in row-major order and in the type `counter`.
///
/// `effects` is given the count so far, whether the point is chosen, and whether the count is the final
/// one. They must do nothing unless one of those holds. The terms fit in one kernel.
pub(crate) fn count_chosen(
    domain: Domain<'_>,
    keep: &Term,
    counter: Type,
    effects: &dyn Fn(&Term, &Term, &Term) -> Terms,
) -> Result<()> {
    if domain.shape.contains(&0) {
        return Ok(());
    }
    let one = [keep.clone().cast(counter)];
    let (add, is_final) =
        (Operator::of(Function::Add, &one[0]), Term::variable(Variable::HasPrevious, Type::Bool));
    let output = effects(&Term::variable(Variable::Total(0), counter), &is_final.not(), &is_final);
    let roots = Roots { input: &one, combine: &add.combined, output: &output, ..Roots::default() };
    // SAFETY: terms stay within their memory.
    if unsafe { roots.run(domain.queue, domain.shape, Request::Compact) }?.is_none() {
        return Ok(());
    }
    // This scan may take several passes.
    let mut keep = keep.clone();
    settle(domain.queue, &mut keep)?;
    let (keep, one) = (&keep, [keep.clone().cast(counter)]);
    let is_last = Term::is_last(domain.shape)?;
    scan(domain, &one, &add, None, &|running| Ok(effects(&running.total[0], keep, &is_last)))
}
