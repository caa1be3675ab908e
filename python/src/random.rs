//! The state of a random generator.

use crate::array::NdArray;
use crate::call::{Owned, call, choose};
use crate::device::Queue;
use crate::dtypes::Dtype;
use cluda::lazy::{self, Distribution};
use pyo3::prelude::*;

#[pyclass(frozen, module = "cluda._core")]
pub struct Generator(pub Owned<lazy::Generator>);

#[pymethods]
impl Generator {
    #[new]
    fn new(queue: &Queue, seed: u64, stream: u64) -> Self {
        Self(lazy::Generator::new(&queue.0, seed, stream).into())
    }

    /// Skips some blocks, and gives how many have then been used.
    fn advance(&self, py: Python<'_>, blocks: u64) -> PyResult<u64> {
        call(py, || Ok(self.0.advance(blocks)))
    }

    fn draw(
        &self,
        py: Python<'_>,
        name: &str,
        dtype: Dtype,
        shape: Vec<usize>,
    ) -> PyResult<NdArray> {
        use Distribution::*;
        let distribution = choose(
            "name",
            name,
            &[("uniform", Uniform), ("normal", Normal), ("exponential", Exponential)],
        )?;
        call(py, || self.0.draw(distribution, dtype.0, &shape)).map(NdArray::from)
    }

    fn integers(
        &self,
        py: Python<'_>,
        ends: [i128; 2],
        dtype: Dtype,
        shape: Vec<usize>,
    ) -> PyResult<NdArray> {
        call(py, || self.0.draw(Distribution::Integers(ends), dtype.0, &shape)).map(NdArray::from)
    }

    fn permutation(&self, py: Python<'_>, length: usize) -> PyResult<NdArray> {
        call(py, || self.0.permutation(length)).map(NdArray::from)
    }
}
