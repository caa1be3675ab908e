//! What a kernel computes, apart from sizes and values: the pluggable part of every engine.

use crate::user::Routine;
use crate::{Function, Type};
use smallvec::SmallVec;
use std::sync::Arc;

/// A node's place in [`Graph::nodes`].
pub type Id = u32;
/// A short list of nodes.
pub type Ids = SmallVec<[Id; 4]>;

/// Values in order of evaluation, and the roots that an engine calls for.
///
/// A kernel's parameters are, in order: the streams that are in memory, the pointers, the engine's
/// own memory, the scalars, and the plan's indices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// Every node comes after its arguments.
    pub nodes: SmallVec<[Node; 6]>,
    /// The operands that are walked in step with the iteration space.
    pub streams: SmallVec<[Stream; 6]>,
    /// The operands that are indexed by computed offsets.
    pub pointers: SmallVec<[Pointer; 2]>,
    /// The types of the values that are the same at every point.
    pub scalars: SmallVec<[Type; 8]>,
    /// The fields of the state at one point. Empty for elementwise work.
    pub input: Ids,
    /// The fields of two states combined.
    pub combine: Ids,
    /// The fields of the state before a chunk, if an earlier pass has left it in memory.
    pub carry: Ids,
    /// What to write at each point of the result.
    pub output: Ids,
    /// Whether the state's last field is a flag, with which a state ignores those before it.
    pub is_segmented: bool,
    /// What some engines need besides.
    pub lookups: Lookups,
}

/// The roots through which [`radix`](crate::radix) and [`segments`](crate::segments) find places.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lookups {
    /// The digit of the state [`Variable::Left`] at the place [`Variable::Chunk`].
    pub digit: Option<Id>,
    /// Where the run or segment with the number [`Variable::Chunk`] starts.
    pub base: Option<Id>,
    /// The address of a table of `u32`.
    pub table: Option<Id>,
}

/// An upper bound on the size of a C struct with these fields.
pub(crate) fn struct_bytes(fields: impl Iterator<Item = Type> + Clone) -> usize {
    let widest = fields.clone().map(|ty| ty.size().next_power_of_two().min(16)).max();
    fields.map(|ty| ty.size().next_multiple_of(widest.unwrap_or(1))).sum()
}

/// One value, or one effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// The type of its value, or of the elements that it writes.
    pub ty: Type,
    /// Its arguments.
    pub args: Ids,
}

/// What a node does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A stream's element at this point.
    Load(u16),
    /// Writes the argument to a stream.
    Store(u16),
    /// One of the scalars.
    Scalar(u16),
    /// A value that the engine supplies.
    Variable(Variable),
    /// A function of the arguments.
    Apply(Function),
    /// The argument, converted.
    Cast,
    /// A pointer's element at the offset in the argument.
    Gather(u16),
    /// Takes an offset, a value and perhaps a condition, and writes through a pointer.
    Scatter(u16),
    /// Like `Scatter`, but adds the value atomically.
    ScatterAdd(u16),
    /// The address of a pointer's element at the offset in the argument, for a routine.
    Address(u16),
    /// A routine's value. Its type is `Bool` if it has none.
    Call(Arc<Routine>),
    /// What the call in the argument has left in one of its cells, by the parameter's number.
    Cell(u16),
    /// A field of the record in the argument, by its number.
    Field(u16),
}

/// The values that an engine supplies. The number is a field of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    /// The operator's earlier operand.
    Left(u8),
    /// The operator's later operand.
    Right(u8),
    /// For the output: the state up to and including this point.
    Total(u8),
    /// For a scan's output: the state before this point, if there is one.
    Previous(u8),
    /// For a scan's output: whether any point comes before this one.
    HasPrevious,
    /// For the output and the carry: the number of the chunk within its row.
    Chunk,
}

/// An operand with an element for every point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    /// The type of its elements.
    pub ty: Type,
    /// What is done with it.
    pub role: Role,
}

/// What a kernel does with a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Reads it.
    Read,
    /// Writes it.
    Write,
    /// It has no memory: its element is its own offset.
    Position,
}

/// An operand that is indexed freely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// The type of its elements.
    pub ty: Type,
    /// Whether the kernel writes through it.
    pub written: bool,
}

impl Graph {
    /// Whether any value is or contains an `f64`.
    pub fn needs_fp64(&self) -> bool {
        self.nodes.iter().any(|node| node.ty.needs_fp64())
    }

    /// The types of the state's fields.
    pub(crate) fn state(&self) -> impl Iterator<Item = Type> + Clone {
        self.input.iter().map(|&id| self.nodes[id as usize].ty)
    }

    /// An upper bound on the size of the state as a C struct.
    pub(crate) fn state_bytes(&self) -> usize {
        struct_bytes(self.state())
    }

    /// The element sizes of the streams that are in memory.
    pub(crate) fn element_sizes(&self) -> impl Iterator<Item = usize> {
        self.streams.iter().filter(|s| s.role != Role::Position).map(|s| s.ty.size())
    }

    /// The bytes that one point reads from streams.
    pub(crate) fn read_bytes(&self) -> usize {
        self.streams.iter().filter(|s| s.role == Role::Read).map(|s| s.ty.size()).sum()
    }

    /// Whether it calls code that might notice being run on a point twice, or on states out of order.
    pub(crate) fn is_observable(&self) -> bool {
        self.routines().any(|routine| !routine.is_arithmetic)
    }

    /// How many random values it draws at each point.
    pub(crate) fn draws(&self) -> usize {
        use Function::{RandomBelow, RandomPair, RandomWord};
        self.nodes
            .iter()
            .filter(|node| matches!(node.op, Op::Apply(RandomWord | RandomPair | RandomBelow)))
            .count()
    }

    /// Whether it writes through a pointer.
    pub(crate) fn scatters(&self) -> bool {
        self.pointers.iter().any(|pointer| pointer.written)
    }

    /// Which nodes some roots depend on.
    pub(crate) fn needed_by(&self, roots: &[Id]) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        roots.iter().for_each(|&id| needed[id as usize] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if needed[id] {
                node.args.iter().for_each(|&arg| needed[arg as usize] = true);
            }
        }
        needed
    }

    /// The numbers of the streams that the output loads.
    pub(crate) fn output_streams(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().zip(self.needed_by(&self.output)).filter_map(|(node, needed)| match node
            .op
        {
            Op::Load(stream) if needed => Some(stream.into()),
            _ => None,
        })
    }

    /// The routines that it calls, at each call.
    pub(crate) fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.nodes.iter().filter_map(|node| match &node.op {
            Op::Call(routine) => Some(&**routine),
            _ => None,
        })
    }
}
