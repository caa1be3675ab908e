//! Runs several folds or scans of each row, and then an output.

use crate::engine::domain::Domain;
use crate::term::{Operator, Points, Term, Terms};
use cluda_kernels::engines::rows::{FoldRows, STAGES};
use cluda_kernels::ir::OUTPUT;

/// One fold or scan. Its state may read the totals of those before it, through their entries in [`STAGES`].
pub(super) struct Stage {
    pub(super) state: Terms,
    pub(super) operator: Operator,
    /// Whether it is a scan, whose total is that up to each point.
    pub(super) scans: bool,
}

/// Folds the stages along the domain's axes, and runs some stores, once for each row or at every point. It does nothing, and says so, if the rows do not
/// suit the engine.
///
/// The domain has at least one point, and the terms fit in one kernel. The stores may overwrite what is read at their
/// own points.
pub(super) fn try_fold_rows(
    domain: Domain<'_>,
    stages: &[Stage],
    stores: &[Term],
    points: &Points,
) -> bool {
    assert!(stages.len() <= STAGES.len());
    let mut roots = Vec::new();
    for (stage, names) in stages.iter().zip(&STAGES) {
        roots.push((&names.input, &stage.state[..]));
        roots.push((&names.combine, &stage.operator.combined[..]));
    }
    roots.push((&OUTPUT, stores));
    let request = FoldRows {
        axes: domain.axes,
        commutative: stages.iter().all(|stage| stage.operator.commutative && !stage.scans),
        once_a_row: *points == Points::OfResults,
        scans: (0..).zip(stages).map(|(bit, stage)| u8::from(stage.scans) << bit).sum(),
    };
    // SAFETY: terms stay within their memory, and a row is folded before any of it is written. What is read of
    // another work-item's points is thrown away.
    unsafe { domain.builder.launch(domain.shape, request, &roots) }.is_none()
}
