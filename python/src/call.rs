//! What every call into cluda needs: the interpreter's lock released, errors as exceptions, and a guard against forks.

use cluda::Error;
use pyo3::exceptions::{PyIndexError, PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pyo3::create_exception!(
    cluda,
    DeviceError,
    PyRuntimeError,
    "No device opens, or one lacks something or has failed."
);
pyo3::create_exception!(
    cluda,
    CompileError,
    PyRuntimeError,
    "The device's compiler has rejected a kernel."
);
pyo3::import_exception!(numpy.linalg, LinAlgError);

const INSTALLING: &str = "For an NVIDIA GPU, install its driver and then `pip install 'cluda[cuda]'`. For another GPU, install \
    its vendor's OpenCL driver. To run on the CPU, install PoCL (`apt install pocl-opencl-icd`), or Intel's driver with \
    `pip install 'cluda[cpu]'`.";

/// Whether this process or an ancestor has loaded a driver.
static HAS_DRIVER: AtomicBool = AtomicBool::new(false);
/// Whether this process was forked from one that had. It then has none of the driver's threads.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub fn note_driver() {
    HAS_DRIVER.store(true, Relaxed);
}

/// To be called in the child after a fork.
#[pyfunction]
pub fn note_fork() {
    IS_FORKED.store(HAS_DRIVER.load(Relaxed), Relaxed);
}

pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// Runs a call that may compile, wait or take the graph's lock, while other Python threads go on.
#[inline]
pub fn call<R: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> cluda::Result<R> + Send,
) -> PyResult<R> {
    if is_forked() {
        return Err(DeviceError::new_err(
            "this process was forked from one that had opened a device, and drivers do not survive a fork: start processes \
             with multiprocessing's \"spawn\" or \"forkserver\" method",
        ));
    }
    py.detach(work).map_err(exception)
}

/// The exception that NumPy would raise, with cluda's message.
pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Config { .. } | Error::Shape { .. } | Error::Invalid { .. } => {
            PyValueError::new_err(message)
        }
        Error::Index { .. } => PyIndexError::new_err(message),
        Error::Linalg { .. } => LinAlgError::new_err(message),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::File { .. } => PyOSError::new_err(message),
        Error::Compile { .. } => CompileError::new_err(message),
        Error::NoDevice { .. } => DeviceError::new_err(format!("{message}\n{INSTALLING}")),
        _ => DeviceError::new_err(message),
    }
}

/// Something of a driver's. A forked process leaks it, since dropping it could wait for threads that are not there.
pub struct Owned<T>(ManuallyDrop<T>);

impl<T> From<T> for Owned<T> {
    fn from(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !is_forked() {
            // SAFETY: the value is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

/// The choice that a name stands for.
pub fn choose<T: Copy>(parameter: &str, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    choices.iter().find(|(own, _)| *own == name).map(|(_, choice)| *choice).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(own, _)| *own));
        PyValueError::new_err(format!("`{parameter}` must be one of {names:?}, not {name:?}"))
    })
}
