//! Writes any transform as complex ones, forwards, of a length with small factors.
//!
//! An inverse is the conjugate of the transform of the conjugate.

use super::complex::{conjugate, made_real, over_i, parts, scaled};
use super::fourier::Fourier;
use super::lines::{Lines, Points};
use super::passes::spectrum;
use crate::Result;
use crate::term::{Term, Terms};
use cluda_kernels::engines::transform::{
    Chirp, HERE, IS_FIRST, OPPOSITE, Table, is_smooth, next_fast_len,
};
use cluda_kernels::ir::Function::{Add, Eq, Mul, Or, Sub};
use smallvec::{SmallVec, smallvec};

pub(super) struct Method<'a> {
    step: &'a Fourier,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// The even and odd points of a real signal are the parts of a complex one of half the length.
    Paired,
    /// Bluestein's: a convolution with a chirp, which takes two transforms of any length that is long enough.
    Chirped(Chirp),
}

impl<'a> Method<'a> {
    pub(super) fn of(step: &'a Fourier) -> Self {
        let len = step.len;
        let form = if !is_smooth(len) {
            let spectrum_len = if step.is_real { len / 2 + 1 } else { len };
            let padded = next_fast_len(len + spectrum_len - 1);
            let [inputs, outputs] =
                if step.is_inverse { [spectrum_len, len] } else { [len, spectrum_len] };
            Form::Chirped(Chirp { len, padded, inputs, outputs })
        } else if step.is_real && len > 2 && len.is_multiple_of(2) {
            Form::Paired
        } else {
            Form::Plain
        };
        Self { step, form }
    }

    /// The length of the transforms that it comes to.
    pub(super) fn line_len(&self) -> usize {
        match self.form {
            Form::Plain => self.step.len,
            Form::Paired => self.step.len / 2,
            Form::Chirped(chirp) => chirp.padded,
        }
    }

    /// The points of the input that each point of a line needs.
    pub(super) fn input_points(&self) -> SmallVec<[Points; 2]> {
        let spaced = |first, step| Points::Spaced { first, step };
        match (self.form, self.step.is_inverse) {
            (Form::Paired, false) => smallvec![spaced(0, 2), spaced(1, 2)],
            (Form::Paired, true) => smallvec![spaced(0, 1), spaced(self.line_len() as isize, -1)],
            _ => smallvec![spaced(0, 1)],
        }
    }

    /// The points of the result that each point of a line stores.
    pub(super) fn output_points(&self) -> SmallVec<[Points; 2]> {
        let spaced =
            |first, step| Points::Spaced { first: first - self.step.output.start as isize, step };
        match (self.form, self.step.is_inverse) {
            (Form::Paired, false) => smallvec![spaced(0, 1), Points::Extra(self.line_len())],
            (Form::Paired, true) => smallvec![spaced(0, 2), spaced(1, 2)],
            _ => smallvec![spaced(0, 1)],
        }
    }

    /// Adds its links to a chain, given the values at its input points, and gives those at its output points. A real
    /// spectrum's second value is as far from its end as the first is from its start, as the inverse takes them.
    pub(super) fn add_links(
        &self,
        lines: &Lines<'_>,
        values: &[Term],
        links: &mut Vec<Term>,
    ) -> Result<Terms> {
        let Fourier { len, is_inverse, is_real, scale, .. } = *self.step;
        let here = spectrum(lines, HERE);
        match (self.form, is_inverse) {
            (Form::Paired, false) => {
                links.push(lines.pair(&values[0], &values[1]));
                let [even, odd] = untangled(lines, &here, &conjugate(&spectrum(lines, OPPOSITE)))?;
                let ends = [even.with(Add, &odd), conjugate(&even.with(Sub, &odd))];
                Ok(ends.iter().map(|value| scaled(value, scale / 2.0)).collect())
            }
            (Form::Paired, true) => {
                // A real signal's first and last frequencies have no imaginary parts.
                let real_if_first =
                    |value: &Term| Term::variable(&IS_FIRST).select(&made_real(value), value);
                let [front, back] = [&values[0], &values[1]].map(real_if_first);
                let [even, odd] = untangled(lines, &conjugate(&front), &back)?;
                links.push(even.with(Add, &odd));
                Ok(parts(&scaled(&conjugate(&here), scale)).into_iter().collect())
            }
            (_, false) => {
                let result = self.add_complex(lines, values[0].clone().cast(lines.ty), links)?;
                Ok(smallvec![scaled(&result, scale)])
            }
            (_, true) if is_real => {
                // Every other frequency also stands for its negative, whose part of the sum is the conjugate.
                let mut is_alone = Term::variable(&IS_FIRST);
                if len.is_multiple_of(2) {
                    let is_last = lines.coordinate()?.compare(Eq, &Term::index(len as isize / 2));
                    is_alone = is_alone.with(Or, &is_last);
                }
                let value =
                    is_alone.select(&scaled(&made_real(&values[0]), 0.5), &conjugate(&values[0]));
                let [re, _] = parts(&scaled(&self.add_complex(lines, value, links)?, 2.0 * scale));
                Ok(smallvec![re])
            }
            (_, true) => {
                let result = self.add_complex(lines, conjugate(&values[0]), links)?;
                Ok(smallvec![scaled(&conjugate(&result), scale)])
            }
        }
    }

    /// Adds the links of a value's complex transform, forwards, and gives its result.
    fn add_complex(&self, lines: &Lines<'_>, value: Term, links: &mut Vec<Term>) -> Result<Term> {
        let here = spectrum(lines, HERE);
        let Form::Chirped(chirp) = self.form else {
            links.push(value);
            return Ok(here);
        };
        let turns = lines.along(Table::Chirp { len: chirp.len, padded: chirp.padded })?;
        links.push(value.with(Mul, &turns));
        links.push(conjugate(&here.with(Mul, &lines.along(Table::Filter(chirp))?)));
        Ok(conjugate(&here).with(Mul, &turns))
    }
}

/// What the even and the odd points of a real signal each add to a frequency, twice over, given the transform of their
/// pairs there and its conjugate at the negative. The same sums go the other way too.
fn untangled(lines: &Lines<'_>, here: &Term, opposite: &Term) -> Result<[Term; 2]> {
    let odd = over_i(&here.with(Sub, opposite)).with(Mul, &lines.half_turn()?);
    Ok([here.with(Add, opposite), odd])
}
