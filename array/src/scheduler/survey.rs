//! What the scheduler finds out about a whole expression before it starts.

use crate::runtime::Line;
use crate::term::{Builder, Depth, Kind, SourceId, Term, View};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::NARROW_REACH;
use rustc_hash::FxHashMap;

pub(super) struct Survey {
    /// Whether this is an assignment with no primitives, so that all its kernels are elementwise.
    pub(super) is_elementwise: bool,
    /// Whether all its kernels are sure to have 32-bit indices. That is known only if they are
    /// elementwise.
    pub(super) has_32_bit_indices: bool,
    /// Whether any value reads the memory of a destination.
    pub(super) reads_destination: bool,
    /// The user's line that made each primitive. It is empty unless the schedule is to name lines.
    pub(super) lines: FxHashMap<SourceId, Line>,
}

impl Survey {
    pub(super) fn of(values: &[Term], to: &[&View], builder: &Builder<'_>) -> Self {
        let terms = Vec::from_iter(Depth::ThroughProxies.in_order(values));
        let is_elementwise = !to.is_empty() && terms.iter().all(|term| term.primitive().is_none());
        let of_destinations = to.iter().map(|to| to.layout().reach());
        let mut reaches = terms.iter().map(|term| reach(term)).chain(of_destinations);
        let mut memory = terms.iter().filter_map(|term| term.memory());
        Self {
            is_elementwise,
            has_32_bit_indices: is_elementwise && reaches.all(|reach| reach <= NARROW_REACH),
            reads_destination: memory.any(|memory| to.iter().any(|to| to.memory() == memory)),
            lines: if builder.keeps_lines() {
                lines_of_primitives(&terms)
            } else {
                FxHashMap::default()
            },
        }
    }
}

/// A bound on the offsets, the indices and the number of points that a term, apart from its
/// arguments, brings to a kernel.
fn reach(term: &Term) -> u64 {
    let own = match term.kind() {
        Kind::Scalar(bytes) if term.ty() == Type::Index => {
            bytemuck::pod_read_unaligned::<i64>(bytes).unsigned_abs()
        }
        Kind::ToIndex(reach) => *reach,
        Kind::Proxy(proxy) => proxy.source_len() as u64,
        _ => 0,
    };
    let of_memory = term.memory().map_or(0, |memory| memory.byte_len() / term.ty().size().max(1));
    own.max(of_memory as u64).max(term.layout().map_or(0, |layout| layout.reach()))
}

/// An operation marks only the term of its result with the user's line, so each term within it
/// takes the line of its nearest user that has one. In `terms`, each term comes after its children.
fn lines_of_primitives(terms: &[&Term]) -> FxHashMap<SourceId, Line> {
    let mut lines = FxHashMap::default();
    for term in terms.iter().rev() {
        let Some(line) = term.line().or_else(|| lines.get(&term.source_id()).copied()) else {
            continue;
        };
        for child in Depth::ThroughProxies.children(term) {
            lines.insert(child.source_id(), line);
        }
    }
    lines
}
