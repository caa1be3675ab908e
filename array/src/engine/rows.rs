//! Runs several folds of each row, and then an output.

use super::domain::Domain;
use super::lower::launch;
use crate::Result;
use crate::term::{Operator, Term, Terms};
use cluda_kernels::engines::rows::{FoldRows, STAGES};
use cluda_kernels::ir::OUTPUT;

/// One fold. Its state may read the totals of those before it, through their entries in [`STAGES`].
pub(super) struct Stage {
    pub(super) state: Terms,
    pub(super) operator: Operator,
}

/// Where an output runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    AtEveryPoint,
    /// Its layouts have one point along the folded axes.
    OnceARow,
}

/// Folds the stages along the domain's axes, and runs some stores. It does nothing, and says so, if the rows do not
/// suit the engine.
///
/// The domain has at least one point, and the terms fit in one kernel. The stores may overwrite what is read at their
/// own points.
pub(super) fn try_fold_rows(
    domain: Domain<'_>,
    stages: &[Stage],
    stores: &[Term],
    output: Output,
) -> Result<bool> {
    assert!(stages.len() <= STAGES.len());
    let mut roots = Vec::new();
    for (stage, names) in stages.iter().zip(&STAGES) {
        roots.push((&names.input, &stage.state[..]));
        roots.push((&names.combine, &stage.operator.combined[..]));
    }
    roots.push((&OUTPUT, stores));
    let request = FoldRows {
        axes: domain.axes,
        commutative: stages.iter().all(|stage| stage.operator.commutative),
        once_a_row: output == Output::OnceARow,
    };
    // SAFETY: terms stay within their memory, and a row is folded before any of it is written. What is read of
    // another work-item's points is thrown away.
    Ok(unsafe { launch(domain.queue, domain.shape, request, &roots) }?.is_none())
}
