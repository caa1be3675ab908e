//! What a kernel computes, apart from sizes, memory and values.

mod c_type;
mod function;
mod graph;
mod interface;
mod routine;
mod types;
mod vector;

pub use c_type::CType;
pub(crate) use c_type::SCALARS;
pub use function::Function;
pub(crate) use graph::struct_bytes;
pub use graph::{Graph, Id, Ids, Node, Op, Pointer, Role, Stream};
pub use interface::{COMBINE, INPUT, LEFT, OUTPUT, RIGHT, Root, StateVariable, Variable, Yield};
pub use routine::{Passing, Prologue, Routine, RoutineParameter};
pub use types::{Family, Field, Record, Type, records_in};
pub use vector::vector;
