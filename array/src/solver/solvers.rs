//! The typed face of each method.

use super::linear::{Method, solve};
use super::methods::lobpcg::{End, eigenpairs};
use super::operator::{AsOperator, Borrowed, LinearOperator, Operator, WithAdjoint, from_fn};
use super::options::{Options, Preconditioner, options};
use super::report::{Progress, Report};
use crate::runtime::Call;
use crate::{Array, ArrayView, ArrayViewMut, Inexact, IntoExpr, Result};
use std::fmt;

/// Conjugate gradients, for an operator and a preconditioner that are symmetric (Hermitian) and positive definite. A step has one
/// product.
///
/// ```
/// # use cluda::{prelude::*, solver::ConjugateGradients};
/// # let device = Device::from_config()?;
/// let diagonal = Array::from_slice(&device, &[1.0f32, 2.0, 4.0])?;
/// let (b, mut x) = (Array::ones_like(&diagonal)?, Array::zeros_like(&diagonal)?);
/// let report = ConjugateGradients::new(1e-6)
///     .preconditioner_fn(|r, mut z| z.assign(r / &diagonal))
///     .solve_fn(|x, mut y| y.assign(x * &diagonal), &b, &mut x)?;
/// assert_eq!(report.iterations, 1);
/// # Ok::<(), cluda::Error>(())
/// ```
#[must_use]
pub struct ConjugateGradients<'a, T> {
    pub(crate) options: Options<'a, T>,
    method: Method,
}

/// MINRES, for an operator that is symmetric (Hermitian), but need not be definite. The preconditioner must be symmetric and
/// positive definite. A step has one product.
#[must_use]
pub struct Minres<'a, T> {
    pub(crate) options: Options<'a, T>,
    method: Method,
}

/// BiCGSTAB, for any square operator and any fixed preconditioner. A step has two products. It needs less memory than [`Gmres`],
/// and is often quicker, but its residual rises and falls, and it can diverge.
#[must_use]
pub struct BiCgStab<'a, T> {
    pub(crate) options: Options<'a, T>,
    method: Method,
}

/// Flexible restarted GMRES, for any square operator. The preconditioner may change from step to step, as another solver does.
/// A step has one product, and leaves the least residual that its cycle can reach.
///
/// It keeps a vector for each step up to a [restart](Self::restart), and two with a preconditioner other than Jacobi's.
#[must_use]
pub struct Gmres<'a, T> {
    pub(crate) options: Options<'a, T>,
    method: Method,
}

/// LSMR, which minimises `‖b − A x‖` for an operator of any shape or rank. From a guess of zeros and with no preconditioner,
/// it finds the solution of least norm. A step has one product with the operator, and one with its conjugate transpose.
///
/// A preconditioner is an approximate inverse of `Aᴴ A`, and is symmetric and positive definite. So Jacobi's diagonal is the
/// squared norm of each column.
#[must_use]
pub struct Lsmr<'a, T> {
    pub(crate) options: Options<'a, T>,
    method: Method,
}

/// LOBPCG, which finds a few of the smallest or [largest](Self::largest) eigenvalues of a symmetric (Hermitian) operator, with
/// their eigenvectors. A step has one product for each. A preconditioner helps with the smallest of a positive definite operator.
#[must_use]
pub struct Lobpcg<'a, T> {
    pub(crate) options: Options<'a, T>,
    end: End,
}

options!(ConjugateGradients, Minres, BiCgStab, Gmres, Lsmr, Lobpcg);

impl<T: Inexact> Options<'_, T> {
    #[track_caller]
    fn solve<'b, 'x>(
        &mut self,
        method: Method,
        operator: &dyn Operator,
        b: impl IntoExpr<'b, T>,
        x: impl Into<ArrayViewMut<'x, T>>,
    ) -> Result<Report> {
        let _call = Call::enter();
        let (b, x) = (b.into().into_formula(), x.into().storage);
        self.lend(|settings, observer| solve(method, operator, b, &x, settings, observer))
    }
}

/// Gives each solver of square systems its constructor, and the methods that solve.
macro_rules! square_solvers {
    ($($solver:ident = $method:expr;)*) => {$(
        impl<T: Inexact> $solver<'_, T> {
            /// A solver that stops once `‖b − A x‖ ≤ tolerance ‖b‖`.
            pub fn new(tolerance: f64) -> Self {
                Self { options: Options::new(tolerance), method: $method }
            }

            /// Solves `A x = b`, starting from the guess in `x`, which has the same shape as `b`. This **waits**.
            ///
            /// # Errors
            /// If the shapes differ, an option is out of range, `b` is not finite, or `T` has only 16 bits.
            /// Failing to converge is an [`Outcome`](super::Outcome), not an error.
            #[track_caller]
            pub fn solve<'b, 'x>(
                &mut self,
                operator: &(impl LinearOperator<T> + ?Sized),
                b: impl IntoExpr<'b, T>,
                x: impl Into<ArrayViewMut<'x, T>>,
            ) -> Result<Report> {
                self.options.solve(self.method, Borrowed::new(operator).as_operator(), b, x)
            }

            /// Like [`solve`](Self::solve), for a closure that overwrites its second argument with the operator applied to its
            /// first.
            ///
            /// # Errors
            /// As for `solve`, or the closure's own.
            #[track_caller]
            pub fn solve_fn<'b, 'x>(
                &mut self,
                operator: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>,
                b: impl IntoExpr<'b, T>,
                x: impl Into<ArrayViewMut<'x, T>>,
            ) -> Result<Report> {
                self.options.solve(self.method, &from_fn(operator), b, x)
            }
        }
    )*};
}

square_solvers! {
    ConjugateGradients = Method::ConjugateGradients;
    Minres = Method::Minres;
    BiCgStab = Method::BiCgStab;
    Gmres = Method::Gmres { restart: 30 };
}

impl<T: Inexact> Gmres<'_, T> {
    /// Sets the steps between restarts, from 1 to 4096. The default is 30. More take more memory and more time for each step,
    /// but usually fewer steps.
    pub fn restart(self, steps: usize) -> Self {
        Self { method: Method::Gmres { restart: steps }, ..self }
    }
}

impl<T: Inexact> Lsmr<'_, T> {
    /// A solver that stops once `‖r‖ ≤ tolerance ‖b‖` or `‖Aᴴ r‖ ≤ tolerance ‖A‖₂ ‖r‖`, where `r` is `b − A x`. The report's
    /// residual is the smaller of those two ratios. `‖A‖₂` is estimated from below.
    pub fn new(tolerance: f64) -> Self {
        Self { options: Options::new(tolerance), method: Method::Lsmr { damping: 0.0 } }
    }

    /// Minimises `‖b − A x‖² + damping² ‖x‖²` instead, as if `A` had the rows `damping I` too.
    pub fn damping(self, damping: f64) -> Self {
        Self { method: Method::Lsmr { damping }, ..self }
    }

    /// Improves the guess in `x`. A [`Csr`](crate::Csr) is transposed once for each call, and any other operator needs
    /// [`apply_adjoint`](LinearOperator::apply_adjoint). This **waits**.
    ///
    /// # Errors
    /// If the shapes do not suit the operator, an option is out of range, `b` is not finite, or `T` has only 16 bits.
    /// Failing to converge is an [`Outcome`](super::Outcome), not an error.
    #[track_caller]
    pub fn solve<'b, 'x>(
        &mut self,
        operator: &(impl LinearOperator<T> + ?Sized),
        b: impl IntoExpr<'b, T>,
        x: impl Into<ArrayViewMut<'x, T>>,
    ) -> Result<Report> {
        self.options.solve(self.method, Borrowed::new(operator).as_operator(), b, x)
    }

    /// Like [`solve`](Self::solve), for closures that overwrite their second argument with the operator, and with its conjugate
    /// transpose, applied to their first.
    ///
    /// # Errors
    /// As for `solve`, or a closure's own.
    #[track_caller]
    pub fn solve_fn<'b, 'x>(
        &mut self,
        operator: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>,
        adjoint: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>,
        b: impl IntoExpr<'b, T>,
        x: impl Into<ArrayViewMut<'x, T>>,
    ) -> Result<Report> {
        self.options.solve(self.method, &WithAdjoint(from_fn(operator), from_fn(adjoint)), b, x)
    }
}

impl<T: Inexact> Lobpcg<'_, T> {
    /// A solver that stops once every `‖A x − λ x‖` is at most `tolerance` times the largest `|λ|` that it finds. The report's
    /// residual is the largest such ratio. So if the eigenvalues may all be zero, ask for one more.
    pub fn new(tolerance: f64) -> Self {
        Self { options: Options::new(tolerance), end: End::Smallest }
    }

    /// Finds the largest eigenvalues, in descending order, instead of the smallest, in ascending order.
    pub fn largest(self) -> Self {
        Self { end: End::Largest, ..self }
    }

    /// Gives the eigenvalues, and overwrites the columns of `vectors` with orthonormal eigenvectors. They hold the guess, for
    /// which random values will do. If the operator takes several axes, `vectors` has those and one more. This **waits**.
    ///
    /// # Errors
    /// If the guess has the wrong shape or dependent columns, the tolerance is negative, or `T` has only 16 bits.
    /// Failing to converge is an [`Outcome`](super::Outcome), not an error.
    #[track_caller]
    pub fn solve<'x>(
        &mut self,
        operator: &(impl LinearOperator<T> + ?Sized),
        vectors: impl Into<ArrayViewMut<'x, T>>,
    ) -> Result<(Array<T::Real>, Report)> {
        self.find(Borrowed::new(operator).as_operator(), vectors.into())
    }

    /// Like [`solve`](Self::solve), for a closure that overwrites its second argument with the operator applied to its first,
    /// which is one vector.
    ///
    /// # Errors
    /// As for `solve`, or the closure's own.
    #[track_caller]
    pub fn solve_fn<'x>(
        &mut self,
        operator: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>,
        vectors: impl Into<ArrayViewMut<'x, T>>,
    ) -> Result<(Array<T::Real>, Report)> {
        self.find(&from_fn(operator), vectors.into())
    }

    #[track_caller]
    fn find(
        &mut self,
        operator: &dyn Operator,
        vectors: ArrayViewMut<'_, T>,
    ) -> Result<(Array<T::Real>, Report)> {
        let _call = Call::enter();
        let (values, report) = self.options.lend(|settings, observer| {
            eigenpairs(self.end, operator, &vectors.storage, None, settings, observer)
        })?;
        Ok((Array::new(values), report))
    }
}
