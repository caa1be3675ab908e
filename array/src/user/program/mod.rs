//! Whole programs: a [`Source`] is compiled into a [`Program`], whose [`Kernel`]s are launched over a [`Grid`].

mod compiled;
mod grid;
mod kernel;
mod local_memory;
mod parameters;
mod source;

pub use compiled::Program;
pub use grid::{Extent, Grid};
pub use kernel::Kernel;
pub(crate) use parameters::PassedParameter;
pub use source::Source;
