//! Solves linear systems by preconditioned conjugate gradients.
//!
//! ```
//! # use cluda::prelude::*;
//! use cluda::solver::{ConjugateGradients, Outcome};
//! # let device = Device::from_config()?;
//!
//! // Any operator will do. This one is a second difference, with no matrix at all.
//! let zero = Boundary::Constant(0.0f32);
//! let a = |x: ArrayView<f32>, mut y: ArrayViewMut<f32>| y.assign(2.0 * &x - x.shift(0, 1, zero) - x.shift(0, -1, zero));
//! let b = Array::full(&device, [3], 1.0)?;
//! let mut x = Array::zeros(&device, [3])?;
//! let report = ConjugateGradients::new(1e-6).solve(&a, &b, &mut x)?;
//! assert_eq!((report.outcome, x.to_vec()?), (Outcome::Converged, vec![1.5, 2.0, 1.5]));
//! # Ok::<(), cluda::Error>(())
//! ```

mod iteration;
pub(crate) mod restarts;
pub(crate) mod system;

use crate::runtime::Call;
use crate::{ArrayView, ArrayViewMut, Csr, Element, Expr, Float, Number, Result};
use restarts::Limits;
use std::fmt;
use system::{LinearMap, Preconditioning, System};

/// A linear map from arrays of one shape to others: a [`Csr`], or a closure like `apply`.
pub trait LinearOperator<T> {
    /// Overwrites `y` with the image of `x`.
    ///
    /// # Errors
    /// The solver passes any error on.
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()>;

    /// The matrix that this is, if it is one. The solver [replays](crate::Replay) a matrix's products with the rest of
    /// each step, and calls any other operator afresh, since that may do anything on the host.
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

/// An operator that has a size, for one that may not.
struct Borrowed<'a, O: ?Sized>(&'a O);

impl<T, O: LinearOperator<T> + ?Sized> LinearOperator<T> for Borrowed<'_, O> {
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        self.0.apply(x, y)
    }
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

/// What a solve came to. Whatever the outcome, the solution holds its last good step.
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
/// Its scalars stay on the device, which stops at the step that meets the tolerance. The host waits only
/// [now and then](Self::check_every), to see whether it has.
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

    /// Limits the steps. The limit is otherwise ten for each unknown.
    pub fn max_iterations(self, most: usize) -> Self {
        Self { limits: Limits { max_iterations: Some(most), ..self.limits }, ..self }
    }

    /// Sets how many steps are enqueued between the host's checks: 10 otherwise, and at least 1. The
    /// result is the same for any number.
    pub fn check_every(self, steps: usize) -> Self {
        Self { limits: Limits { check_every: steps.max(1), ..self.limits }, ..self }
    }

    /// Preconditions by the operator's diagonal, which fuses into the solver's own kernels.
    pub fn jacobi(self, diagonal: impl Into<Expr<'a, T>>) -> Self {
        Self { preconditioner: Preconditioner::Jacobi(diagonal.into()), ..self }
    }

    /// Preconditions by something near the operator's inverse, and symmetric and positive definite too.
    pub fn preconditioner(self, inverse: &'a (impl LinearOperator<T> + ?Sized)) -> Self {
        Self { preconditioner: Preconditioner::Operator(Box::new(Borrowed(inverse))), ..self }
    }

    /// Calls a function at each of the host's checks.
    pub fn on_progress(self, f: impl FnMut(Progress) + 'a) -> Self {
        Self { on_progress: Some(Box::new(f)), ..self }
    }

    /// Improves `x` until the operator takes it to `b`, which has the same shape. This **waits**.
    ///
    /// # Errors
    /// If the shapes differ, the tolerance is negative, `b` is not finite, or `T` has only 16 bits.
    /// Failing to converge is an [`Outcome`], not an error.
    #[track_caller]
    pub fn solve<'b, 'x>(
        &mut self,
        operator: &(impl LinearOperator<T> + ?Sized),
        b: impl Into<Expr<'b, T>>,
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
}

impl<T> fmt::Debug for ConjugateGradients<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("ConjugateGradients").field("tolerance", &self.limits.tolerance))
            .field("max_iterations", &self.limits.max_iterations)
            .finish_non_exhaustive()
    }
}
