//! What can be an operand: an array or a number.

use crate::array::NdArray;
use crate::device::Queue;
use crate::dtypes::{Dtype, name_of};
use cluda::lazy::{Array, Family, Number, Operand, Type};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyRange, PyTuple, PyType};

#[derive(Clone)]
pub enum Argument {
    Array(Array),
    /// One of NumPy's scalars, which has a type of its own.
    Scalar(Number, Type),
    /// One of Python's numbers, which takes the type of the other operands.
    Weak(Number),
    /// One of Python's integers that is beyond 128 bits, rounded.
    Huge(f64),
}

fn is_sequence(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyRange>()
}

impl Argument {
    /// Gives nothing for an object of an unknown kind. A list or a NumPy array is uploaded, on `queue` if there is one.
    pub fn of(object: &Bound<'_, PyAny>, queue: Option<&cluda::Queue>) -> PyResult<Option<Self>> {
        static SCALAR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        static HOST_ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        if let Ok(array) = object.cast::<NdArray>() {
            return Ok(Some(Self::Array(array.get().0.clone())));
        }
        if object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
            return Self::weak(object);
        }
        let is_host_array = object.is_instance(HOST_ARRAY.import(py, "numpy", "ndarray")?)?;
        if object.is_instance(SCALAR.import(py, "numpy", "generic")?)?
            || (is_host_array && object.getattr(intern!(py, "ndim"))?.extract::<usize>()? == 0)
        {
            let Dtype(ty) = object.getattr(intern!(py, "dtype"))?.extract()?;
            let Some(Self::Weak(number)) = Self::weak(&object.call_method0(intern!(py, "item"))?)?
            else {
                return Ok(None);
            };
            return Ok(Some(Self::Scalar(number, ty)));
        }
        if is_host_array || is_sequence(object) {
            return Self::uploaded(object, None, queue).map(Some);
        }
        Self::weak(object)
    }

    fn uploaded(
        object: &Bound<'_, PyAny>,
        ty: Option<Type>,
        queue: Option<&cluda::Queue>,
    ) -> PyResult<Self> {
        static UPLOAD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let upload = UPLOAD.import(object.py(), "cluda._creation", "upload")?;
        Self::required(
            &upload.call1((object, ty.map(Dtype), queue.cloned().map(Queue::from)))?,
            None,
        )
    }

    /// A value to be written to an array. A sequence's numbers are converted straight to its type, which they must fit.
    pub fn destined_for(to: &Array, object: &Bound<'_, PyAny>) -> PyResult<Self> {
        match is_sequence(object) {
            true => Self::uploaded(object, Some(to.ty()), Some(to.queue())),
            false => Self::required(object, Some(to.queue())),
        }
    }

    fn weak(object: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        Ok(Some(if object.is_instance_of::<PyFloat>() {
            Self::Weak(Number::Real(object.extract()?))
        } else if let Ok(value) = object.cast::<PyBool>() {
            Self::Weak(Number::Bool(value.is_true()))
        } else if object.is_instance_of::<PyInt>() {
            match object.extract::<i64>().map(i128::from).or_else(|_| object.extract()) {
                Ok(value) => Self::Weak(Number::Integer(value)),
                Err(_) => Self::Huge(object.extract()?),
            }
        } else if let Ok(value) = object.cast::<PyComplex>() {
            Self::Weak(Number::Complex(value.real(), value.imag()))
        } else {
            return Ok(None);
        }))
    }

    pub fn required(object: &Bound<'_, PyAny>, queue: Option<&cluda::Queue>) -> PyResult<Self> {
        Self::of(object, queue)?.ok_or_else(|| {
            PyTypeError::new_err(format!(
                "an operand must be an array or a number, not {}",
                object.get_type()
            ))
        })
    }

    /// Several operands. Any that must be uploaded go where the first array is.
    pub fn all(objects: &[Bound<'_, PyAny>]) -> PyResult<Vec<Self>> {
        let first = objects.iter().find_map(|object| object.cast::<NdArray>().ok());
        objects
            .iter()
            .map(|object| Self::required(object, first.map(|first| first.get().0.queue())))
            .collect()
    }

    pub fn array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    /// Its own type, unless it is weak.
    pub fn ty(&self) -> Option<Type> {
        match self {
            Self::Array(array) => Some(array.ty()),
            Self::Scalar(_, ty) => Some(*ty),
            Self::Weak(_) | Self::Huge(_) => None,
        }
    }

    /// Whether it is one of Python's integers, and beyond the range of an integer type.
    pub fn overflows(&self, ty: Type) -> bool {
        let bits = 8 * ty.size();
        let range = match ty.family() {
            Family::Signed => -1i128 << (bits - 1)..1 << (bits - 1),
            Family::Unsigned => 0..1 << bits,
            _ => return false,
        };
        match *self {
            Self::Weak(Number::Integer(value)) => !range.contains(&value),
            Self::Weak(Number::Real(value)) => !range.contains(&(value as i128)),
            Self::Huge(_) => true,
            _ => false,
        }
    }

    /// Its values converted to a type. As in NumPy, one of Python's numbers must fit that.
    pub fn operand(&self, ty: Type) -> PyResult<Operand<'_>> {
        let number = match *self {
            Self::Array(ref array) => return Ok(Operand::Array(array, ty)),
            Self::Scalar(number, _) => return Ok(Operand::Number(number, ty)),
            Self::Weak(number) => number,
            Self::Huge(rounded) => Number::Real(rounded),
        };
        let is_integer = matches!(ty.family(), Family::Signed | Family::Unsigned);
        match number {
            Number::Real(value) if is_integer && value.is_nan() => {
                Err(PyValueError::new_err("cannot convert float NaN to integer"))
            }
            Number::Complex(..) if !matches!(ty.family(), Family::Complex | Family::Bool) => Err(
                PyTypeError::new_err(format!("cannot convert a complex number to {}", name_of(ty))),
            ),
            Number::Integer(value) if self.overflows(ty) => Err(PyOverflowError::new_err(format!(
                "Python integer {value} out of bounds for {}",
                name_of(ty)
            ))),
            Number::Real(value) if self.overflows(ty) => Err(PyOverflowError::new_err(format!(
                "{value:e} is out of bounds for {}",
                name_of(ty)
            ))),
            _ => Ok(Operand::Number(number, ty)),
        }
    }
}
