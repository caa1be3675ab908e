//! The untyped graph behind expressions. Terms are immutable and shared.
//!
//! Every term stays within its memory at every point of its shape. Loads and stores do because
//! layouts do, and the constructors of gathers and scatters are `unsafe`.

use super::node::SharedNode;
use crate::array::Storage;
use crate::layout::Layout;
use crate::runtime::{Allocation, Bytes};
use crate::{Element, Result};
use cluda_kernels::graph::Variable;
use cluda_kernels::user::Routine;
use cluda_kernels::{Family, Function, Type};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

pub(crate) type Terms = SmallVec<[Term; 3]>;

/// A value at each point of some shape, or an effect there.
#[derive(Clone)]
pub(crate) struct Term(pub(super) SharedNode);

/// Layouts broadcast to the shape of whatever uses them.
#[derive(Clone)]
pub(crate) enum Kind {
    Load(Arc<Allocation>, Layout),
    Store(Arc<Allocation>, Layout),
    /// The layout's own offset at each point.
    Position(Layout),
    Scalar(Bytes),
    Variable(Variable),
    Apply(Function),
    Cast,
    /// A conversion to an index, whose multiples in offsets stay within this magnitude.
    ToIndex(u64),
    Gather(Arc<Allocation>),
    Scatter(Arc<Allocation>),
    ScatterAdd(Arc<Allocation>),
    Address {
        memory: Arc<Allocation>,
        written: bool,
    },
    Call(Arc<Routine>),
    Cell(u16),
    Field(u16),
}

impl Term {
    #[inline(always)]
    fn new(kind: Kind, ty: Type, args: Terms) -> Self {
        let weight = args.iter().fold(1u32, |sum, arg| sum.saturating_add(arg.0.weight));
        Self(SharedNode::new(kind, ty, args, weight))
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub(crate) fn ty(&self) -> Type {
        self.0.ty
    }

    pub(crate) fn args(&self) -> &[Term] {
        &self.0.args
    }

    pub(crate) fn weight(&self) -> usize {
        self.0.weight as usize
    }

    /// What tells this node from others that look the same.
    pub(crate) fn identity(&self) -> usize {
        std::ptr::from_ref(&*self.0).addr()
    }

    /// Whether anything else might use this node.
    pub(crate) fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    /// The layout of a term that has one.
    pub(crate) fn layout(&self) -> Option<&Layout> {
        match self.kind() {
            Kind::Load(_, layout) | Kind::Store(_, layout) | Kind::Position(layout) => Some(layout),
            _ => None,
        }
    }

    /// The same operation on arguments that have the same values, or a selection of them.
    pub(crate) fn with_args(&self, args: Terms) -> Self {
        if args.is_empty() { self.clone() } else { Self::new(self.kind().clone(), self.ty(), args) }
    }

    /// The same operation, through a view of its layout if it has one.
    pub(crate) fn viewed(
        &self,
        args: Terms,
        view: impl FnOnce(&Layout) -> Result<Layout>,
    ) -> Result<Self> {
        let kind = match self.kind() {
            Kind::Load(memory, layout) => Kind::Load(memory.clone(), view(layout)?),
            Kind::Store(memory, layout) => Kind::Store(memory.clone(), view(layout)?),
            Kind::Position(layout) => Kind::Position(view(layout)?),
            _ => return Ok(self.with_args(args)),
        };
        Ok(Self::new(kind, self.ty(), args))
    }

    pub(crate) fn load(from: &Storage) -> Self {
        Self::new(Kind::Load(from.memory.clone(), from.layout.clone()), from.ty, Terms::new())
    }

    pub(crate) fn store(to: &Storage, value: Term) -> Self {
        debug_assert_eq!(to.ty, value.ty());
        Self::new(Kind::Store(to.memory.clone(), to.layout.clone()), to.ty, smallvec![value])
    }

    /// # Safety
    /// At every point, `offset` is that of an element in `memory`.
    pub(crate) unsafe fn gather(memory: &Arc<Allocation>, ty: Type, offset: Term) -> Self {
        Self::new(Kind::Gather(memory.clone()), ty, smallvec![offset])
    }

    /// # Safety
    /// At every point where `condition` holds or is absent, `offset` is that of an element in
    /// `memory` that may be written.
    pub(crate) unsafe fn scatter(
        memory: &Arc<Allocation>,
        offset: Term,
        value: Term,
        condition: Option<Term>,
    ) -> Self {
        Self::write(Kind::Scatter(memory.clone()), offset, value, condition)
    }

    /// # Safety
    /// As for [`scatter`](Self::scatter).
    pub(crate) unsafe fn scatter_add(
        memory: &Arc<Allocation>,
        offset: Term,
        value: Term,
        condition: Option<Term>,
    ) -> Self {
        Self::write(Kind::ScatterAdd(memory.clone()), offset, value, condition)
    }

    fn write(kind: Kind, offset: Term, value: Term, condition: Option<Term>) -> Self {
        let (ty, mut args): (_, Terms) = (value.ty(), smallvec![offset, value]);
        args.extend(condition);
        Self::new(kind, ty, args)
    }

    /// The address of an element, for a [`call`](Self::call).
    ///
    /// # Safety
    /// The routine stays within `memory`, and writes only what it may.
    pub(crate) unsafe fn address(
        memory: &Arc<Allocation>,
        ty: Type,
        offset: Term,
        written: bool,
    ) -> Self {
        Self::new(Kind::Address { memory: memory.clone(), written }, ty, smallvec![offset])
    }

    pub(crate) fn call(routine: Arc<Routine>, ty: Type, args: Terms) -> Self {
        Self::new(Kind::Call(routine), ty, args)
    }

    /// What this call has left in the cell that is one of its parameters.
    pub(crate) fn cell(&self, parameter: usize, ty: Type) -> Self {
        Self::new(Kind::Cell(parameter as u16), ty, smallvec![self.clone()])
    }

    pub(crate) fn field(self, number: usize, ty: Type) -> Self {
        Self::new(Kind::Field(number as u16), ty, smallvec![self])
    }

    pub(crate) fn position(layout: Layout) -> Self {
        Self::new(Kind::Position(layout), Type::Index, Terms::new())
    }

    /// Each point's index along one axis of a shape.
    pub(crate) fn coordinate(shape: &[usize], axis: usize) -> Result<Self> {
        Layout::counting(shape, |counted| counted == axis, 0).map(Self::position)
    }

    /// Each point's number in row-major order, counting from `first`.
    pub(crate) fn flat_index(shape: &[usize], first: isize) -> Result<Self> {
        Layout::counting(shape, |_| true, first).map(Self::position)
    }

    /// Whether a point is a shape's last in row-major order.
    pub(crate) fn is_last(shape: &[usize]) -> Result<Self> {
        let last = Self::index(shape.iter().product::<usize>() as isize - 1);
        Ok(Self::flat_index(shape, 0)?.compare(Function::Eq, &last))
    }

    pub(crate) fn scalar<T: Element>(value: T) -> Self {
        Self::from_bytes(T::TYPE, Bytes::from_slice(bytemuck::bytes_of(&value)))
    }

    /// The `f32` or `f64` that is nearest to a number.
    pub(crate) fn float(ty: Type, value: f64) -> Self {
        debug_assert_eq!(ty.family(), Family::Float);
        if ty == Type::F32 { Self::scalar(value as f32) } else { Self::scalar(value) }
    }

    pub(crate) fn from_bytes(ty: Type, bytes: Bytes) -> Self {
        Self::new(Kind::Scalar(bytes), ty, Terms::new())
    }

    pub(crate) fn zero(ty: Type) -> Self {
        Self::from_bytes(ty, smallvec![0; ty.size()])
    }

    pub(crate) fn index(value: isize) -> Self {
        Self::from_bytes(Type::Index, Bytes::from_slice(&(value as i64).to_le_bytes()))
    }

    pub(crate) fn variable(variable: Variable, ty: Type) -> Self {
        Self::new(Kind::Variable(variable), ty, Terms::new())
    }

    pub(crate) fn cast(self, to: Type) -> Self {
        if self.ty() == to { self } else { Self::new(Kind::Cast, to, smallvec![self]) }
    }

    /// This integer as an index. Neither it nor any offset made of it is beyond `reach` in magnitude.
    pub(crate) fn into_index(self, reach: u64) -> Self {
        Self::new(Kind::ToIndex(reach), Type::Index, smallvec![self])
    }

    /// This value in the type that arithmetic on it uses.
    pub(crate) fn computed(self) -> Self {
        let ty = self.ty().computed();
        self.cast(ty)
    }

    /// A function whose result has the type `ty`. 16-bit floats go through `f32` and are rounded.
    pub(crate) fn apply(function: Function, ty: Type, args: Terms) -> Self {
        if args[0].ty().family() != Family::Half {
            return Self::new(Kind::Apply(function), ty, args);
        }
        let args = args.into_iter().map(Self::computed).collect();
        Self::new(Kind::Apply(function), ty.computed(), args).cast(ty)
    }

    /// A function of this and another value, with the same type as this.
    pub(crate) fn with(&self, function: Function, other: &Self) -> Self {
        Self::apply(function, self.ty(), smallvec![self.clone(), other.clone()])
    }

    /// A function of this value alone.
    pub(crate) fn map(&self, function: Function, ty: Type) -> Self {
        Self::apply(function, ty, smallvec![self.clone()])
    }

    pub(crate) fn compare(&self, function: Function, other: &Self) -> Self {
        Self::apply(function, Type::Bool, smallvec![self.clone(), other.clone()])
    }

    pub(crate) fn not(&self) -> Self {
        self.map(Function::Not, self.ty())
    }

    pub(crate) fn select(&self, yes: &Self, no: &Self) -> Self {
        Self::apply(Function::Select, yes.ty(), smallvec![self.clone(), yes.clone(), no.clone()])
    }

    /// This offset, moved `steps` times by `stride`.
    pub(crate) fn stepped(&self, steps: &Self, stride: isize) -> Self {
        match stride {
            1 => self.with(Function::Add, steps),
            _ => self.with(Function::Add, &steps.with(Function::Mul, &Self::index(stride))),
        }
    }
}
