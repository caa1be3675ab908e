//! Runs several folds or scans of each row, and then an output.

use crate::engine::domain::Domain;
use crate::term::{Operator, Points, Term, Terms};
use cluda_kernels::engines::rows::{FoldRows, PHASES};
use cluda_kernels::ir::OUTPUT;

/// One fold or scan. Its state may read the totals of earlier phases, through their entries in [`PHASES`].
pub(super) struct Phase {
    pub(super) state: Terms,
    pub(super) operator: Operator,
    /// Whether it is a scan, whose total is that up to each point.
    pub(super) scans: bool,
}

/// Adds a kernel that runs the phases along the domain's axes and then the stores, once for each row or at every point.
/// If the rows do not suit the engine, this adds nothing and gives `false`.
///
/// The domain has at least one point, and the terms fit in one kernel. The stores may overwrite what is read at their
/// own points.
pub(super) fn try_fold_rows(
    domain: Domain<'_>,
    phases: &[Phase],
    stores: &[Term],
    points: &Points,
) -> bool {
    assert!(phases.len() <= PHASES.len());
    let mut roots = Vec::new();
    for (phase, names) in phases.iter().zip(&PHASES) {
        roots.push((&names.input, &phase.state[..]));
        roots.push((&names.combine, &phase.operator.combined[..]));
    }
    roots.push((&OUTPUT, stores));
    let request = FoldRows {
        axes: domain.axes,
        commutative: phases.iter().all(|phase| phase.operator.commutative && !phase.scans),
        once_a_row: *points == Points::OfResults,
        scans: (0..).zip(phases).map(|(bit, phase)| u8::from(phase.scans) << bit).sum(),
    };
    // SAFETY: terms stay within their memory, and a row is folded before any of it is written. What is read of
    // another work-item's points is thrown away.
    unsafe { domain.builder.launch(domain.shape, request, &roots) }.is_none()
}
