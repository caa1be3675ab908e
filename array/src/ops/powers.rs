//! Powers. A small whole exponent is multiplied out, in place of a call of `pow`.

use crate::floats;
use crate::term::{Kind, Term};
use cluda_kernels::ir::Family;
use cluda_kernels::ir::Function::{Div, Mul, Pow};
use std::ops::RangeInclusive;

/// The exponents that are multiplied out. Their products err by under 8 ulps, and each is a kernel to compile.
const MULTIPLIED: RangeInclusive<i32> = -4..=8;

pub(super) fn pow(base: &Term, exponent: &Term) -> Term {
    match small_whole(exponent) {
        Some(whole) => powi(base.clone(), whole),
        None => base.with(Pow, exponent),
    }
}

/// A power by repeated squaring. With a negative exponent, it is a power of the reciprocal.
pub(super) fn powi(base: Term, exponent: i32) -> Term {
    let ty = base.ty();
    let one = || Term::scalar(1u8).cast(ty.computed());
    let base = if exponent < 0 { one().with(Div, &base.computed()) } else { base.computed() };
    let Some(top) = exponent.unsigned_abs().checked_ilog2() else { return one().cast(ty) };
    let step = |power: Term, bit: u32| {
        let square = power.with(Mul, &power);
        if exponent.unsigned_abs() >> bit & 1 == 1 { square.with(Mul, &base) } else { square }
    };
    (0..top).rev().fold(base.clone(), step).cast(ty)
}

/// The value of a scalar, if it is among those that are multiplied out.
fn small_whole(scalar: &Term) -> Option<i32> {
    let Kind::Scalar(bytes) = scalar.kind() else { return None };
    let ty = scalar.ty();
    let is_equal = |&whole: &i32| match ty.family() {
        Family::Float | Family::Half => bytes[..] == floats::to_bytes(ty, whole.into())[..],
        // A product of complex numbers can overflow where their power does not.
        Family::Complex => false,
        _ => whole >= 0 && bytes[..] == i64::from(whole).to_le_bytes()[..bytes.len()],
    };
    MULTIPLIED.into_iter().find(is_equal)
}
