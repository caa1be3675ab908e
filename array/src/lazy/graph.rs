//! Records pending work, and evaluates it. Whoever does either holds the one lock on the graph.

use super::deferred::Deferred;
use super::extent::Extent;
use super::fingerprint::Fingerprint;
use super::node::{Content, Elements, Input, Inputs, Node, Pending};
use super::node::{exported_among, formulas_of, next_serial, nodes_of, push_pending};
use super::orphans;
use super::reuse::worth_storing;
use crate::layout::Layout;
use crate::ops::evaluate::{eval, eval_all};
use crate::runtime::recorder;
use crate::term::{Formula, instructions};
use crate::{Order, Result, config};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashSet;
use std::slice::from_ref;
use std::sync::{Arc, LazyLock, Weak};

/// The limits on a node that is [trivial](Pending::is_trivial): its height, and the terms and instructions of its formula.
const TRIVIAL_HEIGHT: u32 = 24;
const TRIVIAL_WEIGHT: usize = 12;
const TRIVIAL_INSTRUCTIONS: usize = 8;

/// The most values that are stored by one kernel.
const MOST_TOGETHER: usize = 8;

pub(super) struct Graph {
    /// Every pending node, in the order of creation, and some that have been stored or dropped since.
    pending: Vec<Weak<Node>>,
    pub(super) is_eager: bool,
}

/// Makes every operation run at once, or lets them wait again. Gives the earlier setting.
pub fn set_eager(is_eager: bool) -> bool {
    std::mem::replace(&mut Graph::lock().is_eager, is_eager)
}

/// Enqueues all the pending work that the program can still see. A value that is only a step towards another is not stored.
pub fn evaluate_all() -> Result<()> {
    let mut graph = Graph::lock();
    let mut ends = graph.pending_nodes();
    ends.retain(|node| {
        node.is_held() && node.readers().is_empty() && node.pending(|own| own.uses) == Some(0)
    });
    graph.store(ends)
}

impl Graph {
    pub(super) fn lock() -> MutexGuard<'static, Self> {
        static GRAPH: LazyLock<Mutex<Graph>> = LazyLock::new(|| {
            let is_eager = config::switch("CLUDA_EAGER").unwrap_or(false);
            Mutex::new(Graph { pending: Vec::new(), is_eager })
        });
        GRAPH.lock()
    }

    /// Takes the lock for a new operation. If the orphans are too many, it first stores what reads them, which frees them.
    pub(super) fn lock_and_trim() -> Result<MutexGuard<'static, Self>> {
        let mut graph = Self::lock();
        if let Some(orphans) = orphans::take_excess() {
            let dependents =
                held_dependents(orphans.iter().flat_map(|orphan| orphan.readers()).collect());
            drop(orphans);
            graph.store(dependents)?;
        }
        Ok(graph)
    }

    /// The pending nodes that this thread may evaluate, which are those of its recording if it is making one.
    pub(super) fn pending_nodes(&mut self) -> Vec<Arc<Node>> {
        let mut nodes = Vec::from_iter(self.pending.iter().filter_map(Weak::upgrade));
        nodes.retain(|node| node.is_pending());
        self.pending = nodes.iter().map(Arc::downgrade).collect();
        nodes.retain(|node| node.recording == recorder::number());
        nodes
    }

    /// The inputs of a new operation.
    pub(super) fn inputs_of(&mut self, operands: &[impl Copy + Into<Input>]) -> Result<Inputs> {
        let inputs: Inputs = operands.iter().map(|&operand| operand.into()).collect();
        if recorder::is_active() {
            self.store_earlier(nodes_of(&inputs))?;
        }
        Ok(inputs)
    }

    /// While recording: stores those of some nodes that were made before. Their work must be run, rather than recorded.
    fn store_earlier<'a>(&mut self, nodes: impl Iterator<Item = &'a Arc<Node>>) -> Result<()> {
        let earlier = nodes.filter(|node| node.recording == 0).cloned().collect();
        recorder::aside(|| self.store(earlier))
    }

    /// Adds a node for an operation.
    pub(super) fn defer(&mut self, operation: Deferred, inputs: Inputs) -> Result<Elements> {
        let formula = operation.apply(formulas_of(&inputs)?)?;
        self.add(operation, inputs, formula)
    }

    /// Adds a node for a formula that reads no other.
    pub(super) fn generate(&mut self, formula: Formula) -> Result<Elements> {
        self.add(Deferred::Copy, Inputs::new(), formula)
    }

    fn add(&mut self, operation: Deferred, inputs: Inputs, formula: Formula) -> Result<Elements> {
        let (ty, queue) = (formula.ty(), formula.own_queue()?.clone());
        let layout = Layout::contiguous(&formula.shape, Order::C)?;
        let operands = inputs.iter().map(|input| Some(input.elements()?.node.fingerprint));
        let (serial, fingerprint) =
            (next_serial(), Fingerprint::of(&operation, operands, &formula));
        let below = nodes_of(&inputs).filter_map(|node| node.pending(|pending| pending.extent));
        let extent = Extent::of(below, &formula.term, serial, fingerprint);
        let is_trivial = nodes_of(&inputs)
            .all(|node| node.pending(|own| own.is_trivial) == Some(true))
            && extent.height() <= TRIVIAL_HEIGHT
            && formula.term.weight() <= TRIVIAL_WEIGHT
            && !formula.term.defers()
            && instructions(from_ref(&formula.term), &queue.device().target().rates)
                <= TRIVIAL_INSTRUCTIONS;
        let extent = if is_trivial { extent.ageless() } else { extent };
        let shared = exported_among(nodes_of(&inputs));

        let pending =
            Pending { operation, inputs, formula: Some(formula), extent, is_trivial, uses: 0 };
        let node =
            Node::new(ty, layout.len() * ty.size(), fingerprint, serial, Content::Pending(pending));
        node.operands().iter().for_each(|operand| operand.add_reader(&node));
        push_pending(&mut self.pending, &node);

        if self.is_eager || !shared.is_empty() || extent.calls_for_cut(serial, fingerprint) {
            shared.in_turn(&queue, || self.store(vec![node.clone()]))?;
        }
        Ok(Elements { node, layout, ty, queue })
    }

    /// The formulas of some inputs, for work that is about to compute them.
    pub(super) fn consume(&mut self, inputs: &[Input]) -> Result<Vec<Formula>> {
        self.store_exactly(worth_storing(&[], nodes_of(inputs).cloned().collect()))?;
        formulas_of(inputs)
    }

    /// Stores those of some nodes that are pending, and whichever nodes under them are worth it.
    pub(super) fn store(&mut self, mut nodes: Vec<Arc<Node>>) -> Result<()> {
        if recorder::is_active() {
            self.store_earlier(nodes.iter())?;
        }
        nodes.retain(|node| node.is_pending());
        let operands = Vec::from_iter(nodes.iter().flat_map(|node| node.operands()));
        let on_the_way = worth_storing(&nodes, operands);
        nodes.extend(on_the_way);
        self.store_exactly(nodes)
    }

    /// Stores pending nodes, with each after those that it reads. Elementwise neighbours of one shape share a kernel.
    fn store_exactly(&mut self, mut nodes: Vec<Arc<Node>>) -> Result<()> {
        // They are popped from the end, so that each is let go as soon as it has been stored.
        nodes.sort_by_key(|node| std::cmp::Reverse(node.serial));
        nodes.dedup_by_key(|node| node.serial);
        let formula = |node: &Node| node.pending(Pending::formula).expect("it is pending");
        while let Some(first) = nodes.pop() {
            let mut formulas = vec![formula(&first)?];
            let mut group = vec![first];
            while let Some(next) = nodes.last().filter(|_| group.len() < MOST_TOGETHER) {
                let (own, lead) = (formula(next)?, &formulas[0]);
                if own.shape != lead.shape
                    || own.queue != lead.queue
                    || own.term.defers()
                    || lead.term.defers()
                {
                    break;
                }
                formulas.push(own);
                group.extend(nodes.pop());
            }
            let results = if group.len() == 1 {
                vec![eval(formulas.remove(0))?]
            } else {
                eval_all(&formulas)?
            };
            for (node, result) in group.iter().zip(results) {
                node.replace_content(Content::Stored(result.allocation().clone()));
                if !node.is_held() {
                    orphans::release(node);
                }
            }
        }
        Ok(())
    }
}

/// The nodes that an array holds, among some pending ones and all that read those. Once they are stored, the rest are dropped.
pub(super) fn held_dependents(mut stack: Vec<Arc<Node>>) -> Vec<Arc<Node>> {
    let (mut seen, mut held) = (FxHashSet::default(), Vec::new());
    while let Some(node) = stack.pop() {
        if node.recording != recorder::number() || !seen.insert(node.serial) {
            continue;
        }
        // What reads a stored node no longer reads what is under it.
        if node.is_held() { held.push(node) } else { stack.extend(node.readers()) }
    }
    held
}
