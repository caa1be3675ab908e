//! Users' own C: whole programs, and snippets that run on the engines.

mod arguments;
mod image;
mod program;
mod snippet;

pub use arguments::{Arg, Argument, Arguments};
pub(crate) use arguments::Passed;
pub use image::Image;
pub(crate) use program::PassedParameter;
pub(crate) use snippet::UntypedSnippets;
pub use snippet::{SnippetKind, SnippetText};
pub use program::{Extent, Grid, Kernel, Program, Source};
pub use snippet::{Elementwise, Indices, Reduction, Scan};
