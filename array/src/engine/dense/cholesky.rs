//! Cholesky's factorisation, by recursive blocks of columns.

use super::matrices::Matrices;
use super::numbers::{epsilon, is_not_finite, number, real_part};
use super::procedure::{Procedure, split};
use super::small::Checks;
use crate::Result;
use crate::term::{Formula, Term, View};
use cluda_kernels::engines::dense::Failure;
use cluda_kernels::engines::dense::large::PANEL_WIDTH;
use cluda_kernels::engines::dense::small::{FACTOR, Factorise, SOLUTION};
use cluda_kernels::ir::Function::{Ge, Gt, Mul};
use std::ops::Range;

/// The most columns to update at once. An update also computes the square above their diagonal, which is wasted.
const UPDATE_WIDTH: usize = 512;

/// What keeps an element of some matrices if it is on or under the diagonal, and otherwise makes it zero.
pub(super) fn in_lower_triangle<M: Matrices>(of: &M) -> impl Fn(Term) -> Term + use<M> {
    let [row, column] = of.coordinates();
    move |own| row.compare(Ge, &column).select(&own, &Term::zero(own.ty()))
}

impl Procedure<'_> {
    /// Finds the lower triangular `l` for which `a` is `l lᴴ`. Only the lower triangle of `a` is used.
    pub(crate) fn cholesky(&self, a: &Formula, l: &View) -> Result<()> {
        if self
            .small(Factorise::Cholesky, a, Checks::All)
            .storing_with(&FACTOR, l, in_lower_triangle(l))
            .try_launch()?
        {
            return Ok(());
        }
        let (a, work) = (self.fitted(a)?, self.workspace(a.ty(), &a.shape)?);
        let element = in_lower_triangle(&a)(a.term());
        let check = self.flag(is_not_finite(&element), Failure::NonFinite);
        self.for_each(l, &[Term::store(&work, element), Term::store(l, Term::zero(l.ty())), check]);
        self.cholesky_columns(&work, l, 0..a.columns())?;

        let (root, original) = (real_part(&l.diagonal().term()), real_part(&a.diagonal().term));
        let least = original.with(Mul, &number(root.ty(), epsilon(root.ty())));
        let is_positive = root.with(Mul, &root).compare(Gt, &least);
        self.for_each(&l.diagonal(), &[self.flag(is_positive.not(), Failure::Indefinite)]);
        self.spoil(l);
        Ok(())
    }

    /// Finishes some columns, from which all the earlier ones have been subtracted.
    fn cholesky_columns(&self, work: &View, l: &View, columns: Range<usize>) -> Result<()> {
        if columns.len() <= PANEL_WIDTH && self.try_cholesky_panel(work, l, columns.clone())? {
            return Ok(());
        }
        let whole_updates = (columns.len() - 1) / UPDATE_WIDTH * UPDATE_WIDTH;
        let cut = columns.start + split(columns.len(), UPDATE_WIDTH).max(whole_updates);
        self.cholesky_columns(work, l, columns.start..cut)?;
        let finished = work.block(cut.., columns.start..cut);
        let beside = finished.block(..columns.end - cut, ..).adjoint();
        self.subtract_product(&work.block(cut.., cut..columns.end), &finished, &beside)?;
        self.cholesky_columns(work, l, cut..columns.end)
    }

    /// Each team factorises the block on the diagonal for itself, along with some of the rows under it. So that block's
    /// factor goes only to the result, and the workspace keeps what the teams read.
    fn try_cholesky_panel(&self, work: &View, l: &View, columns: Range<usize>) -> Result<bool> {
        let on_diagonal = |matrix: &View| matrix.block(columns.clone(), columns.clone());
        let below = |matrix: &View| matrix.block(columns.end.., columns.clone()).transposed();
        let mut small = self.small(Factorise::Cholesky, &on_diagonal(work).values(), Checks::None);
        if columns.end < work.rows() {
            small = small.with_sides(&below(work));
            small = small.storing(&SOLUTION, &below(work)).storing(&SOLUTION, &below(l));
        }
        small
            .storing_with(&FACTOR, &on_diagonal(l), in_lower_triangle(&on_diagonal(l)))
            .try_launch()
    }
}
