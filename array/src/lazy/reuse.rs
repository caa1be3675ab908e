//! Decides which pending values an evaluation stores on its way.
//!
//! Storing every value that has a name would undo fusion, and storing none would repeat work without bound. So a value is
//! stored when a second evaluation needs it. In a loop that would compute each such value twice, and so the choice is
//! remembered, as a branch predictor would: a later value with the same fingerprint is stored at its first use. If that one is
//! dropped without being read again, the guess is forgotten.

use super::deferred::Deferred;
use super::extent::Extent;
use super::node::{Input, Node};
use crate::term::{Formula, in_order};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many levels of operations a fingerprint covers.
const DEPTH: usize = 4;

/// A product with more multiplications than this for each result takes several times as long as storing it would.
const COSTLY_DEPTH: usize = 512;

/// Hashes of a node's operation and shape, and of those of the nodes under it, to each depth. They leave out all that changes
/// from one round of a loop to the next: arrays, scalars, offsets, and whether an operand has been stored.
#[derive(Clone, Copy, Default)]
pub(super) struct Fingerprint([u64; DEPTH]);

impl Fingerprint {
    pub(super) fn of(operation: &Deferred, inputs: &[Input], result: &Formula) -> Self {
        let own = FxBuildHasher.hash_one((operation.kind(), result.ty(), &result.shape[..]));
        let mut levels = [own; DEPTH];
        for input in inputs {
            let below = input.elements().map_or([1; DEPTH], |elements| elements.node.fingerprint.0);
            for depth in 1..DEPTH {
                levels[depth] = FxBuildHasher.hash_one((levels[depth], below[depth - 1]));
            }
        }
        Self(levels)
    }

    pub(super) fn value(self) -> u64 {
        self.0[DEPTH - 1]
    }

    /// Its place in a table of the fingerprints that have been needed twice.
    fn slot(self) -> &'static AtomicU64 {
        static REUSED: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];
        &REUSED[self.value() as usize % REUSED.len()]
    }

    fn was_reused(self) -> bool {
        self.slot().load(Relaxed) == self.value()
    }
}

/// The fingerprint on whose account a node was stored early, until the node is read again.
#[derive(Default)]
pub(super) struct Speculation(Option<Fingerprint>);

impl Speculation {
    pub(super) fn confirm(&mut self) {
        self.0 = None;
    }
}

impl Drop for Speculation {
    fn drop(&mut self) {
        if let Some(mistaken) = self.0.filter(|fingerprint| fingerprint.was_reused()) {
            mistaken.slot().store(0, Relaxed);
        }
    }
}

/// Notes that one evaluation is about to store some `results` and to compute some `operands`. Gives those nodes, among or under
/// the operands, that it should store too.
pub(super) fn worth_storing(results: &[Arc<Node>], operands: Vec<Arc<Node>>) -> Vec<Arc<Node>> {
    let mut walk =
        Walk { seen: results.iter().map(|node| node.serial).collect(), fused: Vec::new() };
    // The topmost values that an earlier evaluation has computed are stored.
    let mut chosen = walk.count_uses(operands, |earlier_uses| earlier_uses > 0);
    let was_used = |node: &&Arc<Node>| node.pending(|pending| pending.uses > 0) == Some(true);
    for node in chosen.iter().chain(results.iter().filter(was_used)) {
        node.fingerprint.slot().store(node.fingerprint.value(), Relaxed);
    }
    // Storing them computes what is under them once more.
    walk.count_uses(chosen.iter().flat_map(|node| node.operands()).collect(), |_| false);

    for (node, earlier_uses) in &walk.fused {
        let is_guess = *earlier_uses == 0 && node.fingerprint.was_reused();
        if !(is_guess || *earlier_uses >= 2 || is_costly(node)) {
            continue;
        }
        let has_other_reader =
            node.readers().iter().any(|reader| !walk.seen.contains(&reader.serial));
        if has_other_reader || node.is_held() {
            chosen.push(node.clone());
        }
        if is_guess && !has_other_reader && node.is_held() {
            node.state().speculation.0 = Some(node.fingerprint);
        }
    }
    chosen
}

/// Whether a node is a matrix product that costs much more to repeat than to store.
fn is_costly(node: &Node) -> bool {
    let is_deep = |formula: &Formula| {
        let sources = in_order(std::slice::from_ref(&formula.term)).filter_map(|term| term.proxy());
        sources.filter_map(|proxy| proxy.source.primitive()).any(|primitive| {
            primitive.domain().iter().product::<usize>() / COSTLY_DEPTH > formula.len()
        })
    };
    node.pending(|pending| {
        pending.operation.is_product() && pending.formula().is_ok_and(|own| is_deep(&own))
    })
    .unwrap_or(false)
}

struct Walk {
    /// The serial numbers of the pending nodes that have been reached.
    seen: FxHashSet<u64>,
    /// Those that the walk has gone on through, with their earlier uses.
    fused: Vec<(Arc<Node>, u8)>,
}

impl Walk {
    /// Adds a use to each pending node among and under some. It goes no further where `stops` holds of a node's earlier uses, and
    /// gives those nodes.
    fn count_uses(
        &mut self,
        mut stack: Vec<Arc<Node>>,
        stops: impl Fn(u8) -> bool,
    ) -> Vec<Arc<Node>> {
        let mut stopped_at = Vec::new();
        while let Some(node) = stack.pop() {
            node.state().speculation.confirm();
            let earlier_uses = node.pending(|pending| {
                let uses = pending.uses;
                (!pending.is_trivial && self.seen.insert(node.serial)).then(|| {
                    (pending.uses, pending.extent) = (uses.saturating_add(1), Extent::NONE);
                    uses
                })
            });
            match earlier_uses.flatten() {
                Some(uses) if stops(uses) => stopped_at.push(node),
                Some(uses) => {
                    stack.extend(node.operands());
                    self.fused.push((node, uses));
                }
                None => {}
            }
        }
        stopped_at
    }
}
