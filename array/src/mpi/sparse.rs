//! Sparse matrices whose rows are split among the ranks.

use super::World;
use super::split_matrix::SplitMatrix;
use crate::ops::evaluate::in_memory;
use crate::runtime::Call;
use crate::solver::LinearOperator;
use crate::solver::operator::BuiltIn;
use crate::term::Storage;
use crate::{Array, ArrayView, ArrayViewMut, Csr, Expr, Number, Result};
use std::fmt;
use std::ops::Range;

/// A sparse matrix of which each rank holds some rows, in order of rank. A vector that it multiplies is split as its
/// [`columns`](Self::columns) are, and the product as its [`rows`](Self::rows) are.
///
/// In a product, a rank exchanges only the elements that its neighbours need, through the host. It multiplies the entries in its
/// own columns while those travel.
pub struct DistributedCsr<'w, T: Number> {
    matrix: SplitMatrix<'w>,
    /// It shares its memory with the matrix.
    own_block: Csr<T>,
}

impl<'w, T: Number> DistributedCsr<'w, T> {
    /// Collective: copies this rank's rows, which have all the columns of the whole matrix. A rank may have any number of rows,
    /// or none. This **waits**.
    ///
    /// # Errors
    /// If the ranks' types or numbers of columns differ, or they have 2^32 rows or more in all.
    #[track_caller]
    pub fn new(world: &'w World, rows: &Csr<T>) -> Result<Self> {
        let _call = Call::enter();
        let matrix = SplitMatrix::new(world, &rows.matrix)?;
        Ok(Self { own_block: Csr::new(matrix.own.clone()), matrix })
    }

    /// The whole matrix's numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.matrix.rows.len(), self.matrix.columns.len()]
    }

    /// Which rows this rank holds.
    pub fn rows(&self) -> Range<usize> {
        self.matrix.rows.range(self.matrix.world.rank)
    }

    /// Which elements this rank holds of a vector that is multiplied. They are its rows if the matrix is square, and otherwise an
    /// even share.
    pub fn columns(&self) -> Range<usize> {
        self.matrix.columns.range(self.matrix.world.rank)
    }

    /// The entries in this rank's rows and columns. Its diagonal, or a preconditioner that is made of it, needs no messages.
    pub fn own_block(&self) -> &Csr<T> {
        &self.own_block
    }

    /// Collective: this rank's part of the product with a vector.
    ///
    /// # Errors
    /// If any rank's part has another length than its [`columns`](Self::columns), or another device.
    #[track_caller]
    pub fn dot<'a>(&self, part: impl Into<Expr<'a, T>>) -> Result<Array<T>> {
        let _call = Call::enter();
        let operands = part
            .into()
            .into_formula()
            .and_then(in_memory)
            .and_then(|x| Ok((Storage::uninit(x.queue(), x.ty(), &[self.rows().len()])?, x)));
        self.multiply(operands.as_ref().map(|(y, x)| (x, y)).map_err(Clone::clone))?;
        Ok(Array::new(operands?.0))
    }

    fn multiply(&self, vectors: Result<(&Storage, &Storage)>) -> Result<()> {
        self.matrix.world.together("DistributedCsr::dot", self.matrix.multiply(vectors))
    }
}

impl<T: Number> LinearOperator<T> for DistributedCsr<'_, T> {
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        self.multiply(Ok((&x.storage, &y.storage)))
    }

    fn as_built_in(&self) -> Option<BuiltIn<'_>> {
        Some(BuiltIn(&self.matrix))
    }
}

impl<T: Number> fmt::Debug for DistributedCsr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("DistributedCsr").field("shape", &self.shape()))
            .field("rows", &self.rows())
            .finish_non_exhaustive()
    }
}
