//! Results whose length the device counts: how to count, write at a count, and keep only what was written.

use super::evaluate;
use super::transfer::read;
use crate::error::ensure;
use crate::term::{Storage, Term, View};
use crate::{Queue, Result, scheduler};
use cluda_kernels::ir::Function::{And, Lt, Sub};
use cluda_kernels::ir::Type;

/// One less than a count, which is the index of the last element that was counted.
pub(super) fn before(count: &Term) -> Term {
    count.with(Sub, &Term::scalar(1u8).cast(count.ty()))
}

/// A vector of one element, to which the last of `len` points is to write the count. With no points, it is set to zero.
pub(super) fn new_count(queue: &Queue, len: usize) -> Result<Storage> {
    let count = Storage::uninit(queue, Type::U64, &[1])?;
    if len == 0 {
        scheduler::run_assignment(queue, &[&count], &[Term::zero(Type::U64)])?;
    }
    Ok(count)
}

pub(super) fn check_vector(out: &Storage) -> Result<()> {
    ensure!(
        out.shape().len() == 1,
        Shape,
        "the destination needs one axis, not the shape {:?}",
        out.shape()
    );
    Ok(())
}

/// Writes a vector's element at an unsigned index, if `condition` holds and the index is in range.
pub(super) fn write_at(vector: &View, index: &Term, value: &Term, condition: &Term) -> Term {
    let layout = vector.layout();
    let len = layout.shape()[0] as u64;
    let len = match index.ty() {
        Type::U32 => Term::scalar(u32::try_from(len).unwrap_or(u32::MAX)),
        _ => Term::scalar(len),
    };
    let offset = Term::index(layout.offset())
        .stepped(&index.clone().into_index(layout.reach()), layout.strides()[0]);
    let condition = condition.with(And, &index.compare(Lt, &len));
    // SAFETY: the index is within the vector, and any bytes are acceptable as its elements.
    unsafe {
        Term::scatter(vector.memory(), offset, value.clone().cast(vector.ty()), Some(condition))
    }
}

/// Waits for a count, and gives that much of a vector. A short part is copied, so that the rest can be freed.
pub(super) fn shortened(vector: &Storage, count: &Storage) -> Result<Storage> {
    let [count] = read::<u64, 1>(count)?.map(|count| count as usize);
    let capacity = vector.len();
    ensure!(
        count <= capacity,
        Driver,
        "{} counted {count} of {capacity} elements, so its driver computes wrongly",
        vector.queue().device()
    );
    let start = vector.narrowed(0, 0, count);
    if count < capacity / 4 { evaluate::copy(&start) } else { Ok(start) }
}
