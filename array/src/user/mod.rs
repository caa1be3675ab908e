//! Users' own C: whole programs, and snippets that run on the engines.

mod arguments;
mod image;
mod program;
mod snippet;

pub(crate) use arguments::Passed;
pub use arguments::{Arg, Argument, Arguments};
pub use image::Image;
pub(crate) use program::PassedParameter;
pub use program::{Extent, Grid, Kernel, Program, Source};
pub(crate) use snippet::UntypedSnippets;
pub use snippet::{Elementwise, Indices, Reduction, Scan};
pub use snippet::{SnippetKind, SnippetText};
