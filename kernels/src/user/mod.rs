//! Text that users write: whole programs, and snippets for the engines.
//!
//! Errors here are sentences, for the caller to give a kind.

mod declaration;
mod diagnostics;
mod directive;
mod includes;
mod library;
mod parameters;
mod preamble;
mod probe;
mod routine;
mod snippet;
mod surroundings;
mod template;
#[cfg(test)]
mod tests;

pub use crate::syntax::{lexer::is_identifier, text::decode};
pub use declaration::{Declaration, declaration_of};
pub use diagnostics::explain;
pub use includes::Includes;
pub use parameters::{Declared, parse_parameters};
pub use preamble::Preamble;
pub use probe::{TypeTable, sampled_as};
pub use snippet::{Snippet, Usage};
pub use surroundings::{Surrounded, Surroundings};
pub use template::{TemplateValue, render_template};
