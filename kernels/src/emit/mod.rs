//! Writes source text.
//!
//! A generated kernel is the [`prelude`], `kernel.cl`, and then its engine's template, which can include
//! the shared parts in `blocks/`.

mod cast;
mod prelude;
mod records;
mod render;
mod reserved;
mod statements;
mod templates;

pub use prelude::{END_OF_PRELUDE, GRUNNUR, VOCABULARY, prelude};
pub use records::{declare_records, user_name};
pub use render::source;
pub(crate) use templates::environment;
