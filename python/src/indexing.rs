//! NumPy's basic indexing, which gives views. `_indexing.py` has the rest.

use crate::argument::Argument;
use crate::call::{call, exception};
use cluda::lazy::{Array, Deferred, Operand};
use cluda::{NewAxis, Slice};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PySlice, PyTuple};

/// The result of indexing by integers, slices, `None` and `...`.
pub struct Basic {
    pub view: Array,
    /// Whether integers name one element. NumPy then gives its value, which later writes do not change.
    pub is_element: bool,
}

/// Gives nothing if the key has anything else.
pub fn basic(array: &Array, key: &Bound<'_, PyAny>) -> PyResult<Option<Basic>> {
    let items =
        key.cast::<PyTuple>().map_or_else(|_| vec![key.clone()], |tuple| tuple.iter().collect());
    let ellipsis = key.py().Ellipsis();
    let names_axis = |item: &Bound<'_, PyAny>| {
        item.is_exact_instance_of::<PyInt>() || item.is_instance_of::<PySlice>()
    };
    if !items.iter().all(|item| names_axis(item) || item.is_none() || item.is(&ellipsis)) {
        return Ok(None);
    }
    let (shape, named) = (array.shape(), items.iter().filter(|item| names_axis(item)).count());
    if named > shape.len() {
        return Err(PyIndexError::new_err(format!(
            "too many indices: {named} for the shape {shape:?}"
        )));
    }
    let ellipses = items.iter().filter(|item| item.is(&ellipsis)).count();
    if ellipses > 1 {
        return Err(PyIndexError::new_err("an index can only have a single ellipsis ('...')"));
    }

    let (mut slices, mut axis) = (Vec::with_capacity(shape.len() + items.len()), 0);
    for item in &items {
        if item.is_none() {
            slices.push(Slice::from(NewAxis));
        } else if item.is(&ellipsis) {
            slices.extend(std::iter::repeat_n(Slice::from(..), shape.len() - named));
            axis += shape.len() - named;
        } else {
            slices.push(match item.cast::<PySlice>() {
                Ok(slice) => range(slice, shape[axis])?,
                Err(_) => item
                    .extract::<isize>()
                    .map_err(|_| PyIndexError::new_err(format!("index {item} is out of range")))?
                    .into(),
            });
            axis += 1;
        }
    }
    let view = array.sliced(&slices).map_err(exception)?;
    Ok(Some(Basic { is_element: view.shape().is_empty() && ellipses == 0, view }))
}

/// A slice as cluda writes it: from its lowest index, whatever the step.
fn range(slice: &Bound<'_, PySlice>, len: usize) -> PyResult<Slice> {
    let indices = slice.indices(len as isize)?;
    let Some(steps) = indices.slicelength.checked_sub(1) else { return Ok(Slice::from(0..0)) };
    let (first, last) = (indices.start, indices.start + steps as isize * indices.step);
    Ok(Slice::from(first.min(last)..first.max(last) + 1).step(indices.step))
}

pub fn assign(to: &Array, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let mut argument = Argument::destined_for(to, value)?;
    // The value may have more axes than its destination, if those have one point each.
    if let Argument::Array(array) = &mut argument
        && let Some(extra @ 1..) = array.shape().len().checked_sub(to.shape().len())
        && array.shape()[..extra].iter().all(|&extent| extent == 1)
    {
        *array = array.sliced(&vec![Slice::from(0); extra]).map_err(exception)?;
    }
    let operands: [Operand<'_>; 1] = [argument.operand(to.ty())?];
    call(value.py(), || to.assign(Deferred::Copy, &operands))
}
