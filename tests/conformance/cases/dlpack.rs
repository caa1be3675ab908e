//! DLPack, with cluda itself. `python/tests` tries other libraries.

use super::prelude::*;
use crate::harness::races::{occupy, twice};
use cluda::{Api, Complex, DlPack, Refused, bf16};
use std::ffi::c_void;

cases! {
    Device: [tensors_keep_their_memory_shape_and_strides, an_empty_tensor_points_nowhere, managed_memory_is_taken_as_cudas, a_read_only_tensor_is_only_a_view, a_consumers_queue_waits_for_the_producer],
}

/// What a call has handed back, with an error that holds some text.
#[track_caller]
fn refused<T: std::fmt::Debug, V>(result: Result<T, Refused<V>>, text: &str) -> V {
    let refused = result.expect_err("a refusal");
    assert!(refused.to_string().contains(text), "{text:?} is not in: {refused}");
    refused.into_inner()
}

/// How a `DLManagedTensor` starts.
#[repr(C)]
struct Head {
    data: *mut c_void,
    device_type: i32,
}

/// The same tensor, once a closure has had its head, as another library would.
fn with_head(tensor: DlPack, f: impl FnOnce(&mut Head)) -> cluda::Result<DlPack> {
    let raw = tensor.into_raw_unversioned()?;
    // SAFETY: the pointer is a tensor of that kind, which nothing else owns.
    unsafe {
        f(&mut *raw.cast());
        DlPack::from_raw_unversioned(raw)
    }
}

/// The same tensor, with the device type `kDLCUDAManaged`.
pub(super) fn called_managed(tensor: DlPack) -> cluda::Result<DlPack> {
    with_head(tensor, |head| head.device_type = 13)
}

fn tensors_keep_their_memory_shape_and_strides(device: &Device) -> Outcome {
    let m =
        Array::<i32>::arange(device, 0..24)?.into_shape([3, 8])?.into_slice(s![..;-1, 4..;2])?;
    let (expected, strides) = (m.to_vec()?, m.strides().to_vec());
    // SAFETY: each pointer is a tensor of that kind, which nothing else owns.
    let tensor = unsafe {
        DlPack::from_raw_unversioned(
            DlPack::from_raw(m.into_dlpack()?.into_raw())?.into_raw_unversioned()?,
        )
    }?;
    assert!(tensor.holds::<i32>() && !tensor.holds::<u32>());
    let back = Array::<i32>::from_dlpack(device, tensor)?;
    assert_eq!(
        (back.shape(), back.strides(), back.to_vec()?),
        (&[3, 2][..], &strides[..], expected)
    );

    let one = Array::full(device, [], Complex::new(1.0f64, 2.0))?.into_dlpack()?;
    assert_eq!(Array::<Complex<f64>>::from_dlpack(device, one)?.item()?.im, 2.0);
    let none = Array::<bool>::zeros(device, [2, 0])?.into_dlpack()?;
    assert_eq!(Array::<bool>::from_dlpack(device, none)?.shape(), [2, 0]);
    let halves = Array::<bf16>::zeros(device, [2])?.into_dlpack()?;
    let halves =
        refused(Array::<cluda::f16>::from_dlpack(device, halves), "holds bfloat16, not f16");
    assert_holds(&Array::from_dlpack(device, halves)?, [bf16::ZERO; 2], "after a refusal");
    cluda::record! { struct Pair { a: u8, b: u8 } }
    let pairs =
        refused(Array::full(device, [], Pair { a: 1, b: 2 })?.into_dlpack(), "no type for Pair");
    assert_eq!(pairs.item()?.b, 2);
    // SAFETY: null is checked for.
    assert_error!(unsafe { DlPack::from_raw(std::ptr::null_mut()) }, Invalid, "null");
    Ok(())
}

fn an_empty_tensor_points_nowhere(device: &Device) -> Outcome {
    let without_memory = Array::<i32>::zeros(device, [0, 2])?;
    let within_memory = Array::<i32>::zeros(device, [8, 2])?.into_slice(s![5..5])?;
    for empty in [without_memory, within_memory] {
        let tensor = with_head(empty.into_dlpack()?, |head| assert!(head.data.is_null()))?;
        let back = Array::<i32>::from_dlpack(device, tensor)?;
        assert_eq!((back.shape(), back.sum()?.item()?), (&[0, 2][..], 0));
    }
    // A GPU's tensor through OpenCL then has no buffer, whichever device takes it.
    let tensor = Array::<i32>::zeros(device, [0])?.into_dlpack()?;
    let tensor = with_head(tensor, |head| head.device_type = 4)?;
    assert_eq!(Array::<i32>::from_dlpack(device, tensor)?.shape(), [0]);
    Ok(())
}

fn managed_memory_is_taken_as_cudas(device: &Device) -> Outcome {
    let tensor = called_managed(Array::<i32>::arange(device, 0..3)?.into_dlpack()?)?;
    let imported = Array::<i32>::from_dlpack(device, tensor);
    if device.info().id.api == Api::Cuda {
        assert_gives(&imported? * 2, [0, 2, 4], "managed memory");
    } else {
        refused(imported, "cannot wrap foreign memory");
    }
    Ok(())
}

fn a_read_only_tensor_is_only_a_view(device: &Device) -> Outcome {
    let tensor = Array::arange(device, 0..3)?.into_dlpack()?.read_only();
    let tensor = refused(Array::<i32>::from_dlpack(device, tensor), "read-only");
    let tensor = refused(tensor.into_raw_unversioned(), "read-only");
    assert_eq!(ArrayView::<i32>::from_dlpack(device, tensor)?.to_vec()?, [0, 1, 2]);
    Ok(())
}

fn a_consumers_queue_waits_for_the_producer(device: &Device) -> Outcome {
    let (producer, consumer) = (device.new_queue()?, device.new_queue()?);
    twice(|value| {
        for (value, importer) in [(value, &consumer), (-value, &device.default_queue())] {
            let mut x = Array::zeros(&producer, [1 << 16])?;
            occupy(&producer)?;
            x.fill(value)?;
            let y = Array::<i32>::from_dlpack(importer, x.into_dlpack_for(&consumer)?)?;
            assert!(y.eq(value).all()?.item()?);
        }
        Ok(())
    })
}
