//! Block Jacobi: a batch of small dense inverses.

use super::diagonal::{check_matrix, check_vectors};
use crate::OutOfRange;
use crate::Result;
use crate::engine::Aggregate;
use crate::error::{ensure, error};
use crate::ops::indices::Placement;
use crate::ops::linalg::systems::inv;
use crate::ops::scatter::Combine;
use crate::ops::sparse::SparseMatrix;
use crate::solver::algebra::{Quantity, Variable};
use crate::solver::operator::Operator;
use crate::solver::workspace::reduce;
use crate::term::{Formula, Storage, Term};
use cluda_kernels::ir::Function::Eq;
use cluda_kernels::ir::Type;
use std::fmt;

pub(crate) struct Blocks {
    /// For each row of the matrix, its row of its block's inverse.
    rows: Storage,
}

impl Blocks {
    /// This waits.
    pub(crate) fn new(a: &SparseMatrix, size: usize) -> Result<Self> {
        let len = check_matrix("block Jacobi", a)?;
        ensure!(size > 0, Invalid, "a block cannot have 0 rows");
        let size = size.min(len.max(1));
        let (queue, ty, count) = (a.values().queue(), a.values().ty(), len.div_ceil(size));
        let (whole, padded) = (|value| Quantity::whole(Type::U64, value), count * size);

        // The rows that fill up the last block are the identity's.
        let [row, column] = [0, 1].map(|axis| {
            Quantity::from(Formula::coordinate(queue, &[padded, size], axis, Type::U64))
        });
        let is_padding =
            whole(len).le(&row) & (row - whole(padded.saturating_sub(size))).eq(column);
        let blocks = is_padding.cast(ty).stored()?;

        let [row, column] =
            [&a.row_of_each()?, a.columns()].map(|own| Quantity::from(own).cast(Type::U64));
        // A column before the block's first wraps round, to a number that is too large.
        let within = column - &row / whole(size) * whole(size);
        let place =
            within.lt(whole(size)).select(row * whole(size) + &within, whole(padded * size));
        Combine::Replace.scatter(
            &blocks.storage().reshaped(&[padded * size])?,
            0,
            (place.into_formula()?, Placement::Replacing),
            Formula::load(a.values()),
            Some(OutOfRange::Skip),
        )?;

        let inverted = inv(blocks.reshaped(&[count, size, size]).into_formula()?)?;
        let is_sound = Formula::load(&inverted.status)
            .compare(Eq, Formula::constant(Term::zero(Type::U32)))?;
        if reduce(Aggregate::Count, is_sound.clone())? as usize != count {
            let first = reduce(Aggregate::ArgMin, is_sound)? as usize * size;
            let rows = first..len.min(first + size);
            return Err(error!(Linalg, "the block of the rows {rows:?} is singular or not finite"));
        }
        Ok(Self { rows: inverted.results[0].reshaped(&[padded, size])?.narrowed(0, 0, len) })
    }
}

impl Operator for Blocks {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        let shape = self.rows.shape();
        check_vectors(shape[0], &self.rows, x, y)?;
        let [row, column] = [0, 1].map(|axis| {
            Quantity::from(Formula::coordinate(self.rows.queue(), shape, axis, Type::U32))
        });
        let size = Quantity::whole(Type::U32, shape[1]);
        // A short block's inverse has zeros in the columns that are past the end.
        let products = Quantity::from(x).at(row / &size * &size + column) * &self.rows;
        Variable::from(y.clone()).set(products.reduced(Aggregate::Sum, 1))
    }

    fn is_recordable(&self) -> bool {
        true
    }
}

impl fmt::Debug for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.rows.shape();
        f.debug_struct("BlockJacobi").field("rows", &shape[0]).field("size", &shape[1]).finish()
    }
}
