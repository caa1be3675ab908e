//! Kernels made of short pieces of C, with PyOpenCL's argument lists and variables.
//!
//! Each piece becomes a function that a term calls, so they run on the same engines as all else.

mod binding;
mod elementwise;
mod fold;
mod indices;
mod matching;
mod parts;
mod reduction;
mod scan;
mod untyped;

pub use elementwise::Elementwise;
pub use indices::Indices;
pub use reduction::Reduction;
pub use scan::Scan;
pub(crate) use untyped::UntypedSnippets;
pub use untyped::{SnippetKind, SnippetText};
