//! Arithmetic on terms that may be real or complex, as the kernels' `numbers.cl` has it.

use crate::term::Term;
use cluda_kernels::ir::Function::{
    Abs, Complex, Conj, Exponent, Im, IsFinite, Ldexp, Maximum, Minimum, Re, Sub,
};
use cluda_kernels::ir::Type;
use smallvec::smallvec;

/// A real number as a float or a complex type.
pub(crate) fn number(ty: Type, value: f64) -> Term {
    Term::float(ty.real(), value).cast(ty)
}

/// The distance from 1 to the next number of a type.
pub(crate) fn epsilon(ty: Type) -> f64 {
    if ty.real() == Type::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

fn is_real(value: &Term) -> bool {
    value.ty() == value.ty().real()
}

pub(crate) fn conjugate(value: &Term) -> Term {
    if is_real(value) { value.clone() } else { value.map(Conj, value.ty()) }
}

pub(super) fn real_part(value: &Term) -> Term {
    value.clone().cast(value.ty().real())
}

/// The magnitude of the larger part, which is NaN if either is.
pub(crate) fn size(value: &Term) -> Term {
    let real = value.ty().real();
    let of = |part| value.map(part, real).map(Abs, real);
    if is_real(value) { value.map(Abs, real) } else { of(Re).with(Maximum, &of(Im)) }
}

pub(super) fn is_not_finite(value: &Term) -> Term {
    value.map(IsFinite, Type::Bool).not()
}

/// The `i32` power of two that a size is from 1 up to 2 times.
pub(super) fn exponent(size: &Term) -> Term {
    size.map(Exponent, Type::I32).with(Sub, &Term::scalar(1))
}

/// A value times 2 to an `i32` power.
pub(super) fn shifted(value: &Term, power: &Term) -> Term {
    let of = |part| value.map(part, value.ty().real()).with(Ldexp, power);
    match is_real(value) {
        true => value.with(Ldexp, power),
        false => Term::apply(Complex, value.ty(), smallvec![of(Re), of(Im)]),
    }
}

/// The power of two that brings a size to between 1 and 2, or as near as a normal number can.
pub(super) fn inverse_scale(size: &Term) -> Term {
    let most = if size.ty() == Type::F32 { 126 } else { 1022 };
    let power = Term::scalar(0).with(Sub, &exponent(size));
    let power = power.with(Maximum, &Term::scalar(-most)).with(Minimum, &Term::scalar(most));
    shifted(&number(size.ty(), 1.0), &power)
}

/// What a failed matrix's results are.
pub(super) fn not_a_number(ty: Type) -> Term {
    number(ty, f64::NAN)
}
