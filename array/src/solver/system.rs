//! A linear system, and its true residual, from which each run of a method starts.

use super::algebra::{Quantity, Variable, update};
use super::operator::Operator;
use super::script::Script;
use super::settings::Preconditioning;
use super::status::Status;
use super::workspace::Workspace;
use crate::Result;
use crate::error::ensure;
use crate::term::{Formula, Storage};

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
    /// The largest magnitude in the residual, so that no square of `r` overflows or vanishes.
    pub(super) scale: Variable,
    /// The norm of `r` at the start of the run.
    pub(super) first_norm: Variable,
    b: Quantity,
    /// The largest magnitude in `b`.
    b_largest: f64,
    /// The norm of `b / b_largest`. The norm of `b` itself might overflow.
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
        let b_largest = work.largest(&b)?;
        ensure!(b_largest.is_finite(), Invalid, "the right-hand side holds {b_largest:?}");
        let b_norm = if b_largest > 0.0 { work.norm(&(&b / b_largest))? } else { 0.0 };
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
            b_largest,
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

    /// Collective: overwrites a vector with `A x`.
    pub(super) fn multiply(&self, product: &Variable) -> Result<()> {
        let mut script = Script::new(self.work);
        script.apply(self.operator, &self.x, product);
        script.run(1)
    }

    /// Collective: waits, and gives `‖b − A x‖ / ‖b‖`. It overwrites only `scratch`.
    pub(super) fn residual_using(&self, scratch: &Variable) -> Result<f64> {
        self.multiply(scratch)?;
        Ok(self.work.norm(&((&self.b - scratch) / self.b_largest))? / self.b_norm)
    }

    /// Collective: waits for the true residual, and sets `r` and its scale. Any damping adds the equations `damping x = 0`.
    pub(super) fn measure(&self, damping: f64) -> Result<Residual> {
        self.multiply(&self.r)?;
        let Self { work, x, r, .. } = self;
        let mut scale = work.largest(&(&self.b - r))?;
        if damping > 0.0 {
            scale += damping * work.largest(x)?;
        }
        if scale == 0.0 {
            return Ok(Residual { relative: 0.0, scaled: 0.0 });
        }
        r.set((&self.b - r) / scale)?;
        let mut scaled = work.norm(r)?;
        if damping > 0.0 {
            scaled = scaled.hypot(work.norm(&(x * damping / scale))?);
        }
        update(&[self.scale.becomes(scale), self.first_norm.becomes(scaled)])?;
        Ok(Residual { relative: scale / self.b_largest * (scaled / self.b_norm), scaled })
    }
}
