//! Tridiagonal systems along any axis.

use super::numbers::not_a_number;
use super::procedure::{OWN_STREAMS, Procedure};
use crate::term::{Term, View};
use crate::{Result, scheduler};
use cluda_kernels::engines::dense::tridiagonal::{ROW, SolveTridiagonal, WANTED};
use cluda_kernels::engines::dense::{REPORT, RESULT, SCRATCH};
use cluda_kernels::ir::Function::Eq;
use cluda_kernels::ir::{OUTPUT, Type};
use std::slice::from_ref;

impl Procedure<'_> {
    /// Solves the systems along an axis of `x`, whose other axes are the batch. `row` has the elements below, on and above the
    /// diagonal, and the right-hand side.
    pub(crate) fn solve_tridiagonal(&self, row: &[Term], axis: usize, x: &View) -> Result<()> {
        let row = scheduler::fit(self.builder, x.shape(), row, OWN_STREAMS)?;
        let (length, zero) = (x.shape()[axis], Term::zero(Type::U32));
        let (element, status) =
            (Term::state_field(&RESULT, 0, x.ty()), Term::state_field(&RESULT, 1, Type::U32));
        let store =
            Term::store(x, status.compare(Eq, &zero).select(&element, &not_a_number(x.ty())));
        let launch = |requests: &[SolveTridiagonal],
                      statuses: &Procedure<'_>,
                      wanted: &[Term]|
         -> Result<()> {
            let scratch = self
                .builder
                .temporary(x.ty(), &[x.len() / length, requests[0].scratch_len(length)])?;
            // SAFETY: the kernel keeps to as much as the request asks for.
            let scratch = unsafe { Term::address(scratch.memory(), x.ty(), Term::index(0), true) };
            let report = statuses.report(status.clone());
            let mut roots = Vec::from_iter(ROW.iter().zip(row.iter().map(from_ref)));
            roots.extend([(&OUTPUT, from_ref(&store)), (&REPORT, from_ref(&report))]);
            roots.extend([(&SCRATCH, from_ref(&scratch)), (&WANTED, wanted)]);
            for &request in requests {
                // SAFETY: terms stay within their memory, each element is stored once, and statuses are raised atomically.
                unsafe { self.builder.launch(x.shape(), request, &roots) };
            }
            Ok(())
        };

        let reduction = SolveTridiagonal::reduction(x.shape(), axis, self.target());
        let mut wanted = None;
        if !reduction.is_empty() {
            let doubts = self.with_new_statuses()?.along(axis);
            launch(&reduction, &doubts, &[])?;
            wanted = Some(doubts.is_sound().not());
        }
        launch(&[SolveTridiagonal::elimination(axis)], &self.along(axis), wanted.as_slice())
    }
}
