//! Cuts expressions that are too large for one kernel, by computing parts of them into memory.

use super::elementwise::for_each;
use crate::error::ensure;
use crate::layout::{Dims, broadcast_shapes};
use crate::term::{Kind, Storage, Term, in_order, rewrite};
use crate::{Queue, Result};
use cluda_kernels::ir::{Family, Type};

/// Compilers take more than linear time over larger kernels.
const MOST_NODES: usize = 400;
/// An index, or a pointer.
const WORD_BYTES: usize = 8;

/// What one kernel has room for.
struct Budget<'a> {
    queue: &'a Queue,
    parameter_bytes: usize,
    /// The parameters of one stream: its memory, its origin and its strides.
    stream_bytes: usize,
}

/// Makes values small enough for one kernel that also has `outputs` streams of its own.
pub(crate) fn fit(
    queue: &Queue,
    shape: &[usize],
    values: &mut [Term],
    outputs: usize,
) -> Result<()> {
    let rank = shape.iter().filter(|&&extent| extent > 1).count();
    let stream_bytes = (2 + rank) * WORD_BYTES;
    // The rest is for the extents, and for what an engine adds.
    let reserved = (outputs + 1) * stream_bytes + (2 * rank + 16) * WORD_BYTES;
    let parameter_bytes = queue.device().info().max_parameter_bytes.saturating_sub(reserved);
    let budget = Budget { queue, parameter_bytes, stream_bytes };
    if shape.contains(&0) || budget.allows(values) {
        return Ok(());
    }
    let mut fitted = rewrite(values, |term, mut args| {
        budget.relieve(&mut args)?;
        Ok(term.with_args(args))
    })?;
    budget.relieve(&mut fitted)?;
    values.swap_with_slice(&mut fitted);
    Ok(())
}

/// Checks that an operator, which cannot be cut up, is small enough for a kernel.
pub(crate) fn check_operator(combined: &[Term]) -> Result<()> {
    let nodes = in_order(combined).len();
    ensure!(
        nodes <= MOST_NODES,
        Invalid,
        "an operator can have {MOST_NODES} operations at most, not {nodes}"
    );
    Ok(())
}

/// Makes a value safe for several kernels to read, by computing it once if it has float arithmetic.
///
/// Two kernels need not round that alike. If a count and a move disagreed about a key or a mask, some
/// of the result would be left unwritten.
pub(crate) fn settle(queue: &Queue, value: &mut Term) -> Result<()> {
    let rounds = |term: &&Term| {
        matches!(term.kind(), Kind::Apply(_))
            && matches!(term.ty().family(), Family::Float | Family::Complex)
    };
    if in_order(std::slice::from_ref(value)).iter().any(rounds) {
        *value = compute(queue, value)?;
    }
    Ok(())
}

impl Budget<'_> {
    fn allows(&self, terms: &[Term]) -> bool {
        let weight: usize = terms.iter().map(Term::weight).sum();
        if weight <= MOST_NODES && weight * self.stream_bytes <= self.parameter_bytes {
            return true;
        }
        let (mut nodes, mut bytes) = (0, 0);
        let mut streams = Vec::new();
        for term in in_order(terms) {
            let stream = match term.kind() {
                Kind::Load(memory, layout) => {
                    Some((Some(std::sync::Arc::as_ptr(memory)), layout, term.ty()))
                }
                Kind::Position(layout) => Some((None, layout, term.ty())),
                _ => None,
            };
            if stream.is_some_and(|stream| streams.contains(&stream)) {
                continue;
            }
            streams.extend(stream);
            nodes += 1;
            bytes += match term.kind() {
                // A scalar may be padded to the alignment of the next.
                Kind::Scalar(value) => value.len().next_multiple_of(WORD_BYTES),
                Kind::Gather(_) => WORD_BYTES,
                _ => stream.map_or(0, |_| self.stream_bytes),
            };
            if nodes > MOST_NODES || bytes > self.parameter_bytes {
                return false;
            }
        }
        true
    }

    /// Computes the heaviest of some terms, each of which fits alone, until they fit together.
    fn relieve(&self, terms: &mut [Term]) -> Result<()> {
        while !self.allows(terms) {
            // What is left of a term that has been computed is a load, and perhaps a cast.
            // A snippet's arguments include addresses, which cannot be kept in memory.
            let heavy = terms
                .iter()
                .filter(|term| term.weight() > 2 && !matches!(term.kind(), Kind::Address { .. }));
            let Some(old) = heavy.max_by_key(|term| term.weight()).cloned() else { break };
            let new = compute(self.queue, &old)?;
            for term in terms.iter_mut().filter(|term| term.identity() == old.identity()) {
                *term = new.clone();
            }
        }
        Ok(())
    }
}

/// A load of a term's values. The term fits in one kernel.
fn compute(queue: &Queue, term: &Term) -> Result<Term> {
    let mut shape = Dims::new();
    for layout in in_order(std::slice::from_ref(term)).into_iter().filter_map(Term::layout) {
        shape = broadcast_shapes(&shape, layout.unbroadcast().shape())?;
    }
    let stored = if term.ty() == Type::Index { Type::I64 } else { term.ty() };
    let values = Storage::uninit(queue, stored, &shape)?;
    // SAFETY: the term only reads, and the values are new memory with an element for each point.
    unsafe { for_each(queue, &shape, &[Term::store(&values, term.clone().cast(stored))]) }?;
    let loaded = Term::load(&values);
    Ok(if term.ty() == Type::Index { loaded.into_index(u64::MAX) } else { loaded })
}
