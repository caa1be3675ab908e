//! Triangular systems, by recursive blocks and substitution. No block is inverted, which would lose accuracy.

use super::matrices::Matrices;
use super::numbers::{is_not_finite, number};
use super::procedure::{Procedure, split};
use super::small::Checks;
use crate::Result;
use crate::term::{Formula, Term, View};
use cluda_kernels::engines::dense::Failure;
use cluda_kernels::engines::dense::small::{Factorise, SOLUTION};
use cluda_kernels::ir::Function::{And, Eq, Ge, Le};
use std::ops::Range;

/// The half of a matrix that is used.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Half {
    Lower,
    Upper,
}

#[derive(Clone)]
pub(crate) struct Triangular {
    matrix: Formula,
    half: Half,
    /// A column that is used in place of the matrix's own diagonal.
    diagonal: Option<Formula>,
}

impl Triangular {
    pub(crate) fn new(matrix: &impl Matrices, half: Half) -> Self {
        Self { matrix: matrix.values(), half, diagonal: None }
    }

    pub(super) fn with_diagonal(self, diagonal: Term) -> Self {
        let diagonal = Formula::new(diagonal, &self.matrix.resized(self.matrix.rows(), 1), None);
        Self { diagonal: Some(diagonal), ..self }
    }

    pub(crate) fn with_unit_diagonal(self) -> Self {
        let one = number(self.matrix.ty(), 1.0);
        self.with_diagonal(one)
    }

    /// A block on the diagonal.
    fn within(&self, range: Range<usize>) -> Self {
        Self {
            matrix: self.matrix.block(range.clone(), range.clone()),
            diagonal: self.diagonal.as_ref().map(|diagonal| diagonal.block(range, ..)),
            half: self.half,
        }
    }

    /// The matrix with its diagonal in place, and anything in the other half.
    fn elements(&self) -> Formula {
        let Some(diagonal) = &self.diagonal else { return self.matrix.clone() };
        let [row, column] = self.matrix.coordinates();
        self.matrix.clone().map(|own| row.compare(Eq, &column).select(&diagonal.term, &own))
    }
}

impl Procedure<'_> {
    /// Solves with each of some factors in turn, and checks all the operands. `of_b` is the failure if `b` is not finite.
    pub(crate) fn substitute(
        &self,
        factors: &[Triangular],
        b: &Formula,
        of_b: Failure,
        x: &View,
    ) -> Result<()> {
        let b = Formula { shape: x.shape().into(), ..b.clone() };
        let checks = if of_b == Failure::Overflow { Checks::Overflow } else { Checks::All };
        if self.try_substitute(&factors[0], &b, x, checks)? {
            for factor in &factors[1..] {
                let has_launched = self.try_substitute(factor, &x.values(), x, Checks::Overflow)?;
                assert!(has_launched, "the factors have one size");
            }
            return Ok(());
        }
        self.copy_checked(x, &b, of_b)?;
        for factor in factors {
            let factor = Triangular { matrix: self.fitted(&factor.matrix)?, ..factor.clone() };
            self.check_triangle(&factor)?;
            self.solve_in_place(&factor, x)?;
        }
        self.check_finite(x, Failure::Overflow)?;
        self.spoil(x);
        Ok(())
    }

    fn check_triangle(&self, triangle: &Triangular) -> Result<()> {
        let elements = triangle.elements();
        let [row, column] = elements.coordinates();
        let is_used = row.compare(if triangle.half == Half::Lower { Ge } else { Le }, &column);
        let is_zero = elements.diagonal().map(|own| own.compare(Eq, &Term::zero(own.ty())));
        self.fail_where(&is_zero, Failure::Singular)?;
        self.fail_where(
            &elements.map(|own| is_used.with(And, &is_not_finite(&own))),
            Failure::NonFinite,
        )
    }

    /// Overwrites right-hand sides with the solution. The triangle has been fitted, and nothing is checked.
    pub(super) fn solve_in_place(&self, triangle: &Triangular, x: &View) -> Result<()> {
        if x.len() == 0 || self.try_substitute(triangle, &x.values(), x, Checks::None)? {
            return Ok(());
        }
        let (n, cut) = (x.rows(), split(x.rows(), usize::MAX));
        let (first, second) = match triangle.half {
            Half::Lower => (0..cut, cut..n),
            Half::Upper => (cut..n, 0..cut),
        };
        let (known, rest) = (x.block(first.clone(), ..), x.block(second.clone(), ..));
        self.solve_in_place(&triangle.within(first.clone()), &known)?;
        self.subtract_product(&rest, &triangle.matrix.block(second.clone(), first), &known)?;
        self.solve_in_place(&triangle.within(second), &rest)
    }

    fn try_substitute(
        &self,
        triangle: &Triangular,
        b: &Formula,
        x: &View,
        checks: Checks,
    ) -> Result<bool> {
        // Numbering the equations and the unknowns backwards makes a lower triangle an upper one.
        let (matrix, b, x) = match triangle.half {
            Half::Lower => {
                (triangle.elements().upside_down().mirrored(), b.upside_down(), x.upside_down())
            }
            Half::Upper => (triangle.elements(), b.clone(), x.clone()),
        };
        let small = self.small(Factorise::Triangular, &matrix, checks);
        small.with_sides(&b).storing(&SOLUTION, &x).try_launch()
    }
}
