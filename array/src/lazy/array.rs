//! The array itself: how one is made, and its views.

use super::deferred::Deferred;
use super::graph::Graph;
use super::node::{Elements, Input, Node};
use super::number::Number;
use super::orphans;
use crate::error::ensure;
use crate::layout::{Layout, check_shape};
use crate::ops::value::integer_range;
use crate::ops::{evaluate, indices};
use crate::term::{Formula, Storage};
use crate::{Explanation, Order, Queue, Result, Slice};
use cluda_kernels::ir::{Family, Type};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A view of a variable. Clones are views of the same one.
#[derive(Clone)]
pub struct Array {
    pub(super) variable: Arc<Variable>,
    layout: Layout,
    ty: Type,
    queue: Queue,
    is_writable: bool,
}

/// What all the views of an array share.
pub(super) struct Variable(Mutex<Arc<Node>>);

impl Variable {
    /// Takes another node, of the same type and size.
    pub(super) fn rebind(&self, node: Arc<Node>) {
        node.is_held.store(true, Relaxed);
        let old = std::mem::replace(&mut *self.0.lock(), node);
        orphans::release(&old);
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        orphans::release(self.0.get_mut());
    }
}

/// An argument of an operation, with the type that it is converted to.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Array(&'a Array, Type),
    Number(Number, Type),
}

impl<'a> From<&'a Array> for Operand<'a> {
    fn from(array: &'a Array) -> Self {
        Self::Array(array, array.ty)
    }
}

/// What it stands for at this moment.
impl From<Operand<'_>> for Input {
    fn from(operand: Operand<'_>) -> Self {
        match operand {
            Operand::Array(array, ty) => Self::Elements(array.elements(), ty),
            Operand::Number(number, ty) => Self::Constant(number.to_term(ty)),
        }
    }
}

/// Enqueues the work that stores some arrays.
pub fn evaluate(arrays: &[&Array]) -> Result<()> {
    Graph::lock().store(arrays.iter().map(|array| array.node()).collect())
}

/// All of a new variable.
impl From<Elements> for Array {
    fn from(Elements { node, layout, ty, queue }: Elements) -> Self {
        node.is_held.store(true, Relaxed);
        Self {
            variable: Arc::new(Variable(Mutex::new(node))),
            layout,
            ty,
            queue,
            is_writable: true,
        }
    }
}

impl Array {
    /// An array over memory that no other has.
    pub(super) fn stored(storage: Storage) -> Self {
        Elements::stored(storage).into()
    }

    pub(super) fn generated(formula: Formula) -> Result<Self> {
        Graph::lock_and_trim()?.generate(formula).map(Self::from)
    }

    pub fn full(queue: &Queue, ty: Type, shape: &[usize], value: Number) -> Result<Self> {
        check_shape(shape)?;
        Self::generated(Formula::new(value.to_term(ty), shape, Some(queue.clone())))
    }

    /// The numbers from 0 up to `len`.
    pub fn count(queue: &Queue, ty: Type, len: usize) -> Result<Self> {
        Self::generated(Formula::coordinate(queue, &[len], 0, ty)?)
    }

    /// The pending result of an operation.
    pub fn defer(operation: Deferred, operands: &[Operand<'_>]) -> Result<Self> {
        let mut graph = Graph::lock_and_trim()?;
        let inputs = graph.inputs_of(operands)?;
        graph.defer(operation, inputs).map(Self::from)
    }

    pub(super) fn node(&self) -> Arc<Node> {
        self.variable.0.lock().clone()
    }

    pub(super) fn elements(&self) -> Elements {
        Elements {
            node: self.node(),
            layout: self.layout.clone(),
            ty: self.ty,
            queue: self.queue.clone(),
        }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// In elements.
    pub fn strides(&self) -> &[isize] {
        self.layout.strides()
    }

    pub fn size(&self) -> usize {
        self.layout.len()
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn is_contiguous(&self, order: Order) -> bool {
        self.layout.is_contiguous(order)
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    pub fn is_pending(&self) -> bool {
        self.node().is_pending()
    }

    pub fn may_share_memory(&self, other: &Self) -> bool {
        self.elements().may_overlap(&other.elements())
    }

    /// What evaluating it would take, if nothing were stored on the way.
    pub fn explain(&self) -> Result<Explanation> {
        let _graph = Graph::lock();
        evaluate::explain(&[self.elements().formula()?])
    }

    /// Bounds on some integers, from their type and from what has been learnt of them. This does not wait.
    pub fn known_bounds(&self) -> [i128; 2] {
        let (node, range) = (self.node(), integer_range(self.ty));
        let learnt = node.state().bounds.filter(|&bounds| self.agrees_with(node.ty, bounds));
        learnt.unwrap_or([*range.start(), *range.end()])
    }

    /// Takes note of bounds on some integers, until they are next written. Wrong bounds can only lose an error, since a gather
    /// or a scatter clamps its indices.
    pub fn assume_bounds(&self, bounds: [i128; 2]) {
        let node = self.node();
        let is_all = self.size() * self.ty.size() == node.byte_len && !self.layout.may_overlap();
        let mut state = node.state();
        if is_all && self.agrees_with(node.ty, bounds) && state.sharing.is_private() {
            state.bounds = Some(bounds);
        }
    }

    /// Whether integers within some bounds have the same bytes in this array's type as in another.
    fn agrees_with(&self, other: Type, bounds: [i128; 2]) -> bool {
        let holds = |ty: Type| {
            matches!(ty.family(), Family::Signed | Family::Unsigned)
                && bounds.iter().all(|bound| integer_range(ty).contains(bound))
        };
        self.ty.size() == other.size() && holds(self.ty) && holds(other)
    }

    /// The least and the greatest of some integers, which are stored first. This waits.
    pub fn extremes(&self) -> Result<[i128; 2]> {
        let is_integer = matches!(self.ty.family(), Family::Signed | Family::Unsigned);
        ensure!(is_integer && self.size() > 0, Invalid, "only one or more integers have bounds");
        let mut graph = Graph::lock();
        let found =
            self.with_storage(&mut graph, |storage| indices::extremes(&Formula::load(storage)))?;
        self.assume_bounds(found);
        Ok(found)
    }
}

/// Views. None of them touches the node, so they need no lock.
impl Array {
    fn viewed(&self, layout: Layout) -> Self {
        let (variable, queue) = (self.variable.clone(), self.queue.clone());
        Self { variable, layout, ty: self.ty, queue, is_writable: self.is_writable }
    }

    /// The same elements, to be used on another queue of their device.
    pub fn on(&self, queue: &Queue) -> Result<Self> {
        self.queue.clone().join(queue)?;
        Ok(Self { queue: queue.clone(), ..self.clone() })
    }

    pub fn read_only(&self) -> Self {
        Self { is_writable: false, ..self.clone() }
    }

    pub fn sliced(&self, slices: &[Slice]) -> Result<Self> {
        Ok(self.viewed(self.layout.sliced(slices)?))
    }

    pub fn permuted(&self, axes: &[usize]) -> Result<Self> {
        Ok(self.viewed(self.layout.permuted(axes)?))
    }

    /// A diagonal of the first two axes, as a new last axis.
    pub fn diagonal(&self, above: isize) -> Result<Self> {
        Ok(self.viewed(self.layout.diagonal(above)?))
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.viewed(self.layout.broadcast(shape)?).read_only())
    }

    /// Every window of some sizes along the last axes.
    pub fn windows(&self, sizes: &[usize]) -> Result<Self> {
        Ok(self.viewed(self.layout.windows(sizes)?).read_only())
    }

    /// The same elements under a shape of the same size, if strides can express that.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Option<Self>> {
        Layout::contiguous(self.shape(), Order::C)?.reshaped(shape)?;
        Ok(self.layout.reshaped(shape).ok().map(|layout| self.viewed(layout)))
    }

    /// The same bytes as another type. The last axis takes up the difference in size.
    pub fn reinterpreted(&self, ty: Type) -> Result<Self> {
        Ok(Self { ty, ..self.viewed(self.layout.resized(self.ty.size(), ty.size())?) })
    }
}
