//! A linear system, and its true residual, from which each run of a method starts.

use super::algebra::{Quantity, Variable, update};
use super::operator::Operator;
use super::script::Script;
use super::settings::Preconditioning;
use super::status::Status;
use super::workspace::Workspace;
use crate::error::ensure;
use crate::term::{Formula, Storage};
use crate::{Result, floats};

/// The system `A x = b`, where `operator` applies `A`.
pub(super) struct System<'a> {
    pub(super) work: &'a Workspace<'a>,
    pub(super) operator: &'a dyn Operator,
    pub(super) preconditioning: &'a Preconditioning<'a>,
    pub(super) status: Status,
    /// The first guess, and then the solution.
    pub(super) x: Variable,
    /// At the start of a run, `(b − A x) / scale`. The method may then change it.
    pub(super) r: Variable,
    /// The power of two that brings the norm of `r` near 1, so that no square overflows or vanishes.
    pub(super) scale: Variable,
    /// The norm of `r` at the start of the run.
    pub(super) first_norm: Variable,
    b: Quantity,
    /// What vectors are divided by before their norms are taken, since even the norm of `b` might overflow.
    unit: f64,
    /// The norm of `b / unit`.
    b_norm: f64,
}

/// What the host knows of a true residual.
pub(super) struct Residual {
    /// Its norm over that of `b`.
    pub(super) relative: f64,
    /// Its norm once it has been scaled.
    pub(super) scaled: f64,
}

impl<'a> System<'a> {
    /// Collective. This waits.
    pub(super) fn new(
        work: &'a Workspace<'a>,
        operator: &'a dyn Operator,
        preconditioning: &'a Preconditioning<'a>,
        b: Formula,
        x: &Storage,
    ) -> Result<Self> {
        let ([r], [scale, first_norm]) = (work.arrays(&b.shape)?, work.reals()?);
        let (status, x, b) = (Status::new(work)?, x.clone().into(), Quantity::from(Ok(b)));
        let largest = work.largest(&b)?;
        ensure!(largest.is_finite(), Invalid, "the right-hand side holds {largest:?}");
        let unit = power_of_two_near(work, largest.max(1.0));
        let b_norm = work.norm(&(&b / unit))?;
        Ok(Self {
            work,
            operator,
            preconditioning,
            status,
            x,
            r,
            scale,
            first_norm,
            b,
            unit,
            b_norm,
        })
    }

    pub(super) fn is_homogeneous(&self) -> bool {
        self.b_norm == 0.0
    }

    pub(super) fn is_preconditioned(&self) -> bool {
        !matches!(self.preconditioning, Preconditioning::None)
    }

    /// Memory for a preconditioned vector. Without a preconditioner, that is the vector itself.
    pub(super) fn scratch_for(&self, vector: &Variable) -> Result<Variable> {
        if self.is_preconditioned() { vector.uninit_like() } else { Ok(vector.clone()) }
    }

    /// Collective: overwrites `r` with `A x`.
    pub(super) fn multiply(&self) -> Result<()> {
        let mut script = Script::new(self.work);
        script.apply(self.operator, &self.x, &self.r);
        script.run(1)
    }

    /// Collective: waits for the true residual, and sets `r` and its scale. Any damping adds the equations `damping x = 0`.
    pub(super) fn measure(&self, damping: f64) -> Result<Residual> {
        self.multiply()?;
        let residual = &self.b - &self.r;
        let mut norm = self.work.norm(&(&residual / self.unit))?;
        if damping > 0.0 {
            norm = norm.hypot(damping * self.work.norm(&(&self.x / self.unit))?);
        }
        let scale = power_of_two_near(self.work, norm * self.unit);
        let scaled = norm * (self.unit / scale);
        self.r.set(residual / scale)?;
        update(&[self.scale.becomes(scale), self.first_norm.becomes(scaled)])?;
        Ok(Residual { relative: norm / self.b_norm, scaled })
    }
}

/// The nearest power of two that is normal in the solve's type, and has a normal reciprocal. Dividing by it is exact.
fn power_of_two_near(work: &Workspace<'_>, value: f64) -> f64 {
    let least = floats::least_normal(work.ty.real());
    value.log2().round().exp2().clamp(least, least.recip())
}
