//! Launches the kernels for matrices that fit in local memory.

use super::matrices::{Matrices, Placement};
use super::numbers::not_a_number;
use super::procedure::{OWN_STREAMS, Procedure};
use crate::layout::{Dims, check_shape};
use crate::term::{Formula, Term, Terms, View};
use crate::{Result, scheduler};
use cluda_kernels::engines::dense::small::{Factorise, MATRIX, SIDES, SOLUTION, SQUARE};
use cluda_kernels::engines::dense::{Failure, REPORT, RESULT};
use cluda_kernels::ir::Function::{Eq, Minimum};
use cluda_kernels::ir::{Root, Type};

/// Which failures a kernel reports. The results of a matrix that it finds to have failed are NaN.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checks {
    /// It is one step of a larger algorithm, which makes its own checks.
    None,
    All,
    /// Its inputs were checked by an earlier step, so it only reports that they or its results have overflowed.
    Overflow,
}

/// A launch that is being put together. A vector that it writes is a row.
pub(super) struct Small<'a> {
    procedure: &'a Procedure<'a>,
    algorithm: Factorise,
    checks: Checks,
    /// The batch, the rows, the columns and the right-hand sides.
    shape: Dims,
    /// The matrix, and any right-hand sides.
    inputs: Terms,
    outputs: Vec<(&'static Root, Terms)>,
}

impl Procedure<'_> {
    /// Starts a launch for some matrices, which have the procedure's whole batch unless their right-hand sides have.
    pub(super) fn small(
        &self,
        algorithm: Factorise,
        matrix: &Formula,
        checks: Checks,
    ) -> Small<'_> {
        let mut shape = matrix.shape.clone();
        shape.push(matrix.columns());
        let inputs = Terms::from_iter([Placement::FirstAndSecond.apply(&matrix.term)]);
        Small { procedure: self, algorithm, checks, shape, inputs, outputs: Vec::new() }
    }
}

impl Small<'_> {
    pub(super) fn with_sides(mut self, sides: &impl Matrices) -> Self {
        let matrix = &self.shape[self.shape.len() - 3..][..2];
        self.shape = [sides.batch(), matrix, &[sides.columns()]].concat().into();
        self.inputs.push(Placement::FirstAndThird.apply(&sides.term()));
        self
    }

    /// Stores an output, cast to its destination's type.
    pub(super) fn storing(self, root: &'static Root, to: &View) -> Self {
        self.storing_with(root, to, |element| element.cast(to.ty()))
    }

    /// Stores a function of an output's elements.
    pub(super) fn storing_with(
        mut self,
        root: &'static Root,
        to: &View,
        epilogue: impl FnOnce(Term) -> Term,
    ) -> Self {
        let mut value = epilogue(Term::state_field(&RESULT, 0, self.inputs[0].ty()));
        if self.checks != Checks::None && matches!(to.ty().real(), Type::F32 | Type::F64) {
            let is_sound = status().compare(Eq, &Term::zero(Type::U32));
            value = is_sound.select(&value, &not_a_number(to.ty()));
        }
        let placement = match root {
            _ if root == &SOLUTION => Placement::FirstAndThird,
            _ if root == &SQUARE => Placement::ThirdAndSecond,
            _ => Placement::FirstAndSecond,
        };
        let store = placement.apply(&Term::store(to, value));
        match self.outputs.iter_mut().find(|(known, _)| *known == root) {
            Some((_, stores)) => stores.push(store),
            None => self.outputs.push((root, Terms::from_iter([store]))),
        }
        self
    }

    /// Adds the launch and returns true, unless the matrices are too large for it.
    pub(super) fn try_launch(self) -> Result<bool> {
        let Self { procedure, algorithm, checks, shape, inputs, outputs } = self;
        check_shape(&shape)?;
        let builder = procedure.builder;
        let start = builder.checkpoint();
        let inputs = scheduler::fit(builder, &shape, &inputs, OWN_STREAMS)?;
        let reported = match checks {
            Checks::None => None,
            Checks::All => Some(status()),
            Checks::Overflow => {
                Some(status().with(Minimum, &Term::scalar(Failure::Overflow.code())))
            }
        };
        let report =
            reported.map(|status| Placement::FirstAndSecond.apply(&procedure.report(status)));

        let mut roots =
            vec![(&MATRIX, &inputs[..1]), (&SIDES, &inputs[1..]), (&REPORT, report.as_slice())];
        roots.extend(outputs.iter().map(|(root, stores)| (*root, &stores[..])));
        // SAFETY: terms stay within their memory. A team stores only to its own matrix and chunk of the right-hand sides, once
        // it has read those, and the statuses are raised atomically.
        let is_declined = unsafe { builder.launch(&shape, algorithm, &roots) }.is_some();
        if is_declined {
            builder.roll_back(start);
        }
        Ok(!is_declined)
    }
}

fn status() -> Term {
    Term::state_field(&RESULT, 1, Type::U32)
}
