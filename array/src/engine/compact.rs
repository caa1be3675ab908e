//! Runs effects at chosen points, each with its place among them.

use super::domain::Domain;
use super::scan::scan;
use crate::Result;
use crate::scheduler::repeatable;
use crate::term::{Operator, Term, Terms};
use cluda_kernels::engines::compact::{COUNT, Compact, IS_FINAL, may_recount};
use cluda_kernels::ir::{COMBINE, Function, INPUT, OUTPUT, Type};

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
    let mut keep = keep.clone();
    if may_recount(domain.builder.target()) {
        keep = repeatable(domain.builder, &keep)?;
    }
    let one = [keep.clone().cast(counter)];
    let add = Operator::of(Function::Add, &one[0]);
    let is_final = Term::variable(&IS_FINAL);
    let output = effects(&Term::state_field(&COUNT, 0, counter), &is_final.not(), &is_final);
    let roots = [(&INPUT, &one[..]), (&COMBINE, &add.combined), (&OUTPUT, &output)];
    // SAFETY: terms stay within their memory, and whoever made the effects' scatters has vouched for their races.
    if unsafe { domain.builder.launch(domain.shape, Compact, &roots) }.is_none() {
        return Ok(());
    }

    // A scan does the same work, but may take several passes, which must agree on what is chosen.
    keep = repeatable(domain.builder, &keep)?;
    let one = [keep.clone().cast(counter)];
    let is_last = Term::is_last(domain.shape)?;
    scan(domain, &one, &add, None, &|running| Ok(effects(&running.total[0], &keep, &is_last)))
}
