//! Gaussian elimination with partial pivoting, by recursive blocks of columns.

use super::matrices::Matrices;
use super::numbers::{epsilon, is_not_finite, number, size};
use super::procedure::{Procedure, pitch, split};
use super::small::Checks;
use super::triangular::{Half, Triangular};
use crate::Result;
use crate::term::{Formula, Term, View};
use cluda_kernels::engines::dense::Failure;
use cluda_kernels::engines::dense::large::{self, PANEL_WIDTH, Panel, SwapRows};
use cluda_kernels::engines::dense::small::{FACTOR, Factorise, ORDER, PIVOTS, SOLUTION, VALUES};
use cluda_kernels::ir::Function::{And, Eq, Gt, Le, Mul, Neg};
use cluda_kernels::ir::Type;
use std::ops::Range;

/// The most columns to factorise before all the later ones are updated. Wider blocks make the products quicker and the
/// triangular solves longer, which pays only for matrices of at least `WIDE_BLOCKS_FROM` rows.
const BLOCK_WIDTH: usize = 128;
const WIDE_BLOCK_WIDTH: usize = 256;
const WIDE_BLOCKS_FROM: usize = 4096;

/// A workspace that has a square matrix, and then any other columns, whose rows are swapped along with it.
struct Elimination<'a> {
    procedure: &'a Procedure<'a>,
    work: View,
    /// For each row, how far under it the row was that its step swapped it with, as `i32`.
    pivots: View,
}

impl Procedure<'_> {
    /// Finds `factors`, which has U and the part of L under its diagonal of ones. Row `i` of `L U` is row `order[i]` of `a`.
    pub(crate) fn lu(&self, a: &Formula, factors: &View, order: &View) -> Result<()> {
        let small = self.small(Factorise::Lu, a, Checks::All);
        if small.storing(&FACTOR, factors).storing(&ORDER, order).try_launch()? {
            return Ok(());
        }
        // The rows' numbers ride along as one more column. No matrix has more rows than a float can count.
        let elimination = Elimination::new(self, a, 1)?;
        let numbers = elimination.others();
        self.assign(&numbers, numbers.coordinates()[0].clone().cast(a.ty()))?;
        elimination.factor(0..a.rows(), a.rows())?;
        elimination.check_pivots();
        self.assign(order, numbers.transposed().term().cast(order.ty()))?;
        self.copy_checked(factors, &elimination.factors().values(), Failure::Overflow)?;
        self.spoil(factors);
        Ok(())
    }

    /// Solves `a x = b`, where all three have the same batch.
    pub(crate) fn solve(&self, a: &Formula, b: &Formula, x: &View) -> Result<()> {
        let small = self.small(Factorise::Lu, a, Checks::All);
        if small.with_sides(b).storing(&SOLUTION, x).try_launch()? {
            return Ok(());
        }
        let elimination = Elimination::new(self, a, b.columns())?;
        let sides = elimination.others();
        self.copy_checked(&sides, b, Failure::NonFinite)?;
        elimination.factor(0..a.rows(), a.rows() + b.columns())?;
        elimination.check_pivots();
        self.solve_in_place(&Triangular::new(&elimination.factors(), Half::Upper), &sides)?;
        self.copy_checked(x, &sides.values(), Failure::Overflow)?;
        self.spoil(x);
        Ok(())
    }

    /// A row of numbers whose product is the determinant: the pivots, each negated if its step swapped two rows.
    pub(super) fn signed_pivots(&self, a: &Formula) -> Result<View> {
        let signed = self.column(a.ty(), a, a.rows())?;
        let small = self.small(Factorise::Lu, a, Checks::All);
        if !small.storing(&VALUES, &signed.transposed()).try_launch()? {
            let elimination = Elimination::new(self, a, 0)?;
            elimination.factor(0..a.rows(), a.rows())?;
            let has_stayed = elimination.pivots.term().compare(Eq, &Term::zero(Type::I32));
            let pivots = elimination.factors().diagonal().values();
            let pivots = pivots.map(|own| has_stayed.select(&own, &own.map(Neg, own.ty())));
            self.copy_checked(&signed, &pivots, Failure::Overflow)?;
        }
        Ok(signed.transposed())
    }
}

impl<'a> Elimination<'a> {
    fn new(procedure: &'a Procedure<'a>, a: &Formula, other_columns: usize) -> Result<Self> {
        let work = procedure.workspace(a.ty(), &a.resized(a.rows(), a.rows() + other_columns))?;
        let this = Self { procedure, work, pivots: procedure.column(Type::I32, a, a.rows())? };
        procedure.copy_checked(&this.factors(), a, Failure::NonFinite)?;
        Ok(this)
    }

    fn factors(&self) -> View {
        self.work.block(.., ..self.work.rows())
    }

    fn others(&self) -> View {
        self.work.block(.., self.work.rows()..)
    }

    /// Factorises some columns, and updates the later ones up to `reach`.
    fn factor(&self, columns: Range<usize>, reach: usize) -> Result<()> {
        let is_panel = columns.len() <= PANEL_WIDTH;
        let most = if self.work.rows() < WIDE_BLOCKS_FROM { BLOCK_WIDTH } else { WIDE_BLOCK_WIDTH };
        let cut = if is_panel { columns.end } else { columns.start + split(columns.len(), most) };
        let left = columns.start..cut;
        if is_panel { self.factor_panel(left.clone()) } else { self.factor(left.clone(), cut) }?;

        let (procedure, work) = (self.procedure, &self.work);
        let l = Triangular::new(&work.block(left.clone(), left.clone()), Half::Lower);
        let u = work.block(left.clone(), cut..reach);
        procedure.solve_in_place(&l.with_unit_diagonal(), &u)?;
        procedure.subtract_product(&work.block(cut.., cut..reach), &work.block(cut.., left), &u)?;
        if is_panel { Ok(()) } else { self.factor(cut..columns.end, reach) }
    }

    /// Factorises a panel and swaps the whole of its rows.
    fn factor_panel(&self, columns: Range<usize>) -> Result<()> {
        let procedure = self.procedure;
        let rows = self.work.block(columns.start.., ..);
        let (panel, pivots) =
            (rows.block(.., columns.clone()), self.pivots.block(columns.clone(), ..));
        let small = procedure.small(Factorise::Lu, &panel.values(), Checks::None);
        let is_small =
            small.storing(&FACTOR, &panel).storing(&PIVOTS, &pivots.transposed()).try_launch()?;
        if !is_small {
            // SAFETY: there is a pivot for each column.
            unsafe { procedure.run_panel(Panel::Lu, &panel, &[(&large::PIVOTS, &pivots)]) }?;
        }
        let request = SwapRows {
            swaps: columns.len(),
            columns: rows.columns(),
            pitch: pitch(&rows),
            swapped_panel: is_small.then_some(columns.start as u32),
        };
        // SAFETY: the request has the rows' sizes, and either kernel has chosen each pivot from among them.
        unsafe { procedure.run(request, &[(&large::MATRIX, &rows), (&large::PIVOTS, &pivots)]) };
        Ok(())
    }

    /// A matrix is singular if a pivot is zero, or is within the rounding error of some term that was subtracted from it.
    fn check_pivots(&self) {
        let (procedure, factors) = (self.procedure, self.factors());
        let [row, column] = factors.coordinates();
        let (pivot, real) = (size(&factors.diagonal().term()), factors.ty().real());
        let product = size(&factors.term()).with(Mul, &size(&factors.transposed().term()));
        let subtracted = row.compare(Gt, &column).select(&product, &Term::zero(real));
        let has_overflowed = is_not_finite(&subtracted);
        let is_cancelled = pivot.compare(Le, &subtracted.with(Mul, &number(real, epsilon(real))));
        let flags = [
            procedure.flag(is_cancelled.with(And, &has_overflowed.not()), Failure::Singular),
            procedure.flag(is_not_finite(&factors.term()), Failure::Overflow),
        ];
        procedure.for_each(&factors, &flags);
    }
}
