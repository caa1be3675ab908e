//! Users' own kernels: their source, and compiling and launching it.

mod arguments;
mod grid;
mod launch;
mod program;
mod signature;
mod source;

pub(crate) use arguments::Passed;
pub use arguments::{Arg, Argument, Arguments};
pub use grid::{Extent, Grid};
pub use launch::Kernel;
pub use program::Program;
pub use source::Source;
