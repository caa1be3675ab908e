//! Sorting networks, by Batcher's merge exchange (Knuth, volume 3, algorithm 5.2.2M).

/// One step of a sorting network, which leaves the lesser of two values at the index `low` and the greater at `high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparator {
    /// The lower index.
    pub low: usize,
    /// The higher index.
    pub high: usize,
}

/// The comparators that sort `len` values, in order.
pub fn network(len: usize) -> Vec<Comparator> {
    let top = len.next_power_of_two() / 2;
    let halvings = |from: usize| std::iter::successors(Some(from), |bit| Some(bit / 2));
    let mut comparators = Vec::new();
    for bit in halvings(top).take_while(|&bit| bit > 0) {
        // In Knuth's terms `bit` is p, `span` is q, `distance` is d and `side` is r.
        let later = halvings(top).take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (distance, side) in [(bit, 0)].into_iter().chain(later) {
            let lower = (0..len.saturating_sub(distance)).filter(|low| low & bit == side);
            comparators.extend(lower.map(|low| Comparator { low, high: low + distance }));
        }
    }
    comparators
}

#[cfg(test)]
mod tests {
    use super::{Comparator, network};

    /// The zero-one principle: a network that sorts all rows of zeros and ones sorts anything. Each word holds one
    /// index of 64 such rows.
    #[test]
    fn every_network_sorts_all_rows_of_zeros_and_ones() {
        for len in (1..=25).step_by(2) {
            let comparators = network(len);
            let low: [u64; 6] =
                std::array::from_fn(|bit| (0..64).map(|row| (row >> bit & 1) << row).sum());
            for high in 0..1u64 << len.saturating_sub(6) {
                let rest = (0..).map(|bit| (high >> bit & 1).wrapping_neg());
                let mut rows: Vec<_> = low.into_iter().chain(rest).take(len).collect();
                for &Comparator { low, high } in &comparators {
                    let (a, b) = (rows[low], rows[high]);
                    (rows[low], rows[high]) = (a & b, a | b);
                }
                assert!(rows.is_sorted_by(|a, b| a & !b == 0), "{len}");
            }
        }
    }
}
