//! The intermediate representation: what a kernel computes at one point, apart from sizes, addresses and scalars' values.
//!
//! A [`Graph`] is a list of typed nodes in static single assignment form. An engine's template supplies the loops, and
//! calls the graph's [`Root`]s from them.

mod c_type;
mod function;
mod graph;
mod interface;
mod routine;
mod types;
mod vector;

pub use c_type::{CType, PassedBy};
pub(crate) use c_type::{SCALARS, ScalarNames};
pub use function::Function;
pub(crate) use function::Library;
pub(crate) use graph::struct_bytes;
pub use graph::{Graph, Id, Ids, Node, Op, Pointer, Role, Stream};
pub use interface::{COMBINE, INPUT, LEFT, OUTPUT, RIGHT, Root, StateVariable, Variable, Yield};
pub use routine::{Passing, Routine, RoutineParameter, SharedText};
pub use types::{Family, Field, Record, Type, records_in};
pub use vector::vector;
