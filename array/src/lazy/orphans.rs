//! Bounds the memory that only pending work keeps alive.
//!
//! An *orphan* is a stored node that no array holds, but that a pending one reads. In `[load(name).mean() for name in names]`
//! each mean would keep its file's values, where NumPy has only one file's at a time.

use super::node::{Content, Node};
use parking_lot::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

const MOST_ORPHANS: usize = 256;
/// The orphans may take this share of their device's memory, apart from the latest. That one alone must not stop fusion.
const SHARE_OF_MEMORY: f64 = 1.0 / 16.0;

/// Each orphan, with the share of its device's memory that it takes. Dropping an array adds to this without the graph's lock.
static ORPHANS: Mutex<Vec<(Weak<Node>, f64)>> = Mutex::new(Vec::new());
static HAS_GROWN: AtomicBool = AtomicBool::new(false);

/// Notes that no variable holds a node, of which the caller has one reference.
pub(super) fn release(node: &Arc<Node>) {
    node.is_held.store(false, Relaxed);
    if Arc::strong_count(node) == 1 {
        return;
    }
    let room = match &node.state().content {
        Content::Stored(memory) => memory.context().memory_limit(),
        _ => return,
    };
    ORPHANS.lock().push((Arc::downgrade(node), node.byte_len as f64 / room as f64));
    HAS_GROWN.store(true, Relaxed);
}

/// All the orphans, if they have come to exceed a limit.
#[inline]
pub(super) fn take_excess() -> Option<Vec<Arc<Node>>> {
    if !HAS_GROWN.load(Relaxed) {
        return None;
    }
    let mut orphans = ORPHANS.lock();
    HAS_GROWN.store(false, Relaxed);
    orphans.retain(|(node, _)| node.upgrade().is_some_and(|node| !node.is_held()));
    let share: f64 = orphans.iter().rev().skip(1).map(|(_, share)| share).sum();
    (orphans.len() > MOST_ORPHANS || share > SHARE_OF_MEMORY)
        .then(|| orphans.drain(..).filter_map(|(node, _)| node.upgrade()).collect())
}
