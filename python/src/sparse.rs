//! The device's side of `cluda.sparse.csr_array`.

use crate::array::NdArray;
use crate::call::{Owned, call};
use crate::device::Queue;
use crate::dtypes::Dtype;
use cluda::lazy::{self, Operand};
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, module = "cluda._core")]
pub struct Sparse(pub Owned<lazy::Sparse>);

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

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, queue: &Queue) -> PyResult<Self> {
        call(py, || lazy::Sparse::load(&queue.0, &path)).map(|matrix| Self(matrix.into()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        call(py, || self.0.save(&path))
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

    fn plus(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        call(py, || self.0.plus(&other.0)).map(|matrix| Self(matrix.into()))
    }

    fn times(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        call(py, || self.0.times(&other.0)).map(|matrix| Self(matrix.into()))
    }

    fn transposed(&self, py: Python<'_>) -> PyResult<Self> {
        call(py, || self.0.transposed()).map(|matrix| Self(matrix.into()))
    }

    fn diagonal(&self, py: Python<'_>) -> PyResult<NdArray> {
        call(py, || self.0.diagonal()).map(NdArray::from)
    }
}
