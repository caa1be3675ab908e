//! Seeded inputs.

use cluda::{Array, Device, Element};
use fastrand::Rng;

pub fn random<T>(len: usize, mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut rng = Rng::with_seed(len as u64);
    (0..len).map(|_| draw(&mut rng)).collect()
}

/// Random values, on the host and on the device.
pub fn random_array<T: Element>(
    device: &Device,
    shape: &[usize],
    draw: impl FnMut(&mut Rng) -> T,
) -> (ndarray::ArrayD<T>, Array<T>) {
    let values = random(shape.iter().product(), draw);
    let array = Array::from_slice(device, &values).and_then(|array| array.into_shape(shape));
    (
        ndarray::ArrayD::from_shape_vec(shape, values).expect("a matching shape"),
        array.expect("an upload"),
    )
}

/// Floats with many ties. One in `rarity` is a zero of either sign, an infinity or NaN.
pub fn awkward(device: &Device, shape: &[usize], rarity: usize) -> Array<f32> {
    let specials = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let draw = |rng: &mut Rng| match (rng.usize(..rarity), rng.bool()) {
        (0, _) => specials[rng.usize(..5)],
        (_, true) => rng.i8(-3..4).into(),
        (_, false) => 8.0 * rng.f32() - 4.0,
    };
    random_array(device, shape, draw).1
}

/// 0, 1, and each side of every power of two up to `2^most_bits`. Packets, tiles and chunks all have
/// such lengths. Three times the largest is there for a number of tiles that is not one.
pub fn boundary_sizes(most_bits: u32) -> Vec<usize> {
    let edges = (0..=most_bits).map(|bits| 1 << bits).chain([3 << most_bits]);
    let mut sizes: Vec<usize> = edges.flat_map(|edge| [edge - 1, edge, edge + 1]).collect();
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// Every pair of some values, as the list of the first of each and the list of the second.
pub fn pairs<T: Copy>(values: &[T]) -> (Vec<T>, Vec<T>) {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip()
}
