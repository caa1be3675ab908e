//! Heat spreading over an insulated plate whose rows are shared among MPI ranks:
//! `mpirun -n 3 heat_mpi OUT.bin`. The file holds the plate's last temperatures, as `f32`.
//!
//! Each rank keeps a row of each neighbour's beside its own, and exchanges those at every step. A step
//! is elementwise, so the result has the same bits on any number of ranks and on any devices.

use cluda::mpi::{self, World};
use cluda::prelude::*;
use std::{error::Error, process::ExitCode};

const SIDE: usize = 200;
const STEPS: usize = 300;
/// The share of a difference in temperature that flows in one step. Over a quarter is unstable.
const RATE: f32 = 0.2;
/// The axis and the shift that bring each neighbour to a point.
const NEIGHBOURS: [(usize, isize); 4] = [(0, 1), (0, -1), (1, 1), (1, -1)];

/// A hot disc, in this rank's rows and one more on each side.
fn start(world: &World, device: &Device) -> cluda::Result<Array<f32>> {
    let [first, end] = [0, 1].map(|next| (world.rank() + next) * SIDE / world.size());
    let [y, x] = [0, 1].map(|axis| Expr::<i32>::coordinate(device, [end - first + 2, SIDE], axis));
    ((y + first as i32 - 91).square() + (x - 60).square()).lt(50 * 50).cast().eval()
}

/// Fills the outer rows from the neighbours. At an edge of the plate, they repeat the rank's own.
fn exchange_halos(world: &World, u: &mut Array<f32>) -> cluda::Result<()> {
    let above = world.rank().checked_sub(1);
    let below = Some(world.rank() + 1).filter(|&rank| rank < world.size());
    let (mut top, mut rest) = u.split_at_mut(0, 1)?;
    let (own, mut bottom) = rest.split_at_mut(0, rest.shape()[0] - 1)?;
    let (first, last) = (own.slice(s![0])?, own.slice(s![-1])?);
    world.exchange(&first, above, &mut bottom, below)?;
    world.exchange(&last, below, &mut top, above)?;
    if above.is_none() {
        top.assign(&first)?;
    }
    if below.is_none() {
        bottom.assign(&last)?;
    }
    Ok(())
}

fn run() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: mpirun -n RANKS heat_mpi OUT.bin")?;
    let universe = mpi::initialize().ok_or("MPI has already started")?;
    let device = mpi::local_device(&universe.world())?;
    let world = World::new(universe.world(), &device)?;
    if world.size() > SIDE {
        return Err(format!("the plate has only {SIDE} rows to share").into());
    }

    let mut u = start(&world, &device)?;
    let mut next = u.try_clone()?;
    for _ in 0..STEPS {
        exchange_halos(&world, &mut u)?;
        let around: Expr<f32> =
            NEIGHBOURS.iter().map(|&(axis, by)| u.shift(axis, by, Boundary::Edge)).sum();
        next.assign(&u + RATE * (around - 4.0 * &u))?;
        std::mem::swap(&mut u, &mut next);
    }

    let own = u.slice(s![1..-1])?;
    let (total, hottest) = (world.sum(&own)?.item()?, world.max(&own)?.item()?);
    if let Some(plate) = world.gather(&own, 0)? {
        println!("step {STEPS}: total {total:.1}, hottest {hottest:.4}");
        std::fs::write(&path, plate.reinterpret::<u8>()?.to_vec()?)
            .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("heat_mpi: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
