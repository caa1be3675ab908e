//! Copies between storage and the host, in row-major order whatever the layout.

use super::evaluate;
use crate::element::{Repairing, repair};
use crate::error::{ensure, error};
use crate::runtime::{Mapping, Use, check_not_recording};
use crate::term::{Storage, Term};
use crate::{Element, Order, Queue, Result, scheduler};
use cluda_kernels::ir::Type;
use std::borrow::Cow;
use std::sync::Arc;

/// The storage itself if its elements lie in row-major order with no gaps, and otherwise such a copy.
pub(crate) fn packed(storage: &Storage) -> Result<Cow<'_, Storage>> {
    if storage.layout().is_contiguous(Order::C) {
        Ok(Cow::Borrowed(storage))
    } else {
        evaluate::copy(storage).map(Cow::Owned)
    }
}

/// Overwrites some elements through `fill`, which is given packed storage of their shape and writes all of it.
pub(crate) fn write_packed(to: &Storage, fill: impl FnOnce(&Storage) -> Result<()>) -> Result<()> {
    if to.layout().is_contiguous(Order::C) {
        return fill(to);
    }
    let staged = Storage::uninit(to.queue(), to.ty(), to.shape())?;
    fill(&staged)?;
    scheduler::run_assignment(to.queue(), &[to], &[Term::load(&staged)])
}

/// Checks that a slice has an element for each of the storage's.
pub(crate) fn check_len(storage: &Storage, len: usize) -> Result<()> {
    ensure!(
        len == storage.len(),
        Shape,
        "a slice of {len} elements does not match the {} of the shape {:?}",
        storage.len(),
        storage.shape()
    );
    Ok(())
}

/// Checks that a shape has one element.
pub(crate) fn check_single(shape: &[usize]) -> Result<()> {
    let is_single = shape.iter().all(|&extent| extent == 1);
    ensure!(is_single, Shape, "`item` needs exactly one element, but the shape is {shape:?}");
    Ok(())
}

/// Waits for the elements, and copies them to bytes of their size.
pub(crate) fn download(from: &Storage, to: &mut [u8]) -> Result<()> {
    assert_eq!(to.len(), from.byte_len());
    if to.is_empty() { Ok(()) } else { from.queue().read(packed(from)?.start(), to) }
}

/// Zeroed memory on the host for all the elements, in units of `T`.
pub(crate) fn host_buffer<T: bytemuck::Zeroable>(storage: &Storage) -> Result<Vec<T>> {
    let len = storage.len().checked_mul(storage.ty().size() / size_of::<T>());
    len.and_then(|len| bytemuck::try_zeroed_vec(len).ok()).ok_or_else(|| {
        error!(OutOfMemory, "the host has no room for an array of the shape {:?}", storage.shape())
    })
}

/// Like [`download`], for a user's slice, whose length must be checked.
pub(crate) fn copy_to_host(from: &Storage, to: &mut [u8]) -> Result<()> {
    check_not_recording("`to_vec`, `copy_to_slice` or printing")?;
    check_len(from, to.len() / from.ty().size())?;
    download(from, to)
}

/// Waits for the elements, and gives their bytes. Each `bool` among them is 0 or 1.
pub(crate) fn to_bytes(from: &Storage) -> Result<Vec<u8>> {
    let mut bytes = host_buffer(from)?;
    copy_to_host(from, &mut bytes)?;
    repair(from.ty(), &mut bytes);
    Ok(bytes)
}

/// Waits for `N` elements, and gives them.
pub(crate) fn read<T: Element, const N: usize>(from: &Storage) -> Result<[T; N]> {
    let mut values = [T::zeroed(); N];
    download(from, Repairing::new(&mut values).bytes())?;
    Ok(values)
}

/// Overwrites the elements from bytes of their size.
pub(crate) fn upload(to: &Storage, from: &[u8]) -> Result<()> {
    assert_eq!(from.len(), to.byte_len());
    if from.is_empty() {
        Ok(())
    } else {
        write_packed(to, |packed| to.queue().write(packed.start(), from))
    }
}

/// A new vector of the elements in some bytes.
pub(crate) fn from_bytes(queue: &Queue, ty: Type, bytes: &[u8]) -> Result<Storage> {
    let vector = Storage::uninit(queue, ty, &[bytes.len() / ty.size()])?;
    upload(&vector, bytes)?;
    Ok(vector)
}

/// A copy on a queue of any device.
pub(crate) fn to_device(from: &Storage, queue: &Queue) -> Result<Storage> {
    let copy = Storage::uninit(queue, from.ty(), from.shape())?;
    queue.copy_from(from.queue(), packed(from)?.start(), copy.start(), copy.byte_len())?;
    Ok(copy)
}

/// Maps the elements into the host's address space, if that takes no copy and gives a valid slice with this alignment.
pub(crate) fn map(storage: &Storage, usage: Use, alignment: usize) -> Result<Option<Mapping>> {
    check_not_recording("`with_mapped`")?;
    let (memory, queue) = (storage.allocation(), storage.queue());
    let is_slice =
        storage.layout().is_contiguous(Order::C) && storage.len() > 0 && !storage.ty().holds_bool();
    // While a buffer is mapped, OpenCL forbids kernels to use any part of it, as another view could.
    let is_alone = storage.byte_len() == memory.byte_len() || Arc::strong_count(memory) == 1;
    if !is_slice || !is_alone || !queue.device().info().shares_host_memory {
        return Ok(None);
    }
    let mapping = queue.map(memory, storage.byte_offset(), storage.byte_len(), usage)?;
    // A record can ask for more alignment than the driver gives.
    Ok(mapping.filter(|mapping| mapping.address().addr().is_multiple_of(alignment)))
}
