//! Monte Carlo integration in one fused kernel: no sample ever reaches memory.

use cluda::prelude::*;

const SAMPLES: usize = 1 << 24;

fn main() -> cluda::Result<()> {
    let device = Device::from_config()?;
    let mut random = Random::new(&device, 2024);

    // A Gaussian over the unit cube, and its square, which gives the estimate's error.
    let [x, y, z] = [(); 3].map(|()| random.uniform::<f32>([SAMPLES]));
    let f = (-(x.square() + y.square() + z.square())).exp();
    let (total, squares) = (&f, f.square()).sum()?;

    let [mean, mean_square] =
        [total.item()?, squares.item()?].map(|sum| f64::from(sum) / SAMPLES as f64);
    let error = ((mean_square - mean * mean) / SAMPLES as f64).sqrt();
    let exact = 0.746_824_132_812_427f64.powi(3);
    println!(
        "estimate {mean:.6} ± {error:.6}, exact {exact:.6}, with {} bytes of arrays",
        device.memory_usage().peak
    );
    Ok(())
}
