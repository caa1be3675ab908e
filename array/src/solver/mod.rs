//! Solves linear systems by preconditioned conjugate gradients.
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

mod iteration;
pub(crate) mod restarts;
pub(crate) mod system;

use crate::runtime::Call;
use crate::{ArrayView, ArrayViewMut, Csr, Element, Expr, Float, IntoExpr, Number, Result};
use restarts::Limits;
use std::cell::RefCell;
use std::fmt;
use system::{LinearMap, Preconditioning, System};

/// A linear map between arrays of one shape: a [`Csr`], a type of your own, or a function with the signature of `apply`.
///
/// A closure is easier to pass to [`solve_fn`](ConjugateGradients::solve_fn), which infers the types of its parameters.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a linear operator on arrays of `{T}`",
    note = "an operator is a `Csr<{T}>`, or a closure that is passed to `solve_fn` or `preconditioner_fn`"
)]
pub trait LinearOperator<T> {
    /// Overwrites `y` with the operator applied to `x`: `y = A x`.
    ///
    /// # Errors
    /// The solver passes any error on.
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()>;

    /// The operator's sparse matrix, if it has one. The solver [replays](crate::Replay) a matrix's products with the rest of
    /// each step. It calls `apply` at every step for any other operator, which may do anything on the host.
    fn as_csr(&self) -> Option<&Csr<T>>
    where
        T: Number,
    {
        None
    }
}

impl<T: Number> LinearOperator<T> for Csr<T> {
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        self.dot_into(x, y)
    }

    fn as_csr(&self) -> Option<&Csr<T>> {
        Some(self)
    }
}

impl<T, F: Fn(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>> LinearOperator<T> for F {
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        self(x, y)
    }
}

/// Wraps a reference to an operator that may be unsized, so that it can be boxed as a trait object.
struct Borrowed<'a, O: ?Sized>(&'a O);

impl<T, O: LinearOperator<T> + ?Sized> LinearOperator<T> for Borrowed<'_, O> {
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        self.0.apply(x, y)
    }
}

/// Makes an operator of a closure that may change what it captures. The solver never applies an operator within itself, so
/// the cell is never borrowed twice.
fn from_fn<T>(
    apply: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>,
) -> impl LinearOperator<T> {
    let apply = RefCell::new(apply);
    move |x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>| apply.borrow_mut()(x, y)
}

fn untyped<T: Element>(operator: &(impl LinearOperator<T> + ?Sized)) -> LinearMap<'_> {
    Box::new(|x, y| operator.apply(ArrayView::new(x.clone()), ArrayViewMut::new(y.clone())))
}

/// How a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The residual is within the tolerance.
    Converged,
    /// The iterations ran out first.
    OutOfIterations,
    /// Rounding keeps the residual above the tolerance: loosen that, or use a wider type.
    Stagnated,
    /// The operator or the preconditioner is not positive definite, or gave a value that is not finite.
    BrokeDown,
}

/// How far a solve has got.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The steps taken.
    pub iterations: usize,
    /// The iteration's own estimate of the residual.
    pub residual: f64,
}

/// The result of a solve. Whatever the outcome, the solution holds the last valid iterate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "the solve may not have converged"]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// The steps taken.
    pub iterations: usize,
    /// `‖b − A x‖ / ‖b‖`, computed afresh from the solution.
    pub residual: f64,
}

enum Preconditioner<'a, T> {
    None,
    /// The operator's diagonal.
    Jacobi(Expr<'a, T>),
    Operator(Box<dyn LinearOperator<T> + 'a>),
}

/// The solver, for an operator that is symmetric and positive definite.
///
/// The iteration's scalars stay on the device, which stops changing the solution at the step that meets the tolerance. The host
/// waits only [every few steps](Self::check_every), to see whether that has happened.
#[must_use]
pub struct ConjugateGradients<'a, T> {
    limits: Limits,
    preconditioner: Preconditioner<'a, T>,
    on_progress: Option<Box<dyn FnMut(Progress) + 'a>>,
}

impl<'a, T: Float> ConjugateGradients<'a, T> {
    /// A solver that stops once `‖b − A x‖ ≤ tolerance ‖b‖`.
    pub fn new(tolerance: f64) -> Self {
        Self {
            limits: Limits { tolerance, max_iterations: None, check_every: 10 },
            preconditioner: Preconditioner::None,
            on_progress: None,
        }
    }

    /// Limits the steps. The default is ten steps for each unknown.
    pub fn max_iterations(self, most: usize) -> Self {
        Self { limits: Limits { max_iterations: Some(most), ..self.limits }, ..self }
    }

    /// Sets how many steps are enqueued between the host's checks for convergence. The default is 10, and the least is 1.
    /// The result is the same for any number.
    pub fn check_every(self, steps: usize) -> Self {
        Self { limits: Limits { check_every: steps.max(1), ..self.limits }, ..self }
    }

    /// Preconditions by the operator's diagonal, which fuses into the solver's own kernels.
    pub fn jacobi(self, diagonal: impl IntoExpr<'a, T>) -> Self {
        Self { preconditioner: Preconditioner::Jacobi(diagonal.into()), ..self }
    }

    /// Preconditions by an approximate inverse of the operator, which must be symmetric and positive definite too.
    pub fn preconditioner(self, inverse: &'a (impl LinearOperator<T> + ?Sized)) -> Self {
        Self { preconditioner: Preconditioner::Operator(Box::new(Borrowed(inverse))), ..self }
    }

    /// Like [`preconditioner`](Self::preconditioner), for a closure that overwrites its second argument with the approximate
    /// inverse applied to its first.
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
    ///
    /// # Errors
    /// The solve stops at the closure's first error, and returns it.
    pub fn preconditioner_fn(
        self,
        inverse: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()> + 'a,
    ) -> Self {
        Self { preconditioner: Preconditioner::Operator(Box::new(from_fn(inverse))), ..self }
    }

    /// Calls a function at each of the host's checks.
    pub fn on_progress(self, f: impl FnMut(Progress) + 'a) -> Self {
        Self { on_progress: Some(Box::new(f)), ..self }
    }

    /// Solves `A x = b`, starting from the guess in `x`, which has the same shape as `b`. This **waits**.
    ///
    /// # Errors
    /// If the shapes differ, the tolerance is negative, `b` is not finite, or `T` has only 16 bits.
    /// Failing to converge is an [`Outcome`], not an error.
    #[track_caller]
    pub fn solve<'b, 'x>(
        &mut self,
        operator: &(impl LinearOperator<T> + ?Sized),
        b: impl IntoExpr<'b, T>,
        x: impl Into<ArrayViewMut<'x, T>>,
    ) -> Result<Report> {
        let _call = Call::enter();
        let preconditioning = match &self.preconditioner {
            Preconditioner::None => Preconditioning::None,
            Preconditioner::Jacobi(diagonal) => {
                Preconditioning::Jacobi(diagonal.clone().into_formula()?)
            }
            Preconditioner::Operator(inverse) => Preconditioning::Operator(untyped(&**inverse)),
        };
        let system = System {
            operator: untyped(operator),
            matrix: operator.as_csr().map(|csr| &csr.matrix),
            preconditioning,
            b: b.into().into_formula()?,
            x: &x.into().storage,
        };
        restarts::solve(&system, self.limits, self.on_progress.as_deref_mut())
    }

    /// Like [`solve`](Self::solve), for a closure that overwrites its second argument with the operator applied to its first.
    ///
    /// ```
    /// # use cluda::{prelude::*, solver::ConjugateGradients};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[4.0f32, 1.0, 1.0, 3.0])?.into_shape([2, 2])?;
    /// let (b, mut x) = (Array::from_slice(&device, &[6.0, 7.0])?, Array::zeros(&device, [2])?);
    /// let report = ConjugateGradients::new(1e-5).solve_fn(|x, mut y| y.assign(a.matmul(x)), &b, &mut x)?;
    /// assert_eq!((report.iterations, x.round().to_vec()?), (2, vec![1.0, 2.0]));
    /// # Ok::<(), cluda::Error>(())
    /// ```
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
        self.solve(&from_fn(operator), b, x)
    }
}

impl<T> fmt::Debug for ConjugateGradients<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("ConjugateGradients").field("tolerance", &self.limits.tolerance))
            .field("max_iterations", &self.limits.max_iterations)
            .finish_non_exhaustive()
    }
}
