//! Cleans specks out of an image with a 5 by 5 median filter. NumPy's lines are beside ours.
//!
//! NumPy copies the windows, which are 25 times the image. Here they never reach memory.

use cluda::prelude::*;

const SHAPE: [usize; 2] = [768, 1024];

fn main() -> cluda::Result<()> {
    let device = Device::from_config()?;
    let mut random = Random::new(&device, 7);

    // y, x = np.indices(SHAPE)
    let [y, x] = [0, 1].map(|axis| Expr::<f32>::coordinate(&device, SHAPE, axis));
    // clean = np.sin(x / 40) * np.cos(y / 30)
    let clean = (x / 40.0).sin() * (y / 30.0).cos();
    // image = np.where(rng.random(SHAPE) < 0.1, 5, clean)
    let image = random.uniform::<f32>(SHAPE).lt(0.1).if_else(5.0, &clean).eval()?;

    // windows = sliding_window_view(np.pad(image, 2, "reflect"), (5, 5))
    let windows = image.pad([(2, 2); 2], Boundary::Reflect).windows([5, 5]);
    // filtered = np.median(windows, axis=(2, 3))
    let filtered = windows.median_axis([2, 3])?;

    // np.abs(image - clean).mean(), np.abs(filtered - clean).mean()
    let (before, after) = ((&image - &clean).abs().mean()?, (&filtered - &clean).abs().mean()?);
    println!("the mean error falls from {before:.4} to {after:.4}");
    let images = device.memory_usage().peak as f64 / (size_of::<f32>() * image.len()) as f64;
    println!("memory for {images:.1} images was in use at most");
    Ok(())
}
