//! Turns arrays into DLPack tensors.

use super::DlPack;
use super::abi::{self, DataType, Tensor};
use crate::error::error;
use crate::runtime::Use;
use crate::term::Storage;
use crate::{Api, Array, DeviceKind, Element, Queue, Refused, Result};
use std::{ffi::c_void, ptr};

impl<T: Element> Array<T> {
    /// Waits for the array, and hands it over as a DLPack tensor, which any stream can then use.
    ///
    /// Nothing is copied. An array on a CPU device becomes a tensor in the host's memory.
    ///
    /// # Errors
    /// If the elements are records, or earlier work has faulted.
    pub fn into_dlpack(self) -> Result<DlPack, Refused<Self>> {
        Refused::unless(self, |array| DlPack::export(&array.storage)).map(|(_, tensor)| tensor)
    }

    /// Like [`into_dlpack`](Self::into_dlpack), but on a GPU only the consumer's stream waits, not the
    /// host. [`Queue::adopt_cuda_on`], with the array's device, makes a queue of the stream that Python's
    /// `__dlpack__` is given.
    ///
    /// # Errors
    /// As for `into_dlpack`, or if the queue is of another device.
    pub fn into_dlpack_for(self, consumer: &Queue) -> Result<DlPack, Refused<Self>> {
        let export = |array: &Self| DlPack::export_for(&array.storage, consumer);
        Refused::unless(self, export).map(|(_, tensor)| tensor)
    }
}

impl DlPack {
    /// Waits for some storage, and gives a tensor over its memory.
    pub(crate) fn export(storage: &Storage) -> Result<Self> {
        let tensor = to_tensor(storage.clone())?;
        storage.queue().finish().map(|()| tensor)
    }

    /// A tensor over some storage's memory, which is ready for whatever comes next on the consumer's queue.
    pub(crate) fn export_for(storage: &Storage, consumer: &Queue) -> Result<Self> {
        let mut tensor = to_tensor(storage.clone().on(consumer))?;
        tensor.ready_on = Some(consumer.clone());
        Ok(tensor)
    }
}

/// A tensor that is ready for whatever comes next on the storage's queue.
fn to_tensor(storage: Storage) -> Result<DlPack> {
    let dtype = DataType::of(storage.ty())
        .ok_or_else(|| error!(Invalid, "DLPack has no type for {}", storage.ty().name()))?;
    storage.queue().take_turn(storage.allocation(), Use::Write)?;
    // Consumers call the deleter without waiting for their own kernels.
    storage.allocation().escape();

    let info = storage.queue().device().info();
    let (handle, offset) = (storage.allocation().buffer().raw(), storage.byte_offset());
    let is_empty = storage.layout().len() == 0;
    let is_mappable = info.kind == DeviceKind::Cpu && !is_empty;
    let mapping = is_mappable
        .then(|| {
            storage.queue().map(
                storage.allocation(),
                0,
                storage.allocation().byte_len(),
                Use::Write,
            )
        })
        .transpose()?
        .flatten();
    // Most consumers ignore `byte_offset`, so it is used only where the data is a handle.
    let (device_type, device_id, data, byte_offset): (_, _, *mut c_void, _) = match &mapping {
        Some(mapping) => (abi::CPU, 0, mapping.address().wrapping_add(offset).cast(), 0),
        None if info.kind == DeviceKind::Cpu => (abi::CPU, 0, ptr::null_mut(), 0),
        None if info.id.api == Api::Cuda => {
            (abi::CUDA, info.id.index, handle.wrapping_byte_add(offset), 0)
        }
        None => (abi::OPENCL, info.id.index, handle, offset as u64),
    };
    // DLPack asks that an empty tensor point nowhere.
    let (data, byte_offset) = if is_empty { (ptr::null_mut(), 0) } else { (data, byte_offset) };
    let shape: Vec<_> = storage.shape().iter().map(|&extent| extent as i64).collect();
    let strides: Vec<_> = storage.layout().strides().iter().map(|&stride| stride as i64).collect();
    let tensor = Tensor {
        data,
        device_type,
        device_id: device_id as i32,
        ndim: shape.len() as i32,
        dtype,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset,
    };
    Ok(DlPack::new(tensor, (mapping, storage, shape, strides)))
}
