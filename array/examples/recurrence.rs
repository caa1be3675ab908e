//! Solves the linear recurrence `h[t] = decay[t] * h[t - 1] + input[t]` for a million steps at once.
//!
//! Each step is the map `h -> a * h + b`. Composing such maps is associative, so a scan gives the map
//! from the start to every step. The closure that composes them is traced into the kernel.

use cluda::prelude::*;

const STEPS: usize = 1_000_000;

fn main() -> cluda::Result<()> {
    let device = Device::from_config()?;
    let t = Expr::<f32>::coordinate(&device, [STEPS], 0);
    let (decay, input) = (0.95 + 0.04 * (&t * 0.001).cos(), (&t * 0.01).sin()).eval()?;

    let (_, h) = (&decay, &input).scan_with(0, |(a1, b1), (a2, b2)| (a1 * a2, b1 * a2 + b2))?;

    let (mut expected, mut worst) = (0.0, 0.0f64);
    for ((decay, input), h) in decay.to_vec()?.into_iter().zip(input.to_vec()?).zip(h.to_vec()?) {
        expected = f64::from(decay) * expected + f64::from(input);
        worst = worst.max((f64::from(h) - expected).abs());
    }
    println!("largest element {:.3}", h.abs().max()?.item()?);
    println!("largest difference {worst:.6}");
    Ok(())
}
