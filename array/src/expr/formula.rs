//! The untyped core of an expression: a term, with its shape and its queue.

use super::{Closure, Term, Terms, rewrite};
use crate::array::Storage;
use crate::error::{ensure, error};
use crate::layout::{Dims, Layout, Order, broadcast_shapes, copied};
use crate::{Queue, Result, engine};
use cluda_kernels::{Function, Type};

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

impl Formula {
    pub(crate) fn new(term: Term, shape: &[usize], queue: Option<Queue>) -> Self {
        Self { term, shape: copied(shape), queue, closure: None }
    }

    /// Another value at the same points.
    pub(crate) fn map(self, f: impl FnOnce(Term) -> Term) -> Self {
        Self { term: f(self.term), ..self }
    }

    /// Widens the shape, and takes on the queue and closure, as using `other` too calls for.
    pub(crate) fn admit(&mut self, other: &Self) -> Result<()> {
        if self.shape != other.shape {
            self.shape = broadcast_shapes(&self.shape, &other.shape)?;
        }
        self.admit_operand(other)
    }

    /// Takes on the queue and closure, as using `other` too calls for.
    pub(crate) fn admit_operand(&mut self, other: &Self) -> Result<()> {
        if let Some(theirs) = &other.queue {
            self.queue =
                Some(self.queue.take().map_or_else(|| Ok(theirs.clone()), |own| own.join(theirs))?);
        }
        let mixed = self.closure.zip(other.closure).is_some_and(|(own, theirs)| own != theirs);
        ensure!(!mixed, Invalid, "cannot combine the placeholders of two closures");
        self.closure = self.closure.or(other.closure);
        Ok(())
    }

    /// A function of this and others, broadcast together.
    pub(crate) fn apply(
        mut self,
        function: Function,
        ty: Type,
        others: impl IntoIterator<Item = Result<Self>>,
    ) -> Result<Self> {
        let mut args = Terms::new();
        for other in others {
            let other = other?;
            self.admit(&other)?;
            args.push(other.term);
        }
        Ok(self.map(|first| {
            args.insert(0, first);
            Term::apply(function, ty, args)
        }))
    }

    /// Checks that it may be used other than elementwise.
    pub(crate) fn outside_closures(self) -> Result<Self> {
        ensure!(
            self.closure.is_none(),
            Invalid,
            "a closure's placeholder stands for one element, so it can only be used elementwise, in \
             the closure's result"
        );
        Ok(self)
    }

    /// The queue on which to compute it into new memory.
    pub(crate) fn own_queue(&self) -> Result<&Queue> {
        self.queue.as_ref().ok_or_else(|| {
            error!(Invalid, "an expression of constants alone has no device: assign it to an array")
        })
    }

    /// The same values at other indices: `view` is applied to every operand.
    pub(crate) fn viewed(self, view: impl Fn(&Layout) -> Result<Layout>) -> Result<Self> {
        let this = self.outside_closures()?;
        let view = |layout: &Layout| view(&layout.broadcast(&this.shape)?);
        let shape = view(&Layout::default())?.shape().into();
        let terms =
            rewrite(std::slice::from_ref(&this.term), |term, args| term.viewed(args, view))?;
        Ok(Self { term: terms[0].clone(), shape, ..this })
    }

    /// Its values in memory: the array itself if it is no more than one.
    #[cfg(feature = "mpi")]
    pub(crate) fn into_storage(self) -> Result<Storage> {
        match self.term.kind() {
            super::Kind::Load(memory, layout) if self.closure.is_none() => Ok(Storage {
                memory: memory.clone(),
                layout: layout.broadcast(&self.shape)?,
                ty: self.term.ty(),
                queue: self.own_queue()?.clone(),
            }),
            _ => self.eval(Order::C),
        }
    }

    pub(crate) fn eval(self, order: Order) -> Result<Storage> {
        let this = self.outside_closures()?;
        let result =
            Storage::uninit(this.own_queue()?.clone(), this.term.ty(), &this.shape, order)?;
        engine::assign(&result.queue, &[&result], &mut [this.term])?;
        Ok(result)
    }
}
