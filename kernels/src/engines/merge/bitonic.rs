//! The shuffles with which Batcher's bitonic networks run on a pair of vectors.
//!
//! Each step of a network compares index `i` with index `i ^ mask`. A shuffle before the step gathers the lower index
//! of every comparison in the first vector, and its partner in the same lane of the second, so that the step is one
//! minimum and one maximum. A last shuffle restores the order.

/// For each lane of the first vector and then of the second, the lane of the pair that it takes.
pub(super) type Shuffle = Vec<usize>;

/// The network that sorts all of a pair.
pub(super) fn sorting(lanes: usize) -> Vec<Shuffle> {
    // Two sorted runs are merged by comparing one with the other's reverse, which leaves each bitonic.
    let runs = (0..=lanes.ilog2()).map(|level| 1 << level);
    shuffles(lanes, runs.flat_map(|run| [2 * run - 1].into_iter().chain(half_cleaners(run))))
}

/// The network that sorts each vector of a pair, if it is bitonic.
pub(super) fn cleaning(lanes: usize) -> Vec<Shuffle> {
    shuffles(lanes, half_cleaners(lanes))
}

/// The masks of the steps that sort bitonic runs of some length.
fn half_cleaners(run: usize) -> impl Iterator<Item = usize> {
    (0..run.ilog2()).rev().map(|level| 1 << level)
}

fn shuffles(lanes: usize, masks: impl Iterator<Item = usize>) -> Vec<Shuffle> {
    let in_order = Vec::from_iter(0..2 * lanes);
    let for_step = |mask: usize| {
        let lower = (0..2 * lanes).filter(|index| *index < index ^ mask);
        Vec::from_iter(lower.clone().chain(lower.map(|index| index ^ mask)))
    };
    // The index that each lane holds.
    let mut held = in_order.clone();
    let shuffle = |wanted: Vec<usize>| {
        let lane_of =
            |index| held.iter().position(|own| own == index).expect("it is a permutation");
        let shuffle = wanted.iter().map(lane_of).collect();
        held = wanted;
        shuffle
    };
    masks.map(for_step).chain([in_order]).map(shuffle).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(network: &[Shuffle], mut pair: Vec<usize>) -> Vec<usize> {
        let lanes = pair.len() / 2;
        for (step, shuffle) in network.iter().enumerate() {
            for lane in (0..lanes).filter(|_| step > 0) {
                if pair[lane] > pair[lanes + lane] {
                    pair.swap(lane, lanes + lane);
                }
            }
            pair = shuffle.iter().map(|&lane| pair[lane]).collect();
        }
        pair
    }

    /// The zero-one principle: a network that sorts all rows of zeros and ones sorts anything.
    #[test]
    fn a_pair_of_any_zeros_and_ones_is_sorted() {
        for lanes in [1, 2, 4, 8] {
            let network = sorting(lanes);
            for bits in 0..1 << (2 * lanes) {
                let pair = (0..2 * lanes).map(|lane| bits >> lane & 1).collect();
                assert!(run(&network, pair).is_sorted(), "{bits:b} in {lanes} lanes");
            }
        }
    }

    #[test]
    fn each_bitonic_vector_of_a_pair_is_sorted() {
        for lanes in [1, 2, 4, 8, 16] {
            let evens = (0..lanes).step_by(2);
            let mut bitonic = Vec::from_iter(evens.chain((1..lanes).step_by(2).rev()));
            for _ in 0..lanes {
                bitonic.rotate_left(1);
                let pair = bitonic.iter().map(|value| value + lanes).chain(bitonic.clone());
                let sorted = Vec::from_iter((lanes..2 * lanes).chain(0..lanes));
                assert_eq!(run(&cleaning(lanes), pair.collect()), sorted);
            }
        }
    }
}
