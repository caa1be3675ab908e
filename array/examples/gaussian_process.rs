//! Fits a Gaussian process to noisy samples of a curve, and draws its mean and its band of two deviations in a PNG.
//!
//! The length scale is the likeliest of 32, whose covariance matrices are factorised as one batch.

mod picture;

use cluda::linalg::{self, Triangle};
use cluda::prelude::*;
use std::{env, error::Error, path::PathBuf};

const SAMPLES: usize = 120;
const NOISE: f32 = 0.25;
const WIDTH: usize = 720;
const HEIGHT: usize = 300;
/// The picture shows x from 0 to `RIGHT`, and y from `-TOP` to `TOP`.
const RIGHT: f32 = 12.0;
const TOP: f32 = 2.5;

fn curve(x: &Array<f32>) -> Expr<'_, f32> {
    x.sin() + 0.4 * (2.3 * x).cos()
}

/// The prior covariance of the curve's values at `a`, down the rows, and at `b`.
fn covariance<'a>(
    a: &'a Array<f32>,
    b: &'a Array<f32>,
    scale: Expr<'a, f32>,
) -> cluda::Result<Expr<'a, f32>> {
    Ok((-0.5 * ((a.insert_axis(1)? - b) / scale).square()).exp())
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).map_or("gaussian_process.png".into(), PathBuf::from);
    let device = Device::from_config()?;
    let mut random = Random::new(&device, 4);
    // There are no samples from 5 to 8.
    let places = 9.0 * random.uniform::<f32>([SAMPLES]);
    let x = places.lt(5.0).if_else(&places, &places + 3.0).eval()?;
    let y = (curve(&x) + NOISE * random.normal::<f32>([SAMPLES])).eval()?;

    let scales = Array::linspace(&device, 0.1f32, 3.2, 32)?;
    let noise = (Array::<f32>::eye(&device, SAMPLES)? * NOISE * NOISE).eval()?;
    let factors =
        linalg::cholesky(covariance(&x, &x, scales.reshape([32, 1, 1])?.into())? + &noise)?;
    let whitened = linalg::solve_triangular(factors.lower(), &y, Triangle::Lower)?;
    let log_roots = linalg::trace(factors.lower().log());
    let best = (0.5 * whitened.square().sum_axis(1)? + log_roots).argmin()?.item()? as usize;
    let (scale, lower) = (scales.slice(s![best])?.item()?, factors.lower().into_slice(s![best])?);

    let grid = Array::linspace(&device, 0.0, RIGHT, WIDTH)?;
    let weights =
        linalg::solve_triangular(lower, covariance(&x, &grid, scale.into())?, Triangle::Lower)?;
    let mean = whitened.slice(s![best])?.matmul(&weights).eval()?;
    let band = (2.0 * (1.0 - weights.square().sum_axis(0)?).sqrt()).eval()?;

    let is_covered = (curve(&grid) - &mean).abs().le(&band);
    println!("length scale: {scale:.1}");
    println!(
        "the band holds {}% of the true curve",
        100 * is_covered.count_nonzero()?.item()? / WIDTH as u64
    );
    picture::save_colours(&draw(&grid, &mean, &band, [&x, &y])?, &path)
}

/// Paints the band, the mean and the samples over each other, with soft edges.
fn draw(
    grid: &Array<f32>,
    mean: &Array<f32>,
    band: &Array<f32>,
    [x, y]: [&Array<f32>; 2],
) -> cluda::Result<Array<u8>> {
    let (device, pixel) = (grid.device(), RIGHT / WIDTH as f32);
    let heights = Array::linspace(device, TOP, -TOP, HEIGHT)?.into_shape([HEIGHT, 1])?;
    let from_mean = (&heights - mean).abs();
    let squares = (grid.insert_axis(1)? - x).square() + (heights.insert_axis(2)? - y).square();
    let from_sample = squares.over(2).min().squeeze_axis(2).sqrt();
    let layers = [
        (&from_mean - band, [198.0, 219.0, 239.0]),
        (&from_mean - 1.5 * pixel, [33.0, 102.0, 172.0]),
        (from_sample - 2.5 * pixel, [40.0, 40.0, 40.0]),
    ];
    let mut colours = Array::full(device, [HEIGHT, WIDTH, 3], 255.0f32)?;
    for (distance, colour) in layers {
        let (cover, colour) =
            ((0.5 - distance / pixel).clamp(0.0, 1.0), Array::from_slice(device, &colour)?);
        colours.update(|under| under + cover.insert_axis(2) * (&colour - under))?;
    }
    colours.cast::<u8>().eval()
}
