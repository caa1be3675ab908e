//! The views that take more than a change of layout: other types, fields, and parts for several queues.

use crate::engine::Reinterpretation;
use crate::error::{ensure, error};
use crate::layout::{Dims, Layout, check_axis};
use crate::term::{Formula, Storage, Term};
use crate::{Order, Queue, Result};
use cluda_kernels::ir::{Field, Type};
use smallvec::smallvec;

/// The same bytes as another type.
pub(crate) fn reinterpret(storage: &Storage, ty: Type) -> Result<Storage> {
    Ok(storage.with_type(ty, storage.layout().resized(storage.ty().size(), ty.size())?))
}

/// The bytes that some computed values would have in row-major order, as another type.
pub(crate) fn reinterpret_value(values: Formula, ty: Type) -> Result<Formula> {
    let values = values.outside_closures()?;
    let layout = Layout::contiguous(&values.shape, Order::C)?;
    let shape = Dims::from_slice(layout.resized(values.ty().size(), ty.size())?.shape());
    if shape.contains(&0) {
        // There are no points, so any value of the type will do.
        return Ok(Formula { term: Term::zero(ty), shape, ..values });
    }
    let primitive = Reinterpretation {
        input_shape: values.shape.clone(),
        result_shape: shape.clone(),
        result_type: ty,
    };
    let term = Term::results_of(primitive, smallvec![values.term])?.remove(0);
    Ok(Formula { term, shape, ..values })
}

/// The same bytes, with a new last axis along the parts of each element.
fn split_elements(storage: &Storage, part: Type) -> Result<Layout> {
    storage.layout().with_new_axis(storage.shape().len())?.resized(storage.ty().size(), part.size())
}

/// The real and the imaginary parts of complex elements.
pub(crate) fn complex_parts(storage: &Storage) -> Result<[Storage; 2]> {
    let ty = storage.ty().real();
    let last = storage.shape().len();
    let pairs = split_elements(storage, ty)?;
    Ok([0, 1].map(|part| {
        storage.with_type(ty, pairs.clone().narrowed(last, part, 1, 1).spliced(last, 1, 0))
    }))
}

/// Looks a record's field up by its name, and checks that the field's elements have the type `wanted`. Gives its number too.
fn find_field(ty: Type, name: &str, wanted: Type) -> Result<(usize, &'static Field)> {
    let fields = if let Type::Record(record) = ty { record.fields } else { &[] };
    let (number, field) =
        fields.iter().enumerate().find(|(_, field)| field.name == name).ok_or_else(|| {
            let names: Vec<_> = fields.iter().map(|field| field.name).collect();
            error!(Invalid, "{} has no field {name:?}: its fields are {names:?}", ty.name())
        })?;
    ensure!(
        field.ty == wanted,
        Invalid,
        "the field `{name}` of {} is {}, not {}",
        ty.name(),
        field.ty.name(),
        wanted.name()
    );
    Ok((number, field))
}

/// One field of each record. A field that is an array adds its axes.
pub(crate) fn field(records: &Storage, name: &str, ty: Type) -> Result<Storage> {
    let (_, field) = find_field(records.ty(), name, ty)?;
    let size = ty.size();
    ensure!(
        field.offset % size == 0 && records.ty().size().is_multiple_of(size),
        Invalid,
        "cannot view the field `{name}`: its offset and its record's size are not both multiples of its own, {size} bytes"
    );
    let last = records.shape().len();
    let of_field = split_elements(records, ty)?.narrowed(
        last,
        field.offset / size,
        field.shape.iter().product(),
        1,
    );
    Ok(records.with_type(ty, of_field.reshaped(&[records.shape(), field.shape].concat())?))
}

/// One field of each computed record.
pub(crate) fn field_value(records: Formula, name: &str, ty: Type) -> Result<Formula> {
    let (number, field) = find_field(records.ty(), name, ty)?;
    ensure!(
        field.shape.is_empty(),
        Invalid,
        "the field `{name}` is an array, which only a view can select"
    );
    Ok(records.map(|record| record.field(number, ty)))
}

/// Splits an axis round-robin among `N` views: view `k` has the indices `k`, `k + N`, `k + 2N` and so on.
pub(crate) fn interleaved<const N: usize>(whole: &Storage, axis: usize) -> Result<[Storage; N]> {
    check_axis(axis, whole.shape())?;
    Ok(std::array::from_fn(|first| {
        let count = whole.shape()[axis].saturating_sub(first).div_ceil(N);
        whole.with_layout(whole.layout().clone().narrowed(axis, first, count, N as isize))
    }))
}

/// Splits the first axis into a contiguous part for each queue, as evenly as possible. The parts can be in use at once.
pub(crate) fn split_across(whole: &Storage, queues: Vec<Queue>) -> Result<Vec<Storage>> {
    let (shape, strides) = (whole.shape(), whole.layout().strides());
    let count = queues.len();
    check_axis(0, shape)?;
    ensure!(count > 0, Invalid, "cannot split an array across no devices");
    ensure!(
        whole.layout().is_contiguous(Order::C),
        Invalid,
        "cannot split an array of the shape {shape:?} and the strides {strides:?} across devices: `eval` it first"
    );
    let size = whole.ty().size();
    let row_bytes = shape[1..].iter().product::<usize>() * size;
    let first_row = |part: usize| part * (shape[0] / count) + part.min(shape[0] % count);
    let first_byte = |part| whole.byte_offset() + first_row(part) * row_bytes;
    let shares: Vec<_> = (0..)
        .zip(queues)
        .map(|(part, queue)| (queue, first_byte(part)..first_byte(part + 1)))
        .collect();

    let mut parts = Vec::new();
    for (part, (memory, offset_bytes)) in
        whole.queue().split(whole.allocation(), &shares, size)?.into_iter().enumerate()
    {
        let mut shape = Dims::from_slice(shape);
        shape[0] = first_row(part + 1) - first_row(part);
        let layout = Layout::contiguous(&shape, Order::C)?.shifted(offset_bytes / size);
        parts.push(Storage::new(memory, layout, whole.ty(), shares[part].0.clone()));
    }
    Ok(parts)
}
