//! Stream compaction: runs effects at the chosen points, each of which knows how many were chosen before it.

use super::domain::Domain;
use super::scan::scan;
use crate::Result;
use crate::scheduler::reproducible;
use crate::term::{Operator, Term, Terms};
use cluda_kernels::engines::compact::{COUNT, Compact, IS_FINAL, may_recount};
use cluda_kernels::ir::{COMBINE, Function, INPUT, OUTPUT, Type};

/// What a compaction's effects are told each time that they run.
pub(crate) struct Progress {
    /// The number of chosen points up to and including this one.
    pub(crate) count: Term,
    /// Whether this is a chosen point.
    pub(crate) is_chosen: Term,
    /// Whether `count` is the number of all the chosen points.
    pub(crate) is_final: Term,
}

/// Counts the points of a domain at which `keep` holds, in row-major order and in the type `counter`.
///
/// The effects must do nothing unless `is_chosen` or `is_final` holds. The terms fit in one kernel.
pub(crate) fn count_chosen(
    domain: Domain<'_>,
    keep: &Term,
    counter: Type,
    effects: &dyn Fn(&Progress) -> Terms,
) -> Result<()> {
    if domain.shape.contains(&0) {
        return Ok(());
    }
    let mut keep = keep.clone();
    if may_recount(domain.builder.target()) {
        keep = reproducible(domain.builder, &keep)?;
    }
    let one = [keep.clone().cast(counter)];
    let add = Operator::of(Function::Add, &one[0]);
    let is_final = Term::variable(&IS_FINAL);
    let count = Term::state_field(&COUNT, 0, counter);
    let output = effects(&Progress { count, is_chosen: is_final.not(), is_final });
    let roots = [(&INPUT, &one[..]), (&COMBINE, &add.combined), (&OUTPUT, &output)];
    // SAFETY: terms stay within their memory, and whoever made the effects' scatters has vouched for their races.
    if unsafe { domain.builder.launch(domain.shape, Compact, &roots) }.is_none() {
        return Ok(());
    }

    // The planner has declined, so a scan does the work. It may take several passes, which must agree on what is chosen.
    keep = reproducible(domain.builder, &keep)?;
    let one = [keep.clone().cast(counter)];
    let is_last = Term::is_last(domain.shape)?;
    scan(domain, &one, &add, None, &|running| {
        let count = running.total[0].clone();
        Ok(effects(&Progress { count, is_chosen: keep.clone(), is_final: is_last.clone() }))
    })
}
