//! What one kernel has room for.

use crate::DeviceInfo;
use crate::term::{Depth, Kind, Size, Term};
use cluda_kernels::ir::Type;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// Compilers take more than linear time over larger kernels.
pub(super) const MOST_NODES: usize = 400;
/// What a kernel may have beyond that for each further result, and in all. It then stands for several.
const NODES_PER_RESULT: usize = 64;
const MOST_NODES_OF_RESULTS: usize = 1000;
/// A pointer, or an index of 64 bits.
const WORD_BYTES: usize = 8;
/// The indices that an engine adds, besides the extents.
const ENGINE_INDICES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    nodes: usize,
    /// The size of all the parameters.
    parameter_bytes: usize,
    /// The streams that the kernel has besides those of the terms.
    own_streams: usize,
    /// The axes that have more than one point.
    rank: usize,
    index_bytes: usize,
}

impl Budget {
    /// The room in a kernel at the points of a shape, which also has so many streams of its own.
    #[inline]
    pub(super) fn new(device: &DeviceInfo, shape: &[usize], own_streams: usize) -> Self {
        Self {
            nodes: MOST_NODES,
            parameter_bytes: device.max_parameter_bytes,
            own_streams,
            rank: shape.iter().filter(|&&extent| extent > 1).count(),
            index_bytes: WORD_BYTES,
        }
    }

    /// The same for a kernel whose indices are known to have 32 bits.
    pub(super) fn narrow(self) -> Self {
        Self { index_bytes: WORD_BYTES / 2, ..self }
    }

    /// The same for a kernel whose own streams are all results.
    pub(super) fn of_results(self) -> Self {
        let more = NODES_PER_RESULT * self.own_streams.saturating_sub(1);
        Self { nodes: (MOST_NODES + more).min(MOST_NODES_OF_RESULTS), ..self }
    }

    pub(super) fn halved(self) -> Self {
        Self {
            nodes: MOST_NODES / 2,
            parameter_bytes: self.parameter_bytes - self.spare_bytes() / 2,
            ..self
        }
    }

    /// Whether some terms can be launched as they are.
    #[inline]
    pub(super) fn is_ready(&self, terms: &[Term]) -> bool {
        !terms.iter().any(Term::defers) && self.allows(terms, Depth::Leaves)
    }

    /// Whether some terms fit. It looks at no more of them than would.
    #[inline]
    pub(super) fn allows(&self, terms: &[Term], depth: Depth) -> bool {
        let all = terms.iter().map(Term::size).fold(Size::default(), Size::plus);
        let bytes = all.streams as usize * self.stream_bytes() + all.words as usize * WORD_BYTES;
        let is_light = all.nodes as usize <= self.nodes && bytes <= self.spare_bytes();
        (is_light && depth == Depth::Leaves) || self.allows_distinct(terms, depth)
    }

    /// The parameters of one stream: its memory, its origin and its strides.
    #[inline]
    fn stream_bytes(&self) -> usize {
        WORD_BYTES + (1 + self.rank) * self.index_bytes
    }

    /// The parameters that are left for the terms. Each axis has an extent and a multiplier to divide by it.
    #[inline]
    fn spare_bytes(&self) -> usize {
        let indices = 2 * self.rank + ENGINE_INDICES;
        let reserved = (self.own_streams + 1) * self.stream_bytes() + indices * self.index_bytes;
        self.parameter_bytes.saturating_sub(reserved)
    }

    /// The parameter of a scalar, with any padding before it.
    fn scalar_bytes(&self, ty: Type) -> usize {
        match ty.size() {
            _ if ty == Type::Index => self.index_bytes,
            size if size <= self.index_bytes => self.index_bytes,
            size => size.next_multiple_of(WORD_BYTES) + WORD_BYTES - self.index_bytes,
        }
    }

    fn allows_distinct(&self, terms: &[Term], depth: Depth) -> bool {
        let (mut nodes, mut bytes) = (0, 0);
        let mut streams = SmallVec::<[_; 16]>::new();
        let mut pointers = SmallVec::<[_; 16]>::new();
        let mut seen = FxHashSet::default();
        let mut stack = SmallVec::<[_; 32]>::from_iter(terms);
        while let Some(term) = stack.pop() {
            let source = term.leaf().map(|leaf| (leaf.source.source_id(), leaf.result));
            let stream = term.layout().map(|layout| (source, term.memory(), layout, term.ty()));
            let is_known =
                term.args().is_empty() && stream.is_some_and(|own| streams.contains(&own));
            if is_known || (term.is_shared() && !seen.insert(term.identity())) {
                continue;
            }
            stack.extend(depth.children(term));
            streams.extend(stream);
            // A leaf's index will be scaled, and added to an offset.
            let indices = term.leaf().map_or(0, |_| term.args().len());
            nodes += 1 + 4 * indices;
            bytes += match term.kind() {
                Kind::Scalar(_) => self.scalar_bytes(term.ty()),
                Kind::Address { .. } => WORD_BYTES,
                Kind::Gather(memory) if !pointers.contains(&(memory, term.ty())) => {
                    pointers.push((memory, term.ty()));
                    WORD_BYTES
                }
                Kind::Position(_) => self.stream_bytes() - WORD_BYTES,
                _ => stream.map_or(0, |_| self.stream_bytes() + indices * self.index_bytes),
            };
            if nodes > self.nodes || bytes > self.spare_bytes() {
                return false;
            }
        }
        true
    }
}
