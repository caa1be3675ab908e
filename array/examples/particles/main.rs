//! A bar of stars winds into a spiral: `particles OUT.png`. It needs the feature `wgpu-31`.
//!
//! cluda moves the stars in a vertex buffer, wgpu draws that with no window, and cluda colours what wgpu has drawn.
//! The picture shows four times.

mod canvas;
#[path = "../picture/mod.rs"]
mod picture;

use canvas::{Canvas, SIDE};
use cluda::{graphics::wgpu_31, prelude::*};
use std::{error::Error, process::ExitCode};

const STARS: usize = 200_000;
const STEP: f32 = 0.004;
/// The square of the radius of the galaxy's core, within which its pull fades.
const CORE: f32 = 0.01;

fn softened_square<'a>(places: &'a ArrayViewMut<f32>) -> Expr<'a, f32> {
    places.square().over(1).sum() + CORE
}

/// Scatters the stars along a bar, and gives the velocities of their circular orbits.
fn start(device: &Device, mut places: ArrayViewMut<f32>) -> cluda::Result<Array<f32>> {
    let spread = Array::from_slice(device, &[0.33f32, 0.04])?;
    places.assign(Random::new(device, 7).normal::<f32>([STARS, 2]) * &spread)?;
    let quarter_turn = Array::from_slice(device, &[-1.0f32, 1.0])?;
    (places.flip(1)? * &quarter_turn / softened_square(&places).sqrt()).eval()
}

fn advance(
    mut places: ArrayViewMut<f32>,
    velocities: &mut Array<f32>,
    steps: usize,
) -> cluda::Result<f32> {
    for _ in 0..steps {
        velocities.update(|v| v - STEP * &places / softened_square(&places))?;
        places.update(|p| p + STEP * &*velocities)?;
    }
    places.square().sum_axis(1)?.sqrt().mean()?.item()
}

async fn run() -> Result<(), Box<dyn Error>> {
    let [path] = &Vec::from_iter(std::env::args_os().skip(1))[..] else {
        return Err("usage: particles OUT.png".into());
    };
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await?;
    let (graphics, queue) = wgpu_31::request_device(&adapter, &Default::default()).await?;
    let same = wgpu_31::uuid(&adapter).and_then(|uuid| Device::from_uuid(uuid).ok());
    let device = same.map_or_else(Device::from_config, Ok)?;

    // SAFETY: nothing is submitted during `with_array`.
    let buffer = |bytes| unsafe { wgpu_31::Buffer::new(&device, &graphics, &queue, bytes) };
    let (mut stars, mut pixels) = (buffer(STARS * 8)?, buffer(SIDE * SIDE)?);
    if let Some(why) = stars.why_not_shared() {
        eprintln!("particles: copying through the host. {why}");
    }
    let canvas = Canvas::new(&graphics, &queue);
    let mut velocities = stars.with_array([STARS, 2], |places| start(&device, places))?;
    let mut frames = Vec::new();
    for steps in [0, 60, 120, 240] {
        let radius =
            stars.with_array([STARS, 2], |places| advance(places, &mut velocities, steps))?;
        canvas.draw(stars.as_wgpu(), pixels.as_wgpu());
        let counts = pixels
            .with_array([SIDE, SIDE], |drawn: ArrayViewMut<u8>| drawn.cast::<f32>().eval())?;
        println!("mean radius {radius:.4}, stars drawn {}", counts.sum()?.item()?);
        frames.push((counts / 60.0).sqrt().eval()?);
    }
    picture::save(&frames, path.as_ref())
}

fn main() -> ExitCode {
    pollster::block_on(run())
        .inspect_err(|error| eprintln!("particles: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
