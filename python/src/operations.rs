//! The operations that are not elementwise. Their operands have been promoted, and their axes made positive, in Python.

use crate::argument::Argument;
use crate::array::NdArray;
use crate::call::{call, choose};
use crate::device::{Queue, wait_for_queue};
use crate::dtypes::Dtype;
use cluda::lazy::{self, Array, Deferred, Immediate, Operand, Operation, Padding, Type};
use cluda::linalg::Triangle;
use cluda::{ConvolveMode, FftNorm, Side, Sorting};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

type Arrays<'py> = Vec<Bound<'py, NdArray>>;

fn operands_of<'a>(arrays: &'a Arrays<'_>) -> Vec<&'a Array> {
    arrays.iter().map(|array| &*array.get().0).collect()
}

fn defer(py: Python<'_>, operation: Deferred, arrays: &[&Array]) -> PyResult<NdArray> {
    let operands = Vec::from_iter(arrays.iter().map(|&array| Operand::from(array)));
    call(py, || Array::defer(operation, &operands)).map(NdArray::result)
}

fn run(py: Python<'_>, operation: Immediate, arrays: &[&Array]) -> PyResult<Vec<NdArray>> {
    let operands = Vec::from_iter(arrays.iter().map(|&array| Operand::from(array)));
    Ok(call(py, || Array::compute(&operation, &operands))?
        .into_iter()
        .map(NdArray::result)
        .collect())
}

fn run_one(py: Python<'_>, operation: Immediate, arrays: &[&Array]) -> PyResult<NdArray> {
    Ok(run(py, operation, arrays)?.remove(0))
}

/// The operation of some name, if it takes an array of this one's type.
fn operation_for(name: &str, first: &Array) -> PyResult<Operation> {
    let operation = Operation::named(name)
        .ok_or_else(|| PyValueError::new_err(format!("there is no operation {name:?}")))?;
    if !operation.accepts(first.ty()) {
        return Err(PyTypeError::new_err(format!(
            "`{name}` does not take {}",
            crate::dtypes::name_of(first.ty())
        )));
    }
    Ok(operation)
}

#[pyfunction]
pub fn set_eager(py: Python<'_>, is_eager: bool) -> PyResult<bool> {
    call(py, || Ok(lazy::set_eager(is_eager)))
}

#[pyfunction]
pub fn is_recording() -> bool {
    lazy::is_recording()
}

#[pyfunction]
pub fn evaluate(py: Python<'_>, arrays: Arrays<'_>) -> PyResult<()> {
    let arrays = operands_of(&arrays);
    call(py, || lazy::evaluate(&arrays))
}

/// The launches, the temporaries, the bytes moved, the peak bytes and the text.
#[pyfunction]
pub fn explain(py: Python<'_>, x: &NdArray) -> PyResult<(usize, usize, usize, usize, String)> {
    let plan = call(py, || x.0.explain())?;
    Ok((
        plan.launches(),
        plan.temporaries(),
        plan.bytes_moved(),
        plan.peak_bytes(),
        plan.to_string(),
    ))
}

#[pyfunction]
pub fn full(
    shape: Vec<usize>,
    value: &Bound<'_, PyAny>,
    dtype: Dtype,
    queue: &Queue,
) -> PyResult<NdArray> {
    let Operand::Number(number, _) = Argument::required(value, None)?.operand(dtype.0)? else {
        return Err(PyTypeError::new_err("the value must be a number"));
    };
    call(value.py(), || Array::full(&queue.0, dtype.0, &shape, number)).map(NdArray::from)
}

#[pyfunction]
pub fn count(py: Python<'_>, length: usize, dtype: Dtype, queue: &Queue) -> PyResult<NdArray> {
    call(py, || Array::count(&queue.0, dtype.0, length)).map(NdArray::from)
}

#[pyfunction]
#[pyo3(signature = (name, x, axes, ddof = 0))]
pub fn along(
    py: Python<'_>,
    name: &str,
    x: &NdArray,
    axes: Vec<usize>,
    ddof: usize,
) -> PyResult<NdArray> {
    defer(py, Deferred::Along { operation: operation_for(name, &x.0)?, axes, ddof }, &[&x.0])
}

#[pyfunction]
pub fn matmul(py: Python<'_>, a: &NdArray, b: &NdArray) -> PyResult<NdArray> {
    defer(py, Deferred::Matmul, &[&a.0, &b.0])
}

#[pyfunction]
pub fn tensordot(
    py: Python<'_>,
    a: &NdArray,
    b: &NdArray,
    axes: [Vec<usize>; 2],
) -> PyResult<NdArray> {
    defer(py, Deferred::Tensordot(axes), &[&a.0, &b.0])
}

#[pyfunction]
pub fn conv(
    py: Python<'_>,
    x: &NdArray,
    filters: &NdArray,
    steps: [Vec<usize>; 3],
    groups: usize,
) -> PyResult<NdArray> {
    let [strides, paddings, dilations] = steps;
    let options =
        cluda::Conv::new().strides(strides).paddings(paddings).dilations(dilations).groups(groups);
    defer(py, Deferred::Conv(options), &[&x.0, &filters.0])
}

#[pyfunction]
pub fn einsum(py: Python<'_>, subscripts: String, operands: Arrays<'_>) -> PyResult<NdArray> {
    defer(py, Deferred::Einsum(subscripts), &operands_of(&operands))
}

#[pyfunction]
pub fn transform(
    py: Python<'_>,
    name: &str,
    x: &NdArray,
    axes: Vec<usize>,
    norm: &str,
    length: usize,
) -> PyResult<NdArray> {
    let norm = choose(
        "norm",
        norm,
        &[
            ("backward", FftNorm::Backward),
            ("ortho", FftNorm::Ortho),
            ("forward", FftNorm::Forward),
        ],
    )?;
    defer(
        py,
        Deferred::Transform { operation: operation_for(name, &x.0)?, axes, norm, len: length },
        &[&x.0],
    )
}

#[pyfunction]
#[pyo3(signature = (x, taps, axes, mode, *, is_direct))]
pub fn correlate(
    py: Python<'_>,
    x: &NdArray,
    taps: &NdArray,
    axes: Vec<usize>,
    mode: &str,
    is_direct: bool,
) -> PyResult<NdArray> {
    let mode = choose(
        "mode",
        mode,
        &[
            ("full", ConvolveMode::Full),
            ("same", ConvolveMode::Same),
            ("valid", ConvolveMode::Valid),
        ],
    )?;
    defer(py, Deferred::Correlate { axes, mode, is_direct }, &[&x.0, &taps.0])
}

#[pyfunction]
pub fn take(
    py: Python<'_>,
    x: &NdArray,
    first_axis: usize,
    indices: Arrays<'_>,
) -> PyResult<NdArray> {
    defer(py, Deferred::Take { first_axis }, &[vec![&*x.0], operands_of(&indices)].concat())
}

#[pyfunction]
pub fn take_along(
    py: Python<'_>,
    x: &NdArray,
    axis: usize,
    indices: &NdArray,
) -> PyResult<NdArray> {
    defer(py, Deferred::TakeAlong { axis }, &[&x.0, &indices.0])
}

#[pyfunction]
pub fn scatter(
    name: &str,
    to: &NdArray,
    first_axis: usize,
    indices: Arrays<'_>,
    values: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let (operation, indices) = (operation_for(name, &to.0)?, operands_of(&indices));
    let argument = Argument::required(values, Some(to.0.queue()))?;
    let operand = argument.operand(to.0.ty())?;
    call(values.py(), || to.0.scatter(operation, first_axis, &indices, operand))
}

/// Overwrites the elements where a mask holds, in one operation, so that no other thread's write comes between.
#[pyfunction]
pub fn assign_where(to: &NdArray, mask: &NdArray, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let argument = Argument::required(value, Some(to.0.queue()))?;
    let operands =
        [Operand::Array(&mask.0, Type::Bool), argument.operand(to.0.ty())?, Operand::from(&*to.0)];
    call(value.py(), || to.0.assign(Deferred::Elementwise(Operation::IfElse), &operands))
}

#[pyfunction]
pub fn pad(
    x: &NdArray,
    widths: Vec<(usize, usize)>,
    mode: &str,
    fill: &Bound<'_, PyAny>,
) -> PyResult<NdArray> {
    use Padding::*;
    let modes = [
        ("constant", Constant),
        ("edge", Edge),
        ("wrap", Wrap),
        ("reflect", Reflect),
        ("symmetric", Symmetric),
    ];
    let operation = Deferred::Pad { widths, padding: choose("mode", mode, &modes)? };
    let argument = Argument::required(fill, None)?;
    let operands = [Operand::from(&*x.0), argument.operand(x.0.ty())?];
    call(fill.py(), || Array::defer(operation, &operands)).map(NdArray::from)
}

#[pyfunction]
pub fn roll(py: Python<'_>, x: &NdArray, axis: usize, by: isize) -> PyResult<NdArray> {
    defer(py, Deferred::Roll { axis, by }, &[&x.0])
}

#[pyfunction]
pub fn search(
    py: Python<'_>,
    ordered: &NdArray,
    values: &NdArray,
    side: &str,
) -> PyResult<NdArray> {
    operation_for("searchsorted", &ordered.0)?;
    let side = choose("side", side, &[("left", Side::Left), ("right", Side::Right)])?;
    defer(py, Deferred::Search(side), &[&ordered.0, &values.0])
}

#[pyfunction]
pub fn interpolate(py: Python<'_>, x: &NdArray, xs: &NdArray, ys: &NdArray) -> PyResult<NdArray> {
    defer(py, Deferred::Interpolate, &[&x.0, &xs.0, &ys.0])
}

/// An operation that has nothing but its operands, and one result, which may wait for its size.
#[pyfunction]
pub fn compute(py: Python<'_>, name: &str, operands: Arrays<'_>) -> PyResult<NdArray> {
    let operands = operands_of(&operands);
    let first = operands.first().ok_or_else(|| PyTypeError::new_err("there is no operand"))?;
    let operation = operation_for(name, first)?;
    wait_for_queue(py, first.queue())?;
    run_one(py, Immediate::Plain(operation), &operands)
}

#[pyfunction]
#[pyo3(signature = (parts, axis, *, is_new))]
pub fn join(py: Python<'_>, parts: Arrays<'_>, axis: usize, is_new: bool) -> PyResult<NdArray> {
    run_one(
        py,
        if is_new { Immediate::Stack { axis } } else { Immediate::Concatenate { axis } },
        &operands_of(&parts),
    )
}

/// Sorts one array, or gives the order of several, of which the first matters most.
#[pyfunction]
#[pyo3(signature = (keys, axis, *, is_descending, gives_order))]
pub fn sort(
    py: Python<'_>,
    keys: Arrays<'_>,
    axis: usize,
    is_descending: bool,
    gives_order: bool,
) -> PyResult<NdArray> {
    let order = if is_descending { Sorting::descending(axis) } else { Sorting::ascending(axis) };
    run_one(
        py,
        if gives_order { Immediate::ArgSort(order) } else { Immediate::Sort(order) },
        &operands_of(&keys),
    )
}

#[pyfunction]
pub fn top_k(py: Python<'_>, x: &NdArray, axis: usize, count: usize) -> PyResult<Vec<NdArray>> {
    operation_for("top_k", &x.0)?;
    run(py, Immediate::TopK { axis, count }, &[&x.0])
}

#[pyfunction]
#[pyo3(signature = (x, axes, *, skips_nan))]
pub fn median(py: Python<'_>, x: &NdArray, axes: Vec<usize>, skips_nan: bool) -> PyResult<NdArray> {
    operation_for("median", &x.0)?;
    run_one(
        py,
        if skips_nan { Immediate::NanMedian { axes } } else { Immediate::Median { axes } },
        &[&x.0],
    )
}

#[pyfunction]
pub fn quantiles(
    py: Python<'_>,
    x: &NdArray,
    axes: Vec<usize>,
    fractions: Vec<f64>,
) -> PyResult<NdArray> {
    operation_for("quantile", &x.0)?;
    run_one(py, Immediate::Quantiles { axes, fractions }, &[&x.0])
}

#[pyfunction]
pub fn repeat(py: Python<'_>, x: &NdArray, axis: usize, counts: &NdArray) -> PyResult<NdArray> {
    wait_for_queue(py, x.0.queue())?;
    run_one(py, Immediate::Repeat { axis }, &[&x.0, &counts.0])
}

/// Counts each number below `length`, or sums its weights. Other numbers are left out.
#[pyfunction]
pub fn bincount(py: Python<'_>, operands: Arrays<'_>, length: usize) -> PyResult<NdArray> {
    run_one(py, Immediate::Bincount { len: length }, &operands_of(&operands))
}

/// A function of dense linear algebra, with its one parameter if it has any. This waits to see that no matrix has failed.
#[pyfunction]
#[pyo3(signature = (name, operands, parameter = None))]
pub fn factorise(
    py: Python<'_>,
    name: &str,
    operands: Arrays<'_>,
    parameter: Option<Bound<'_, PyAny>>,
) -> PyResult<Vec<NdArray>> {
    let operands = operands_of(&operands);
    let first = operands.first().ok_or_else(|| PyTypeError::new_err("there is no operand"))?;
    let parameter = parameter.unwrap_or_else(|| py.None().into_bound(py));
    let operation = match operation_for(name, first)? {
        Operation::Lstsq => Immediate::Lstsq { cutoff: parameter.extract()? },
        Operation::Pinv => Immediate::Pinv { cutoff: parameter.extract()? },
        Operation::MatrixRank => Immediate::MatrixRank { cutoff: parameter.extract()? },
        Operation::MatrixPower => Immediate::MatrixPower { exponent: parameter.extract()? },
        Operation::SolveTridiagonal => Immediate::SolveTridiagonal { axis: parameter.extract()? },
        Operation::SolveTriangular => {
            use Triangle::*;
            let triangles = [
                ("lower", Lower),
                ("upper", Upper),
                ("unit lower", UnitLower),
                ("unit upper", UnitUpper),
            ];
            Immediate::SolveTriangular(choose("triangle", parameter.extract()?, &triangles)?)
        }
        plain => Immediate::Plain(plain),
    };
    let mut results = run(py, operation, &operands)?;
    let status = results.pop().expect("an operation has a result");
    wait_for_queue(py, status.0.queue())?;
    call(py, || status.0.check_status(name)).map(|()| results)
}
