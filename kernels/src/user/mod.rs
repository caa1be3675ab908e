//! Text that users write: whole programs, and snippets for the engines.
//!
//! Errors here are sentences, for the caller to give a kind.

mod declaration;
mod diagnostics;
mod directive;
mod includes;
mod lexer;
mod parameters;
mod probe;
mod snippet;
mod template;
#[cfg(test)]
mod tests;
mod text;

pub use declaration::{Declaration, declaration_of};
pub use diagnostics::explain;
pub use includes::{Flattened, Includes};
pub use lexer::is_identifier;
pub use parameters::{Declared, parse_parameters};
pub use probe::TypeTable;
pub use snippet::{Snippet, Usage};
pub use template::{TemplateValue, render_template};
pub use text::decode;
