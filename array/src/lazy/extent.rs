//! Bounds the size of pending work, and cuts a long chain at a point that repeats.
//!
//! A loop that never looks at its results builds one chain without end. Cutting that every so many nodes would land on another
//! operation of the loop's body each time, and each piece would be a new kernel to compile. So the place is chosen by content,
//! as in content-defined chunking: the least fingerprint in the later half of a piece is its *anchor*, and the piece ends
//! where that fingerprint next comes. That is the same operation in every piece. A long formula that has no loop seldom repeats
//! one, and so stays whole.

use super::fingerprint::Fingerprint;
use crate::term::{Kind, Term};

/// A chain is cut at its next anchor once it is this tall.
const USUAL_HEIGHT: u32 = 128;
/// It is cut here if no anchor has come.
const MOST_HEIGHT: u32 = 3 * USUAL_HEIGHT;
/// The most that one node adds to the height, so that a piece has several.
const MOST_STEP: usize = 16;
/// Work that is wide rather than tall is cut at this many nodes.
const MOST_NODES: u64 = 4096;

/// The size of the pending work under a node. It leaves out what has been evaluated before, since that is stored at its next use.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// The instructions on its longest path, which is what compiling it costs.
    height: u32,
    /// Its nodes, counting a shared one at each use.
    tree_nodes: u64,
    /// The least serial number among them.
    oldest: u64,
    anchor: u64,
}

impl Extent {
    pub(super) const NONE: Self =
        Self { height: 0, tree_nodes: 0, oldest: u64::MAX, anchor: u64::MAX };

    /// That of a new node, from those of its pending operands.
    pub(super) fn of(
        operands: impl Iterator<Item = Self>,
        result: &Term,
        serial: u64,
        fingerprint: Fingerprint,
    ) -> Self {
        let mut own = Self { oldest: serial, ..Self::NONE };
        for below in operands {
            own.height = own.height.max(below.height);
            own.tree_nodes = own.tree_nodes.saturating_add(below.tree_nodes);
            own.oldest = own.oldest.min(below.oldest);
            own.anchor = own.anchor.min(below.anchor);
        }
        own.height += match result.kind() {
            Kind::Apply(function) => {
                function.cost(result.args()[0].ty().family()).clamp(1, MOST_STEP) as u32
            }
            _ => 1,
        };
        own.tree_nodes = own.tree_nodes.saturating_add(1);
        if (USUAL_HEIGHT / 2..USUAL_HEIGHT).contains(&own.height) {
            own.anchor = own.anchor.min(fingerprint.value());
        }
        own
    }

    pub(super) fn height(self) -> u32 {
        self.height
    }

    /// That of a node which may stay pending for good, and so must not make later work seem large.
    pub(super) fn ageless(self) -> Self {
        Self { height: self.height, ..Self::NONE }
    }

    /// Whether the node that has this extent should be stored now.
    pub(super) fn calls_for_cut(self, serial: u64, fingerprint: Fingerprint) -> bool {
        // Both are upper bounds. The first is loose where nodes are shared, and the second where other work has come between.
        let nodes = self.tree_nodes.min(serial.saturating_sub(self.oldest));
        let is_at_anchor = self.height >= USUAL_HEIGHT && fingerprint.value() == self.anchor;
        is_at_anchor || self.height >= MOST_HEIGHT || nodes >= MOST_NODES
    }
}
