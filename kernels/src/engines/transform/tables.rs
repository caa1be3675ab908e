//! The roots of unity that transforms look up. They are worked out in `f64` on the host, so that `f32` gets them
//! rightly rounded on any device.

use super::radices::{Pass, Radices};
use std::f64::consts::FRAC_PI_2;

/// The real and imaginary parts of `exp(-2πi · steps / len)`.
pub(super) fn root_of_unity(steps: usize, len: usize) -> [f64; 2] {
    // Whole quarter turns are exact, and leave an angle whose rounding hardly matters.
    let quarters = 4 * (steps % len);
    let nearest = (quarters + len / 2) / len;
    let rest = (nearest * len) as isize - quarters as isize;
    let (sin, cos) = (FRAC_PI_2 * rest as f64 / len as f64).sin_cos();
    [[cos, sin], [sin, -cos], [-cos, -sin], [-sin, cos]][nearest % 4]
}

/// Some complex numbers that depend only on lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// For each pass, forwards and then backwards: some powers of each butterfly's twiddle. The rest are their products.
    Twiddles(Radices),
    /// A fine table and then a coarse one. A root is `coarse + coarse * fine`: the fine roots are kept less one, which
    /// makes their rounding negligible.
    Circle(Circle),
    /// The first half of the roots of unity of twice this order.
    HalfTurn {
        /// How many those are.
        len: usize,
    },
    /// What Bluestein's method multiplies its input and its result by, and then zeros.
    Chirp {
        /// The length of the transform.
        len: usize,
        /// The length with the zeros.
        padded: usize,
    },
    /// What it convolves with in between, divided by its length. The device keeps the transform of this.
    Filter(Chirp),
}

/// All the roots of unity of one order, in two tables of about the square root of that size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Circle(pub usize);

/// The lengths of Bluestein's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chirp {
    /// That of the transform.
    pub len: usize,
    /// That of the convolution, which has room for all the inputs and outputs but one.
    pub padded: usize,
    /// The first points of the input, after which it is zero.
    pub inputs: usize,
    /// The first points of the result, which are right.
    pub outputs: usize,
}

impl Circle {
    /// The low bits of a number of steps, which index the fine table. The rest index the coarse one.
    pub fn fine_bits(self) -> u32 {
        self.0.ilog2() / 2
    }
}

impl Table {
    /// The number of its values.
    pub fn count(self) -> usize {
        match self {
            Self::Twiddles(radices) => {
                both_ways(radices).map(|pass| pass.doublings() * pass.done).sum()
            }
            Self::Circle(circle) => {
                (1 << circle.fine_bits()) + circle.0.div_ceil(1 << circle.fine_bits())
            }
            Self::HalfTurn { len } => len,
            Self::Chirp { padded, .. } | Self::Filter(Chirp { padded, .. }) => padded,
        }
    }

    /// The real and imaginary parts of each.
    pub fn values(self) -> Box<dyn Iterator<Item = [f64; 2]>> {
        let points = 0..self.count();
        match self {
            Self::Twiddles(radices) => Box::new(both_ways(radices).flat_map(|pass| {
                let power = move |bit| {
                    (0..pass.done)
                        .map(move |steps| root_of_unity(steps << bit, pass.done * pass.radix))
                };
                (0..pass.doublings()).flat_map(power)
            })),
            Self::Circle(circle @ Circle(len)) => {
                Box::new(points.map(
                    move |point| match point.checked_sub(1 << circle.fine_bits()) {
                        Some(coarse) => root_of_unity(coarse << circle.fine_bits(), len),
                        None => [
                            -2.0 * root_of_unity(point, 2 * len)[1].powi(2),
                            root_of_unity(point, len)[1],
                        ],
                    },
                ))
            }
            Self::HalfTurn { len } => {
                Box::new(points.map(move |steps| root_of_unity(steps, 2 * len)))
            }
            Self::Chirp { len, .. } => Box::new(
                points.map(move |point| if point < len { chirp(point, len) } else { [0.0; 2] }),
            ),
            Self::Filter(Chirp { len, padded, inputs, outputs }) => {
                Box::new(points.map(move |point| {
                    let [re, im] = match padded - point {
                        _ if point < outputs => chirp(point, len),
                        back if back < inputs => chirp(back, len),
                        _ => [0.0; 2],
                    };
                    [re / padded as f64, -im / padded as f64]
                }))
            }
        }
    }
}

fn both_ways(radices: Radices) -> impl Iterator<Item = Pass> {
    [false, true].into_iter().flat_map(move |backwards| radices.passes(backwards))
}

/// `exp(-πi · point² / len)`. The square is reduced as an integer, which loses nothing.
fn chirp(point: usize, len: usize) -> [f64; 2] {
    root_of_unity(((point as u128).pow(2) % (2 * len as u128)) as usize, 2 * len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quarter_turns_are_exact_and_other_roots_are_close() {
        assert_eq!(
            [0, 3, 6, 9].map(|steps| root_of_unity(steps, 12)),
            [[1.0, 0.0], [0.0, -1.0], [-1.0, 0.0], [0.0, 1.0]]
        );
        for steps in 0..200 {
            let (sin, cos) = (-4.0 * FRAC_PI_2 * steps as f64 / 97.0).sin_cos();
            let [re, im] = root_of_unity(steps, 97);
            assert!((re - cos).hypot(im - sin) < 4e-15, "{steps}");
        }
    }
}
