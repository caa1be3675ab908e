//! Computes formulas into memory.

use crate::error::ensure;
use crate::layout::{Layout, check_broadcast};
use crate::term::{Formula, Kind, Storage};
use crate::{Explanation, Order, Queue, Result, Slice, engine};

/// Computes a value into new memory, in row-major order.
pub(crate) fn eval(value: Formula) -> Result<Storage> {
    eval_in(Order::C, value)
}

pub(crate) fn eval_in(order: Order, value: Formula) -> Result<Storage> {
    let value = value.outside_closures()?;
    let result = Storage::uninit_with(value.own_queue()?, value.ty(), &value.shape, order, None)?;
    engine::assign(result.queue(), &[&result], &[value.term])?;
    Ok(result)
}

/// What [`eval`] would take.
pub(crate) fn explain(value: Formula) -> Result<Explanation> {
    let queue = value.own_queue()?.clone();
    queue.rehearse(|queue| eval(Formula { queue: Some(queue), ..value }).map(drop))
}

/// Computes several values, broadcast together, in one kernel.
pub(crate) fn eval_all(values: &[Formula]) -> Result<Vec<Storage>> {
    let (all, terms) = Formula::together(values)?;
    let results = all.uninit_like(&terms, &all.shape)?;
    engine::assign(all.own_queue()?, &Vec::from_iter(&results), &terms)?;
    Ok(results)
}

/// A copy in row-major order.
pub(crate) fn copy(of: &Storage) -> Result<Storage> {
    eval(Formula::load(of))
}

/// A value in memory: the array itself if it is no more than one.
pub(crate) fn in_memory(value: Formula) -> Result<Storage> {
    match value.term.kind() {
        Kind::Load(memory, layout) if value.closure.is_none() => Ok(Storage::new(
            memory.clone(),
            layout.broadcast(&value.shape)?,
            value.ty(),
            value.own_queue()?.clone(),
        )),
        _ => eval(value),
    }
}

/// Overwrites some elements with a value that broadcasts to their shape.
pub(crate) fn assign(to: &Storage, value: Formula) -> Result<()> {
    check_broadcast(&value.shape, to.shape())?;
    engine::assign(&value.queue_to_write(to)?, &[to], &[value.term])
}

/// Like [`assign`], for several destinations of one shape, in one kernel.
pub(crate) fn assign_all(to: &[&Storage], values: &[Formula]) -> Result<()> {
    let (all, terms) = Formula::together(values)?;
    let shape = to[0].shape();
    let mut queue = to[0].queue().clone();
    for other in &to[1..] {
        ensure!(
            other.shape() == shape,
            Shape,
            "destinations need one shape, not {shape:?} and {:?}",
            other.shape()
        );
        queue = queue.join(other.queue())?;
    }
    check_broadcast(&all.shape, shape)?;
    engine::assign(&all.queue.iter().try_fold(queue, Queue::join)?, to, &terms)
}

/// Copies one slice of an array onto another, as if it were all read first.
pub(crate) fn copy_within(array: &Storage, from: &[Slice], to: &[Slice]) -> Result<()> {
    let view = |slices| array.layout().sliced(slices).map(|layout| array.with_layout(layout));
    let (source, destination) = (view(from)?, view(to)?);
    check_broadcast(source.shape(), destination.shape())?;
    // Slices share no element if their indices along some axis do not meet.
    let is_apart = |axis| {
        let indices =
            Layout::counting(array.shape(), |other| other == axis, 0)?.broadcast(array.shape())?;
        let (a, b) = (indices.sliced(from)?.span(), indices.sliced(to)?.span());
        Ok(a.end <= b.start || b.end <= a.start)
    };
    let apart = (0..array.shape().len()).map(is_apart).collect::<Result<Vec<_>>>()?;
    let source = if apart.contains(&true) { source } else { copy(&source)? };
    assign(&destination, Formula::load(&source))
}
