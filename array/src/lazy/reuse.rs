//! Decides which pending values an evaluation stores on its way.
//!
//! Storing every value that has a name would undo fusion, and storing none would repeat work without bound. So a value is
//! stored when a second evaluation needs it. In a loop that would compute each such value twice, and so the choice is
//! remembered, as a branch predictor would: a later value with the same fingerprint is stored at its first use. If that one is
//! dropped without being read again, the guess is forgotten.

use super::extent::Extent;
use super::node::Node;
use crate::term::{Formula, in_order};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// A product with more multiplications than this for each result takes several times as long as storing it would.
const COSTLY_DEPTH: usize = 512;

/// Notes that one evaluation is about to store some `results` and to compute some `operands`. Gives those nodes, among or under
/// the operands, that it should store too.
pub(super) fn worth_storing(results: &[Arc<Node>], operands: Vec<Arc<Node>>) -> Vec<Arc<Node>> {
    let mut walk =
        Walk { seen: results.iter().map(|node| node.serial).collect(), fused: Vec::new() };
    // The topmost values that an earlier evaluation has computed are stored.
    let mut chosen = walk.count_uses(operands, |earlier_uses| earlier_uses > 0);
    let was_used = |node: &&Arc<Node>| node.pending(|pending| pending.uses > 0) == Some(true);
    for node in chosen.iter().chain(results.iter().filter(was_used)) {
        node.fingerprint.note_reuse();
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
            node.state().speculation.begin(node.fingerprint);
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
