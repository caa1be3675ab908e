//! The options that all the methods share, in their untyped form.

use super::operator::Operator;
use super::report::Progress;
use super::workspace::Ranks;
use crate::Result;
use crate::error::ensure;
use crate::layout::broadcasts;
use crate::ops::types::Operation;
use crate::term::Formula;
use cluda_kernels::ir::Type;

/// When a solve stops, and how often the host checks for that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) tolerance: f64,
    /// `None` stands for ten steps for each unknown.
    pub(crate) max_iterations: Option<usize>,
    /// The steps between the host's checks, of which there is at least one. `None` leaves that to the solver.
    pub(crate) check_every: Option<usize>,
}

pub(crate) enum Preconditioning<'a> {
    None,
    /// The operator's diagonal. Its error is kept for the solve, which tells the other ranks.
    Jacobi(Result<Formula>),
    Operator(&'a dyn Operator),
}

pub(crate) struct Settings<'a> {
    pub(crate) limits: Limits,
    pub(crate) preconditioning: Preconditioning<'a>,
    pub(crate) ranks: Option<&'a dyn Ranks>,
}

/// What is called at each of the host's checks. Its error ends the solve.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(Progress) -> Result<()>;

impl Settings<'_> {
    /// What decides the order and the sizes of a solve's messages, and so must be the same on every rank.
    pub(super) fn terms(&self) -> String {
        let preconditioner = match self.preconditioning {
            Preconditioning::None => "no preconditioner",
            Preconditioning::Jacobi(_) => "Jacobi",
            Preconditioning::Operator(_) => "a preconditioner",
        };
        format!("{:?} and {preconditioner}", self.limits)
    }

    /// Checks that they suit unknowns of some type and shape, and a right-hand side of the type `given`.
    pub(super) fn check(&self, ty: Type, shape: &[usize], given: Type) -> Result<()> {
        let diagonal = match &self.preconditioning {
            Preconditioning::Jacobi(diagonal) => Some(diagonal.clone()?),
            _ => None,
        };
        Operation::Iterate.check(&[ty, given, diagonal.as_ref().map_or(ty, Formula::ty)])?;
        if let Some(Formula { shape: own, .. }) = diagonal {
            ensure!(
                broadcasts(&own, shape),
                Shape,
                "a diagonal of the shape {own:?} cannot precondition a system of {shape:?}"
            );
        }
        let tolerance = self.limits.tolerance;
        ensure!((0.0..).contains(&tolerance), Invalid, "a tolerance cannot be {tolerance}");
        Ok(())
    }
}
