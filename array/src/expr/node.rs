//! The memory of terms. Every call builds and drops a graph, so each thread keeps some nodes for reuse.

use super::{Kind, Terms};
use cluda_kernels::Type;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use triomphe::{Arc, UniqueArc};

pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) ty: Type,
    pub(super) args: Terms,
    /// The number of nodes if shared ones were counted at each use. It saturates.
    pub(super) weight: u32,
}

/// A counted reference to a node.
#[derive(Clone)]
pub(super) struct SharedNode(ManuallyDrop<Arc<Node>>);

const MOST_SPARES: usize = 256;
/// Recursion is quicker, and this much of it is harmless.
const SAFE_DEPTH: u32 = 128;
/// The kind of a spare node, which keeps no array alive.
const BLANK: Kind = Kind::Cast;

thread_local! {
    static SPARES: RefCell<Vec<UniqueArc<Node>>> = const { RefCell::new(Vec::new()) };
}

impl SharedNode {
    /// Inlined so that the parts are built where they stay.
    #[inline(always)]
    pub(super) fn new(kind: Kind, ty: Type, args: Terms, weight: u32) -> Self {
        let mut node = blank_node();
        // What this replaces owns nothing.
        std::mem::forget(std::mem::replace(&mut *node, Node { kind, ty, args, weight }));
        Self(ManuallyDrop::new(node.shareable()))
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.0.is_unique()
    }
}

fn blank_node() -> UniqueArc<Node> {
    let spare = SPARES.try_with(|spares| spares.borrow_mut().pop()).ok().flatten();
    spare.unwrap_or_else(|| {
        UniqueArc::new(Node { kind: BLANK, ty: Type::Bool, args: Terms::new(), weight: 0 })
    })
}

fn recycle(mut node: UniqueArc<Node>) {
    let is_deep = node.weight >= SAFE_DEPTH;
    while let Some(mut arg) = node.args.pop() {
        // Dropping a long chain by recursion would overflow the stack.
        if is_deep && let Some(last_use) = Arc::get_mut(&mut arg.0.0) {
            node.args.append(&mut last_use.args);
        }
    }
    if node.args.spilled() {
        node.args = Terms::new();
    }
    node.kind = BLANK;
    let _ = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        if spares.len() < MOST_SPARES {
            spares.push(node);
        }
    });
}

impl Deref for SharedNode {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Drop for SharedNode {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let node = unsafe { ManuallyDrop::take(&mut self.0) };
        if let Ok(last_use) = Arc::try_unique(node) {
            recycle(last_use);
        }
    }
}
