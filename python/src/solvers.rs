//! The device's side of `cluda.sparse.linalg`.

use crate::array::NdArray;
use crate::call::{Owned, call, choose};
use crate::sparse::Sparse;
use cluda::lazy::{self, End, Functions, LinearMap, Method, VectorFunction};
use cluda::solver::{Outcome, Progress, Report};
use parking_lot::Mutex;
use pyo3::prelude::*;

#[pyclass(frozen, module = "cluda._core")]
pub struct Preconditioner(Owned<lazy::Preconditioner>);

#[pymethods]
impl Preconditioner {
    #[staticmethod]
    fn block_jacobi(py: Python<'_>, a: &Sparse, size: usize) -> PyResult<Self> {
        call(py, || lazy::Preconditioner::block_jacobi(&a.0, size)).map(|own| Self(own.into()))
    }

    #[staticmethod]
    fn chebyshev(py: Python<'_>, a: &Sparse, degree: usize) -> PyResult<Self> {
        call(py, || lazy::Preconditioner::chebyshev(&a.0, degree)).map(|own| Self(own.into()))
    }

    #[staticmethod]
    fn multigrid(py: Python<'_>, a: &Sparse) -> PyResult<Self> {
        call(py, || lazy::Preconditioner::multigrid(&a.0)).map(|own| Self(own.into()))
    }

    fn apply(&self, py: Python<'_>, x: &NdArray) -> PyResult<NdArray> {
        call(py, || self.0.apply(&x.0)).map(NdArray::from)
    }
}

/// An operator or a preconditioner. The functions are the operator's and its conjugate transpose's.
#[derive(FromPyObject)]
enum Map {
    Matrix(Py<Sparse>),
    Preconditioner(Py<Preconditioner>),
    Functions(Py<PyAny>, Py<PyAny>),
}

/// How a solve ended, its steps, its residual, and the report as a sentence.
type Ending = (&'static str, usize, f64, String);

/// The operands and the options of a solve. The callback is called after every step, with its number, its estimate of the
/// residual, and the solution.
#[pyclass(frozen, module = "cluda._core")]
pub struct Solver {
    operator: Map,
    preconditioner: Option<Map>,
    tolerance: f64,
    max_iterations: Option<usize>,
    callback: Option<Py<PyAny>>,
}

#[pymethods]
impl Solver {
    #[new]
    fn new(
        operator: Map,
        preconditioner: Option<Map>,
        tolerance: f64,
        max_iterations: Option<usize>,
        callback: Option<Py<PyAny>>,
    ) -> Self {
        Self { operator, preconditioner, tolerance, max_iterations, callback }
    }

    #[pyo3(signature = (method, b, guess, *, restart = 0, damping = 0.0))]
    fn solve(
        &self,
        py: Python<'_>,
        method: &str,
        b: &NdArray,
        guess: &NdArray,
        restart: usize,
        damping: f64,
    ) -> PyResult<(NdArray, Ending)> {
        let methods = [
            ("cg", Method::ConjugateGradients),
            ("minres", Method::Minres),
            ("bicgstab", Method::BiCgStab),
            ("gmres", Method::Gmres { restart }),
            ("lsmr", Method::Lsmr { damping }),
        ];
        let method = choose("method", method, &methods)?;
        let (x, report) = self.run(py, |solver| solver.solve(method, &b.0, &guess.0))?;
        Ok((x.into(), ending(report)))
    }

    fn eigenpairs(
        &self,
        py: Python<'_>,
        end: &str,
        guess: &NdArray,
        unit: Option<f64>,
    ) -> PyResult<(NdArray, NdArray, Ending)> {
        let end = choose("end", end, &[("smallest", End::Smallest), ("largest", End::Largest)])?;
        let ([values, vectors], report) =
            self.run(py, |solver| solver.eigenpairs(end, &guess.0, unit))?;
        Ok((values.into(), vectors.into(), ending(report)))
    }
}

impl Solver {
    /// Runs a solve, which Ctrl-C or an exception in one of its functions ends.
    fn run<R: Send>(
        &self,
        py: Python<'_>,
        solve: impl FnOnce(&lazy::Solver<'_>) -> cluda::Result<R> + Send,
    ) -> PyResult<R> {
        let raised = Raised::default();
        let watcher = |progress: Progress, solution: &dyn Fn() -> cluda::Result<lazy::Array>| {
            let solution = self.callback.as_ref().map(|_| solution()).transpose()?;
            raised.attach(|py| {
                if let Some((callback, x)) = self.callback.as_ref().zip(solution) {
                    callback
                        .call1(py, (progress.iterations, progress.residual, NdArray::from(x)))?;
                }
                py.check_signals()
            })
        };
        let solver = lazy::Solver {
            operator: self.operator.borrowed(&raised),
            preconditioner: self.preconditioner.as_ref().map(|own| own.borrowed(&raised)),
            tolerance: self.tolerance,
            max_iterations: self.max_iterations,
            check_every: self.callback.as_ref().map(|_| 1),
            watcher: &watcher,
        };
        let result = call(py, || solve(&solver));
        raised.0.lock().take().map_or(result, Err)
    }
}

impl Map {
    fn borrowed<'a>(&'a self, raised: &'a Raised) -> LinearMap<'a> {
        let wrapped = |function: &'a Py<PyAny>| -> VectorFunction<'a> {
            Box::new(move |x| {
                raised.attach(|py| {
                    let result = function.bind(py).call1((NdArray::from(x),))?;
                    Ok(lazy::Array::clone(&result.cast::<NdArray>()?.get().0))
                })
            })
        };
        match self {
            Self::Matrix(matrix) => LinearMap::Matrix(&matrix.get().0),
            Self::Preconditioner(inverse) => LinearMap::Preconditioner(&inverse.get().0),
            Self::Functions(apply, adjoint) => {
                LinearMap::Functions(Functions { apply: wrapped(apply), adjoint: wrapped(adjoint) })
            }
        }
    }
}

/// Keeps an exception while its error passes through the solver.
#[derive(Default)]
struct Raised(Mutex<Option<PyErr>>);

impl Raised {
    fn attach<R>(&self, calls: impl FnOnce(Python<'_>) -> PyResult<R>) -> cluda::Result<R> {
        Python::attach(calls).map_err(|exception| {
            *self.0.lock() = Some(exception);
            cluda::Error::other("a function has raised an exception")
        })
    }
}

fn ending(report: Report) -> Ending {
    let outcome = match report.outcome {
        Outcome::Converged => "converged",
        Outcome::OutOfIterations => "out of iterations",
        Outcome::Stagnated => "stagnated",
        _ => "broke down",
    };
    (outcome, report.iterations, report.residual, report.to_string())
}
