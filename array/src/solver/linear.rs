//! Checks a linear system or a least-squares problem, and hands it to a method.

use super::methods::{bicgstab, conjugate_gradients, gmres, lsmr, minres};
use super::operator::Operator;
use super::report::{Outcome, Report};
use super::restarts::Loop;
use super::settings::{Observer, Settings};
use super::symmetry::Symmetry;
use super::system::System;
use super::workspace::Workspace;
use crate::Result;
use crate::error::ensure;
use crate::term::{Formula, Storage};

/// A method for `A x = b`, with its own options.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// Conjugate gradients.
    ConjugateGradients,
    /// MINRES.
    Minres,
    /// BiCGSTAB.
    BiCgStab,
    /// Flexible GMRES.
    Gmres {
        /// The steps in a cycle.
        restart: usize,
    },
    /// LSMR.
    Lsmr {
        /// The weight of `‖x‖`.
        damping: f64,
    },
}

impl Method {
    fn check(self, b: &[usize], x: &[usize]) -> Result<()> {
        if let Self::Lsmr { damping } = self {
            ensure!(
                (0.0..f64::INFINITY).contains(&damping),
                Invalid,
                "a damping cannot be {damping}"
            );
            return Ok(());
        }
        ensure!(
            b == x,
            Shape,
            "cannot solve for the shape {x:?} from a right-hand side of {b:?}: only `Lsmr` takes an operator that is not square"
        );
        if let Self::Gmres { restart } = self {
            let most = gmres::LONGEST_CYCLE;
            ensure!(
                (1..=most).contains(&restart),
                Invalid,
                "GMRES restarts after 1 to {most} steps, not {restart}"
            );
        }
        Ok(())
    }
}

/// Collective: improves the solution in `x`. This waits.
pub(crate) fn solve(
    method: Method,
    operator: &dyn Operator,
    b: Result<Formula>,
    x: &Storage,
    settings: &Settings<'_>,
    observer: Observer<'_>,
) -> Result<Report> {
    let (ranks, preconditioning) = (settings.ranks.or(operator.ranks()), &settings.preconditioning);
    Workspace::enter(x, ranks, &format!("{method:?}, {}", settings.terms()), |work| {
        let b = b?;
        settings.check(x.ty(), x.shape(), b.ty())?;
        method.check(&b.shape, x.shape())?;
        let system = System::new(work, operator, preconditioning, b, x)?;
        if system.is_homogeneous() {
            // The solution is zero. The operator is still applied once, so that it can reject the shape.
            system.multiply(&system.r).and_then(|()| system.x.set(0.0))?;
            let outcome = Outcome::Converged;
            return Ok(Report { outcome, cause: None, iterations: 0, residual: 0.0 });
        }

        let (unknowns, limits) = (work.count(x.len())?, settings.limits);
        let none = Symmetry::new(work, x.shape());
        let (recurrence, symmetry) = match method {
            Method::ConjugateGradients => (
                conjugate_gradients::recurrence(&system)?,
                none.of_operator(operator).of_preconditioner(preconditioning),
            ),
            Method::Minres => (
                minres::recurrence(&system)?,
                none.of_operator(operator).of_preconditioner(preconditioning),
            ),
            Method::BiCgStab => (bicgstab::recurrence(&system)?, none),
            Method::Gmres { restart } => (gmres::recurrence(&system, restart.min(unknowns))?, none),
            Method::Lsmr { damping } => {
                let adjoint = work.meet().and_then(|()| operator.adjoint())?;
                let problem = lsmr::LeastSquares::new(&system, &*adjoint, damping)?;
                let (recurrence, symmetry) =
                    (problem.recurrence()?, none.of_preconditioner(preconditioning));
                let iteration =
                    Loop { work, status: &system.status, recurrence, symmetry, limits, unknowns };
                return iteration.solve(|| problem.measure(), observer);
            }
        };
        let iteration =
            Loop { work, status: &system.status, recurrence, symmetry, limits, unknowns };
        iteration.solve(|| Ok(system.measure(0.0)?.relative), observer)
    })
}
