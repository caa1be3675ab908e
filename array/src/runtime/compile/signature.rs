//! The key under which a plan is cached.

use super::words::Words;
use cluda_kernels::engines::Request;
use cluda_kernels::ir::{Id, Op, Root, Routine, Type};
use std::ptr;
use std::sync::Arc;

/// A request and its job, in a form that is quick to write and to compare.
///
/// The words are the job's graph in postfix order, and then its shape and strides. Each entry of
/// the graph starts with a word whose [`Tag`] and type say how many more words it has, so two
/// different jobs never have the same words.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    request: Request,
    words: Words,
    /// The routine of each call, in order.
    routines: Vec<Arc<Routine>>,
}

/// The kind of an entry. All but the last three are nodes, by their operation.
enum Tag {
    Load,
    Store,
    Scalar,
    Variable,
    StateField,
    Apply,
    Cast,
    Gather,
    Scatter,
    ScatterBy,
    Address,
    Call,
    Cell,
    Field,
    Again,
    Root,
    EndOfGraph,
}

/// Two values that differ never share an address.
fn address<T>(of: &'static T) -> u64 {
    ptr::from_ref(of).addr() as u64
}

impl Signature {
    #[inline]
    pub(crate) fn new(request: Request) -> Self {
        Self { request, words: Words::new(), routines: Vec::new() }
    }

    pub(crate) fn request(&self) -> Request {
        self.request
    }

    /// Adds the first word of an entry, in which each of these has bits of its own.
    #[inline]
    fn start(&mut self, tag: Tag, ty: u8, number: u16, count: u32) {
        self.words.push(
            tag as u64 | u64::from(ty) << 8 | u64::from(number) << 16 | u64::from(count) << 32,
        );
    }

    /// A new node, with this many arguments.
    #[inline]
    pub(crate) fn add_node(&mut self, op: Op, ty: Type, arity: u32) {
        let (tag, number, name) = match op {
            Op::Load(stream) => (Tag::Load, stream, None),
            Op::Store(stream) => (Tag::Store, stream, None),
            Op::Scalar(scalar) => (Tag::Scalar, scalar, None),
            Op::Variable(variable) => (Tag::Variable, 0, Some(address(variable))),
            Op::StateField(state, field) => (Tag::StateField, field.into(), Some(address(state))),
            Op::Apply(function) => (Tag::Apply, function as u16, None),
            Op::Cast => (Tag::Cast, 0, None),
            Op::Gather(pointer) => (Tag::Gather, pointer, None),
            Op::Scatter(pointer) => (Tag::Scatter, pointer, None),
            Op::ScatterBy(pointer, function) => (Tag::ScatterBy, pointer, Some(function as u64)),
            Op::Address(pointer) => (Tag::Address, pointer, None),
            Op::Cell(parameter) => (Tag::Cell, parameter, None),
            Op::Field(field) => (Tag::Field, field, None),
            Op::Call(routine) => {
                self.routines.push(routine);
                (Tag::Call, 0, None)
            }
        };
        self.start(tag, ty.number(), number, arity);
        if let Some(name) = name {
            self.words.push(name);
        }
        if let Type::Record(record) = ty {
            self.words.push(address(record));
        }
    }

    /// Another use of an earlier node.
    #[inline]
    pub(crate) fn add_use(&mut self, id: Id) {
        self.start(Tag::Again, 0, 0, id);
    }

    /// Ends a root, whose nodes are all those that are not yet the argument of another.
    #[inline]
    pub(crate) fn end_root(&mut self, root: &'static Root) {
        self.start(Tag::Root, 0, 0, 0);
        self.words.push(address(root));
    }

    /// Ends the graph, and gives the words for the caller to add the shape and strides to.
    #[inline]
    pub(crate) fn end_graph(&mut self) -> &mut Words {
        self.start(Tag::EndOfGraph, 0, 0, 0);
        &mut self.words
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cluda_kernels::engines::{elementwise::ForEach, reduce, scan};
    use cluda_kernels::ir::{Function, INPUT, LEFT, OUTPUT, RIGHT};

    #[test]
    fn no_entry_is_the_start_of_another() {
        let mut entries = Vec::new();
        let mut add = |write: &dyn Fn(&mut Signature)| {
            let mut signature = Signature::new(ForEach.into());
            write(&mut signature);
            entries.push(signature.words.as_slice().to_vec());
        };
        let numbered = [0, 1, 255, 256, u16::MAX].into_iter().flat_map(|n| {
            [Op::Load, Op::Store, Op::Scalar, Op::Gather, Op::Scatter, Op::Field].map(|op| op(n))
        });
        let fields = [(&LEFT, 0), (&LEFT, 1), (&RIGHT, 0), (&RIGHT, 255)];
        let fields = fields.map(|(state, field)| Op::StateField(state, field));
        let variables = [&reduce::CHUNK, &scan::HAS_PREVIOUS].map(Op::Variable);
        let others = [Op::Cast, Op::Apply(Function::Add), Op::Apply(Function::Sub)];
        for op in numbered.chain(fields).chain(variables).chain(others) {
            for (ty, arity) in
                [(Type::Bool, 0), (Type::Bool, 1), (Type::U8, 0), (Type::U8, u32::MAX)]
            {
                add(&|signature| signature.add_node(op.clone(), ty, arity));
            }
        }
        for id in [0, 1, Id::MAX] {
            add(&|signature| signature.add_use(id));
        }
        for root in [&INPUT, &OUTPUT] {
            add(&|signature| signature.end_root(root));
        }
        add(&|signature| _ = signature.end_graph());

        for entry in &entries {
            assert_eq!(
                entries.iter().filter(|other| other.starts_with(entry)).count(),
                1,
                "{entry:x?}"
            );
        }
    }
}
