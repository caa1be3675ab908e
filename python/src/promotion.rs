//! NumPy 2's promotion of types, as NEP 50 describes it.

use crate::argument::Argument;
use crate::dtypes::Dtype;
use cluda::lazy::{Family, Number, Type};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The kinds of number. Each can stand for those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
}

pub fn kind_of(ty: Type) -> Kind {
    match ty.family() {
        Family::Bool => Kind::Bool,
        Family::Unsigned => Kind::Unsigned,
        Family::Signed => Kind::Signed,
        Family::Complex => Kind::Complex,
        _ => Kind::Float,
    }
}

/// The narrowest float that NumPy takes to hold all of a type's values, or their parts.
pub fn float_for(ty: Type) -> Type {
    match (kind_of(ty), ty.size()) {
        (Kind::Float | Kind::Complex, _) => ty.real(),
        (_, 1) => Type::F16,
        (_, 2) => Type::F32,
        _ => Type::F64,
    }
}

/// The narrowest type that holds the values of both.
fn promote(a: Type, b: Type) -> Type {
    let (low, high) =
        if (kind_of(a), a.size()) <= (kind_of(b), b.size()) { (a, b) } else { (b, a) };
    match (kind_of(low), kind_of(high)) {
        (Kind::Unsigned, Kind::Signed) if low.size() >= high.size() => match low {
            Type::U8 => Type::I16,
            Type::U16 => Type::I32,
            Type::U32 => Type::I64,
            _ => Type::F64,
        },
        (Kind::Float, Kind::Float) if low != high && low.size() == high.size() => Type::F32,
        (_, kind @ (Kind::Float | Kind::Complex)) if float_for(low).size() > high.real().size() => {
            if kind == Kind::Float {
                float_for(low)
            } else {
                float_for(low).complex()
            }
        }
        _ => high,
    }
}

/// The type of an operation on some operands, of which there is at least one.
pub fn common_type<'a>(arguments: impl Iterator<Item = &'a Argument> + Clone) -> Type {
    let strong = arguments.clone().filter_map(Argument::ty).reduce(promote).unwrap_or(Type::Bool);
    arguments.fold(strong, |ty, argument| match (argument, kind_of(ty)) {
        (Argument::Weak(Number::Integer(_)) | Argument::Huge(_), Kind::Bool) => Type::I64,
        (Argument::Weak(Number::Real(_)), kind) if kind < Kind::Float => Type::F64,
        (Argument::Weak(Number::Complex(..)), kind) if kind < Kind::Float => Type::C64,
        (Argument::Weak(Number::Complex(..)), _) => ty.complex(),
        _ => ty,
    })
}

/// The nearest type that a device has.
pub fn supported(ty: Type, device: &cluda::Device) -> Type {
    match ty {
        Type::F64 if !device.info().fp64 => Type::F32,
        Type::C64 if !device.info().fp64 => Type::C32,
        _ => ty,
    }
}

/// The type that some arrays, types and numbers promote to.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
pub fn result_type(arrays_and_dtypes: Vec<Bound<'_, PyAny>>) -> PyResult<Dtype> {
    let argument = |object: &Bound<'_, PyAny>| {
        // A NumPy array is not uploaded just for its type.
        let dtype = object
            .getattr("dtype")
            .ok()
            .filter(|_| !object.is_instance_of::<crate::array::NdArray>());
        let typed = |like: &Bound<'_, PyAny>| {
            like.extract().map(|Dtype(ty)| Argument::Scalar(Number::Bool(false), ty))
        };
        match dtype.filter(|_| !object.is_instance_of::<pyo3::types::PyType>()) {
            Some(dtype) => typed(&dtype),
            None => Argument::of(object, None)?.map_or_else(|| typed(object), Ok),
        }
    };
    if arrays_and_dtypes.is_empty() {
        return Err(PyValueError::new_err("at least one array or dtype is required"));
    }
    let arguments = arrays_and_dtypes.iter().map(argument).collect::<PyResult<Vec<_>>>()?;
    let ty = common_type(arguments.iter());
    let device = arguments.iter().find_map(Argument::array).map(|array| array.queue().device());
    Ok(Dtype(device.map_or(ty, |device| supported(ty, device))))
}
