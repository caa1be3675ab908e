//! Each method's recurrence, written as scripts.
//!
//! `A` is the operator, `M` the preconditioner, and `u·v` the sum of `conj(u) v`. A vector is only overwritten while the run
//! [moves](super::status::Status::moves), so an operator is never given what a breakdown has left.

pub(super) mod bicgstab;
pub(super) mod conjugate_gradients;
pub(super) mod gmres;
pub(crate) mod lobpcg;
pub(super) mod lsmr;
pub(super) mod minres;
