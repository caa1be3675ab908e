//! Builds the cell lists of a particle simulation: which particles are in each cell of a grid.
//!
//! Sorting the particles by their cell's number puts each cell's together. Its list is then
//! `order[offsets[cell]..offsets[cell + 1]]`.

use cluda::prelude::*;

const PARTICLES: usize = 1_000_000;
/// The cells along each side of the unit cube.
const SIDE: u32 = 64;

fn main() -> cluda::Result<()> {
    let device = Device::from_config()?;
    let mut rng = fastrand::Rng::with_seed(1);
    // Squaring crowds the particles into one corner, and leaves some far cells empty.
    let coordinates: Vec<_> = (0..3 * PARTICLES).map(|_| rng.f32().powi(2)).collect();
    let positions = Array::from_slice(&device, &coordinates)?.into_shape([PARTICLES, 3])?;

    let along = (&positions * SIDE as f32).cast::<u32>().minimum(SIDE - 1);
    let mut keys = ((along.slice(s![.., 0]) * SIDE + along.slice(s![.., 1])) * SIDE
        + along.slice(s![.., 2]))
    .eval()?;
    let mut order = Array::arange(&device, 0..PARTICLES as u32)?;
    keys.sort_pairs(0, &mut order)?;

    let (occupied, counts) = keys.run_lengths()?;
    let mut offsets = Array::<u64>::zeros(&device, [SIDE.pow(3) as usize + 1])?;
    offsets.put_with(0, &occupied, &counts, OutOfRange::Skip)?;
    offsets.cumsum_in_place(Along::axis(0).exclusive())?;

    // With the lists, any quantity can be summed by cell.
    let heights = positions.slice(s![.., 2])?.take_with(0, &order, Boundary::Edge);
    let tops = heights.segmented_by_offsets(&offsets)?.max()?;
    println!("{} of {} cells are occupied", occupied.len(), tops.len());
    println!(
        "the fullest has {} of {} particles",
        counts.max()?.item()?,
        offsets.slice(s![-1])?.item()?
    );
    println!("{} cells have a top", tops.is_finite().count_nonzero()?.item()?);
    Ok(())
}
