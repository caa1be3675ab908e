//! Dense linear algebra. NumPy and SciPy are the oracles.

mod checked;
mod failures;
mod operands;
mod ratios;
mod tridiagonal;

use cluda::prelude::*;

pub fn cases() -> Vec<crate::harness::Case> {
    let mut all = [
        checked::cases(),
        failures::cases(),
        operands::cases(),
        ratios::cases(),
        tridiagonal::cases(),
    ]
    .concat();
    all.iter_mut().for_each(|case| case.name.insert_str(0, "linalg_"));
    all
}

/// Seeded values from -1 up to 1.
fn noise(device: &Device, shape: &[usize]) -> Array<f64> {
    crate::harness::data::random_array(device, shape, |rng| 2.0 * rng.f64() - 1.0).1
}

/// Symmetric matrices whose diagonals dominate, so that they suit every function.
fn definite(device: &Device, batch: &[usize], side: usize) -> cluda::Result<Array<f64>> {
    let a = noise(device, &[batch, &[side, side]].concat());
    let ridge = Array::<f64>::eye(device, side)?;
    (&a + a.swap_axes(batch.len(), batch.len() + 1)? + &ridge * (2 * side + 1) as f64).eval()
}
