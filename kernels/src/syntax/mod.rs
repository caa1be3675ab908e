//! Reads C, as far as is needed to see its directives and its names.

pub(crate) mod lexer;
pub(crate) mod scope;
pub(crate) mod text;
