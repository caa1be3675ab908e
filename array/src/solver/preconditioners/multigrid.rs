//! The levels of smoothed-aggregation multigrid, and its cycle.
//!
//! Each level's matrix is `Pᴴ A P`, for the finer level's `A` and its [prolongation](super::prolongation) `P`. A cycle smooths,
//! corrects from the coarser level, and smooths again by the same polynomial, which keeps it symmetric.

use super::chebyshev::Polynomial;
use super::diagonal::{check_matrix, check_vectors, inverse_diagonal};
use super::prolongation::prolongation;
use crate::engine::Aggregate::Sum;
use crate::engine::dense::epsilon;
use crate::ops::linalg::check;
use crate::ops::linalg::spectra::pinv;
use crate::ops::sparse::SparseMatrix;
use crate::solver::algebra::{Quantity, Variable};
use crate::solver::operator::Operator;
use crate::term::Storage;
use crate::{NewAxis, Result, s};
use std::fmt;

/// The degree of the smoother, which takes one more product than this after a correction.
const SMOOTHER_DEGREE: usize = 1;
/// A coarse level with at most this many unknowns is inverted.
const MOST_INVERTED: usize = 64;
/// A level is visited twice if its finer neighbour has this many times its entries. That costs little, and keeps the levels'
/// errors from adding up.
const TWICE_IF_SMALLER_BY: usize = 4;

/// A level, with all those that are coarser.
pub(crate) struct Hierarchy {
    smoother: Polynomial,
    /// There is none if no unknown is coupled to another.
    correction: Option<Correction>,
}

struct Correction {
    prolongation: SparseMatrix,
    restriction: SparseMatrix,
    coarser: Coarser,
}

enum Coarser {
    /// A dense pseudo-inverse, since the matrix may be singular.
    Inverse(Storage),
    Level(Box<Hierarchy>),
}

impl Hierarchy {
    /// This waits.
    pub(crate) fn new(a: &SparseMatrix) -> Result<Self> {
        check_matrix("multigrid", a)?;
        Self::scaled_by(&inverse_diagonal("multigrid", a)?, a)
    }

    fn scaled_by(inverse_diagonal: &Variable, a: &SparseMatrix) -> Result<Self> {
        let smoother = Polynomial::scaled_by(inverse_diagonal, a, SMOOTHER_DEGREE)?;
        let Some(prolongation) = prolongation(&smoother)? else {
            return Ok(Self { smoother, correction: None });
        };
        let restriction = prolongation.conjugate_transposed()?;
        let coarse = restriction.times(&a.times(&prolongation)?)?;

        // An aggregate that is a whole component of a singular matrix has only rounding errors on the diagonal.
        let (noise, diagonal) = (noise_share(a), Quantity::from(&coarse.diagonal()?));
        let magnitudes = Quantity::from(&a.diagonal()?).abs().at(restriction.columns());
        let terms = Quantity::from(restriction.values()).abs_squared() * magnitudes;
        let least = Quantity::from(&restriction.row_sums(terms.into_formula()?)?) * noise;
        let inverse_diagonal = diagonal.abs().gt(least).select(diagonal.recip(), 0.0).stored()?;

        let coarser = if coarse.shape()[0] <= MOST_INVERTED {
            Coarser::Inverse(pseudo_inverse(&coarse, &inverse_diagonal)?)
        } else {
            Coarser::Level(Box::new(Self::scaled_by(&inverse_diagonal, &coarse)?))
        };
        Ok(Self { smoother, correction: Some(Correction { prolongation, restriction, coarser }) })
    }

    fn entries(&self) -> usize {
        self.smoother.matrix.values().len()
    }

    /// Overwrites `x` with an approximate solution of `A x = b`.
    fn cycle(&self, b: &Variable, x: &Variable) -> Result<()> {
        self.smoother.solve(b, x)?;
        self.correct_and_smooth(b, x)
    }

    fn correct_and_smooth(&self, b: &Variable, x: &Variable) -> Result<()> {
        if let Some(Correction { prolongation, restriction, coarser }) = &self.correction {
            let fine = x.uninit_like()?;
            self.smoother.matrix.apply(x.storage(), fine.storage())?;
            fine.set(b - &fine)?;
            let coarse_b = Variable::from(restriction.dot(Quantity::from(&fine).into_formula()?)?);
            let coarse_x = coarse_b.uninit_like()?;
            match coarser {
                Coarser::Inverse(inverse) => coarse_x.set((&coarse_b * inverse).reduced(Sum, 1))?,
                Coarser::Level(level) => {
                    level.cycle(&coarse_b, &coarse_x)?;
                    if level.entries() * TWICE_IF_SMALLER_BY <= self.entries() {
                        level.smoother.improve(&coarse_b, &coarse_x)?;
                        level.correct_and_smooth(&coarse_b, &coarse_x)?;
                    }
                }
            }
            prolongation.apply(coarse_x.storage(), fine.storage())?;
            x.set(x + &fine)?;
        }
        self.smoother.improve(b, x)
    }
}

/// The share of a coarse matrix's scale under which a value may be only the rounding errors of its products.
fn noise_share(a: &SparseMatrix) -> f64 {
    epsilon(a.values().ty()).powf(0.75)
}

/// The matrix is scaled to a diagonal of ones first, so that a badly scaled one does not seem singular.
fn pseudo_inverse(a: &SparseMatrix, inverse_diagonal: &Variable) -> Result<Storage> {
    let roots = inverse_diagonal.abs().sqrt();
    let scales = roots.sliced(s![.., NewAxis]) * &roots;
    let scaled = (&scales * &a.to_dense()?).stored()?;
    let inverted = pinv(Quantity::from(&scaled).into_formula()?, Some(noise_share(a)))?;
    check(&inverted.status, Some("Multigrid::new"))?;
    Ok((scales * &inverted.results[0]).stored()?.storage().clone())
}

impl Operator for Hierarchy {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        let matrix = &self.smoother.matrix;
        check_vectors(matrix.shape()[0], matrix.values(), x, y)?;
        self.cycle(&x.clone().into(), &y.clone().into())
    }

    fn is_recordable(&self) -> bool {
        true
    }
}

/// Prints the rows and the entries of each level.
impl fmt::Debug for Hierarchy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut rows, mut entries, mut next) = (Vec::new(), Vec::new(), Some(self));
        while let Some(level) = next.take() {
            rows.push(level.smoother.matrix.shape()[0]);
            entries.push(level.entries());
            match level.correction.as_ref().map(|correction| &correction.coarser) {
                Some(Coarser::Level(coarser)) => next = Some(coarser),
                Some(Coarser::Inverse(inverse)) => {
                    rows.push(inverse.shape()[0]);
                    entries.push(inverse.len());
                }
                None => {}
            }
        }
        f.debug_struct("Multigrid").field("rows", &rows).field("entries", &entries).finish()
    }
}
