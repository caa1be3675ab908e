//! Text that users write: whole programs, and snippets for the engines.
//!
//! Errors here are sentences, for the caller to give a kind.

mod declaration;
mod diagnostics;
mod directive;
mod includes;
mod lexer;
mod parameters;
mod records;
mod reserved;
mod routine;
mod signature;
mod template;
#[cfg(test)]
mod tests;
mod text;

pub use declaration::{Declaration, declaration_of};
pub use diagnostics::explain;
pub use includes::{Flattened, Includes};
pub use lexer::is_identifier;
pub use parameters::{Declared, parse_parameters};
pub use records::declare_records;
pub use routine::{Passing, Routine, RoutineParameter, Snippet, Usage};
pub use signature::{CType, TypeTable};
pub use template::{TemplateValue, render_template};
pub use text::decode;

/// The CLUDA names beyond the [`prelude`](crate::prelude), which they follow.
pub const VOCABULARY: &str = concat!(
    include_str!("../../templates/vocabulary/names.h"),
    "\n",
    include_str!("../../templates/vocabulary/atomics.h"),
    "\n",
    include_str!("../../templates/vocabulary/collectives.h"),
    "\n",
    include_str!("../../templates/vocabulary/random.h"),
);

/// What follows [`VOCABULARY`] for Grunnur, in which two names qualify pointers instead.
pub const GRUNNUR: &str = "#undef LOCAL_MEM\n#define LOCAL_MEM LOCAL_MEM_ARG\n\
                           #undef CONSTANT_MEM\n#define CONSTANT_MEM CONSTANT_MEM_ARG\n";
