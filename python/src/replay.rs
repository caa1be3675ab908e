//! Records a Python function's device work.

use crate::array::NdArray;
use crate::call::{Owned, call};
use crate::random::Generator;
use cluda::lazy;
use parking_lot::Mutex;
use pyo3::prelude::*;

#[pyclass(frozen, module = "cluda._core")]
pub struct Replay(Owned<Mutex<lazy::Replay>>);

#[pymethods]
impl Replay {
    #[new]
    fn new(
        py: Python<'_>,
        step: Py<PyAny>,
        arrays: Vec<Bound<'_, NdArray>>,
        generators: Vec<Bound<'_, Generator>>,
    ) -> PyResult<Self> {
        let arrays = arrays.iter().map(|array| array.get().0.clone()).collect();
        let generators = generators.iter().map(|generator| generator.get().0.clone()).collect();
        let mut raised = None;
        let step = || {
            Python::attach(|py| step.call0(py).map(drop)).map_err(|exception| {
                raised = Some(exception);
                cluda::Error::other("the step has raised an exception")
            })
        };
        let recorded = call(py, || lazy::Replay::record(arrays, generators, step));
        raised.map_or(recorded, Err).map(|replay| Self(Mutex::new(replay).into()))
    }

    fn run(&self, py: Python<'_>, times: usize) -> PyResult<()> {
        call(py, || self.0.lock().run(times))
    }
}
