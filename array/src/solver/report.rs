//! What a solver tells of its progress and of how it ended.

use std::fmt;

/// How a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The residual is within the tolerance.
    Converged,
    /// The iterations ran out first.
    OutOfIterations,
    /// The residual has stopped falling. Unless the report has a cause, rounding keeps it above the tolerance: loosen that, or
    /// use a wider type.
    Stagnated,
    /// The method does not suit the operator or the preconditioner, or one of those gave a value that is not finite.
    BrokeDown,
}

/// Why a solve did not converge. It prints as a sentence that says what to use instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The method needs an operator that is symmetric, or Hermitian if it is complex.
    NotSymmetric,
    /// Conjugate gradients need an operator that is positive definite.
    NotPositiveDefinite,
    /// The method needs a preconditioner that is symmetric and positive definite.
    UnsuitablePreconditioner,
    /// The operator, the preconditioner or the first guess has an infinity or a NaN, or a value has overflowed.
    NotFinite,
    /// A whole cycle of GMRES has gained nothing.
    RestartedTooSoon,
    /// The recurrence of BiCGSTAB has diverged, or has met a zero divisor.
    Unstable,
    /// The residual has stopped far above rounding errors.
    Singular,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotSymmetric => {
                "the operator is not symmetric or Hermitian, so solve its systems with `Gmres` or `BiCgStab`"
            }
            Self::NotPositiveDefinite => "the operator is not positive definite, so use `Minres`",
            Self::UnsuitablePreconditioner => {
                "the preconditioner is not symmetric and positive definite, so use another, or `Gmres`"
            }
            Self::NotFinite => {
                "a value is not finite, so check the operator, the preconditioner and the first guess"
            }
            Self::RestartedTooSoon => {
                "a whole cycle gained nothing, so raise `restart`, precondition, or use `Lsmr` if the operator may be singular"
            }
            Self::Unstable => "the recurrence is unstable on this operator, so use `Gmres`",
            Self::Singular => {
                "the operator is singular or too ill-conditioned for its type, so precondition it, widen the type, or use `Lsmr`"
            }
        })
    }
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

/// The result of a solve, which prints as a sentence. Whatever the outcome, the solution holds the last valid iterate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "the solve may not have converged"]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// Why it did not converge, if that is known.
    pub cause: Option<Cause>,
    /// The steps taken.
    pub iterations: usize,
    /// What the tolerance bounds, computed afresh from the solution. That is `‖b − A x‖ / ‖b‖`, except for
    /// [`Lsmr`](super::Lsmr) and [`Lobpcg`](super::Lobpcg).
    pub residual: f64,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outcome, cause, iterations, residual } = self;
        let ended = match outcome {
            Outcome::Converged => "converged",
            Outcome::OutOfIterations => "ran out of iterations",
            Outcome::Stagnated => "stagnated",
            Outcome::BrokeDown => "broke down",
        };
        write!(f, "{ended} at step {iterations}, with a residual of {residual:.2e}")?;
        match (cause, outcome) {
            (Some(cause), _) => write!(f, ": {cause}"),
            (None, Outcome::Stagnated) => f.write_str(": rounding allows no less"),
            (None, _) => Ok(()),
        }
    }
}
