//! Linear algebra. Vectors lie along the last axis and matrices along the last two. Any axes before those are a batch, and
//! broadcast.
//!
//! ```
//! use cluda::{linalg, prelude::*};
//! # let device = Device::from_config()?;
//!
//! let a = Array::from_slice(&device, &[4.0, 2.0, 2.0, 5.0])?.into_shape([2, 2])?;
//! let b = Array::from_slice(&device, &[8.0, 12.0])?;
//! assert_eq!(linalg::solve(&a, &b)?.to_vec()?, [1.0, 2.0]);
//!
//! let factor = linalg::cholesky(&a)?; // Factorise once, and solve many times.
//! assert_eq!(factor.solve(2.0 * &b)?.to_vec()?, [2.0, 4.0]);
//! # Ok::<(), cluda::Error>(())
//! ```
//!
//! The factorisations take `f32`, `f64` and their complex numbers, from any array, view or expression, and never change it.
//! Each waits until it knows that every matrix succeeded. If one did not, the [`Error::Linalg`](crate::Error::Linalg) says which,
//! and gives its [`Failure`]. The functions in [`no_wait`] leave that on the device instead.
//!
//! Matrix products are [`matmul`](crate::Expression::matmul) and [`einsum`](crate::einsum).

mod factors;
mod forms;
mod multilinear;
mod spectra;
mod systems;

pub use crate::ops::linalg::spectra::MatrixNorm;
pub use crate::ops::linalg::systems::Triangle;
pub use cluda_kernels::engines::dense::Failure;
pub use factors::{Cholesky, Lu, Qr, cholesky, det, lu, qr, slogdet};
pub use forms::check;
pub use multilinear::{cross, kron, outer, trace};
pub use spectra::{
    eigh, eigvalsh, lstsq, lstsq_with, matrix_norm, matrix_rank, matrix_rank_with, pinv, pinv_with,
    svd, svdvals,
};
pub use systems::{inv, matrix_power, solve, solve_triangular, solve_tridiagonal};

/// The same functions, in forms that never wait, and that a [`Replay`](crate::Replay) can record.
///
/// Each also gives a *status* for every matrix of the batch: zero, or the [code](Failure::code) of its failure. A failed
/// matrix has NaN for every float that would be wrong, and affects no other. [`check`] turns statuses into an error.
///
/// ```
/// use cluda::linalg::{self, Failure};
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
///
/// let three = Array::from_slice(&device, &[2.0, 0.0, 4.0])?.into_shape([3, 1, 1])?;
/// let (inverses, status) = linalg::no_wait::inv(&three)?;
/// assert_eq!(status.to_vec()?, [0, Failure::Singular.code(), 0]);
/// assert_eq!(inverses.slice(s![2])?.item()?, 0.25);
///
/// let error = linalg::check(&status).unwrap_err();
/// assert_eq!(error.to_string(), "matrix [1] of the batch [3] is singular");
/// # Ok::<(), cluda::Error>(())
/// ```
pub mod no_wait {
    pub use super::factors::no_wait::*;
    pub use super::spectra::no_wait::*;
    pub use super::systems::no_wait::*;
}
