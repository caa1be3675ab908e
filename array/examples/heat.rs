//! Heat spreading over a plate, with one kernel for each step: `heat periodic|insulated OUT.png`.
//!
//! The picture shows the plate at four times. Heat that leaves a periodic plate comes back in on the
//! other side, and none leaves an insulated one, so either way the total stays the same.

mod picture;

use cluda::prelude::*;
use std::{error::Error, process::ExitCode};

const SIDE: usize = 200;
/// The share of a difference in temperature that flows in one step. Over a quarter is unstable.
const RATE: f32 = 0.2;
/// The axis and the shift that bring each neighbour to a point.
const NEIGHBOURS: [(usize, isize); 4] = [(0, 1), (0, -1), (1, 1), (1, -1)];

cluda::replay_state! {
    /// The temperatures, and a second array for a step to write.
    struct Plate { now: Array<f32>, next: Array<f32> }
    struct PlateViews;
}

fn step(
    next: &mut ArrayViewMut<f32>,
    u: &ArrayViewMut<f32>,
    edges: Boundary<f32>,
) -> cluda::Result<()> {
    let around: Expr<f32> = NEIGHBOURS.iter().map(|&(axis, by)| u.shift(axis, by, edges)).sum();
    next.assign(u + RATE * (around - 4.0 * u))
}

/// A hot disc in one corner, and a hot ring.
fn start(device: &Device) -> cluda::Result<Array<f32>> {
    let [y, x] =
        [0, 1].map(|axis| Expr::<f32>::coordinate(device, [SIDE, SIDE], axis) / SIDE as f32);
    let distance = |from_x: f32, from_y: f32| (&x - from_x).hypot(&y - from_y);
    (distance(0.17, 0.17).lt(0.16) | (distance(0.62, 0.62) - 0.2).abs().lt(0.06)).cast().eval()
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (edges, path) = match &arguments[..] {
        [edges, path] if edges == "periodic" => (Boundary::Wrap, path),
        [edges, path] if edges == "insulated" => (Boundary::Edge, path),
        _ => return Err("usage: heat periodic|insulated OUT.png".into()),
    };
    let device = Device::from_config()?;
    let plate = Plate { now: start(&device)?, next: Array::zeros(&device, [SIDE, SIDE])? };
    // A step is too small to hide the host's work, so steps are replayed. Two are recorded, so that each run ends in `now`.
    let mut two_steps = Replay::record(plate, |mut plate| {
        step(&mut plate.next, &plate.now, edges)?;
        step(&mut plate.now, &plate.next, edges)
    })?;
    let (mut frames, mut steps) = (Vec::new(), 0);
    for until in [0, 100, 600, 2500] {
        two_steps.run((until - steps) / 2)?;
        steps = until;
        let u = two_steps.views().now;
        println!("step {steps}: total {:.1}, hottest {:.4}", u.sum()?.item()?, u.max()?.item()?);
        frames.push(u.sqrt().eval()?);
    }
    picture::save(&frames, path.as_ref())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("heat: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
