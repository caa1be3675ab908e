//! What `butterflies.cl` needs in order to write a transform of a few points.

use super::radices::{Radices, least_prime, multiplicity};
use super::tables::root_of_unity;
use crate::plan::key::{Constant, named};

/// The butterflies that some passes need, each after those that it is made of.
pub(super) fn butterflies(radices: Radices) -> Constant {
    let radices = Vec::from_iter(radices.passes(false).iter().map(|pass| pass.radix));
    let sizes = (2..=radices[0]).filter(|size| radices.iter().any(|radix| radix % size == 0));
    let butterfly = |size: usize| {
        let prime = least_prime(size);
        let times = multiplicity(size, prime);
        // Factors that share no divisor need no twiddles between them.
        let is_coprime = prime.pow(times) < size;
        let root = |steps| {
            Constant::List(
                root_of_unity(steps, size).map(|part| Constant::Real(part.to_bits())).into(),
            )
        };
        Constant::Fields(named![
            size,
            first = prime.pow(if is_coprime { times } else { times / 2 }),
            is_coprime,
            is_radix = radices.contains(&size),
            roots = Constant::List((0..size).map(root).collect()),
        ])
    };
    Constant::List(sizes.map(butterfly).collect())
}
