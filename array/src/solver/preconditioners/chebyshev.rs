//! Chebyshev's iteration on `D⁻¹ A`, where `D` is the diagonal, as a preconditioner and as multigrid's smoother.
//!
//! It uses the polynomials of the fourth kind (Lottes, 2023), which need no estimate of the least eigenvalue. They shrink every
//! component of the error as long as the bound on the greatest is a true one, so that is proved rather than estimated.

use super::diagonal::{check_matrix, check_vectors, inverse_diagonal, largest};
use crate::Result;
use crate::error::ensure;
use crate::ops::sparse::SparseMatrix;
use crate::solver::algebra::{Quantity, Variable, update};
use crate::solver::operator::Operator;
use crate::term::Storage;
use std::fmt;

/// Far more than is of use. It bounds what a solver records.
const HIGHEST_DEGREE: usize = 1000;
/// The products that tighten the bound on the eigenvalues.
const BOUNDING_STEPS: usize = 4;

pub(crate) struct Polynomial {
    pub(super) matrix: SparseMatrix,
    pub(super) inverse_diagonal: Storage,
    /// No eigenvalue of `D⁻¹ A` is larger in magnitude.
    pub(super) bound: f64,
    degree: usize,
}

impl Polynomial {
    /// This waits.
    pub(crate) fn new(a: &SparseMatrix, degree: usize) -> Result<Self> {
        const NAME: &str = "Chebyshev's preconditioner";
        check_matrix(NAME, a)?;
        ensure!(
            degree <= HIGHEST_DEGREE,
            Invalid,
            "{NAME} has a degree of at most {HIGHEST_DEGREE}, not {degree}"
        );
        Self::scaled_by(&inverse_diagonal(NAME, a)?, a, degree)
    }

    /// Like [`new`](Self::new), for a matrix that has been checked. A row whose reciprocal is zero is left alone.
    pub(super) fn scaled_by(
        inverse_diagonal: &Variable,
        a: &SparseMatrix,
        degree: usize,
    ) -> Result<Self> {
        let bound = eigenvalue_bound(a, inverse_diagonal)?;
        let inverse_diagonal = inverse_diagonal.storage().clone();
        Ok(Self { matrix: a.clone(), inverse_diagonal, bound, degree })
    }

    /// Overwrites `x` with an approximate solution of `A x = b`.
    pub(super) fn solve(&self, b: &Variable, x: &Variable) -> Result<()> {
        let change = x.uninit_like()?;
        let first = self.scaled(1, b);
        update(&[change.becomes(&first), x.becomes(first)])?;
        self.iterate(2, b, x, &change)
    }

    /// Like [`solve`](Self::solve), from the guess in `x`, which takes one more product.
    pub(super) fn improve(&self, b: &Variable, x: &Variable) -> Result<()> {
        self.iterate(1, b, x, &x.uninit_like()?)
    }

    /// The part of a step's change that comes from a residual. Steps count from 1.
    fn scaled(&self, step: usize, residual: &Quantity) -> Quantity {
        let k = step as f64;
        residual * &self.inverse_diagonal * ((8.0 * k - 4.0) / ((2.0 * k + 1.0) * self.bound))
    }

    fn iterate(&self, first: usize, b: &Variable, x: &Variable, change: &Variable) -> Result<()> {
        let product = x.uninit_like()?;
        for step in first..=self.degree + 1 {
            self.matrix.apply(x.storage(), product.storage())?;
            let (k, mut next) = (step as f64, self.scaled(step, &(b - &product)));
            if step > 1 {
                next = next + change * ((2.0 * k - 3.0) / (2.0 * k + 1.0));
            }
            update(&[x.becomes(x + &next), change.becomes(next)])?;
        }
        Ok(())
    }
}

/// For any positive `v`, no eigenvalue of `B` is larger than the largest element of `|B| v / v` (Collatz and Wielandt). With a
/// `v` of ones that is Gershgorin's bound, and steps of the power method only lower it.
fn eigenvalue_bound(a: &SparseMatrix, inverse_diagonal: &Variable) -> Result<f64> {
    let (magnitudes, scales) = (Quantity::from(a.values()).abs(), inverse_diagonal.abs());
    // This start makes the bound the same however the unknowns are scaled.
    let (v, mut bound) = (scales.sqrt().stored()?, f64::INFINITY);
    for _ in 0..BOUNDING_STEPS {
        let next = &scales * &a.row_sums((&magnitudes * v.at(a.columns())).into_formula()?)?;
        bound = bound.min(largest(&next.over_or_zero(&v))?).max(1.0);
        v.set(next / bound)?;
    }
    ensure!(bound.is_finite(), Linalg, "the matrix overflows once it is scaled by its diagonal");
    Ok(bound)
}

impl Operator for Polynomial {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        check_vectors(self.matrix.shape()[0], self.matrix.values(), x, y)?;
        self.solve(&x.clone().into(), &y.clone().into())
    }

    fn is_recordable(&self) -> bool {
        true
    }
}

impl fmt::Debug for Polynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Chebyshev").field("rows", &self.matrix.shape()[0]))
            .field("degree", &self.degree)
            .field("eigenvalue_bound", &self.bound)
            .finish()
    }
}
