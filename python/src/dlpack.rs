//! DLPack's capsules, and CUDA's plain pointers.

use crate::array::NdArray;
use crate::call::{call, exception, is_forked};
use crate::device::{Queue, wait_for_queue};
use crate::dtypes::Dtype;
use cluda::DlPack;
use cluda::lazy::{Array, Consumer};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

/// One of the two forms of a tensor.
struct Form {
    /// The name of its capsule, and that once a consumer has taken the tensor.
    name: &'static CStr,
    used_name: &'static CStr,
    take: unsafe fn(*mut c_void) -> cluda::Result<DlPack>,
}

const VERSIONED: Form = Form {
    name: c"dltensor_versioned",
    used_name: c"used_dltensor_versioned",
    take: DlPack::from_raw,
};
const UNVERSIONED: Form =
    Form { name: c"dltensor", used_name: c"used_dltensor", take: DlPack::from_raw_unversioned };

/// Takes the tensor out of a capsule, unless that has been done.
///
/// # Safety
/// The pointer is a capsule's, and this thread holds the interpreter's lock.
unsafe fn take(capsule: *mut ffi::PyObject) -> Option<cluda::Result<DlPack>> {
    // SAFETY: by DLPack's protocol, a capsule of such a name owns a tensor of that form until it is renamed.
    unsafe {
        let form = [VERSIONED, UNVERSIONED]
            .into_iter()
            .find(|form| ffi::PyCapsule_IsValid(capsule, form.name.as_ptr()) != 0)?;
        let tensor = ffi::PyCapsule_GetPointer(capsule, form.name.as_ptr());
        ffi::PyCapsule_SetName(capsule, form.used_name.as_ptr());
        Some((form.take)(tensor))
    }
}

unsafe extern "C" fn delete_unused(capsule: *mut ffi::PyObject) {
    if !is_forked() {
        // SAFETY: Python calls this with the capsule that it is destroying.
        drop(unsafe { take(capsule) });
    }
}

/// A capsule over an array's memory. `stream` is the consumer's `CUstream`. With none, this waits.
#[pyfunction]
#[pyo3(signature = (array, *, stream, is_versioned))]
pub fn to_capsule<'py>(
    py: Python<'py>,
    array: &NdArray,
    stream: Option<usize>,
    is_versioned: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    let consumer = stream.map_or(Consumer::Any, |stream| {
        Consumer::CudaStream(ptr::with_exposed_provenance_mut(stream))
    });
    if stream.is_none() {
        call(py, || cluda::lazy::evaluate(&[&array.0]))?;
        wait_for_queue(py, array.0.queue())?;
    }
    // SAFETY: by DLPack's protocol, the stream is the consumer's own.
    let tensor = call(py, move || unsafe { array.0.to_dlpack(consumer) })?;
    let (pointer, form) = match is_versioned {
        true => (tensor.into_raw(), VERSIONED),
        false => (
            tensor
                .into_raw_unversioned()
                .map_err(|cause| PyBufferError::new_err(cause.to_string()))?,
            UNVERSIONED,
        ),
    };
    let pointer = NonNull::new(pointer).expect("a tensor is boxed");
    // SAFETY: the capsule owns the tensor until a consumer renames it.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, pointer, form.name, Some(delete_unused))
    }
}

/// An array over the memory of a capsule's tensor, whose producer was given this queue's stream.
#[pyfunction]
pub fn from_capsule(capsule: &Bound<'_, PyCapsule>, queue: &Queue) -> PyResult<NdArray> {
    // SAFETY: it is a capsule.
    let tensor = unsafe { take(capsule.as_ptr()) }
        .ok_or_else(|| {
            PyBufferError::new_err("the capsule has no DLPack tensor, or has been used")
        })?
        .map_err(exception)?;
    let imported = call(capsule.py(), || Ok(Array::from_dlpack(&queue.0, tensor)))?;
    imported.map(NdArray::from).map_err(|cause| PyBufferError::new_err(cause.to_string()))
}

#[pyfunction]
pub fn cuda_pointer(py: Python<'_>, array: &NdArray) -> PyResult<u64> {
    call(py, || array.0.cuda_pointer())
}

/// An array over the memory that an object's `__cuda_array_interface__` describes. Strides are in elements, and `stream` is
/// the one that the object's work is on.
#[pyfunction]
pub fn from_cuda_pointer(
    py: Python<'_>,
    owner: Py<PyAny>,
    address: u64,
    dtype: Dtype,
    layout: (Vec<usize>, Vec<isize>),
    stream: Option<usize>,
    queue: &Queue,
) -> PyResult<NdArray> {
    // SAFETY: by that interface's protocol, the object keeps the memory and the stream alive.
    let import = || unsafe {
        if let Some(stream) = stream {
            cluda::Queue::adopt_cuda_on(
                queue.0.device(),
                ptr::with_exposed_provenance_mut(stream),
            )?
            .finish()?;
        }
        Array::from_cuda_pointer(&queue.0, address, dtype.0, (&layout.0, &layout.1), owner)
    };
    call(py, import).map(NdArray::from)
}
