//! Estimates of how much of a kernel's budget a term takes. Each term caches its own, so the
//! usual small expression is known to fit without a traversal.

use super::Kind;

/// The totals for a term and all that is under it, as far as its proxies. A shared term counts at
/// each use, and each number saturates.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub(crate) nodes: u32,
    /// The operands that have strides.
    pub(crate) streams: u16,
    /// The other parameters, in words of 8 bytes.
    pub(crate) words: u16,
}

impl Size {
    /// The size of one term, apart from its arguments.
    #[inline(always)]
    pub(super) fn of(kind: &Kind) -> Self {
        let (streams, words) = match kind {
            Kind::Load(..) | Kind::Store(..) | Kind::Position(_) => (1, 0),
            Kind::Proxy(proxy) => (1, proxy.picked.shape().len()),
            Kind::Scalar(bytes) => (0, bytes.len().div_ceil(8)),
            Kind::Gather(_) | Kind::Address { .. } => (0, 1),
            _ => (0, 0),
        };
        Self { nodes: 1, streams, words: words.try_into().unwrap_or(u16::MAX) }
    }

    #[inline(always)]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            nodes: self.nodes.saturating_add(other.nodes),
            streams: self.streams.saturating_add(other.streams),
            words: self.words.saturating_add(other.words),
        }
    }
}
