//! Writes any transform as forward complex ones, of a length with small prime factors, with elementwise work round them.
//!
//! Below, `x` is a signal of `N` points, `X` is its spectrum, and `*` is the conjugate. An inverse transform is
//! `FFT(X*)*`, scaled. [`Algorithm`] has the formulas for real signals and for lengths with a large prime factor.

use super::complex::{conjugate, made_real, parts, scaled, times_minus_i};
use super::fourier::Fourier;
use super::lines::{IndexMap, Lines};
use crate::Result;
use crate::term::{Term, Terms};
use cluda_kernels::engines::transform::{
    Bluestein, HERE, IS_FIRST, OPPOSITE, Table, is_smooth, next_fast_len,
};
use cluda_kernels::ir::Function::{Add, Eq, Mul, Or, Sub};
use smallvec::{SmallVec, smallvec};

/// A transform, and the algorithm that computes it.
pub(super) struct Method<'a> {
    fourier: &'a Fourier,
    algorithm: Algorithm,
}

#[derive(Clone, Copy, PartialEq)]
enum Algorithm {
    /// One complex transform of `N` points. A real signal is given imaginary parts of zero.
    PlainComplex,
    /// For a real signal of even length, with no large prime factor: one transform `Z` of the `M = N / 2` complex points `x[2n] + i x[2n + 1]`.
    ///
    /// The even points then have the spectrum `E[k] = (Z[k] + Z[-k]*) / 2`, and the odd ones `O[k] = (Z[k] - Z[-k]*) / 2i`.
    /// A pass of radix 2 joins them: with `w = exp(-2πi / N)`, `X[k] = E[k] + w^k O[k]` and
    /// `X[M - k] = (E[k] - w^k O[k])*`.
    PackedReal,
    /// For a length with a large prime factor. Since `2nk = n² + k² - (k - n)²`, the transform is a convolution:
    /// `X[k] = c[k] Σ (x[n] c[n]) c[k - n]*`, with the chirp `c[n] = exp(-πi n² / N)`. That takes a forward and an inverse
    /// transform of any length that is long enough.
    Bluestein(Bluestein),
}

impl<'a> Method<'a> {
    pub(super) fn of(fourier: &'a Fourier) -> Self {
        let len = fourier.len;
        let algorithm = if !is_smooth(len) {
            let spectrum_len = if fourier.is_real { len / 2 + 1 } else { len };
            let padded = next_fast_len(len + spectrum_len - 1);
            let (inputs, outputs) =
                if fourier.is_inverse { (spectrum_len, len) } else { (len, spectrum_len) };
            Algorithm::Bluestein(Bluestein { len, padded, inputs, outputs })
        } else if fourier.is_real && len > 2 && len.is_multiple_of(2) {
            Algorithm::PackedReal
        } else {
            Algorithm::PlainComplex
        };
        Self { fourier, algorithm }
    }

    /// The length of the complex transforms that the engine runs.
    pub(super) fn line_len(&self) -> usize {
        match self.algorithm {
            Algorithm::PlainComplex => self.fourier.len,
            Algorithm::PackedReal => self.fourier.len / 2,
            Algorithm::Bluestein(lengths) => lengths.padded,
        }
    }

    /// The points of the input that each point of a line needs.
    pub(super) fn input_points(&self) -> SmallVec<[IndexMap; 2]> {
        let spaced = |first, step| IndexMap::Spaced { first, step };
        match (self.algorithm, self.fourier.is_inverse) {
            // `x[2n]` and `x[2n + 1]`.
            (Algorithm::PackedReal, false) => smallvec![spaced(0, 2), spaced(1, 2)],
            // `X[k]` and `X[M - k]`.
            (Algorithm::PackedReal, true) => {
                smallvec![spaced(0, 1), spaced(self.line_len() as isize, -1)]
            }
            _ => smallvec![spaced(0, 1)],
        }
    }

    /// The points of the result that each point of a line stores.
    pub(super) fn output_points(&self) -> SmallVec<[IndexMap; 2]> {
        let start = self.fourier.output.start as isize;
        let spaced = |first, step| IndexMap::Spaced { first: first - start, step };
        match (self.algorithm, self.fourier.is_inverse) {
            // `X[k]`, and `X[M - k]` only where `k` is 0, since the spectrum has one more point than the line.
            (Algorithm::PackedReal, false) => {
                smallvec![spaced(0, 1), IndexMap::Extra(self.line_len())]
            }
            // `x[2n]` and `x[2n + 1]`.
            (Algorithm::PackedReal, true) => smallvec![spaced(0, 2), spaced(1, 2)],
            _ => smallvec![spaced(0, 1)],
        }
    }

    /// Adds a prologue to a chain for each complex transform that it takes. It is given the values at its
    /// [input points](Self::input_points), and returns those at its [output points](Self::output_points).
    pub(super) fn add_transforms(
        &self,
        lines: &Lines<'_>,
        inputs: &[Term],
        prologues: &mut Vec<Term>,
    ) -> Result<Terms> {
        let Fourier { len, is_inverse, is_real, scale, .. } = *self.fourier;
        let spectrum = lines.spectrum(HERE);
        match (self.algorithm, is_inverse) {
            (Algorithm::PackedReal, false) => {
                prologues.push(lines.pair(&inputs[0], &inputs[1]));
                let opposite = conjugate(&lines.spectrum(OPPOSITE));
                let Halves { even, odd } = Halves::new(lines, &spectrum, &opposite)?;
                // `X[k]` and `X[M - k]`, which are just what an inverse in the same chain reads.
                let results = [even.with(Add, &odd), conjugate(&even.with(Sub, &odd))];
                Ok(results.iter().map(|value| scaled(value, scale / 2.0)).collect())
            }
            (Algorithm::PackedReal, true) => {
                // A real signal's first and last frequencies have no imaginary parts.
                let real_if_first =
                    |value: &Term| Term::variable(&IS_FIRST).select(&made_real(value), value);
                let [front, back] = [&inputs[0], &inputs[1]].map(real_if_first);
                // The same formulas, given `X[k]*` and `X[M - k]`, add up to `2 Z[k]*`. The 2 is wanted, since `scale`
                // is that of `N = 2 M` points.
                let Halves { even, odd } = Halves::new(lines, &conjugate(&front), &back)?;
                prologues.push(even.with(Add, &odd));
                Ok(parts(&scaled(&conjugate(&spectrum), scale)).into_iter().collect())
            }
            (_, false) => {
                let result =
                    self.add_forward(lines, inputs[0].clone().cast(lines.ty), prologues)?;
                Ok(smallvec![scaled(&result, scale)])
            }
            (_, true) if is_real => {
                // The missing half of the spectrum would add the conjugate of what this half adds, so the signal is twice
                // the real part. A frequency that is its own negative must count only once, so it is halved.
                let mut is_own_negative = Term::variable(&IS_FIRST);
                if len.is_multiple_of(2) {
                    let is_last = lines.coordinate()?.compare(Eq, &Term::index(len as isize / 2));
                    is_own_negative = is_own_negative.with(Or, &is_last);
                }
                let halved = scaled(&made_real(&inputs[0]), 0.5);
                let input = is_own_negative.select(&halved, &conjugate(&inputs[0]));
                let result = self.add_forward(lines, input, prologues)?;
                let [re, _] = parts(&scaled(&result, 2.0 * scale));
                Ok(smallvec![re])
            }
            (_, true) => {
                let result = self.add_forward(lines, conjugate(&inputs[0]), prologues)?;
                Ok(smallvec![scaled(&conjugate(&result), scale)])
            }
        }
    }

    /// Adds the prologues for the forward complex transform of `N` points, and returns its result.
    fn add_forward(
        &self,
        lines: &Lines<'_>,
        input: Term,
        prologues: &mut Vec<Term>,
    ) -> Result<Term> {
        let spectrum = lines.spectrum(HERE);
        let Algorithm::Bluestein(lengths) = self.algorithm else {
            prologues.push(input);
            return Ok(spectrum);
        };
        let chirp = lines.along(Table::Chirp { len: lengths.len, padded: lengths.padded })?;
        let filter_spectrum = lines.along(Table::ChirpFilter(lengths))?;
        prologues.push(input.with(Mul, &chirp));
        // The second transform is between two conjugates, which makes it the convolution's inverse transform.
        prologues.push(conjugate(&spectrum.with(Mul, &filter_spectrum)));
        Ok(conjugate(&spectrum).with(Mul, &chirp))
    }
}

/// What the even and the odd points of a [packed](Algorithm::PackedReal) signal each add to a frequency, doubled.
struct Halves {
    /// `2 E[k]`.
    even: Term,
    /// `2 w^k O[k]`.
    odd: Term,
}

impl Halves {
    /// `here` is `Z[k]`, and `opposite` is `Z[-k]*`.
    fn new(lines: &Lines<'_>, here: &Term, opposite: &Term) -> Result<Self> {
        let odd = times_minus_i(&here.with(Sub, opposite)).with(Mul, &lines.real_twiddles()?);
        Ok(Self { even: here.with(Add, opposite), odd })
    }
}
