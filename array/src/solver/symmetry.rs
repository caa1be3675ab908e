//! Finds out when a method that needs symmetry has been given an operator or a preconditioner without it.
//!
//! Such a method often converges on an operator that is nearly symmetric. So nothing is tested until a solve is going badly.

use super::operator::Operator;
use super::probes::asymmetry;
use super::report::Cause;
use super::settings::Preconditioning;
use super::workspace::Workspace;
use crate::Result;

pub(super) struct Symmetry<'a> {
    work: &'a Workspace<'a>,
    shape: &'a [usize],
    /// Each operator that must be symmetric, and what is to blame if it is not.
    suspects: Vec<(&'a dyn Operator, Cause)>,
    /// The asymmetry of those that have been probed.
    measured: Vec<f64>,
}

impl<'a> Symmetry<'a> {
    /// Nothing needs to be symmetric yet. The operators will take vectors of this shape.
    pub(super) fn new(work: &'a Workspace<'a>, shape: &'a [usize]) -> Self {
        Self { work, shape, suspects: Vec::new(), measured: Vec::new() }
    }

    pub(super) fn of_operator(mut self, operator: &'a dyn Operator) -> Self {
        self.suspects.push((operator, Cause::NotSymmetric));
        self
    }

    pub(super) fn of_preconditioner(mut self, preconditioning: &Preconditioning<'a>) -> Self {
        if let Preconditioning::Operator(inverse) = preconditioning {
            self.suspects.push((*inverse, Cause::UnsuitablePreconditioner));
        }
        self
    }

    /// Collective: blames the first operator whose asymmetry is over `harmless`, and over rounding errors. This may wait.
    pub(super) fn blame(&mut self, harmless: f64) -> Result<Option<Cause>> {
        for (at, &(operator, cause)) in self.suspects.iter().enumerate() {
            if at == self.measured.len() {
                self.measured.push(asymmetry(self.work, operator, self.shape)?);
            }
            if self.measured[at] > harmless.max(self.work.epsilon().sqrt()) {
                return Ok(Some(cause));
            }
        }
        Ok(None)
    }
}
