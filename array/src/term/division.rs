//! Integer division by a scalar, as a multiplication (Granlund and Montgomery, 1994). No vector unit divides integers.

use super::{Kind, Term};
use cluda_kernels::ir::Function::{self, *};
use cluda_kernels::ir::{Family, Type};
use smallvec::smallvec;

/// A truncating or flooring quotient or remainder, if the divisor is an integer scalar other than
/// zero.
pub(super) fn by_scalar(function: Function, value: &Term, divisor: &Term) -> Option<Term> {
    let ty = value.ty();
    let Kind::Scalar(bytes) = divisor.kind() else { return None };
    let magnitude = match ty.family() {
        Family::Unsigned => widened(bytes, 0),
        Family::Signed => {
            let sign = (*bytes.last()? as i8 >> 7) as u8;
            (widened(bytes, sign) as i64).unsigned_abs()
        }
        _ => return None,
    };
    // An index has as many bits as its kernel needs, which is not known yet.
    if magnitude == 0 || ty == Type::Index {
        return None;
    }
    let word = if ty.size() == 8 { Type::U64 } else { Type::U32 };
    // For words of N bits: shift = ceil(log2(d)), and magic = floor(2^N × (2^shift - d) / d) + 1.
    let shift = u64::BITS - (magnitude - 1).leading_zeros();
    let excess = (1u128 << shift) - u128::from(magnitude);
    let magic = (excess << (8 * word.size())) / u128::from(magnitude) + 1;
    let magic =
        if word == Type::U64 { Term::scalar(magic as u64) } else { Term::scalar(magic as u32) };

    let divide = if matches!(function, Div | Rem) { DivByScalar } else { FloorDivByScalar };
    let quotient = Term::apply(
        divide,
        ty,
        smallvec![value.clone(), divisor.clone(), magic, Term::scalar(shift)],
    );
    Some(match function {
        Div | FloorDiv => quotient,
        _ => value.with(Sub, &quotient.with(Mul, divisor)),
    })
}

/// An integer's bytes, filled up to 64 bits.
fn widened(bytes: &[u8], fill: u8) -> u64 {
    let mut all = [fill; 8];
    all[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(all)
}
