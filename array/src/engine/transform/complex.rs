//! Arithmetic on complex terms.

use crate::term::Term;
use cluda_kernels::ir::Function::{Complex, Conj, Im, Mul, Neg, Re};
use smallvec::smallvec;

pub(super) fn of_parts(re: Term, im: Term) -> Term {
    Term::apply(Complex, re.ty().complex(), smallvec![re, im])
}

pub(super) fn parts(value: &Term) -> [Term; 2] {
    [Re, Im].map(|part| value.map(part, value.ty().real()))
}

pub(super) fn conjugate(value: &Term) -> Term {
    value.map(Conj, value.ty())
}

pub(super) fn times_minus_i(value: &Term) -> Term {
    let [re, im] = parts(value);
    of_parts(im, re.map(Neg, re.ty()))
}

pub(super) fn scaled(value: &Term, factor: f64) -> Term {
    if factor == 1.0 {
        return value.clone();
    }
    let factor = Term::float(value.ty().real(), factor);
    let [re, im] = parts(value).map(|part| part.with(Mul, &factor));
    of_parts(re, im)
}

/// The same number without its imaginary part.
pub(super) fn made_real(value: &Term) -> Term {
    value.map(Re, value.ty().real()).cast(value.ty())
}
