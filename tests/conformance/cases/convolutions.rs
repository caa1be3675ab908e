//! Convolutions and correlations against SciPy's.

use super::prelude::*;
use super::transforms::{noise, oracle};
use ConvolveMode::{Full, Same, Valid};
use cluda::Complex;

cases! {
    Device: [
        small_filters_are_exact_in_each_mode,
        large_filters_go_by_transform,
        filters_broadcast_along_other_axes,
        mistakes_are_explained,
    ],
}

const MODES: [(ConvolveMode, &str); 3] = [(Full, "full"), (Same, "same"), (Valid, "valid")];

fn small_filters_are_exact_in_each_mode(device: &Device) -> Outcome {
    let (_, x) = random_array(device, &[9, 50], |rng| rng.i32(-9..10));
    let mut twins = oracle(&[("x", &x)]).defining("from scipy.signal import convolve, correlate");
    let (row, filter) = (x.slice(s![0])?, x.slice(s![1..3, ..3])?);
    for (mode, name) in MODES {
        twins.equal(
            x.convolve(&filter, .., mode),
            format!("convolve(x, x[1:3, :3], '{name}', 'direct')"),
        );
        twins.equal(
            x.slice(s![1, ..4])?.correlate(&row, 0, mode),
            format!("correlate(x[1, :4], x[0], '{name}', 'direct')"),
        );
        twins.equal(
            row.convolve(x.slice(s![2, ..40])?, 0, mode),
            format!("convolve(x[0], x[2, :40], '{name}', 'direct')"),
        );
    }
    twins.check();
    assert_eq!((x.convolve(&filter, .., Same) - &x).abs().explain()?.launches(), 1);
    Ok(())
}

fn large_filters_go_by_transform(device: &Device) -> Outcome {
    let z = noise::<Complex<f32>>(device, &[20, 90])?;
    let mut twins = oracle(&[("z", &z)]).defining("from scipy.signal import convolve, correlate");
    let x = z.re().eval()?;
    for (mode, name) in MODES {
        let got = x.slice(s![0])?.convolve(x.slice(s![1, ..34])?, 0, mode);
        twins.near(&got, format!("convolve(z.real[0], z.real[1, :34], '{name}')"), 5e-7);
        assert_eq!(work_of(|| got.eval())?.1.launches, ["transform"; 2]);
    }
    twins.near(
        z.slice(s![..6, ..7])?.correlate(&z, .., Same),
        "correlate(z[:6, :7], z, 'same')",
        5e-7,
    );
    twins.near(
        x.correlate(x.slice(s![..6, ..7])?, .., Valid),
        "correlate(z.real, z.real[:6, :7], 'valid')",
        5e-7,
    );
    twins.check();
    Ok(())
}

fn filters_broadcast_along_other_axes(device: &Device) -> Outcome {
    let mut x = noise::<f32>(device, &[40, 3])?;
    let mut twins = oracle(&[("x", &x)]).defining("from scipy.signal import fftconvolve");
    let taps = x.slice(s![..3, 1])?.eval()?;
    twins.near(
        x.slice(s![.., ..1])?.convolve(&x, 0, Full),
        "fftconvolve(x[:, :1], x, axes=0)",
        5e-7,
    );
    twins.equal(x.slice(s![.., ..0])?.convolve(&taps, 0, Full), "zeros((42, 0))");
    x.update(|x| x.convolve(&taps, 0, Same))?;
    twins.near(&x, "fftconvolve(x, x[:3, 1:2], 'same', 0)", 2e-7);
    twins.check();
    Ok(())
}

fn mistakes_are_explained(device: &Device) -> Outcome {
    let x = Array::<f32>::zeros(device, [4, 6])?;
    assert_error!(
        x.convolve(x.t(), .., Valid).eval(),
        Shape,
        "neither lies wholly within the other"
    );
    assert_error!(x.convolve(x.t(), 0, Full).eval(), Shape, "their other axes do not broadcast");
    assert_error!(
        x.correlate(x.slice(s![0])?, .., Full).eval(),
        Shape,
        "neither all the axes of [4, 6] nor just"
    );
    assert_error!(x.convolve(x.slice(s![0, ..0])?, 1, Same).eval(), Shape, "one is empty");
    Ok(())
}
