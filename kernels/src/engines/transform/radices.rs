//! Cuts a length into radices, and describes the Stockham pass that each radix takes.

use crate::ir::Type;
use crate::plan::Target;

/// The largest prime that has a butterfly. The work of a prime's butterfly grows with its square.
const LARGEST_PRIME: usize = 31;

/// The length of a line, and what decides the radices of the passes over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Radices {
    len: usize,
    /// No radix is larger, unless it is a prime.
    max_radix: usize,
}

/// The order in which a transform takes its radices.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RadixOrder {
    LargestFirst,
    LargestLast,
}

impl RadixOrder {
    /// In the order of the table of twiddles.
    pub(super) const BOTH: [Self; 2] = [Self::LargestFirst, Self::LargestLast];
}

/// One pass of Stockham's algorithm, with decimation in time.
///
/// Before it, a line holds `len / sub_len` sub-transforms of `sub_len` points, one after another. Sub-transform `s` is
/// that of the input's points `s`, `s + len / sub_len` and so on. The pass joins them, `radix` at a time. With
/// `k = b % sub_len`, butterfly `b`:
///
/// 1. reads its point `j` from `b + j * butterflies`;
/// 2. multiplies that by the twiddle `w^j`, where `w = exp(-2πi · k / (sub_len * radix))`;
/// 3. transforms its `radix` points;
/// 4. writes its result `j` to `(b - k) * radix + k + j * sub_len`.
///
/// So the first pass reads the input in order, and the last leaves the whole transform in order.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub(super) radix: usize,
    /// The product of the earlier passes' radices.
    pub(super) sub_len: usize,
    /// The butterflies in a line, which are `len / radix`.
    pub(super) butterflies: usize,
    /// Where its twiddles start in [`Table::Twiddles`](super::Table::Twiddles).
    pub(super) table_start: usize,
}

impl Pass {
    /// The product of the later passes' radices, which is also the number of sub-transforms that this pass leaves.
    pub(super) fn remaining(&self) -> usize {
        self.butterflies / self.sub_len
    }

    pub(super) fn is_last(&self) -> bool {
        self.remaining() == 1
    }

    pub(super) fn binary_powers(&self) -> usize {
        binary_powers(self.radix)
    }

    /// Its entries in the table of twiddles: each binary power of `w`, for each `k`.
    pub(super) fn table_len(&self) -> usize {
        self.binary_powers() * self.sub_len
    }
}

/// How many of the powers `w`, `w²`, `w⁴` and so on a butterfly of some radix needs. Its other twiddles are their products.
pub(super) fn binary_powers(radix: usize) -> usize {
    radix.next_power_of_two().ilog2() as usize
}

impl Radices {
    /// The radices for a [smooth](is_smooth) length of at least 2, and a complex type.
    pub fn new(len: usize, ty: Type, target: &Target) -> Self {
        // A butterfly's points must stay in registers.
        let max_radix = match ty {
            _ if target.is_cpu() => 10,
            Type::C32 if target.has_few_registers() => 16,
            _ if target.has_few_registers() => 10,
            Type::C32 => 32,
            _ => 20,
        };
        // With a single pass, each work-item would take a whole line, and its loads would not be coalesced. A line of
        // under 16 points is short enough for the cache to make up for that.
        Self { len, max_radix: if len < 16 { max_radix } else { max_radix.min(len / 2) } }
    }

    /// The points in a line.
    pub fn line_len(self) -> usize {
        self.len
    }

    pub(super) fn passes(self, order: RadixOrder) -> Vec<Pass> {
        let mut radices = factors(self.len, self.max_radix);
        let mut table_start = 0;
        if order == RadixOrder::LargestLast {
            radices.reverse();
            table_start = self.passes(RadixOrder::LargestFirst).iter().map(Pass::table_len).sum();
        }
        let mut sub_len = 1;
        let pass = |radix| {
            let pass = Pass { radix, sub_len, butterflies: self.len / radix, table_start };
            table_start += pass.table_len();
            sub_len *= radix;
            pass
        };
        radices.into_iter().map(pass).collect()
    }
}

pub(super) fn least_prime(number: usize) -> usize {
    (2..).find(|&divisor| number.is_multiple_of(divisor)).expect("a number divides itself")
}

/// How many times a prime divides a number.
pub(super) fn multiplicity(number: usize, prime: usize) -> u32 {
    if number.is_multiple_of(prime) { 1 + multiplicity(number / prime, prime) } else { 0 }
}

/// What is left of a number without its prime factors up to `most`.
fn without_primes(number: usize, most: usize) -> usize {
    (2..=most).fold(number, |rest, divisor| rest / divisor.pow(multiplicity(rest, divisor)))
}

/// Whether every prime factor of a length, which is not zero, has a butterfly.
pub fn is_smooth(len: usize) -> bool {
    without_primes(len, LARGEST_PRIME) == 1
}

/// A length of at least `len` that is quick to transform. There are only four to each octave, since each is a kernel to
/// compile.
pub fn next_fast_len(len: usize) -> usize {
    len.next_multiple_of((len.next_power_of_two() / 8).max(2))
}

/// Cuts a smooth length into the fewest factors that are each at most `most` or else prime, and as near to equal as can
/// be. The largest is first.
pub fn factors(len: usize, most: usize) -> Vec<usize> {
    if len <= most {
        return vec![len];
    }
    let mut large = without_primes(len, most.min(LARGEST_PRIME));
    let mut all =
        (0..).find_map(|count| exactly(count, len / large, most)).expect("its primes will do");
    while large > 1 {
        all.push(least_prime(large));
        large /= least_prime(large);
    }
    all.reverse();
    all
}

/// Exactly `count` factors of a length, each up to `most`, in rising order. The largest is as small as can be.
fn exactly(count: u32, len: usize, most: usize) -> Option<Vec<usize>> {
    if count == 0 {
        return (len == 1).then(Vec::new);
    }
    let suits =
        |&largest: &usize| len.is_multiple_of(largest) && largest.saturating_pow(count) >= len;
    (2..=most).filter(suits).find_map(|largest| {
        let mut factors = exactly(count - 1, len / largest, largest)?;
        factors.push(largest);
        Some(factors)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factors_are_few_and_even() {
        assert_eq!(factors(1000, 32), [10, 10, 10]);
        assert_eq!(factors(16_384, 32), [32, 32, 16]);
        assert_eq!(factors(1 << 26, 1024), [512, 512, 256]);
        assert_eq!(factors(31 * 29 * 12, 10), [31, 29, 4, 3]);
        assert_eq!(factors(13, 10), [13]);
    }

    #[test]
    fn fast_lengths_are_smooth_even_and_at_most_a_quarter_longer() {
        for len in (1..5000).chain([(1 << 30) + 1]) {
            let fast = next_fast_len(len);
            assert!(is_smooth(fast) && fast.is_multiple_of(2), "{fast}");
            assert!((len..=len + len / 4 + 1).contains(&fast), "{fast} for {len}");
        }
    }
}
