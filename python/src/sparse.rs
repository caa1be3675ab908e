//! The device's side of `cluda.sparse.csr_array`.

use crate::array::NdArray;
use crate::call::{Owned, call};
use crate::device::Queue;
use crate::dtypes::Dtype;
use cluda::lazy::{self, Operand};
use pyo3::prelude::*;

#[pyclass(frozen, module = "cluda._core")]
pub struct Sparse(Owned<lazy::Sparse>);

type Parts<'py> = [Bound<'py, NdArray>; 3];

fn operands_of<'a>(parts: &'a Parts<'_>) -> [Operand<'a>; 3] {
    parts.each_ref().map(|part| Operand::from(&*part.get().0))
}

#[pymethods]
impl Sparse {
    #[staticmethod]
    fn from_triplets(py: Python<'_>, shape: [usize; 2], parts: Parts<'_>) -> PyResult<Self> {
        let parts = operands_of(&parts);
        call(py, || lazy::Sparse::from_triplets(shape, parts)).map(|matrix| Self(matrix.into()))
    }

    #[staticmethod]
    fn from_offsets(py: Python<'_>, shape: [usize; 2], parts: Parts<'_>) -> PyResult<Self> {
        let parts = operands_of(&parts);
        call(py, || lazy::Sparse::from_offsets(shape, parts)).map(|matrix| Self(matrix.into()))
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn dtype(&self) -> Dtype {
        Dtype(self.0.ty())
    }

    #[getter]
    fn entries(&self) -> usize {
        self.0.entries()
    }

    #[getter]
    fn queue(&self) -> Queue {
        self.0.queue().clone().into()
    }

    fn to_parts(&self, py: Python<'_>) -> PyResult<Vec<NdArray>> {
        Ok(call(py, || self.0.to_parts())?.into_iter().map(NdArray::from).collect())
    }

    fn matmul(&self, py: Python<'_>, dense: &NdArray) -> PyResult<NdArray> {
        call(py, || self.0.matmul(&dense.0)).map(NdArray::from)
    }

    fn transposed(&self, py: Python<'_>) -> PyResult<Self> {
        call(py, || self.0.transposed()).map(|matrix| Self(matrix.into()))
    }

    fn diagonal(&self, py: Python<'_>) -> PyResult<NdArray> {
        call(py, || self.0.diagonal()).map(NdArray::from)
    }
}
