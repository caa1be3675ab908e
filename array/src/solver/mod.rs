//! Iterative solvers for large linear systems, least squares and eigenvalues, and their preconditioners.
//!
//! | The operator | The solver |
//! | --- | --- |
//! | Symmetric and positive definite | [`ConjugateGradients`] |
//! | Symmetric | [`Minres`], or [`Lobpcg`] for a few eigenvalues |
//! | Square | [`Gmres`] or [`BiCgStab`] |
//! | Of any shape or rank | [`Lsmr`] |
//!
//! All take `f32`, `f64` and their complex numbers, for which *symmetric* means Hermitian. They have the same options, and give
//! a [`Report`]. Their scalars stay on the device, which stops changing the solution at the step that meets the tolerance. The
//! host waits only every few steps, to see whether that has happened.
//!
//! ```
//! # use cluda::prelude::*;
//! use cluda::solver::{ConjugateGradients, Outcome};
//! # let device = Device::from_config()?;
//!
//! let b = Array::full(&device, [3], 1.0f32)?;
//! let mut x = Array::zeros(&device, [3])?;
//! // The operator can be a `Csr` or a closure. This closure is a second difference, with no matrix at all.
//! let zero = Boundary::Constant(0.0);
//! let report = ConjugateGradients::new(1e-6)
//!     .solve_fn(|x, mut y| y.assign(2.0 * &x - x.shift(0, 1, zero) - x.shift(0, -1, zero)), &b, &mut x)?;
//! assert_eq!((report.outcome, x.to_vec()?), (Outcome::Converged, vec![1.5, 2.0, 1.5]));
//! # Ok::<(), cluda::Error>(())
//! ```

mod algebra;
pub(crate) mod linear;
mod methods;
pub(crate) mod operator;
mod options;
pub(crate) mod preconditioners;
mod probes;
mod report;
mod restarts;
mod script;
pub(crate) mod settings;
mod solvers;
mod status;
mod symmetry;
mod system;
pub(crate) mod workspace;

pub(crate) use methods::lobpcg;
pub use operator::LinearOperator;
pub use preconditioners::{BlockJacobi, Chebyshev, Multigrid};
pub use report::{Cause, Outcome, Progress, Report};
pub use solvers::{BiCgStab, ConjugateGradients, Gmres, Lobpcg, Lsmr, Minres};
