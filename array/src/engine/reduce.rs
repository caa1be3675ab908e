//! Adds a reduction to a schedule. If its rows are too long for one launch, their chunks are reduced into temporaries first.

use super::chunks::ChunkStates;
use super::domain::Domain;
use crate::Result;
use crate::term::{Operator, Term, Terms};
use cluda_kernels::engines::reduce::{Chunks, Reduce, TOTAL};
use cluda_kernels::ir::{COMBINE, INPUT, OUTPUT, Root};
use cluda_kernels::plan::MultiPass;
use smallvec::SmallVec;

/// Folds `input` along the domain's axes, and runs the effects that `output` makes of each total.
/// Their layouts have one point along those axes.
///
/// The domain has at least one point, and the terms fit in one kernel.
pub(crate) fn reduce(
    domain: Domain<'_>,
    input: &[Term],
    operator: &Operator,
    output: impl FnOnce(&[Term]) -> Terms,
) -> Result<()> {
    reduce_into(domain, input, operator, &output(&Term::state(&TOTAL, input)))
}

/// Like [`reduce`], with effects that read each total as [`TOTAL`].
pub(super) fn reduce_into(
    domain: Domain<'_>,
    input: &[Term],
    operator: &Operator,
    output: &[Term],
) -> Result<()> {
    reduce_with_shortcut(domain, input, operator, output, &[])
}

/// Like [`reduce_into`], with the roots of a [quicker fold](cluda_kernels::engines::window::QUICK_STEP) for a kernel
/// that can use one.
pub(super) fn reduce_with_shortcut(
    domain: Domain<'_>,
    input: &[Term],
    operator: &Operator,
    output: &[Term],
    shortcut: &[(&'static Root, &[Term])],
) -> Result<()> {
    let own = [(&INPUT, input), (&COMBINE, &operator.combined), (&OUTPUT, output)];
    let roots = SmallVec::<[_; 5]>::from_iter(own.into_iter().chain(shortcut.iter().copied()));
    let request =
        Reduce { axes: domain.axes, commutative: operator.commutative, chunks: Chunks::Whole };
    // SAFETY: terms stay within their memory, and each row stores to elements of its own.
    let multi_pass = unsafe { domain.builder.launch(domain.shape, request, &roots) };
    let Some(MultiPass::Split { chunk_len, grouping }) = multi_pass else { return Ok(()) };
    let states =
        ChunkStates::reduce(domain, input, operator, Chunks::Unordered(chunk_len), grouping)?;
    reduce_into(states.domain(domain), &states.loads(), operator, output)
}
