//! Runs a reduction.

use super::chunks::{ChunkStates, Grouping};
use super::lower::Roots;
use super::operator::variables;
use super::{Domain, Operator};
use crate::Result;
use crate::expr::{Term, Terms};
use cluda_kernels::graph::Variable;
use cluda_kernels::reduce::{Chunks, Fold};
use cluda_kernels::{Detour, Request};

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
    run(domain, input, operator, &output(&variables(input, Variable::Total)))
}

fn run(domain: Domain<'_>, input: &[Term], operator: &Operator, output: &[Term]) -> Result<()> {
    let roots = Roots { input, combine: &operator.combined, output, ..Roots::default() };
    let fold = Fold { axes: domain.axes, commutative: operator.commutative, chunks: Chunks::Whole };
    // SAFETY: terms stay within their memory.
    let detour = unsafe { roots.run(domain.queue, domain.shape, Request::Reduce(fold)) }?;
    let Some(Detour::Split { chunk_len, by_chunk }) = detour else { return Ok(()) };
    let grouping = if by_chunk { Grouping::ByChunk } else { Grouping::ByRow };
    let states = ChunkStates::reduce(domain, input, operator, Chunks::Sets(chunk_len), grouping)?;
    run(states.domain(domain), &states.loads(), operator, output)
}
