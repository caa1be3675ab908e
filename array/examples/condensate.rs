//! Two clouds of a Bose-Einstein condensate fall through each other in a trap: `condensate OUT.png`.
//!
//! It solves the Gross-Pitaevskii equation, `i ψ' = (-∇²/2 + V + g |ψ|²) ψ`, by split steps. The kinetic term turns
//! each frequency's phase, and the rest turns each point's. A whole step is three kernels.

mod picture;

use cluda::{Complex, prelude::*};
use std::{error::Error, f32::consts::TAU, process::ExitCode};

const SIDE: usize = 200;
const SPACING: f32 = 0.1;
const TIME_STEP: f32 = 0.002;
/// The `g` with which the atoms repel each other.
const REPULSION: f32 = 12.0;

/// Half a step in the potential of the trap and of the atoms themselves.
fn half_step<'a>(psi: Expr<'a, Complex<f32>>, trap: &'a Array<f32>) -> Expr<'a, Complex<f32>> {
    &psi * ((trap + REPULSION * psi.norm_sqr()) * (-TIME_STEP / 2.0)).cis()
}

fn run() -> Result<(), Box<dyn Error>> {
    let [path] = &Vec::from_iter(std::env::args_os().skip(1))[..] else {
        return Err("usage: condensate OUT.png".into());
    };
    let device = Device::from_config()?;
    let [y, x] = [0, 1].map(|axis| {
        (Expr::<f32>::coordinate(&device, [SIDE, SIDE], axis) - (SIDE / 2) as f32) * SPACING
    });
    let trap = ((x.square() + y.square()) / 2.0).eval()?;
    let k_squared = (Array::fftfreq(&device, SIDE, SPACING)? * TAU).square().eval()?;
    let kinetic = ((k_squared.insert_axis(1)? + &k_squared) * (-TIME_STEP / 2.0)).cis().eval()?;

    // The clouds start on either side, and move past each other.
    let cloud = |side: f32| {
        (1.5 * side * &y).cis().scale((((&x - 4.0 * side).square() + y.square()) / -3.0).exp())
    };
    let mut psi = (cloud(-1.0) + cloud(1.0)).eval()?;

    let (mut frames, mut steps) = (Vec::new(), 0);
    for until in [0, 450, 750, 1050] {
        for _ in steps..until {
            psi.update(|psi| {
                let moved = (half_step(psi.into(), &trap).fft([0, 1]) * &kinetic).ifft([0, 1]);
                half_step(moved, &trap)
            })?;
        }
        steps = until;
        let density = psi.norm_sqr();
        let (norm, peak) = (density.sum()?.item()? * SPACING * SPACING, density.max()?.item()?);
        let energy = (&density * &trap).sum()?.item()? * SPACING * SPACING;
        println!("step {steps}: norm {norm:.5}, peak {peak:.5}, energy in the trap {energy:.5}");
        frames.push((density / peak).sqrt().eval()?);
    }
    picture::save(&frames, path.as_ref())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("condensate: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
