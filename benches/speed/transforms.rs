//! Fourier transforms. A name has the length along each transformed axis, and as many of those as fit are a batch.

use crate::bench::{Bench, noise, noise_on};
use cluda::prelude::*;
use cluda::{Complex, DeviceKind, Inexact, Result};
use std::cell::LazyCell;
use std::f64::consts::TAU;

const GPU_SIZES: [&[usize]; 11] = [
    &[64],
    &[1000],
    &[1024],
    &[4096],
    &[16_384],
    &[1 << 20],
    &[1 << 26],
    &[1009],
    &[10_007],
    &[8192; 2],
    &[400; 3],
];
const CPU_SIZES: [&[usize]; 6] = [&[64], &[1000], &[4096], &[1 << 20], &[1009], &[2048; 2]];

pub fn run_all(b: &mut Bench<'_>) -> Result<()> {
    let is_gpu = b.device.info().kind == DeviceKind::Gpu;
    if b.len < if is_gpu { 1 << 28 } else { 1 << 24 } {
        return Ok(());
    }
    let points = if is_gpu { 1 << 26 } else { 1 << 22 };
    for &size in if is_gpu { &GPU_SIZES[..] } else { &CPU_SIZES } {
        let shape = [&[points / size.iter().product::<usize>()], size].concat();
        let axes = &Vec::from_iter(1..shape.len())[..];
        time::<Complex<f32>, f32>(b, &shape, "c32", |x, _| x.fft(axes).eval());
        time::<Complex<f64>, f64>(b, &shape, "c64", |x, _| x.fft(axes).eval());
        time::<f32, f32>(b, &shape, "f32", |x, _| x.rfft(axes).eval());
        time::<Complex<f32>, f32>(b, &shape, "filter_c32", |x, h| {
            (x.fft(axes) * h).ifft(axes).eval()
        });
    }
    Ok(())
}

/// Times a call that is given signals and a response of ones.
fn time<T: Number, R: Float>(
    bench: &mut Bench<'_>,
    shape: &[usize],
    variant: &str,
    call: impl for<'a> Fn(&'a Array<T>, &'a Array<T>) -> Result<Array<Complex<R>>>,
) where
    Complex<R>: Inexact,
{
    let (device, size) = (bench.device, &shape[1..]);
    let (len, total) = (size.iter().product::<usize>(), shape.iter().product::<usize>());
    let operands = LazyCell::new(|| {
        let values = noise_on(device, 1, total).cast::<f32>() / 16_777_216.0 - 0.5;
        (
            values.cast::<T>().reshape(shape).eval().expect("signals"),
            Array::ones(device, size).expect("a response"),
        )
    });
    let run = || call(&operands.0, &operands.1);
    // One frequency of the last signal along the last axis, by the definition. The lowest few of a long signal would
    // not do, since any transform's errors gather there.
    let check = || {
        let (signal, line) = (
            |at| f64::from(noise(1, total - len + at)) / f64::from(1 << 24) - 0.5,
            size[size.len() - 1],
        );
        let frequency = line * 3 / 7;
        let turn = |at: usize| Complex::cis(-TAU * (at * frequency % line) as f64 / line as f64);
        let expected = match variant.starts_with("filter") {
            true => signal(frequency).into(),
            false => (0..len).map(|at| turn(at) * signal(at)).sum::<Complex<f64>>(),
        };
        let got =
            run()?.slice(s![-1])?.flatten().slice(s![frequency]).cast::<Complex<f64>>().item()?;
        assert!(
            (got - expected).norm() < 1e-6 * (len as f64).sqrt(),
            "{variant}: {got}, not {expected}"
        );
        Ok(())
    };
    let size = Vec::from_iter(size.iter().map(usize::to_string)).join("x");
    bench.time_checked(&format!("fft_{size}_{variant}"), check, || run().map(drop));
}
