//! The QR factorisation by recursive blocks of Householder reflectors, and products with its Q.
//!
//! A block of reflectors `I - τ v vᴴ` is applied at once as `C -= V Y`, where `T Y = Vᴴ C`. The triangle `T` is half of
//! `Vᴴ V`, with `1 / τ` on its diagonal. This is the UT transform, whose `T` is the inverse of the compact WY form's, and
//! takes one product to make.

use super::matrices::Matrices;
use super::numbers::{conjugate, number, real_part};
use super::procedure::{Procedure, Scaling, pitch, split};
use super::small::Checks;
use super::triangular::{Half, Triangular};
use crate::Result;
use crate::term::{Formula, Term, View};
use cluda_kernels::engines::dense::Failure;
use cluda_kernels::engines::dense::large::{FactorPanel, HEADS, Panel, TAUS, TRIANGLE};
use cluda_kernels::engines::dense::small::{FACTOR, Factorise, SQUARE};
use cluda_kernels::ir::Function::{CopySign, Div, Eq, Le, Lt, Mul, Neg};
use std::ops::Range;

/// The most reflectors to apply at once.
const BLOCK_WIDTH: usize = 256;

/// Reflectors `P(j) = I - τ v vᴴ`. They make `Q = P(0)ᴴ P(1)ᴴ ...`.
#[derive(Clone)]
pub(super) struct Reflectors {
    /// Each `v` is a column, which is zero above the diagonal.
    pub(super) vectors: View,
    /// A column.
    pub(super) taus: View,
}

/// What is known of a matrix that Q multiplies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Dense,
    /// Only the square at its top has been written. The rest stands for zeros.
    Square,
    /// Likewise, and that square is diagonal, so a reflector changes no column before its own.
    Diagonal,
}

impl Reflectors {
    fn count(&self) -> usize {
        self.vectors.columns()
    }

    /// The rows in the whole batch.
    fn all_rows(&self) -> usize {
        self.vectors.len() / self.count()
    }

    /// Some of them, without the rows in which they are all zero.
    fn within(&self, range: Range<usize>) -> Self {
        Self {
            vectors: self.vectors.block(range.start.., range.clone()),
            taus: self.taus.block(range, ..),
        }
    }
}

impl Procedure<'_> {
    /// The thin factorisation, in which the diagonal of `r` is real and not negative.
    pub(crate) fn qr(&self, a: &Formula, q: &View, r: &View) -> Result<()> {
        let k = q.columns();
        if a.columns() == k {
            return self.tall_qr(a, q, r);
        }
        let a = self.fitted(a)?;
        self.tall_qr(&a.block(.., ..k), q, &r.block(.., ..k))?;
        self.multiply(&r.block(.., k..), &q.adjoint(), &a.block(.., k..))?;
        self.check_finite(&a.block(.., k..), Failure::NonFinite)?;
        self.check_finite(&r.block(.., k..), Failure::Overflow)?;
        self.spoil(q);
        self.spoil(r);
        Ok(())
    }

    fn tall_qr(&self, a: &Formula, q: &View, r: &View) -> Result<()> {
        let [row, column] = r.coordinates();
        let zero = Term::zero(a.ty());
        let small = self.small(Factorise::Qr, a, Checks::All).storing(&FACTOR, q);
        let upper = |element| row.compare(Le, &column).select(&element, &zero);
        if small.storing_with(&SQUARE, r, upper).try_launch()? {
            return Ok(());
        }
        let reflectors = self.triangularise(a, r)?;
        let signs = self.column(a.ty().real(), r, r.rows())?;
        let diagonal = real_part(&r.diagonal().term());
        self.assign(&signs, number(signs.ty(), 1.0).with(CopySign, &diagonal))?;
        self.assign(r, upper(r.term().with_real(Mul, &signs.term())))?;

        let sign = signs.term().cast(a.ty());
        self.assign(&q.block(..q.columns(), ..), row.compare(Eq, &column).select(&sign, &zero))?;
        self.multiply_by_q(&reflectors, q, Start::Diagonal)?;
        self.spoil(q);
        self.spoil(r);
        Ok(())
    }

    /// Finds reflectors for which `a` is `Q r`. It has no more columns than rows, and each is scaled by its own power of two.
    pub(super) fn triangularise(&self, a: &Formula, r: &View) -> Result<Reflectors> {
        let a = self.fitted(a)?;
        let (n, scales) = (a.columns(), self.scales(&a, Scaling::EachColumn)?);
        let vectors = self.workspace(a.ty(), &a.shape)?;
        self.assign(&vectors, self.scaled(&a.term, &scales))?;
        let reflectors = Reflectors { vectors, taus: self.column(a.ty(), &a, n)? };
        self.reflect_columns(&reflectors, r, 0..n)?;

        let [row, column] = r.coordinates();
        let unscaled = |own: Term| own.with_real(Div, &scales.term());
        let upper = r
            .values()
            .map(|own| row.compare(Le, &column).select(&unscaled(own), &Term::zero(r.ty())));
        self.copy_checked(r, &upper, Failure::Overflow)?;
        Ok(reflectors)
    }

    /// Turns some columns of the workspace, to which the earlier reflectors have been applied, into reflectors of their own.
    fn reflect_columns(&self, all: &Reflectors, r: &View, columns: Range<usize>) -> Result<()> {
        if columns.len() <= FactorPanel::best_width(all.all_rows(), self.target()) {
            return self.reflect_panel(all, r, columns);
        }
        let width = split(columns.len(), BLOCK_WIDTH);
        let cut = columns.start + width;
        self.reflect_columns(all, r, columns.start..cut)?;

        // The vectors are beside the columns that they are applied to, so one product finds both `Vᴴ V` and `Vᴴ C`.
        let (block, both) = (all.within(columns.start..cut), all.within(columns.clone()).vectors);
        let products = self.workspace(r.ty(), &r.resized(width, columns.len()))?;
        self.multiply(&products, &block.vectors.adjoint(), &both)?;
        let y = self.coefficients(&block, &products, Half::Lower)?;
        self.subtract_product(&both.block(.., width..), &block.vectors, &y)?;
        self.reflect_columns(all, r, cut..columns.end)
    }

    fn reflect_panel(&self, all: &Reflectors, r: &View, columns: Range<usize>) -> Result<()> {
        let Reflectors { vectors: panel, taus } = all.within(columns.clone());
        let triangle = r.block(columns.clone(), columns.clone());
        let heads = self.column(r.ty(), r, columns.len())?;
        // Short pieces of long rows would waste most of the memory's bandwidth, in each of the passes.
        let is_packed =
            FactorPanel::is_uncached(all.all_rows(), self.target()) && columns.len() < all.count();
        let packed = if is_packed { self.copied(&panel.values())? } else { panel.clone() };
        let kind = Panel::Qr { triangle_pitch: pitch(&triangle) };
        // SAFETY: each has an element, or a row and a column, for each of the panel's columns.
        unsafe {
            self.run_panel(
                kind,
                &packed,
                &[(&TRIANGLE, &triangle), (&HEADS, &heads), (&TAUS, &taus)],
            )
        }?;
        if is_packed {
            self.assign(&panel, packed.term())?;
        }

        // The rows above the panel belong to R, and the vectors need zeros there.
        let [top, of_r] =
            [&all.vectors, r].map(|matrix| matrix.block(..columns.end, columns.clone()));
        let [row, column] = r.coordinates().map(|index| Formula::new(index, r.shape(), None));
        let [row, column] =
            [row, column].map(|index| index.block(..columns.end, columns.clone()).term);
        let is_above_panel = row.compare(Lt, &Term::index(columns.start as isize));
        let of_vector = row.compare(Eq, &column).select(&heads.transposed().term(), &top.term());
        let stores = [
            Term::store(&of_r, is_above_panel.select(&top.term(), &of_r.term())),
            Term::store(&top, row.compare(Lt, &column).select(&Term::zero(r.ty()), &of_vector)),
        ];
        self.for_each(&top, &stores);
        Ok(())
    }

    /// `c = Q c`.
    pub(super) fn multiply_by_q(&self, all: &Reflectors, c: &View, start: Start) -> Result<()> {
        let mut written_rows = if start == Start::Dense { c.rows() } else { c.columns() };
        for first in (0..all.count()).step_by(BLOCK_WIDTH).rev() {
            let block = all.within(first..all.count().min(first + BLOCK_WIDTH));
            let first_column = if start == Start::Diagonal { first } else { 0 };
            let top = c.block(first..written_rows, first_column..);
            let (width, top_vectors) = (block.count(), block.vectors.block(..top.rows(), ..));
            let products = self.workspace(c.ty(), &c.resized(width, width + top.columns()))?;
            self.multiply(&products.block(.., ..width), &block.vectors.adjoint(), &block.vectors)?;
            self.multiply(&products.block(.., width..), &top_vectors.adjoint(), &top)?;
            let y = self.coefficients(&block, &products, Half::Upper)?;
            self.subtract_product(&top, &top_vectors, &y)?;

            let (rest, rest_vectors) =
                (c.block(written_rows.., ..), block.vectors.block(top.rows().., ..));
            self.assign(&rest.block(.., ..first_column), Term::zero(c.ty()))?;
            let negated = |product: Term| product.map(Neg, c.ty());
            self.product(&rest.block(.., first_column..), &rest_vectors, &y, negated)?;
            written_rows = c.rows();
        }
        Ok(())
    }

    /// Finds the Y of a block's Q, with the upper half, or that of its Qᴴ. `products` has `Vᴴ V` and then `Vᴴ C`.
    fn coefficients(&self, block: &Reflectors, products: &View, half: Half) -> Result<View> {
        let (gram, y) = (products.block(.., ..block.count()), products.block(.., block.count()..));
        let inverse = number(y.ty(), 1.0).with(Div, &block.taus.term());
        let diagonal = if half == Half::Upper { conjugate(&inverse) } else { inverse };
        self.solve_in_place(&Triangular::new(&gram, half).with_diagonal(diagonal), &y).map(|()| y)
    }
}
