//! How a graph and an engine's template call on each other.
//!
//! A template wraps each of a graph's [`Root`]s in a C function, whose parameters the graph reads as
//! [`Variable`]s. The names here are those that engines share. Each engine declares the rest of its own.

use super::types::Type;

/// A part of a graph that a template calls. The template pastes the root's C statements, which it knows as `code.NAME`,
/// into a function body.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Root {
    pub(crate) name: &'static str,
    pub(crate) yields: Yield,
}

/// What a root's statements end with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Yield {
    /// They return a `state_t`, with a field for each of the root's nodes.
    State,
    /// They return the value of its one node.
    Value,
    /// Nothing: its nodes are writes.
    Effects,
}

/// A parameter of a root's function.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(crate) name: &'static str,
    /// Its type.
    pub ty: Type,
}

/// A parameter of a root's function that is a `state_t`, which the graph reads field by field.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct StateVariable {
    pub(crate) name: &'static str,
}

/// Maps one point to a *state*: the value that a reduction or a scan accumulates. This root's nodes are the fields of `state_t`.
pub static INPUT: Root = Root { name: "input", yields: Yield::State };
/// The associative operator, which combines the states [`LEFT`] and [`RIGHT`].
pub static COMBINE: Root = Root { name: "combine", yields: Yield::State };
/// The writes to make for each result, with any epilogue.
pub static OUTPUT: Root = Root { name: "output", yields: Yield::Effects };

/// The operator's earlier operand.
pub static LEFT: StateVariable = StateVariable { name: "left" };
/// The operator's later operand.
pub static RIGHT: StateVariable = StateVariable { name: "right" };
