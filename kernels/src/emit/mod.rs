//! Writes a plan's source text, from Jinja templates.
//!
//! A generated kernel is the [`prelude`], then `kernel.cl` and `operands.cl`, and then its engine's template, which can
//! include the shared parts in `blocks/`. Users' snippets come last, so that their macros reach none of that.
//!
//! Read `operands.cl` before any engine's template: it defines the names that all of them use.

mod cast;
mod prefix;
mod prelude;
mod records;
mod render;
mod reserved;
mod statements;
mod templates;

pub(crate) use prefix::prefix_own_names;
pub use prelude::{END_OF_PRELUDE, GRUNNUR, VOCABULARY, prelude, program_prelude};
pub use records::{declare_records, user_name};
pub use render::{entry_point, source};
pub(crate) use templates::{environment, render_built_in};
