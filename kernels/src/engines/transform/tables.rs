//! The twiddles and chirps that transforms look up. They are worked out in `f64` on the host, so that `f32` gets them
//! correctly rounded on any device.

use super::radices::{Pass, Radices, RadixOrder};
use std::f64::consts::FRAC_PI_2;

/// The real and imaginary parts of `exp(-2πi · exponent / order)`.
pub(super) fn root_of_unity(exponent: usize, order: usize) -> [f64; 2] {
    // The nearest whole number of quarter turns is exact, and leaves a small angle whose rounding hardly matters.
    let quarters = 4 * (exponent % order);
    let nearest = (quarters + order / 2) / order;
    let rest = (nearest * order) as isize - quarters as isize;
    let (sin, cos) = (FRAC_PI_2 * rest as f64 / order as f64).sin_cos();
    [[cos, sin], [sin, -cos], [-cos, -sin], [-sin, cos]][nearest % 4]
}

/// A table of complex numbers that depend only on lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// The twiddles of the passes within a kernel, for both orders of the radices. A pass has a row for each of `w`, `w²`,
    /// `w⁴` and so on, with an entry for each frequency of its sub-transforms.
    Twiddles(Radices),
    /// The twiddles of a long line.
    TwoLevel(TwoLevelTable),
    /// `exp(-πi · k / len)` for each `k` below `len`: the twiddles that join the even and odd points of a real signal.
    RealTwiddles {
        /// Half the length of the signal.
        len: usize,
    },
    /// The chirp `exp(-πi · n² / len)`, by which Bluestein's algorithm multiplies its input and its result, and then zeros.
    Chirp {
        /// The length of the transform.
        len: usize,
        /// The length with the zeros.
        padded: usize,
    },
    /// What Bluestein's algorithm convolves with: the conjugate of the chirp, with negative `n` wrapped round to the end.
    /// It is divided by its length, which scales the inverse transform. The device keeps the transform of this table.
    ChirpFilter(Bluestein),
}

/// All the powers of `W = exp(-2πi / order)`, in two tables of about `√order` entries each.
///
/// An exponent is split into its low bits and the rest. The fine table, which is first, has `W^low - 1`, and the coarse one
/// has `W^rest`. The power is then `coarse + coarse * fine`. Fine entries are near zero, so their rounding is negligible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TwoLevelTable {
    /// The number of distinct powers.
    pub order: usize,
}

/// The lengths in Bluestein's algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bluestein {
    /// The length of the transform.
    pub len: usize,
    /// The length of the circular convolution, which is at least `inputs + outputs - 1`.
    pub padded: usize,
    /// The input is zero after this many points.
    pub inputs: usize,
    /// Only this many points of the result are needed, and only they are right.
    pub outputs: usize,
}

impl TwoLevelTable {
    /// The number of an exponent's low bits that index the fine table.
    pub fn fine_bits(self) -> u32 {
        self.order.ilog2() / 2
    }

    fn fine_len(self) -> usize {
        1 << self.fine_bits()
    }

    fn entry(self, index: usize) -> [f64; 2] {
        if let Some(coarse) = index.checked_sub(self.fine_len()) {
            return root_of_unity(coarse << self.fine_bits(), self.order);
        }
        // `cos θ - 1` would cancel, so it is computed as `-2 sin²(θ / 2)`.
        let [_, half_sine] = root_of_unity(index, 2 * self.order);
        let [_, im] = root_of_unity(index, self.order);
        [-2.0 * half_sine.powi(2), im]
    }
}

impl Bluestein {
    fn filter_entry(self, index: usize) -> [f64; 2] {
        let Self { len, padded, inputs, outputs } = self;
        // An output's index less an input's is above `-inputs` and below `outputs`. The chirp is an even function of that.
        let [re, im] = match padded - index {
            _ if index < outputs => chirp(index, len),
            from_end if from_end < inputs => chirp(from_end, len),
            _ => [0.0; 2],
        };
        [re / padded as f64, -im / padded as f64]
    }
}

impl Table {
    /// The number of its entries.
    pub fn count(self) -> usize {
        match self {
            Self::Twiddles(radices) => in_both_orders(radices).map(|pass| pass.table_len()).sum(),
            Self::TwoLevel(table) => table.fine_len() + table.order.div_ceil(table.fine_len()),
            Self::RealTwiddles { len } => len,
            Self::Chirp { padded, .. } | Self::ChirpFilter(Bluestein { padded, .. }) => padded,
        }
    }

    /// The real and imaginary parts of each entry.
    pub fn values(self) -> Box<dyn Iterator<Item = [f64; 2]>> {
        let indices = 0..self.count();
        match self {
            Self::Twiddles(radices) => Box::new(in_both_orders(radices).flat_map(twiddles_of)),
            Self::TwoLevel(table) => Box::new(indices.map(move |index| table.entry(index))),
            Self::RealTwiddles { len } => Box::new(indices.map(move |k| root_of_unity(k, 2 * len))),
            Self::Chirp { len, .. } => {
                Box::new(indices.map(move |n| if n < len { chirp(n, len) } else { [0.0; 2] }))
            }
            Self::ChirpFilter(lengths) => {
                Box::new(indices.map(move |index| lengths.filter_entry(index)))
            }
        }
    }
}

fn in_both_orders(radices: Radices) -> impl Iterator<Item = Pass> {
    RadixOrder::BOTH.into_iter().flat_map(move |order| radices.passes(order))
}

fn twiddles_of(pass: Pass) -> impl Iterator<Item = [f64; 2]> {
    let order = pass.sub_len * pass.radix;
    let row = move |bit| (0..pass.sub_len).map(move |k| root_of_unity(k << bit, order));
    (0..pass.binary_powers()).flat_map(row)
}

/// `exp(-πi · n² / len)`. The square is reduced as an integer, which loses nothing.
fn chirp(n: usize, len: usize) -> [f64; 2] {
    root_of_unity(((n as u128).pow(2) % (2 * len as u128)) as usize, 2 * len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quarter_turns_are_exact_and_other_roots_are_close() {
        assert_eq!(
            [0, 3, 6, 9].map(|exponent| root_of_unity(exponent, 12)),
            [[1.0, 0.0], [0.0, -1.0], [-1.0, 0.0], [0.0, 1.0]]
        );
        for exponent in 0..200 {
            let (sin, cos) = (-4.0 * FRAC_PI_2 * exponent as f64 / 97.0).sin_cos();
            let [re, im] = root_of_unity(exponent, 97);
            assert!((re - cos).hypot(im - sin) < 4e-15, "{exponent}");
        }
    }
}
