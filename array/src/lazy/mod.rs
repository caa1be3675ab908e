//! Arrays whose type is known only at run time, with NumPy's views and writes, which fuse with no `eval`. The Python package
//! is a face on these. **This module is not part of the API**, and changes freely.
//!
//! An [`Array`] is a layout over a *variable*, which all its views share. The variable holds a *node*, which is either *stored*
//! in memory or *pending*: a [`Deferred`] operation on views of other nodes. A program cannot tell which, except by its speed:
//!
//! 1. Recording an operation builds its formula, so a bad shape or type fails in the call that has it.
//! 2. A write first stores the pending values that read what it overwrites, if an array still holds them. A write of all of a
//!    variable may give it a new node instead, which leaves the old one to its readers (`write.rs`).
//! 3. A pending node is laid out as it will be once it is stored, in row-major order. So its views stay valid.
//! 4. A value is stored when a second evaluation needs it, or at the first if its like has been needed twice (`reuse.rs`).
//! 5. Pending work is bounded in its size (`extent.rs`), and in the memory that it alone keeps alive (`orphans.rs`).
//! 6. Nothing that reads memory which another library can write is left pending (`sharing.rs`).
//!
//! One lock guards all the nodes (`graph.rs`).
#![expect(missing_debug_implementations, reason = "only the Python package uses these types")]

mod array;
mod deferred;
mod extent;
mod fingerprint;
mod graph;
mod host;
mod immediate;
mod interop;
mod kernels;
mod node;
mod number;
mod orphans;
mod random;
mod replay;
mod reuse;
mod sharing;
mod solvers;
mod sparse;
mod write;

pub use crate::ops::types::Operation;
pub use crate::solver::{linear::Method, lobpcg::End};
pub use crate::user::{SnippetKind, SnippetText};
pub use array::{Array, Operand, evaluate};
pub use cluda_kernels::ir::{Family, Type};
pub use deferred::{Deferred, Padding};
pub use graph::{evaluate_all, set_eager};
pub use host::PinnedBytes;
pub use immediate::Immediate;
pub use interop::Consumer;
pub use kernels::{Parameter, SnippetKernel, launch, parameters_of};
pub use number::Number;
pub use random::{Distribution, Generator};
pub use replay::Replay;
pub use solvers::{Functions, LinearMap, Preconditioner, Solver, VectorFunction};
pub use sparse::Sparse;

/// The settings of `cluda.toml` and the environment.
pub fn configuration() -> crate::Result<crate::Config> {
    crate::Config::discover()
}

/// Whether this thread is recording a replay, so that it must not wait.
pub fn is_recording() -> bool {
    crate::runtime::is_recording()
}
