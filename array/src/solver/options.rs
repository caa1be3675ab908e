//! The options that every solver has, and the methods that set them.

use super::operator::AsOperator;
use super::report::Progress;
use super::settings::{Limits, Observer, Preconditioning, Settings};
use super::workspace::Ranks;
use crate::{Expr, Inexact};

pub(crate) struct Options<'a, T> {
    pub(super) limits: Limits,
    pub(super) preconditioner: Preconditioner<'a, T>,
    pub(super) on_progress: Option<Box<dyn FnMut(Progress) + 'a>>,
    pub(crate) ranks: Option<&'a dyn Ranks>,
}

pub(super) enum Preconditioner<'a, T> {
    None,
    /// The operator's diagonal.
    Jacobi(Expr<'a, T>),
    Operator(Box<dyn AsOperator + 'a>),
}

impl<T: Inexact> Options<'_, T> {
    pub(super) fn new(tolerance: f64) -> Self {
        let limits = Limits { tolerance, max_iterations: None, check_every: None };
        Self { limits, preconditioner: Preconditioner::None, on_progress: None, ranks: None }
    }

    /// Lends a solve their untyped form.
    #[track_caller]
    pub(super) fn lend<R>(&mut self, solve: impl FnOnce(&Settings<'_>, Observer<'_>) -> R) -> R {
        let preconditioning = match &self.preconditioner {
            Preconditioner::None => Preconditioning::None,
            Preconditioner::Jacobi(diagonal) => {
                Preconditioning::Jacobi(diagonal.clone().into_formula())
            }
            Preconditioner::Operator(inverse) => Preconditioning::Operator(inverse.as_operator()),
        };
        let mut observer = |progress| {
            self.on_progress.iter_mut().for_each(|on_progress| on_progress(progress));
            Ok(())
        };
        solve(&Settings { limits: self.limits, preconditioning, ranks: self.ranks }, &mut observer)
    }
}

/// Gives each solver the methods that set its `options`, and `Debug`.
macro_rules! options {
    ($($solver:ident),*) => {$(
        impl<'a, T: Inexact> $solver<'a, T> {
            /// Limits the steps. The default is ten steps for each unknown.
            pub fn max_iterations(mut self, most: usize) -> Self {
                self.options.limits.max_iterations = Some(most);
                self
            }

            /// Sets how many steps are enqueued between the host's checks for convergence. The least is 1. By default there are
            /// 10, and fewer at the start and near the end. The result is the same for any number.
            pub fn check_every(mut self, steps: usize) -> Self {
                self.options.limits.check_every = Some(steps.max(1));
                self
            }

            /// Preconditions by dividing by a diagonal, which is usually the operator's.
            pub fn jacobi(mut self, diagonal: impl IntoExpr<'a, T>) -> Self {
                self.options.preconditioner = Preconditioner::Jacobi(diagonal.into());
                self
            }

            /// Preconditions by an approximate inverse, such as a [`Multigrid`](super::Multigrid).
            pub fn preconditioner(mut self, inverse: &'a (impl LinearOperator<T> + ?Sized)) -> Self {
                self.options.preconditioner = Preconditioner::Operator(Box::new(Borrowed::new(inverse)));
                self
            }

            /// Like [`preconditioner`](Self::preconditioner), for a closure that overwrites its second argument with the
            /// approximate inverse applied to its first.
            ///
            /// # Errors
            /// The solve stops at the closure's first error, and returns it.
            pub fn preconditioner_fn(
                mut self,
                inverse: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()> + 'a,
            ) -> Self {
                self.options.preconditioner = Preconditioner::Operator(Box::new(from_fn(inverse)));
                self
            }

            /// Calls a function at each of the host's checks.
            pub fn on_progress(mut self, f: impl FnMut(Progress) + 'a) -> Self {
                self.options.on_progress = Some(Box::new(f));
                self
            }
        }

        impl<T> fmt::Debug for $solver<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let limits = self.options.limits;
                (f.debug_struct(stringify!($solver)).field("tolerance", &limits.tolerance))
                    .field("max_iterations", &limits.max_iterations)
                    .finish_non_exhaustive()
            }
        }
    )*};
}

pub(super) use options;
