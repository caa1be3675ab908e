//! Clusters a million points by k-means. The table of distances from every point to every centre is
//! only ever an expression, so it takes no memory.

use cluda::Result;
use cluda::prelude::*;

const POINTS: usize = 1_000_000;
const CLUSTERS: usize = 16;
const DIMENSIONS: usize = 3;

/// The squared distances, with a row for each point and a column for each centre.
fn distances<'a>(points: &'a Array<f32>, centres: &'a Array<f32>) -> Result<Expr<'a, f32>> {
    Ok((points.insert_axis(1)? - centres).square().over(2).sum().squeeze_axis(2))
}

/// Points in boxes of side 2, around places 10 apart along a diagonal.
fn sample(device: &Device) -> Result<Array<f32>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let coordinate = |i| (i / DIMENSIONS % CLUSTERS) as f32 * 10.0 + rng.f32() * 2.0 - 1.0;
    let values: Vec<_> = (0..POINTS * DIMENSIONS).map(coordinate).collect();
    Array::from_slice(device, &values)?.into_shape([POINTS, DIMENSIONS])
}

fn main() -> Result<()> {
    let device = Device::from_config()?;
    let points = sample(&device)?;
    let mut centres = (points.slice(s![..CLUSTERS])? + 4.0).eval()?;
    let mut labels = Array::full(&device, [POINTS], u64::MAX)?;

    for round in 1..=100 {
        let nearest = distances(&points, &centres)?.argmin_axis(1)?;
        let moved = nearest.ne(&labels).count_nonzero()?.item()?;
        println!("round {round}: {moved} points moved");
        if moved == 0 {
            break;
        }
        labels = nearest;

        // Summing each point's offset from its centre, not its position, keeps the rounding small.
        let offsets = &points - centres.take_with(0, &labels, Boundary::Edge);
        let mut sums = Array::zeros(&device, [CLUSTERS, DIMENSIONS])?;
        let mut counts = Array::<u32>::zeros(&device, [CLUSTERS, 1])?;
        sums.scatter_add_with(0, &labels, offsets, OutOfRange::Skip)?;
        counts.scatter_add_with(0, &labels, 1, OutOfRange::Skip)?;
        centres.update(|centres| centres + &sums / counts.maximum(1).cast::<f32>())?;
    }
    println!("{}", centres.round().cast::<i32>().eval()?);
    println!("peak memory: {} MB", device.memory_usage().peak / 1_000_000);
    Ok(())
}
