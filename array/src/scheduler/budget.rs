//! What fits in one kernel. Two things limit that: the number of operations (*nodes*), for the sake
//! of the time to compile, and the device's limit on the total size of a kernel's parameters.
//!
//! Most parameters belong to *streams*: the operands that are read or written by strides at every
//! point.

use crate::DeviceInfo;
use crate::term::{Depth, Kind, Size, Term};
use cluda_kernels::ir::Type;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The most nodes in a kernel with one result. Compilers take more than linear time over larger ones.
pub(super) const MOST_NODES: usize = 400;
/// A kernel with several results does the work of several, so each further result allows this many
/// more nodes.
const NODES_PER_RESULT: usize = 64;
/// The most nodes in a kernel, however many results it has.
const MOST_NODES_OF_RESULTS: usize = 1000;
/// The size of a pointer, or of a 64-bit index.
const WORD_BYTES: usize = 8;
/// The indices that are set aside for an engine's own use, besides the extents.
const ENGINE_INDICES: usize = 16;
/// The nodes that each index of a gather will take, once it is scaled and added to an offset.
const NODES_PER_GATHERED_INDEX: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    nodes: usize,
    /// The most bytes of parameters.
    parameter_bytes: usize,
    /// The streams that the kernel has besides those of the terms, such as its results.
    own_streams: usize,
    /// The number of axes that have more than one point.
    rank: usize,
    index_bytes: usize,
}

impl Budget {
    /// The budget of a kernel at the points of `shape`, which has `own_streams` besides those of
    /// its terms.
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

    /// The budget if the kernel's indices are known to have 32 bits.
    pub(super) fn with_32_bit_indices(self) -> Self {
        Self { index_bytes: WORD_BYTES / 2, ..self }
    }

    /// The budget if the kernel's own streams are all results.
    pub(super) fn for_results(self) -> Self {
        let more = NODES_PER_RESULT * self.own_streams.saturating_sub(1);
        Self { nodes: (MOST_NODES + more).min(MOST_NODES_OF_RESULTS), ..self }
    }

    /// Half of the nodes of a kernel with one result, and half of the parameters that are left for terms.
    pub(super) fn halved(self) -> Self {
        Self {
            nodes: MOST_NODES / 2,
            parameter_bytes: self.parameter_bytes - self.spare_bytes() / 2,
            ..self
        }
    }

    /// Whether terms can be launched as they are: they have no proxies, and they fit.
    #[inline]
    pub(super) fn is_ready(&self, terms: &[Term]) -> bool {
        !terms.iter().any(Term::defers) && self.allows(terms, Depth::StopAtProxies)
    }

    /// Whether terms fit in the kernel together. Each term's cached [`Size`], which counts shared
    /// terms at every use, usually shows that they do without a traversal.
    #[inline]
    pub(super) fn allows(&self, terms: &[Term], depth: Depth) -> bool {
        let all = terms.iter().map(Term::size).fold(Size::default(), Size::plus);
        let bytes = all.streams as usize * self.stream_bytes() + all.words as usize * WORD_BYTES;
        let is_light = all.nodes as usize <= self.nodes && bytes <= self.spare_bytes();
        (is_light && depth == Depth::StopAtProxies) || self.allows_distinct(terms, depth)
    }

    /// The bytes of one stream's parameters: a pointer, its first offset, and a stride for each
    /// axis.
    #[inline]
    fn stream_bytes(&self) -> usize {
        WORD_BYTES + (1 + self.rank) * self.index_bytes
    }

    /// The bytes of parameters that are left for the terms. Each axis takes two indices: its extent, and a multiplier
    /// that stands in for dividing by it. One stream more than the kernel's own is kept spare, for pointers that an
    /// engine adds.
    #[inline]
    fn spare_bytes(&self) -> usize {
        let indices = 2 * self.rank + ENGINE_INDICES;
        let reserved = (self.own_streams + 1) * self.stream_bytes() + indices * self.index_bytes;
        self.parameter_bytes.saturating_sub(reserved)
    }

    /// The bytes of a scalar's parameter, with any padding before it.
    fn scalar_bytes(&self, ty: Type) -> usize {
        match ty.size() {
            _ if ty == Type::Index => self.index_bytes,
            size if size <= self.index_bytes => self.index_bytes,
            size => size.next_multiple_of(WORD_BYTES) + WORD_BYTES - self.index_bytes,
        }
    }

    /// Counts each distinct term, stream and pointer once. It stops as soon as the budget is
    /// exceeded, so its time is bounded however large the terms are.
    fn allows_distinct(&self, terms: &[Term], depth: Depth) -> bool {
        let (mut nodes, mut bytes) = (0, 0);
        let mut streams = SmallVec::<[_; 16]>::new();
        let mut pointers = SmallVec::<[_; 16]>::new();
        let mut seen = FxHashSet::default();
        let mut stack = SmallVec::<[_; 32]>::from_iter(terms);
        while let Some(term) = stack.pop() {
            let source = term.proxy().map(|proxy| (proxy.source.source_id(), proxy.result));
            let stream = term.layout().map(|layout| (source, term.memory(), layout, term.ty()));
            let is_known =
                term.args().is_empty() && stream.is_some_and(|own| streams.contains(&own));
            if is_known || (term.is_shared() && !seen.insert(term.identity())) {
                continue;
            }
            stack.extend(depth.children(term));
            streams.extend(stream);
            let indices = term.proxy().map_or(0, |_| term.args().len());
            nodes += 1 + NODES_PER_GATHERED_INDEX * indices;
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
