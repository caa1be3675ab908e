//! `cluda.ndarray`: its attributes, operators and views. `_methods.py` adds the methods that are functions of the package too.
#![expect(unsafe_op_in_unsafe_fn, reason = "PyO3's own code loses its exemption inside a macro")]

use crate::argument::Argument;
use crate::call::{Owned, call, exception};
use crate::device::{Device, Queue, wait_for_queue};
use crate::dtypes::{Dtype, python_number};
use crate::elementwise::{Function, apply, update};
use crate::indexing::{self, Basic};
use cluda::Order;
use cluda::lazy::{Array, Deferred, Family, Operand, Operation};
use pyo3::IntoPyObjectExt;
use pyo3::basic::CompareOp;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyTuple};

/// An array on a device, with NumPy's views and writes. Make one with `asarray`, `zeros` and the like.
#[pyclass(frozen, weakref, name = "ndarray", module = "cluda")]
pub struct NdArray(pub Owned<Array>, Mutability);

/// Whether an operator such as `+=` writes an array, or gives its name a new one.
#[derive(Clone, Copy, PartialEq)]
enum Mutability {
    Array,
    /// A result with no axes. NumPy would give one of its scalars, which never change.
    Scalar,
}

impl From<Array> for NdArray {
    fn from(array: Array) -> Self {
        Self(array.into(), Mutability::Array)
    }
}

type Object<'py> = Bound<'py, PyAny>;

/// Which operand of an operator an array is.
#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

impl NdArray {
    /// An operation's result, which is a scalar if it has no axes.
    pub fn result(array: Array) -> Self {
        let mutability =
            if array.shape().is_empty() { Mutability::Scalar } else { Mutability::Array };
        Self(array.into(), mutability)
    }

    fn unary(&self, py: Python<'_>, operation: Operation) -> PyResult<Self> {
        apply(py, operation, &mut [Argument::Array(self.0.clone())])
    }

    fn binary<'py>(
        &self,
        operation: Operation,
        side: Side,
        other: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let py = other.py();
        let Some(other) = Argument::of(other, Some(self.0.queue()))? else {
            return Ok(py.NotImplemented().into_bound(py));
        };
        let own = Argument::Array(self.0.clone());
        let mut arguments = match side {
            Side::Left => [own, other],
            Side::Right => [other, own],
        };
        apply(py, operation, &mut arguments)?.into_bound_py_any(py)
    }

    /// Waits for the only element, and gives it as one of Python's numbers.
    fn number<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        if self.0.size() != 1 {
            let shape = self.0.shape();
            return Err(PyTypeError::new_err(format!(
                "only an array of one element is a number, not one of the shape {shape:?}"
            )));
        }
        call(py, || self.0.prepare_download())?;
        wait_for_queue(py, self.0.queue())?;
        python_number(call(py, || self.0.item())?, py)
    }
}

fn viewed(view: cluda::Result<Array>) -> PyResult<NdArray> {
    view.map(NdArray::from).map_err(exception)
}

/// Defines the methods, along with both forms of each of some operators.
macro_rules! methods {
    ($($operation:ident: $left:ident $right:ident;)* { $($others:tt)* }) => {
        #[pymethods]
        impl NdArray {
            $($others)*
            $(
                fn $left<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
                    self.binary(Operation::$operation, Side::Left, other)
                }

                fn $right<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
                    self.binary(Operation::$operation, Side::Right, other)
                }
            )*
        }
    };
}

methods! {
    Add: __add__ __radd__;
    Sub: __sub__ __rsub__;
    Mul: __mul__ __rmul__;
    Div: __truediv__ __rtruediv__;
    FloorDiv: __floordiv__ __rfloordiv__;
    Modulo: __mod__ __rmod__;
    And: __and__ __rand__;
    Or: __or__ __ror__;
    Xor: __xor__ __rxor__;
    Shl: __lshift__ __rlshift__;
    Shr: __rshift__ __rrshift__;
    {
        /// The length of each axis.
        #[getter]
        fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
            PyTuple::new(py, self.0.shape())
        }

        /// The step along each axis, in bytes.
        #[getter]
        fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
            PyTuple::new(py, self.0.strides().iter().map(|stride| stride * self.0.ty().size() as isize))
        }

        /// The number of axes.
        #[getter]
        fn ndim(&self) -> usize {
            self.0.shape().len()
        }

        /// The number of elements.
        #[getter]
        fn size(&self) -> usize {
            self.0.size()
        }

        /// The type of the elements, as NumPy's `dtype`.
        #[getter]
        fn dtype(&self) -> Dtype {
            Dtype(self.0.ty())
        }

        /// The device that it is on.
        #[getter]
        fn device(&self) -> Device {
            self.0.queue().device().clone().into()
        }

        /// The queue that its operations run on.
        #[getter]
        fn queue(&self) -> Queue {
            self.0.queue().clone().into()
        }

        /// A view whose operations run on another queue of the same device.
        fn with_queue(&self, queue: &Queue) -> PyResult<Self> {
            viewed(self.0.on(&queue.0))
        }

        fn __len__(&self) -> PyResult<usize> {
            self.0.shape().first().copied().ok_or_else(|| PyTypeError::new_err("len() of unsized object"))
        }

        fn __bool__(&self, py: Python<'_>) -> PyResult<bool> {
            if self.0.size() != 1 {
                let size = self.0.size();
                return Err(PyValueError::new_err(format!(
                    "the truth value of an array of {size} elements is ambiguous: use `any()` or `all()`"
                )));
            }
            self.number(py)?.is_truthy()
        }

        fn __int__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
            py.get_type::<PyInt>().call1((self.number(py)?,))
        }

        fn __float__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
            py.get_type::<PyFloat>().call1((self.number(py)?,))
        }

        fn __complex__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
            py.get_type::<PyComplex>().call1((self.number(py)?,))
        }

        fn __index__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
            if !self.0.shape().is_empty() || !matches!(self.0.ty().family(), Family::Signed | Family::Unsigned) {
                return Err(PyTypeError::new_err("only an integer array with no axes is an index"));
            }
            self.number(py)
        }

        fn __getitem__<'py>(this: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<Object<'py>> {
            let py = this.py();
            let array = match indexing::basic(&this.get().0, key)? {
                None => return py.import("cluda._indexing")?.call_method1("get", (this, key)),
                Some(Basic { view, is_element: true }) => Self::result(call(py, || Array::defer(Deferred::Copy, &[(&view).into()]))?),
                Some(Basic { view, .. }) => view.into(),
            };
            array.into_bound_py_any(py)
        }

        fn __setitem__(this: &Bound<'_, Self>, key: &Object<'_>, value: &Object<'_>) -> PyResult<()> {
            match indexing::basic(&this.get().0, key)? {
                None => this.py().import("cluda._indexing")?.call_method1("put", (this, key, value)).map(drop),
                Some(Basic { view, .. }) => indexing::assign(&view, value),
            }
        }

        fn __neg__(&self, py: Python<'_>) -> PyResult<Self> {
            self.unary(py, Operation::Neg)
        }

        fn __pos__(&self, py: Python<'_>) -> PyResult<Self> {
            self._converted(py, self.dtype())
        }

        fn __abs__(&self, py: Python<'_>) -> PyResult<Self> {
            self.unary(py, Operation::Abs)
        }

        fn __invert__(&self, py: Python<'_>) -> PyResult<Self> {
            self.unary(py, Operation::Not)
        }

        fn __pow__<'py>(&self, other: &Object<'py>, modulus: Option<Object<'py>>) -> PyResult<Object<'py>> {
            match modulus {
                None => self.binary(Operation::Pow, Side::Left, other),
                Some(_) => Err(PyTypeError::new_err("`pow` of arrays takes no modulus")),
            }
        }

        fn __rpow__<'py>(&self, other: &Object<'py>, _modulus: Option<Object<'py>>) -> PyResult<Object<'py>> {
            self.binary(Operation::Pow, Side::Right, other)
        }

        fn __richcmp__<'py>(&self, other: &Object<'py>, comparison: CompareOp) -> PyResult<Object<'py>> {
            let operation = match comparison {
                CompareOp::Eq => Operation::Eq,
                CompareOp::Ne => Operation::Ne,
                CompareOp::Lt => Operation::Lt,
                CompareOp::Le => Operation::Le,
                CompareOp::Gt => Operation::Gt,
                CompareOp::Ge => Operation::Ge,
            };
            self.binary(operation, Side::Left, other)
        }

        /// An operator such as `+=`, for which `_methods.py` asks whether this is a scalar.
        fn _update(&self, function: &Function, other: &Object<'_>) -> PyResult<()> {
            update(other.py(), &self.0, function.0, Argument::required(other, Some(self.0.queue()))?)
        }

        fn _is_scalar(&self) -> bool {
            self.1 == Mutability::Scalar
        }

        /// The same view, as a scalar if it has no axes.
        fn _as_result(&self) -> Self {
            Self::result(self.0.clone())
        }

        /// A copy in row-major order, of some type.
        fn _converted(&self, py: Python<'_>, dtype: Dtype) -> PyResult<Self> {
            call(py, || Array::defer(Deferred::Copy, &[Operand::Array(&self.0, dtype.0)])).map(|copy| Self(copy.into(), self.1))
        }

        /// A copy on a queue of any device.
        fn _moved(&self, py: Python<'_>, queue: &Queue) -> PyResult<Self> {
            call(py, || self.0.to_device(&queue.0)).map(Self::from)
        }

        fn _number<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
            self.number(py)
        }

        /// Whether it is contiguous in row-major order, whether in column-major order, and whether it may be written.
        fn _flags(&self) -> (bool, bool, bool) {
            (self.0.is_contiguous(Order::C), self.0.is_contiguous(Order::F), self.0.is_writable())
        }

        fn _is_pending(&self) -> bool {
            self.0.is_pending()
        }

        fn _may_share_memory(&self, other: &Self) -> bool {
            self.0.may_share_memory(&other.0)
        }

        fn _permuted(&self, axes: Vec<usize>) -> PyResult<Self> {
            viewed(self.0.permuted(&axes))
        }

        fn _diagonal(&self, above: isize) -> PyResult<Self> {
            viewed(self.0.diagonal(above))
        }

        fn _broadcast(&self, shape: Vec<usize>) -> PyResult<Self> {
            viewed(self.0.broadcast(&shape))
        }

        fn _windows(&self, sizes: Vec<usize>) -> PyResult<Self> {
            viewed(self.0.windows(&sizes))
        }

        fn _reshaped(&self, shape: Vec<usize>) -> PyResult<Option<Self>> {
            Ok(self.0.reshaped(&shape).map_err(exception)?.map(Self::from))
        }

        fn _reinterpreted(&self, dtype: Dtype) -> PyResult<Self> {
            viewed(self.0.reinterpreted(dtype.0))
        }

        fn _read_only(&self) -> Self {
            self.0.read_only().into()
        }

        /// The least and the greatest of some integers, or any bounds on them that are within `least` and `most`. It waits
        /// only if none such are known.
        fn _bounds(&self, py: Python<'_>, least: i128, most: i128) -> PyResult<[i128; 2]> {
            let known = self.0.known_bounds();
            if least <= known[0] && known[1] <= most {
                return Ok(known);
            }
            call(py, || cluda::lazy::evaluate(&[&self.0]))?;
            wait_for_queue(py, self.0.queue())?;
            call(py, || self.0.extremes())
        }

        fn _assume_bounds(&self, least: i128, most: i128) {
            self.0.assume_bounds([least, most]);
        }
    }
}
