//! Copies between arrays and the host's memory.

use crate::array::NdArray;
use crate::call::{Owned, call};
use crate::device::{Device, Event, Queue, wait_for_queue};
use crate::dtypes::Dtype;
use cluda::lazy::{self, Array};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::ptr::NonNull;

/// The bytes of a buffer, which stay where they are while it lasts.
fn bytes_of(buffer: &PyBuffer<u8>) -> PyResult<NonNull<[u8]>> {
    if buffer.len_bytes() == 0 {
        return Ok(NonNull::from(&mut [][..]));
    }
    buffer
        .as_slice_ptr()
        .ok_or_else(|| PyValueError::new_err("the host's bytes must be contiguous"))
}

/// A new array of the elements in some bytes.
#[pyfunction]
pub fn upload(
    py: Python<'_>,
    data: PyBuffer<u8>,
    dtype: Dtype,
    shape: Vec<usize>,
    queue: &Queue,
) -> PyResult<NdArray> {
    // SAFETY: the buffer outlives the call. As with NumPy's own copies, another thread must not write it meanwhile.
    let bytes = unsafe { bytes_of(&data)?.as_ref() };
    call(py, || Array::upload(&queue.0, dtype.0, &shape, bytes)).map(NdArray::from)
}

/// Waits for an array's elements, and copies them to some bytes in row-major order.
#[pyfunction]
pub fn download(py: Python<'_>, array: &NdArray, data: PyBuffer<u8>) -> PyResult<()> {
    if data.readonly() {
        return Err(PyValueError::new_err("the destination is read-only"));
    }
    call(py, || array.0.prepare_download())?;
    wait_for_queue(py, array.0.queue())?;
    // SAFETY: the buffer outlives the call. As with NumPy's own copies, another thread must not use it meanwhile.
    let bytes = unsafe { bytes_of(&data)?.as_mut() };
    call(py, || array.0.download(bytes))
}

/// Page-locked memory, which starts as zeros.
#[pyclass(frozen, subclass, module = "cluda._core")]
pub struct PinnedBytes(Owned<lazy::PinnedBytes>);

#[pymethods]
impl PinnedBytes {
    #[new]
    fn new(py: Python<'_>, device: &Device, size: usize) -> PyResult<Self> {
        call(py, || lazy::PinnedBytes::zeros(&device.0, size)).map(|memory| Self(memory.into()))
    }

    #[getter]
    fn address(&self) -> usize {
        self.0.address()
    }

    fn start_download(&self, py: Python<'_>, array: &NdArray, offset: usize) -> PyResult<Event> {
        call(py, || array.0.start_download(&self.0, offset)).map(|end| Event(end.into()))
    }

    fn start_upload(&self, py: Python<'_>, array: &NdArray, offset: usize) -> PyResult<Event> {
        call(py, || array.0.start_upload(&self.0, offset)).map(|end| Event(end.into()))
    }
}
