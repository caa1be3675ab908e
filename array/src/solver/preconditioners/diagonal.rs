//! The checks that the preconditioners share, and the diagonal that they scale a matrix by.

use crate::engine::Aggregate;
use crate::error::{ensure, error};
use crate::ops::sparse::SparseMatrix;
use crate::ops::types::Operation;
use crate::runtime::check_not_recording;
use crate::solver::algebra::{Quantity, Variable};
use crate::solver::workspace::reduce;
use crate::term::Storage;
use crate::{Result, s};

/// Checks the matrix that a preconditioner is made of, and gives its number of rows.
pub(super) fn check_matrix(name: &str, a: &SparseMatrix) -> Result<usize> {
    let ([rows, columns], ty, class) = (a.shape(), a.values().ty(), Operation::Iterate.class());
    ensure!(class.contains(ty), Unsupported, "{name} needs {class}, not {}", ty.name());
    ensure!(rows == columns, Shape, "{name} needs a square matrix, not {:?}", a.shape());
    check_not_recording("the making of a preconditioner")?;
    Ok(rows)
}

/// Checks the vectors that a preconditioner with these values is applied to.
pub(super) fn check_vectors(len: usize, values: &Storage, x: &Storage, y: &Storage) -> Result<()> {
    Operation::SparseDot.check_into(&[values.ty(), x.ty()], y.ty())?;
    ensure!(
        x.shape() == [len] && y.shape() == [len],
        Shape,
        "a preconditioner of {len} unknowns cannot take the shape {:?} to {:?}",
        x.shape(),
        y.shape()
    );
    Ok(())
}

/// Checks that a square matrix is finite, and gives the reciprocals of its diagonal. This waits.
pub(super) fn inverse_diagonal(name: &str, a: &SparseMatrix) -> Result<Variable> {
    if let Some(entry) = first_not_finite(&a.values().into())? {
        let row = largest(&Quantity::from(&a.row_of_each()?).sliced(s![entry]))?;
        return Err(error!(Linalg, "{name} needs a finite matrix, but row {row} is not"));
    }
    let inverse = Quantity::from(&a.diagonal()?).recip().stored()?;
    match first_not_finite(&inverse)? {
        Some(row) => {
            Err(error!(Linalg, "{name} divides by the diagonal, which is zero in row {row}"))
        }
        None => Ok(inverse),
    }
}

fn first_not_finite(vector: &Quantity) -> Result<Option<usize>> {
    let is_finite = vector.is_finite().into_formula()?;
    if reduce(Aggregate::Count, is_finite.clone())? as usize == is_finite.len() {
        return Ok(None);
    }
    Ok(Some(reduce(Aggregate::ArgMin, is_finite)? as usize))
}

/// Waits for the largest of some real values, or gives zero if there are none.
pub(super) fn largest(values: &Quantity) -> Result<f64> {
    reduce(Aggregate::Max, values.clone().into_formula()?)
}
