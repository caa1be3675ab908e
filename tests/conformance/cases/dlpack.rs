//! DLPack, with cluda itself and with Python's libraries.

use super::prelude::*;
use crate::harness::process::{library, on_device, run};
use crate::harness::races::{occupy, twice};
use cluda::{Api, Complex, DeviceKind, DlPack, Refused, bf16};

cases! {
    Device: [tensors_keep_their_memory_shape_and_strides, a_read_only_tensor_is_only_a_view, a_consumers_queue_waits_for_the_producer, pythons_libraries_share_memory_both_ways],
}

/// What a call has handed back, with an error that holds some text.
#[track_caller]
fn refused<T: std::fmt::Debug, V>(result: Result<T, Refused<V>>, text: &str) -> V {
    let refused = result.expect_err("a refusal");
    assert!(refused.to_string().contains(text), "{text:?} is not in: {refused}");
    refused.into_inner()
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

fn pythons_libraries_share_memory_both_ways(device: &Device) -> Outcome {
    let libraries = match (device.info().id.api, device.info().kind) {
        (Api::Cuda, _) => ["cupy", "torch"].as_slice(),
        (_, DeviceKind::Cpu) => &["numpy"],
        _ => return Err(Skip("Python's libraries take no OpenCL buffers").into()),
    };
    for name in libraries {
        if !run(on_device("python3", device).args(["-c", &format!("import {name}")])).succeeded {
            return Err(Skip("a library is not installed").into());
        }
        let script = include_str!("../../python/dlpack.py");
        let said =
            run(on_device("python3", device).args(["-c", script, name]).arg(library("bridge")));
        assert!(said.succeeded && said.out.ends_with("done\n"), "{name}: {}{}", said.out, said.err);
    }
    Ok(())
}
