//! Solves Poisson's equation on a cube whose rows are split among the ranks: `mpirun -n 2 poisson_mpi [SIDE]`.

use cluda::mpi::{self, DistributedCsr, World};
use cluda::prelude::*;
use cluda::solver::{ConjugateGradients, Outcome};
use std::{error::Error, ops::Range, time::Instant};

/// Some rows of the seven-point stencil.
fn stencil(device: &Device, side: i64, rows: Range<i64>) -> cluda::Result<Csr<f64>> {
    let len = (rows.end - rows.start) as usize;
    let own_row = Expr::<i64>::coordinate(device, [len, 7], 0);
    let row = &own_row + rows.start;
    let strides = Array::from_slice(device, &[side * side, side, 1, 1, 1, side, side * side])?;
    let steps = Array::from_slice(device, &[-1, -1, -1, 0, 1, 1, 1])?;
    let along = &row / &strides % side + &steps;
    let is_inside = along.ge(0) & along.lt(side);
    Csr::from_triplets(
        [len, side.pow(3) as usize],
        own_row.filter(&is_inside)?,
        (&row + &steps * &strides).filter(&is_inside)?,
        steps.eq(0).if_else(6.0, -1.0).filter(&is_inside)?,
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let side = std::env::args().nth(1).map_or(Some(64), |text| text.parse().ok());
    let side: i64 = side
        .filter(|side| (1..=1600).contains(side))
        .ok_or("usage: poisson_mpi [SIDE, from 1 to 1600]")?;
    let universe = mpi::initialize().ok_or("MPI has already started")?;
    let device = mpi::local_device(&universe.world())?;
    let world = World::new(universe.world(), &device)?;

    let first_row = |rank: usize| side.pow(3) * rank as i64 / world.size() as i64;
    let rows = first_row(world.rank())..first_row(world.rank() + 1);
    let a = DistributedCsr::new(&world, &stencil(&device, side, rows)?)?;
    let (b, mut x) =
        (Array::ones(&device, [a.rows().len()])?, Array::zeros(&device, [a.rows().len()])?);
    device.release_idle_memory();

    // The first check comes after the kernels have been compiled, so the clock starts there.
    let mut checks = Vec::new();
    let report = ConjugateGradients::new(1e-8)
        .across(&world)
        .on_progress(|progress| {
            checks.push((progress.iterations, Instant::now(), device.memory_usage().in_use))
        })
        .solve(&a, &b, &mut x)?;
    let highest = world.max(&x)?.item()?;
    if world.rank() == 0 {
        println!("{report}\nhighest value: {highest:.6}");
        if let [(first, start, _), .., (last, end, bytes)] = checks[..] {
            let seconds = (end - start).as_secs_f64() / (last - first) as f64;
            println!(
                "a step: {:.0} µs\nrank 0's arrays: {:.1} MB",
                1e6 * seconds,
                bytes as f64 / 1e6
            );
        }
    }
    if report.outcome == Outcome::Converged { Ok(()) } else { Err(report.to_string().into()) }
}
