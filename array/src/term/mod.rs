//! The untyped values behind arrays and expressions.
//!
//! - A [`View`] is some elements in memory, and a [`Storage`] is a view with a queue: the core of
//!   an array.
//! - A [`Term`] is a node of an expression's graph. It has a value at each *point* (each index) of
//!   a shape. A [`Formula`] is a term with its shape and its queue: the core of an `Expr`.
//! - A [`Builder`] lowers terms to the steps of a schedule.
//!
//! There is no node for a view. Slicing, transposing or broadcasting a term rewrites the layouts of
//! the loads under it, and [`deferred`] says where that stops.
//!
//! Every term stays within its memory at every point of its shape. Loads and stores do because a
//! view's layout does, and the constructors of gathers and scatters are `unsafe`.

mod builder;
mod cost;
mod deferred;
mod describe;
mod division;
mod formula;
mod operator;
mod primitive;
mod recycling;
mod size;
mod storage;
mod view;
mod walk;

pub(crate) use builder::{Builder, try_launch_at_once};
pub(crate) use cost::{instructions, own_instructions};
pub(crate) use deferred::{Access, Proxy};
pub(crate) use formula::{Closure, Formula};
pub(crate) use operator::Operator;
pub(crate) use primitive::{
    Claim, Consumer, Epilogue, Expansion, Points, Primitive, Prologue, Scheduling, SourceId,
};
pub(crate) use size::Size;
pub(crate) use storage::Storage;
pub(crate) use view::{Memory, View};
pub(crate) use walk::{Depth, in_order, rewrite, view_all, with_more_axes};

use crate::layout::{Layout, few};
use crate::runtime::Line;
use crate::{Element, Result, floats};
use cluda_kernels::ir::{Family, Function, Routine, StateVariable, Type, Variable};
use recycling::{Parts, SharedParts};
use smallvec::{SmallVec, smallvec};
use std::convert::Infallible;
use std::sync::Arc;

/// The bytes of one value.
pub(crate) type Bytes = SmallVec<[u8; 16]>;

pub(crate) type Terms = SmallVec<[Term; 3]>;

/// The address of a term, from [`Term::identity`]. It is unique only while that term is alive.
pub(crate) type TermId = usize;

/// A value at each point of some shape, or an effect there, such as a store. It is immutable, and
/// clones share it, so terms form a directed acyclic graph.
#[derive(Clone)]
pub(crate) struct Term(SharedParts);

/// What a term does with its arguments. A layout broadcasts to the shape of whatever uses the term.
#[derive(Clone)]
pub(crate) enum Kind {
    /// The element at the layout's offset for each point.
    Load(Memory, Layout),
    /// Writes the argument at the layout's offset for each point.
    Store(Memory, Layout),
    /// The layout's offset itself, as an index. Coordinates and flat indices are made of this.
    Position(Layout),
    /// One value for all points, which the kernel takes as a parameter.
    Scalar(Bytes),
    /// A value that the engine's template supplies.
    Variable(&'static Variable),
    /// One field of a state that the engine's template supplies, such as a reduction's total.
    StateField(&'static StateVariable, u8),
    /// A built-in function of the arguments.
    Apply(Function),
    /// The argument, converted to the term's type.
    Cast,
    /// The argument, converted to an index. No offset that is made of it exceeds this magnitude.
    ToIndex(u64),
    /// The element at the offset in the argument.
    Gather(Memory),
    /// Takes an offset, a value and perhaps a condition, and writes the value at that offset.
    Scatter(Memory),
    /// Like `Scatter`, but combines the value with the element atomically.
    ScatterBy(Memory, Function),
    /// The address of the element at the offset in the argument.
    Address { memory: Memory, written: bool },
    /// An address to read, which is a parameter of its own even if another is in the same memory.
    OwnAddress(Memory),
    /// A call of a snippet of the user's C.
    Call(Arc<Routine>),
    /// What the call in the argument has left in a *cell*, by the parameter's number. A cell is a
    /// copy of an array's element, which the snippet is given a pointer to.
    Cell(u16),
    /// The field with this number of the record in the argument.
    Field(u16),
    /// A read of deferred work. The arguments are its indices, if it is a gather.
    Proxy(Box<Proxy>),
    /// An operation that is not elementwise, on the arguments. It occurs only as the source of a
    /// proxy.
    Primitive(Arc<dyn Primitive>),
}

impl Term {
    #[inline(always)]
    fn new(kind: Kind, ty: Type, args: Terms) -> Self {
        Self::written_at(None, kind, ty, args)
    }

    #[inline(always)]
    fn written_at(line: Option<Line>, kind: Kind, ty: Type, args: Terms) -> Self {
        let mut size = Size::of(&kind);
        let mut defers = matches!(kind, Kind::Proxy(_));
        let mut below = if let Kind::Proxy(proxy) = &kind { proxy.source.0.height } else { 0 };
        for arg in &args {
            below = below.max(arg.0.height);
            size = size.plus(arg.0.size);
            defers |= arg.0.defers;
        }
        Self(SharedParts::new(Parts {
            kind,
            ty,
            args,
            size,
            defers,
            height: below.saturating_add(1),
            line,
        }))
    }

    /// The user's line that made this term. Of the terms that one operation makes, only its result
    /// has a line.
    pub(crate) fn line(&self) -> Option<Line> {
        self.0.line
    }

    /// Notes the user's line that has just made this term. A term that is shared already was made
    /// by an earlier line, and is left alone.
    #[inline]
    pub(crate) fn mark(&mut self, line: Line) {
        if let Some(parts) = self.0.get_mut() {
            parts.line.get_or_insert(line);
        }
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

    pub(crate) fn size(&self) -> Size {
        self.0.size
    }

    /// The number of nodes in the term as far as its proxies, counting a shared term at each use.
    pub(crate) fn weight(&self) -> usize {
        self.0.size.nodes as usize
    }

    /// Whether the term is a proxy or has one under it, so that it must be scheduled before it is
    /// launched.
    pub(crate) fn defers(&self) -> bool {
        self.0.defers
    }

    /// What tells this term from others that look the same. Its clones have the same identity.
    pub(crate) fn identity(&self) -> TermId {
        std::ptr::from_ref(&*self.0).addr()
    }

    /// Whether the term has other references. If it has none, a traversal need not remember it.
    pub(crate) fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    /// The memory that the term itself reads or writes, if it does.
    pub(crate) fn memory(&self) -> Option<&Memory> {
        match self.kind() {
            Kind::Load(memory, _)
            | Kind::Store(memory, _)
            | Kind::Gather(memory)
            | Kind::Scatter(memory)
            | Kind::ScatterBy(memory, _)
            | Kind::Address { memory, .. }
            | Kind::OwnAddress(memory) => Some(memory),
            _ => None,
        }
    }

    /// Whether a value reads some memory, apart from through its proxies.
    pub(crate) fn reads(&self, memory: &Memory) -> bool {
        in_order(std::slice::from_ref(self)).any(|term| term.memory() == Some(memory))
    }

    /// Whether a value changes along an axis, once it is broadcast to `rank` axes.
    pub(crate) fn moves_along(&self, axis: usize, rank: usize) -> bool {
        let mut layouts = in_order(std::slice::from_ref(self)).filter_map(Self::layout);
        layouts.any(|layout| layout.broadcast_stride(axis, rank) != 0)
    }

    /// The layout of a term that has one.
    pub(crate) fn layout(&self) -> Option<&Layout> {
        match self.kind() {
            Kind::Load(_, layout) | Kind::Store(_, layout) | Kind::Position(layout) => Some(layout),
            Kind::Proxy(proxy) => Some(&proxy.layout),
            _ => None,
        }
    }

    /// The same operation on new arguments, which have the values of the old ones or a view of
    /// those. It is the very same term if the arguments have not changed.
    pub(crate) fn with_args(&self, args: Terms) -> Self {
        let is_same = args.iter().map(Self::identity).eq(self.args().iter().map(Self::identity));
        if is_same {
            return self.clone();
        }
        Self::written_at(self.line(), self.kind().clone(), self.ty(), args)
    }

    /// The same operation, through a view of its layout that reaches no other elements.
    pub(crate) fn with_layout(&self, args: Terms, layout: Layout) -> Self {
        let kind = match self.kind() {
            Kind::Load(memory, _) => Kind::Load(memory.clone(), layout),
            Kind::Store(memory, _) => Kind::Store(memory.clone(), layout),
            Kind::Position(_) => Kind::Position(layout),
            Kind::Proxy(proxy) => Kind::Proxy(Box::new(Proxy { layout, ..(**proxy).clone() })),
            _ => unreachable!("it has no layout"),
        };
        Self::written_at(self.line(), kind, self.ty(), args)
    }

    pub(crate) fn load(from: &View) -> Self {
        Self::new(Kind::Load(from.memory().clone(), from.layout().clone()), from.ty(), Terms::new())
    }

    /// # Panics
    /// Unless the types match, since a wider value would be written past the memory's end.
    pub(crate) fn store(to: &View, value: Term) -> Self {
        assert_eq!(to.ty(), value.ty());
        Self::new(Kind::Store(to.memory().clone(), to.layout().clone()), to.ty(), smallvec![value])
    }

    /// # Safety
    /// At every point, `offset` is that of an element in `memory`.
    pub(crate) unsafe fn gather(memory: &Memory, ty: Type, offset: Term) -> Self {
        Self::new(Kind::Gather(memory.clone()), ty, smallvec![offset])
    }

    /// # Safety
    /// At every point where `condition` holds or is absent, `offset` is that of an element of the value's
    /// type in `memory` that may be written. Points that share an offset race, so any of their values, or a
    /// mixture of their bytes, must be acceptable.
    pub(crate) unsafe fn scatter(
        memory: &Memory,
        offset: Term,
        value: Term,
        condition: Option<Term>,
    ) -> Self {
        Self::write(Kind::Scatter(memory.clone()), offset, value, condition)
    }

    /// # Safety
    /// As for [`scatter`](Self::scatter), except that points may share an offset: the function is applied atomically.
    pub(crate) unsafe fn scatter_by(
        function: Function,
        memory: &Memory,
        offset: Term,
        value: Term,
        condition: Option<Term>,
    ) -> Self {
        Self::write(Kind::ScatterBy(memory.clone(), function), offset, value, condition)
    }

    fn write(kind: Kind, offset: Term, value: Term, condition: Option<Term>) -> Self {
        let ty = value.ty();
        let mut args: Terms = smallvec![offset, value];
        args.extend(condition);
        Self::new(kind, ty, args)
    }

    /// The address of an element, for a [`call`](Self::call) or a function that takes one.
    ///
    /// # Safety
    /// What is given it stays within `memory`, writes only what it may, and has no data race.
    pub(crate) unsafe fn address(memory: &Memory, ty: Type, offset: Term, written: bool) -> Self {
        Self::new(Kind::Address { memory: memory.clone(), written }, ty, smallvec![offset])
    }

    /// The address of the start of some memory, for an engine to read through. `zero` is the index
    /// 0.
    ///
    /// Each call makes a parameter of its own, so a kernel's source depends only on how many
    /// addresses it has, and not on which of them share memory.
    pub(crate) fn start_of(memory: &Memory, ty: Type, zero: &Term) -> Self {
        Self::new(Kind::OwnAddress(memory.clone()), ty, smallvec![zero.clone()])
    }

    pub(crate) fn call(routine: Arc<Routine>, ty: Type, args: Terms) -> Self {
        Self::new(Kind::Call(routine), ty, args)
    }

    /// What this call has left in the [cell](Kind::Cell) that is one of its parameters.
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

    /// The value of a real float type that is nearest to a number.
    pub(crate) fn float(ty: Type, value: f64) -> Self {
        Self::from_bytes(ty, floats::to_bytes(ty, value))
    }

    /// A number as an integer type, into which it wraps.
    pub(crate) fn whole(ty: Type, value: usize) -> Self {
        Self::from_bytes(ty, Bytes::from_slice(&(value as u64).to_le_bytes()[..ty.size()]))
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

    /// A value that an engine supplies.
    pub(crate) fn variable(variable: &'static Variable) -> Self {
        Self::new(Kind::Variable(variable), variable.ty, Terms::new())
    }

    /// One field of a state that an engine supplies.
    pub(crate) fn state_field(state: &'static StateVariable, field: u8, ty: Type) -> Self {
        Self::new(Kind::StateField(state, field), ty, Terms::new())
    }

    /// Every field of a state that an engine supplies, with the types of `like`.
    pub(crate) fn state(state: &'static StateVariable, like: &[Term]) -> Terms {
        few((0..).zip(like).map(|(field, term)| Self::state_field(state, field, term.ty())))
    }

    pub(crate) fn cast(self, to: Type) -> Self {
        if self.ty() == to { self } else { Self::new(Kind::Cast, to, smallvec![self]) }
    }

    /// This integer as an index. `reach` bounds its magnitude and that of any offset made of it,
    /// and so decides whether a kernel can have 32-bit indices.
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

/// The same terms, with `field(state, number)` in place of each field of a state that they read.
pub(crate) fn with_fields(
    terms: &[Term],
    field: impl Fn(&'static StateVariable, usize) -> Term,
) -> Terms {
    let Ok(terms) = rewrite::<Infallible>(terms, |term, args| match term.kind() {
        Kind::StateField(state, number) => Ok(field(state, usize::from(*number))),
        _ => Ok(term.with_args(args)),
    });
    terms
}

/// The narrower of `u32` and `u64` that can count this far.
pub(crate) fn counter(most: usize) -> Type {
    if u32::try_from(most).is_ok() { Type::U32 } else { Type::U64 }
}
