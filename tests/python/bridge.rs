//! A library through which `dlpack.py` drives cluda. An array is a boxed `Array<f32>`.
#![allow(clippy::missing_safety_doc)]

use cluda::prelude::*;
use cluda::{DlPack, Queue, Result};
use std::{ffi::c_void, sync::LazyLock};

type Handle = Box<Array<f32>>;

static QUEUE: LazyLock<Queue> =
    LazyLock::new(|| Device::from_config().and_then(|device| device.new_queue()).expect("a queue"));

fn report<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| println!("{error}")).ok()
}

#[unsafe(no_mangle)]
extern "C" fn stream() -> *mut c_void {
    QUEUE.cuda_stream()
}

#[unsafe(no_mangle)]
extern "C" fn arange(len: u32) -> Option<Handle> {
    report(Array::arange(&*QUEUE, 0.0..len as f32)).map(Box::new)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn take(tensor: *mut c_void) -> Option<Handle> {
    // SAFETY: the producer was given our stream.
    report(
        unsafe { DlPack::from_raw(tensor) }
            .and_then(|tensor| Ok(Array::from_dlpack(&*QUEUE, tensor)?)),
    )
    .map(Box::new)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sum_of_view(tensor: *mut c_void) -> f32 {
    // SAFETY: the producer was given our stream.
    let view = unsafe { DlPack::from_raw(tensor) }
        .and_then(|tensor| Ok(ArrayView::<f32>::from_dlpack(&*QUEUE, tensor)?));
    report(view.and_then(|view| view.sum()?.item())).unwrap_or(f32::NAN)
}

/// `consumer` is the stream that `__dlpack__` was given, or 0 for none.
#[unsafe(no_mangle)]
unsafe extern "C" fn give(array: Handle, consumer: *mut c_void, is_read_only: bool) -> *mut c_void {
    // SAFETY: the script keeps its streams.
    let queue =
        (!consumer.is_null()).then(|| unsafe { Queue::adopt_cuda_on(array.device(), consumer) });
    let tensor = match queue {
        None => array.into_dlpack(),
        Some(queue) => array.into_dlpack_for(&queue.expect("a stream")),
    };
    let tensor = tensor.expect("a tensor");
    if is_read_only { tensor.read_only() } else { tensor }.into_raw()
}

#[unsafe(no_mangle)]
extern "C" fn address(array: &Array<f32>) -> u64 {
    match array.with_raw(cluda::Raw::cuda_ptr).expect("a pointer") {
        0 => array.with_mapped(|values| values.as_ptr() as u64).expect("a mapping"),
        pointer => pointer,
    }
}

/// Adds to each element, behind slow work.
#[unsafe(no_mangle)]
extern "C" fn add(array: &mut Array<f32>, value: f32) {
    let work = if QUEUE.cuda_stream().is_null() { 1 << 22 } else { 1 << 34 };
    Expr::<f32>::coordinate(array.queue(), [work], 0)
        .exp()
        .sum()
        .and_then(|_| array.update(|x| x + value))
        .expect("a sum");
}

#[unsafe(no_mangle)]
extern "C" fn sum(array: &Array<f32>) -> f32 {
    array.sum().and_then(|sum| sum.item()).expect("a sum")
}

#[unsafe(no_mangle)]
extern "C" fn with_pointer(array: &mut Array<f32>, call: extern "C" fn(u64, *mut c_void)) {
    array.with_raw_mut(|raw| call(raw.cuda_ptr(), raw.cuda_stream())).expect("a pointer");
}

#[unsafe(no_mangle)]
extern "C" fn release(array: Handle) {
    array.release().expect("a release");
}

#[unsafe(no_mangle)]
extern "C" fn finish_releases() {
    QUEUE.device().finish_releases();
}
