//! Users' C functions, which a graph calls like any other operation.

use super::types::Type;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// How a value reaches a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    /// As itself.
    Value,
    /// As a pointer to a copy of an array's own element, which the graph can read afterwards.
    Cell,
    /// As a pointer to an array's own element in memory.
    Element,
    /// As a pointer to an array's first element.
    Pointer,
}

/// One parameter of a routine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RoutineParameter {
    /// Its name in the snippet.
    pub name: String,
    /// Its type, or its elements'.
    pub ty: Type,
    /// What the snippet's C calls that type, or another of the same layout.
    pub c_type: String,
    /// How it is passed.
    pub passing: Passing,
    /// Whether the snippet may write through it.
    pub is_writable: bool,
}

/// A C function made of a snippet.
#[derive(Debug, PartialEq, Eq)]
pub struct Routine {
    /// A hash of the other fields, so that hashing a kernel's key reads no source text.
    pub(crate) digest: u64,
    pub(crate) name: String,
    pub(crate) parameters: Vec<RoutineParameter>,
    pub(crate) has_value: bool,
    /// Whether it is pure arithmetic that is safe on any values, so that an engine may also run it on padding.
    pub(crate) is_arithmetic: bool,
    pub(crate) shared_text: Arc<SharedText>,
    /// Its prototype, in generated code's types.
    pub(crate) declaration: String,
    pub(crate) definition: String,
    /// The types that it may name.
    pub(crate) types: Vec<Type>,
    /// Its size, as about the number of graph nodes that would do the same work.
    pub(crate) weight: usize,
}

/// The source text and the options that all the routines of one kernel share.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SharedText {
    /// The text before their definitions: libraries, macros and the user's preamble.
    pub(crate) text: String,
    /// The names that this text defines, in order. A record of such a name is not declared again.
    pub(crate) own_names: Vec<String>,
    /// The compiler's options.
    pub options: Vec<String>,
    /// Whether the compiler reads other files too, so that a cached binary could be stale.
    pub is_open: bool,
}

impl Hash for Routine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}
