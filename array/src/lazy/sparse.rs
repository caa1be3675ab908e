//! Sparse matrices.

use super::array::{Array, Operand, evaluate};
use super::deferred::exactly;
use crate::Result;
use crate::ops::evaluate::copy;
use crate::ops::sparse::SparseMatrix;
use crate::ops::value::Value;
use crate::term::Formula;
use cluda_kernels::ir::Type;

/// A matrix in compressed sparse row form, which never changes.
pub struct Sparse(pub(super) SparseMatrix);

impl Sparse {
    /// Takes rows, columns and values. This waits.
    pub fn from_triplets(shape: [usize; 2], parts: [Operand<'_>; 3]) -> Result<Self> {
        Array::computed_by(&parts, |parts| SparseMatrix::from_triplets(shape, exactly(parts)?))
            .map(Self)
    }

    /// Takes the rows' offsets, columns and values. This waits.
    pub fn from_offsets(shape: [usize; 2], parts: [Operand<'_>; 3]) -> Result<Self> {
        Array::computed_by(&parts, |parts| SparseMatrix::from_offsets(shape, exactly(parts)?))
            .map(Self)
    }

    /// Loads a Matrix Market file, in the widest precision that the device has. This waits.
    #[cfg(feature = "mtx")]
    pub fn load(queue: &crate::Queue, path: &std::path::Path) -> Result<Self> {
        let real = if queue.device().info().fp64 { Type::F64 } else { Type::F32 };
        crate::interop::mtx::load(queue, path, [real, real.complex()]).map(Self)
    }

    /// Saves floats or complex numbers as a Matrix Market file. This waits.
    #[cfg(feature = "mtx")]
    pub fn save(&self, path: &std::path::Path) -> Result<()> {
        crate::interop::mtx::save(&self.0, path)
    }

    pub fn shape(&self) -> [usize; 2] {
        self.0.shape()
    }

    pub fn ty(&self) -> Type {
        self.0.values().ty()
    }

    /// The number of entries.
    pub fn entries(&self) -> usize {
        self.0.values().len()
    }

    /// Copies of the offsets, the columns and the values. The kernels rely on the first two, so nothing may write the originals.
    pub fn to_parts(&self) -> Result<Vec<Array>> {
        let parts = [self.0.offsets(), self.0.columns(), self.0.values()];
        parts.into_iter().map(|part| copy(part).map(Array::stored)).collect()
    }

    pub fn queue(&self) -> &crate::Queue {
        self.0.values().queue()
    }

    /// The product with a vector or a matrix. That is stored first, since each element is read for every entry that uses it.
    pub fn matmul(&self, dense: &Array) -> Result<Array> {
        evaluate(&[dense])?;
        let multiply = |dense| exactly(dense).and_then(|[dense]| self.0.matmul(dense));
        Array::computed_by(&[dense.into()], multiply).map(Array::stored)
    }

    /// The sum with a matrix of the same type. This waits.
    pub fn plus(&self, other: &Self) -> Result<Self> {
        self.0.plus(Formula::constant(Value::one(self.ty()).into_term()), &other.0).map(Self)
    }

    /// The product with a matrix of the same type. This waits.
    pub fn times(&self, other: &Self) -> Result<Self> {
        self.0.times(&other.0).map(Self)
    }

    /// This waits.
    pub fn transposed(&self) -> Result<Self> {
        self.0.transposed().map(Self)
    }

    pub fn diagonal(&self) -> Result<Array> {
        self.0.diagonal().map(Array::stored)
    }
}
