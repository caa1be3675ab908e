//! Sorting networks, by Batcher's merge exchange (Knuth, volume 3, algorithm 5.2.2M).

/// The comparisons that sort `len` values, each as the lower place and then the higher.
pub fn network(len: usize) -> Vec<usize> {
    let top = len.next_power_of_two() / 2;
    let halvings = |from: usize| std::iter::successors(Some(from), |bit| Some(bit / 2));
    let mut places = Vec::new();
    for bit in halvings(top).take_while(|&bit| bit > 0) {
        // First neighbours at this bit, and then those that are further apart.
        let later = halvings(top).take_while(|&span| span > bit).map(|span| (span - bit, bit));
        for (distance, side) in [(bit, 0)].into_iter().chain(later) {
            let lower = (0..len.saturating_sub(distance)).filter(|place| place & bit == side);
            places.extend(lower.flat_map(|place| [place, place + distance]));
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::network;

    /// A network that sorts all rows of zeros and ones sorts anything. Each word holds one place of 64 such rows.
    #[test]
    fn every_network_sorts_all_rows_of_zeros_and_ones() {
        for len in (1..=25).step_by(2) {
            let places = network(len);
            let low: [u64; 6] =
                std::array::from_fn(|bit| (0..64).map(|row| (row >> bit & 1) << row).sum());
            for high in 0..1u64 << len.saturating_sub(6) {
                let rest = (0..).map(|bit| (high >> bit & 1).wrapping_neg());
                let mut rows: Vec<_> = low.into_iter().chain(rest).take(len).collect();
                for pair in places.chunks(2) {
                    let (a, b) = (rows[pair[0]], rows[pair[1]]);
                    (rows[pair[0]], rows[pair[1]]) = (a & b, a | b);
                }
                assert!(rows.is_sorted_by(|a, b| a & !b == 0), "{len}");
            }
        }
    }
}
