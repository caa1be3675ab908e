//! Writes. Each leaves the values of every other array as they were, pending or not.

use super::array::{Array, Operand};
use super::deferred::Deferred;
use super::graph::{Graph, held_dependents};
use super::node::{Content, Elements, Input, Inputs, Node, exported_among, formulas_of, nodes_of};
use crate::error::{ensure, error};
use crate::layout::check_broadcast;
use crate::ops::evaluate::assign;
use crate::ops::scatter::Combine;
use crate::ops::types::Operation;
use crate::runtime::recorder;
use crate::term::{Formula, Storage};
use crate::{Queue, Result};
use smallvec::smallvec;
use std::sync::Arc;

/// The most readers that a write looks through for those that it does not affect.
const MOST_SPARED_READERS: usize = 256;

impl Array {
    /// Overwrites the elements with an operation's result, which is converted to their type and broadcast to their shape.
    pub fn assign(&self, operation: Deferred, operands: &[Operand<'_>]) -> Result<()> {
        self.check_writable()?;
        let mut graph = Graph::lock_and_trim()?;
        let (own, inputs) = (self.elements(), graph.inputs_of(operands)?);
        // Python ends `x[1:] += y` by assigning the view to itself.
        if let (Deferred::Copy, [Input::Elements(source, ty)]) = (&operation, &inputs[..])
            && source.is_same_as(&own)
            && *ty == own.ty
        {
            return Ok(());
        }
        let result = operation.apply(formulas_of(&inputs)?)?;
        check_broadcast(&result.shape, self.shape())?;
        let queue = result.queue.iter().try_fold(own.queue.clone(), Queue::join)?;

        if !graph.is_eager && is_better_replaced(&own) {
            drop(own);
            let node = self.replacement(&mut graph, operation, inputs, result)?;
            self.variable.rebind(node);
            return Ok(());
        }
        drop(result);
        let to = graph.open_for_writing(&own)?;
        let result = operation.apply(graph.consume(&inputs)?)?.cast(own.ty);
        let shared = exported_among(nodes_of(&inputs).chain([&own.node]));
        shared.in_turn(&queue, || assign(&to, shared.unaliased(result)?))
    }

    /// A node that has the result of an assignment to all of this array.
    fn replacement(
        &self,
        graph: &mut Graph,
        operation: Deferred,
        inputs: Inputs,
        result: Formula,
    ) -> Result<Arc<Node>> {
        if result.queue.is_none() {
            let constant =
                Formula::new(result.term.cast(self.ty()), self.shape(), Some(self.queue().clone()));
            return Ok(graph.generate(constant)?.node);
        }
        drop(result);
        let mut values = graph.defer(operation, inputs)?;
        if values.ty != self.ty() || values.layout.len() != self.size() {
            values.layout = values.layout.broadcast(self.shape())?;
            values = graph.defer(Deferred::Copy, smallvec![Input::Elements(values, self.ty())])?;
        }
        Ok(values.node)
    }

    /// Writes values at checked indices of one shape, for each of some adjacent axes. The operation is `Put`, or `ScatterAdd` or
    /// one of its kin. Of the values that `Put` has for one element, any may be kept.
    pub fn scatter(
        &self,
        operation: Operation,
        first_axis: usize,
        indices: &[&Self],
        values: Operand<'_>,
    ) -> Result<()> {
        self.check_writable()?;
        let combine = [Combine::Replace, Combine::Add, Combine::Minimum, Combine::Maximum]
            .into_iter()
            .find(|combine| combine.operation() == operation)
            .ok_or_else(|| error!(Invalid, "`{}` is not a scatter", operation.name()))?;
        let mut graph = Graph::lock_and_trim()?;
        let operands = Vec::from_iter(indices.iter().map(|&own| own.into()).chain([values]));
        let (own, inputs) = (self.elements(), graph.inputs_of(&operands)?);
        let to = graph.open_for_writing(&own)?;
        let formulas = graph.consume(&inputs)?;
        let mut queues = formulas.iter().filter_map(|formula| formula.queue.as_ref());
        let queue = queues.try_fold(own.queue.clone(), Queue::join)?;
        let shared = exported_among(nodes_of(&inputs).chain([&own.node]));
        shared.in_turn(&queue, || {
            let sources = formulas.into_iter().map(|formula| shared.unaliased(formula));
            let mut indices = sources.collect::<Result<Vec<_>>>()?;
            let values = indices.pop().expect("the values are last");
            combine.scatter_at(&to, first_axis, indices, values)
        })
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        ensure!(self.is_writable(), Invalid, "assignment destination is read-only");
        Ok(())
    }
}

/// Whether to overwrite some elements by giving their variable a new node. That needs them to be all of a node whose address
/// nothing has kept. It is better if the node is pending, since the work then goes on fusing, and no worse if a write in place
/// would first have to store a value that is as large.
fn is_better_replaced(elements: &Elements) -> bool {
    let node = &elements.node;
    if !elements.is_whole() || node.recording != recorder::number() {
        return false;
    }
    match &*node.state() {
        state if !state.sharing.is_private() => return false,
        state => match &state.content {
            Content::Pending(_) => return true,
            Content::Stored(memory) if !memory.is_claimed() => {}
            _ => return false,
        },
    }
    held_dependents(node.readers()).iter().any(|dependent| dependent.byte_len >= node.byte_len)
}

impl Graph {
    /// Stores some elements' node, and then whatever still needs their old values.
    pub(super) fn open_for_writing(&mut self, elements: &Elements) -> Result<Storage> {
        self.store(vec![elements.node.clone()])?;
        let mut readers = elements.node.readers();
        // Sparing a great many readers would make a loop of small writes take quadratic time.
        let spares_readers = readers.len() <= MOST_SPARED_READERS;
        readers.retain(|reader| {
            let reads_them =
                |input: &Input| input.elements().is_some_and(|read| read.may_overlap(elements));
            !spares_readers
                || reader.pending(|pending| pending.inputs.iter().any(reads_them)) == Some(true)
        });
        self.store(held_dependents(readers))?;
        elements.node.state().bounds = None;
        elements.storage()
    }

    /// Like [`open_for_writing`](Self::open_for_writing), where any element of their node may be written.
    pub(super) fn open_all_for_writing(&mut self, elements: &Elements) -> Result<Storage> {
        self.store(vec![elements.node.clone()])?;
        self.store(held_dependents(elements.node.readers()))?;
        elements.node.state().bounds = None;
        elements.storage()
    }
}
