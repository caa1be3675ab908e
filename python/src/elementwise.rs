//! Elementwise operations, with NumPy's choice of the type that each computes in.

use crate::argument::Argument;
use crate::array::NdArray;
use crate::call::{call, exception};
use crate::device::default_queue;
use crate::dtypes::name_of;
use crate::promotion::{Kind, common_type, float_for, kind_of, supported};
use cluda::lazy::Operation::{self, *};
use cluda::lazy::{Array, Deferred, Number, Operand, Type};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

/// One of cluda's elementwise operations, by the name that its errors have.
#[pyclass(frozen, module = "cluda._core")]
pub struct Function(pub Operation);

#[pymethods]
impl Function {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        // The table has two operations called `-`.
        let operation = if name == "negative" { Some(Neg) } else { Operation::named(name) };
        operation
            .map(Self)
            .ok_or_else(|| PyValueError::new_err(format!("there is no operation {name:?}")))
    }

    #[pyo3(signature = (*operands))]
    fn __call__(&self, py: Python<'_>, operands: Vec<Bound<'_, PyAny>>) -> PyResult<NdArray> {
        apply(py, self.0, &mut Argument::all(&operands)?)
    }
}

/// An operation as it is to be computed.
struct Plan {
    /// None if it gives its operand unchanged.
    operation: Option<Operation>,
    /// The type of each operand that it takes.
    types: Vec<Type>,
}

impl Plan {
    fn deferred(&self) -> Deferred {
        self.operation.map_or(Deferred::Copy, Deferred::Elementwise)
    }

    fn operands<'a>(&self, arguments: &'a [Argument]) -> PyResult<Vec<Operand<'a>>> {
        arguments.iter().zip(&self.types).map(|(argument, &ty)| argument.operand(ty)).collect()
    }
}

fn is_comparison(operation: Operation) -> bool {
    matches!(operation, Eq | Ne | Lt | Le | Gt | Ge)
}

fn plan(
    operation: Operation,
    arguments: &mut [Argument],
    device: &cluda::Device,
) -> PyResult<Plan> {
    // A condition, an exponent of two and a Bessel function's order take no part in promotion.
    let fixed = |number| match (operation, number) {
        (IfElse, 0) => Some(Type::Bool),
        (Ldexp | BesselJ | BesselY, 1) => Some(Type::I32),
        _ => None,
    };
    let promoted = arguments.iter().enumerate().filter(|(number, _)| fixed(*number).is_none());
    let promoted = promoted.map(|(_, argument)| argument);
    let common = common_type(promoted.clone());
    let is_exact = kind_of(common) < Kind::Float;
    let (operation, ty) = match (operation, common) {
        (Add, Type::Bool) => (Some(Or), common),
        (Mul, Type::Bool) => (Some(And), common),
        (Sub | Neg, Type::Bool) => {
            return Err(PyTypeError::new_err("`-` does not take bool: use `^` or `~`"));
        }
        (Abs, Type::Bool) => (None, common),
        (Floor | Ceil | Trunc | RoundTiesEven, _) if is_exact => (None, common),
        (Div, _) if is_exact => (Some(Div), Type::F64),
        (IsNan | IsInfinite | IsFinite, _) if is_exact => (Some(operation), Type::F32),
        (IfElse, _) => (Some(IfElse), common),
        _ if operation.accepts(common) || !is_exact => (Some(operation), common),
        (_, Type::Bool) if operation.accepts(Type::I8) => (Some(operation), Type::I8),
        // Each integer becomes a float on its own, so `int8` with `uint8` does not go through `int16`.
        _ => {
            let floats = promoted.map(|argument| float_for(argument.ty().unwrap_or(common)));
            (Some(operation), floats.max_by_key(|float| float.size()).unwrap_or(Type::F64))
        }
    };
    let ty = supported(ty, device);
    let mut plan = Plan {
        operation,
        types: (0..arguments.len()).map(|number| fixed(number).unwrap_or(ty)).collect(),
    };
    refine(&mut plan, arguments)?;
    match plan.operation {
        Some(operation) if !operation.accepts(plan.types[0]) => {
            let message = operation.result(&plan.types).err().map(|error| error.to_string());
            Err(PyTypeError::new_err(message.unwrap_or_default()))
        }
        _ => Ok(plan),
    }
}

/// The cases that depend on more than the common type.
fn refine(plan: &mut Plan, arguments: &mut [Argument]) -> PyResult<()> {
    let (Some(operation), [a, b], ty) = (plan.operation, &*arguments, plan.types[0]) else {
        return Ok(());
    };
    let is_real =
        |argument: &Argument| kind_of(common_type([argument].into_iter())) < Kind::Complex;
    match (operation, b) {
        (Pow, Argument::Weak(Number::Integer(..0)) | Argument::Scalar(Number::Integer(..0), _))
            if kind_of(ty) < Kind::Float =>
        {
            return Err(PyValueError::new_err(
                "Integers to negative integer powers are not allowed.",
            ));
        }
        (Pow, Argument::Weak(Number::Real(0.5))) if a.array().is_some() => {
            *plan = Plan { operation: Some(Sqrt), types: vec![ty] };
        }
        (Pow, Argument::Weak(Number::Integer(2))) if a.array().is_some() => {
            *plan = Plan { operation: Some(Square), types: vec![ty] };
        }
        (Mul | Div, _) if kind_of(ty) == Kind::Complex && is_real(b) => {
            let operation = if operation == Mul { Scale } else { Unscale };
            *plan = Plan { operation: Some(operation), types: vec![ty, ty.real()] };
        }
        // An integer that is out of range compares as an infinity does.
        _ if is_comparison(operation) && (a.overflows(ty) || b.overflows(ty)) => {
            for argument in arguments.iter_mut().filter(|argument| argument.overflows(ty)) {
                let is_low = matches!(
                    argument,
                    Argument::Weak(Number::Integer(..0)) | Argument::Huge(..0.0)
                );
                *argument = Argument::Weak(Number::Real(if is_low {
                    f64::NEG_INFINITY
                } else {
                    f64::INFINITY
                }));
            }
            plan.types.fill(Type::F32);
        }
        _ => {}
    }
    Ok(())
}

pub fn apply(
    py: Python<'_>,
    operation: Operation,
    arguments: &mut [Argument],
) -> PyResult<NdArray> {
    if arguments.is_empty() {
        return Err(PyTypeError::new_err("an elementwise function needs an operand"));
    }
    if arguments.iter().all(|argument| argument.array().is_none()) {
        let queue = default_queue(py)?;
        let ty = if operation == IfElse {
            Type::Bool
        } else {
            supported(common_type(arguments.iter()), queue.device())
        };
        let Operand::Number(number, _) = arguments[0].operand(ty)? else {
            unreachable!("it is no array")
        };
        arguments[0] = Argument::Array(call(py, || Array::full(&queue, ty, &[], number))?);
    }
    if let [a, b] = &*arguments
        && is_comparison(operation)
        && let Some(exact) = compare_mixed_signs(py, operation, [a, b])?
    {
        return Ok(exact);
    }
    let device = arguments
        .iter()
        .find_map(Argument::array)
        .expect("there is an array")
        .queue()
        .device()
        .clone();
    let plan = plan(operation, arguments, &device)?;
    let operands = plan.operands(arguments)?;
    call(py, || Array::defer(plan.deferred(), &operands)).map(NdArray::result)
}

/// Compares `uint64` with signed integers, which promote to floats that would round them.
fn compare_mixed_signs(
    py: Python<'_>,
    operation: Operation,
    pair: [&Argument; 2],
) -> PyResult<Option<NdArray>> {
    let is_signed =
        |argument: &Argument| argument.ty().is_some_and(|ty| kind_of(ty) == Kind::Signed);
    let Some(signed) = pair.iter().position(|argument| is_signed(argument)) else {
        return Ok(None);
    };
    if pair[1 - signed].ty() != Some(Type::U64) {
        return Ok(None);
    }
    let compare = |operation, ty| {
        let operands = [pair[0].operand(ty)?, pair[1].operand(ty)?];
        call(py, || Array::defer(Deferred::Elementwise(operation), &operands)).map(Argument::Array)
    };
    let is_negative =
        apply(py, Lt, &mut [pair[signed].clone(), Argument::Weak(Number::Integer(0))])?;
    let choices = [
        Argument::Array(is_negative.0.clone()),
        compare(operation, Type::F32)?,
        compare(operation, Type::U64)?,
    ];
    apply(py, IfElse, &mut { choices }).map(Some)
}

/// An operator such as `+=`.
pub fn update(py: Python<'_>, to: &Array, operation: Operation, other: Argument) -> PyResult<()> {
    let arguments = &mut [Argument::Array(to.clone()), other];
    let plan = plan(operation, arguments, to.queue().device())?;
    let result = plan
        .operation
        .map_or(Ok(plan.types[0]), |own| own.result(&plan.types))
        .map_err(exception)?;
    if kind_of(result) > kind_of(to.ty()) {
        let (from, to) = (name_of(result), name_of(to.ty()));
        return Err(PyTypeError::new_err(format!(
            "cannot cast the result from {from} to {to} with the casting rule 'same_kind'"
        )));
    }
    let operands = plan.operands(arguments)?;
    call(py, || to.assign(plan.deferred(), &operands))
}
