//! Element types, as NumPy's `dtype` objects.

use cluda::lazy::{Number, Type};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyComplex;
use pyo3::{IntoPyObjectExt, intern};

const NAMES: [(Type, &str); 15] = [
    (Type::F32, "float32"),
    (Type::F64, "float64"),
    (Type::I64, "int64"),
    (Type::I32, "int32"),
    (Type::Bool, "bool"),
    (Type::C32, "complex64"),
    (Type::C64, "complex128"),
    (Type::I8, "int8"),
    (Type::I16, "int16"),
    (Type::U8, "uint8"),
    (Type::U16, "uint16"),
    (Type::U32, "uint32"),
    (Type::U64, "uint64"),
    (Type::F16, "float16"),
    (Type::Bf16, "bfloat16"),
];

static OBJECTS: [PyOnceLock<Py<PyAny>>; NAMES.len()] = [const { PyOnceLock::new() }; NAMES.len()];

/// A type that Python gives as anything that `numpy.dtype` takes, and gets as a `dtype`.
#[derive(Clone, Copy)]
pub struct Dtype(pub Type);

fn row(ty: Type) -> usize {
    NAMES.iter().position(|(own, _)| *own == ty).expect("Python's arrays hold only numbers")
}

pub fn name_of(ty: Type) -> &'static str {
    NAMES[row(ty)].1
}

fn numpy_dtype<'py>(like: impl IntoPyObject<'py>, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
    static DTYPE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    DTYPE.import(py, "numpy", "dtype")?.call1((like,))
}

impl<'py> IntoPyObject<'py> for Dtype {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let make = || {
            if self.0 == Type::Bf16 {
                // Importing it teaches NumPy the name.
                py.import("ml_dtypes")?;
            }
            numpy_dtype(name_of(self.0), py).map(Bound::unbind)
        };
        Ok(OBJECTS[row(self.0)].get_or_try_init(py, make)?.bind(py).clone())
    }
}

impl<'py> FromPyObject<'_, 'py> for Dtype {
    type Error = PyErr;

    fn extract(like: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = like.py();
        let dtype = numpy_dtype(like, py)?;
        if let Some(row) =
            OBJECTS.iter().position(|known| known.get(py).is_some_and(|known| dtype.is(known)))
        {
            return Ok(Self(NAMES[row].0));
        }
        let name: String = dtype.getattr(intern!(py, "name"))?.extract()?;
        let (ty, _) = NAMES.into_iter().find(|(_, own)| *own == name).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "a device's arrays hold bool, integers, floats or complex numbers, not {dtype}"
            ))
        })?;
        // It is then found by identity the next time.
        Self(ty).into_pyobject(py).map(|_| Self(ty))
    }
}

pub fn python_number(number: Number, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    match number {
        Number::Bool(value) => value.into_bound_py_any(py),
        Number::Integer(value) => value.into_bound_py_any(py),
        Number::Real(value) => value.into_bound_py_any(py),
        Number::Complex(re, im) => Ok(PyComplex::from_doubles(py, re, im).into_any()),
    }
}
