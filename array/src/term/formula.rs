//! The untyped core of an expression: a term, with its shape and its queue.

use super::storage::Storage;
use super::walk::view_all;
use super::{Term, Terms};
use crate::error::{ensure, error};
use crate::layout::{Dims, Layout, broadcast_shapes, check_axis, check_shape, copied};
use crate::{Order, Queue, Result, Slice};
use cluda_kernels::ir::{Function, Type};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The greatest [weight](Term::weight) of a term that a view rewrites. A heavier term is put behind
/// a proxy instead, so that a chain of views takes time in proportion to its length.
const LIGHT: usize = 16;

#[derive(Clone)]
pub(crate) struct Formula {
    pub(crate) term: Term,
    /// Every layout in the term broadcasts to this.
    pub(crate) shape: Dims,
    /// None if it is made of constants alone.
    pub(crate) queue: Option<Queue>,
    /// The closure whose placeholders it uses.
    pub(crate) closure: Option<Closure>,
}

/// One call of a user's closure.
#[derive(Clone, Copy)]
pub(crate) struct Closure {
    pub(crate) id: u64,
    /// Whether the formula that holds this reads a placeholder through a view, a shift or a gather.
    pub(crate) is_reindexed: bool,
}

impl Closure {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Relaxed), is_reindexed: false }
    }
}

impl Formula {
    pub(crate) fn new(term: Term, shape: &[usize], queue: Option<Queue>) -> Self {
        Self { term, shape: copied(shape), queue, closure: None }
    }

    /// One value, with no axes and no device.
    pub(crate) fn constant(term: Term) -> Self {
        Self::new(term, &[], None)
    }

    pub(crate) fn load(from: &Storage) -> Self {
        Self::new(Term::load(from), from.shape(), Some(from.queue().clone()))
    }

    /// Each point's index along one axis of a shape.
    pub(crate) fn coordinate(
        queue: &Queue,
        shape: &[usize],
        axis: usize,
        ty: Type,
    ) -> Result<Self> {
        check_shape(shape)?;
        check_axis(axis, shape)?;
        Ok(Self::new(Term::coordinate(shape, axis)?.cast(ty), shape, Some(queue.clone())))
    }

    /// Some values that are used together: the first's formula with the shape and queue of all, and their terms.
    pub(crate) fn together(values: &[Self]) -> Result<(Self, Terms)> {
        let mut all = values[0].clone();
        for value in &values[1..] {
            all.broadcast_with(value)?;
        }
        Ok((all.outside_closures()?, values.iter().map(|value| value.term.clone()).collect()))
    }

    pub(crate) fn ty(&self) -> Type {
        self.term.ty()
    }

    /// The number of points.
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Another value at the same points.
    #[inline]
    pub(crate) fn map(self, f: impl FnOnce(Term) -> Term) -> Self {
        Self { term: f(self.term), ..self }
    }

    pub(crate) fn cast(self, to: Type) -> Self {
        self.map(|term| term.cast(to))
    }

    /// Gets ready to use `other` at the same points: widens the shape, and [depends on](Self::depend_on) it.
    pub(crate) fn broadcast_with(&mut self, other: &Self) -> Result<()> {
        if !self.shape.iter().eq(&other.shape) {
            self.shape = broadcast_shapes(&self.shape, &other.shape)?;
        }
        self.depend_on(other)
    }

    /// Gets ready to use `other` in any way: picks a queue for both, and notes whose placeholders it has.
    #[inline]
    pub(crate) fn depend_on(&mut self, other: &Self) -> Result<()> {
        match (&self.queue, &other.queue) {
            (Some(own), Some(theirs)) if own.is_same_handle(theirs) => {}
            (Some(own), Some(theirs)) => self.queue = Some(own.clone().join(theirs)?),
            (None, theirs) => self.queue = theirs.clone(),
            (_, None) => {}
        }
        other.closure.map_or(Ok(()), |closure| self.use_placeholders_of(closure))
    }

    #[inline]
    fn use_placeholders_of(&mut self, closure: Closure) -> Result<()> {
        let own = self.closure.get_or_insert(closure);
        ensure!(own.id == closure.id, Invalid, "cannot combine the placeholders of two closures");
        own.is_reindexed |= closure.is_reindexed;
        Ok(())
    }

    /// Applies an operation that reads these values at other indices. Unlike a direct call, this accepts the placeholders of
    /// an `update`, and marks the result so that the `update` will look for an overlap with its destinations.
    #[inline]
    pub(crate) fn reindexed(self, operation: impl FnOnce(Self) -> Result<Self>) -> Result<Self> {
        // An operator's placeholders have no queue. They stand for single values, so `operation` is left to refuse them.
        let Some(closure) = self.closure.filter(|_| self.queue.is_some()) else {
            return operation(self);
        };
        let mut result = operation(Self { closure: None, ..self })?;
        result.use_placeholders_of(Closure { is_reindexed: true, ..closure })?;
        Ok(result)
    }

    /// Like [`broadcast_with`](Self::broadcast_with), for several others, whose terms it gives.
    #[inline]
    pub(crate) fn broadcast_with_all(
        &mut self,
        others: impl IntoIterator<Item = Result<Self>>,
    ) -> Result<Terms> {
        let mut terms = Terms::new();
        for other in others {
            let other = other?;
            self.broadcast_with(&other)?;
            terms.push(other.term);
        }
        Ok(terms)
    }

    /// A function of this and others, broadcast together. The caller has checked their types.
    pub(crate) fn apply(
        mut self,
        function: Function,
        ty: Type,
        others: impl IntoIterator<Item = Result<Self>>,
    ) -> Result<Self> {
        let others = self.broadcast_with_all(others)?;
        Ok(self.map(|first| first.apply_to(function, ty, others)))
    }

    /// A function of this and another value, with the same type as this.
    pub(crate) fn with(self, function: Function, other: Self) -> Result<Self> {
        let ty = self.ty();
        self.apply(function, ty, [Ok(other)])
    }

    /// A function of each part of this, and a real value.
    pub(crate) fn with_real(mut self, function: Function, real: Self) -> Result<Self> {
        self.broadcast_with(&real)?;
        Ok(self.map(|value| value.with_real(function, &real.term)))
    }

    pub(crate) fn compare(self, function: Function, other: Self) -> Result<Self> {
        self.apply(function, Type::Bool, [Ok(other)])
    }

    pub(crate) fn select(self, yes: Self, no: Self) -> Result<Self> {
        let ty = yes.ty();
        self.apply(Function::Select, ty, [Ok(yes), Ok(no)])
    }

    /// Checks that it may be used other than elementwise.
    #[inline]
    pub(crate) fn outside_closures(self) -> Result<Self> {
        ensure!(
            self.closure.is_none(),
            Invalid,
            "a closure's placeholder can only be used elementwise, in the closure's result: `update` also allows \
             views, shifts and `over`, but no call that computes at once, such as `sum` or `eval`"
        );
        Ok(self)
    }

    /// The queue on which to compute it into new memory.
    pub(crate) fn own_queue(&self) -> Result<&Queue> {
        self.queue.as_ref().ok_or_else(|| {
            error!(Invalid, "an expression of constants alone has no device: assign it to an array")
        })
    }

    /// The queue for an operation that reads this and writes `to`.
    pub(crate) fn queue_to_write(&self, to: &Storage) -> Result<Queue> {
        self.queue.iter().try_fold(to.queue().clone(), Queue::join)
    }

    /// New memory on its queue, for each of some values' types.
    pub(crate) fn uninit_like(&self, values: &[Term], shape: &[usize]) -> Result<Vec<Storage>> {
        let queue = self.own_queue()?;
        values.iter().map(|value| Storage::uninit(queue, value.ty(), shape)).collect()
    }

    /// The same values, as a term that is cheap to read at other indices.
    pub(crate) fn ready_to_view(self) -> Result<Self> {
        let this = self.outside_closures()?;
        // An operator's constants must stay free of proxies.
        if this.term.weight() <= LIGHT || this.queue.is_none() {
            return Ok(this);
        }
        Ok(Self { term: this.term.deferred(&this.shape)?, ..this })
    }

    /// The same values, from a new array however cheap they are.
    pub(crate) fn tabulated(self) -> Result<Self> {
        Ok(Self { term: self.term.tabulated(&self.shape)?, ..self })
    }

    /// The same values at other indices: `view` is applied to every operand.
    pub(crate) fn viewed(self, view: impl Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        let this = self.ready_to_view()?;
        let view = |layout: &Layout| view(&layout.broadcast(&this.shape)?);
        let shape = view(&Layout::default())?.shape().into();
        let term = view_all(std::slice::from_ref(&this.term), view)?.remove(0);
        Ok(Self { term, shape, ..this })
    }

    /// The same values, in row-major order, under another shape.
    pub(crate) fn reshaped(self, shape: &[usize]) -> Result<Self> {
        let this = self.outside_closures()?;
        let view = |layout: &Layout| layout.reshaped(shape);
        view(&Layout::contiguous(&this.shape, Order::C)?)?;
        this.clone().viewed(view).or_else(|_| {
            // Some operand has no strides for that shape.
            Self { term: this.term.deferred(&this.shape)?, ..this }.viewed(view)
        })
    }

    pub(crate) fn flattened(self) -> Result<Self> {
        let len = self.len();
        self.reshaped(&[len])
    }

    pub(crate) fn sliced(&self, slices: &[Slice]) -> Result<Self> {
        self.clone().viewed(|layout| layout.sliced(slices))
    }
}

impl Term {
    /// A function of this and other values. An integer's division by a scalar becomes a multiplication.
    #[inline]
    pub(crate) fn apply_to(self, function: Function, ty: Type, mut others: Terms) -> Self {
        if let Function::Div | Function::Rem | Function::FloorDiv | Function::Modulo = function
            && let Some(product) = super::division::by_scalar(function, &self, &others[0])
        {
            return product;
        }
        others.insert(0, self);
        Self::apply(function, ty, others)
    }

    /// A function of each part of this float or complex number, and a real value.
    pub(crate) fn with_real(&self, function: Function, real: &Self) -> Self {
        if self.ty() == real.ty() {
            return self.with(function, real);
        }
        let part = |part| self.map(part, real.ty()).with(function, real);
        let parts = [Function::Re, Function::Im].into_iter().map(part).collect();
        Self::apply(Function::Complex, self.ty(), parts)
    }
}

/// Like [`Formula::load`], with nothing to copy.
impl From<Storage> for Formula {
    #[inline]
    fn from(storage: Storage) -> Self {
        let (view, queue) = storage.into_parts();
        Self {
            shape: copied(view.shape()),
            term: Term::from(view),
            queue: Some(queue),
            closure: None,
        }
    }
}
