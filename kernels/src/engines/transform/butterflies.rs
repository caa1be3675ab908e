//! Chooses how `butterflies.cl` computes each butterfly, which is a transform of a few points in registers.

use super::radices::{Radices, RadixOrder, binary_powers, least_prime, multiplicity};
use super::tables::root_of_unity;
use crate::plan::key::{Constant, named};

/// The butterflies of a transform's radices and of their divisors, smallest first, since large ones call small ones.
pub(super) fn butterflies(radices: Radices) -> Constant {
    let passes = radices.passes(RadixOrder::LargestFirst);
    let radices = Vec::from_iter(passes.iter().map(|pass| pass.radix));
    let sizes = (2..=radices[0]).filter(|size| radices.iter().any(|radix| radix % size == 0));
    let butterfly = |size: usize| {
        let prime = least_prime(size);
        let exponent = multiplicity(size, prime);
        // A composite size is taken as a matrix, whose columns and rows are smaller butterflies.
        let (algorithm, height) = match prime.pow(exponent) {
            _ if size == prime => ("direct", 1),
            power if power < size => ("good_thomas", power),
            _ => ("cooley_tukey", prime.pow(exponent / 2)),
        };
        let twiddle = |exponent| {
            let [re, im] = root_of_unity(exponent, size).map(|part| Constant::Real(part.to_bits()));
            Constant::Fields(named![re, im])
        };
        Constant::Fields(named![
            size,
            algorithm,
            height,
            width = size / height,
            twiddles = Constant::List((0..size).map(twiddle).collect()),
            is_radix = radices.contains(&size),
            binary_powers = binary_powers(size),
        ])
    };
    Constant::List(sizes.map(butterfly).collect())
}
