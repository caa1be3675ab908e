//! Euclidean norms whose squares neither overflow nor vanish, in one pass (Blue, 1978).
//!
//! The squares of small, middling and large magnitudes are summed apart. The small and the large are first
//! scaled by a power of two, which loses nothing.

use crate::term::{Term, Terms};
use cluda_kernels::ir::Function::{Abs, Add, Eq, Gt, Im, Lt, Maximum, Mul, Or, Re, Sqrt};
use cluda_kernels::ir::{Family, Type};
use smallvec::smallvec;

/// The powers of two for one float type. They leave room to sum 2^39 squares of any size.
struct Scales {
    /// Magnitudes over this are large, and those under its reciprocal are small.
    large: Term,
    small: Term,
    /// What small magnitudes are multiplied by, and its reciprocal for large ones.
    up: Term,
    down: Term,
}

impl Scales {
    fn of(ty: Type) -> Self {
        let (bound, scale) = if ty == Type::F32 { (42, 86) } else { (400, 600) };
        let [large, small, up, down] =
            [bound, -bound, scale, -scale].map(|power| Term::float(ty, 2f64.powi(power)));
        Self { large, small, up, down }
    }
}

/// A value's share of the small, the middling and the large sum. NaN counts as middling.
pub(super) fn squares(value: &Term) -> Terms {
    let ty = value.ty().real();
    let parts: Terms = match value.ty().family() {
        Family::Complex => smallvec![value.map(Re, ty), value.map(Im, ty)],
        _ => smallvec![value.clone()],
    };
    let fold = |function, each: &dyn Fn(&Term) -> Term| {
        parts[1..].iter().fold(each(&parts[0]), |sum, part| sum.with(function, &each(part)))
    };
    let Scales { large, small, up, down } = Scales::of(ty);
    let size = fold(Maximum, &|part| part.map(Abs, ty));
    let (is_small, is_large) = (size.compare(Lt, &small), size.compare(Gt, &large));

    let scale = is_small.select(&up, &is_large.select(&down, &Term::float(ty, 1.0)));
    let square = fold(Add, &|part| {
        let scaled = part.with(Mul, &scale);
        scaled.with(Mul, &scaled)
    });
    let zero = Term::zero(ty);
    smallvec![
        is_small.select(&square, &zero),
        is_small.with(Or, &is_large).select(&zero, &square),
        is_large.select(&square, &zero),
    ]
}

/// The norm, from the three sums. Only the largest that is not zero and the next below it matter.
pub(super) fn root(sums: &[Term]) -> Term {
    let (small, middling, large) = (&sums[0], &sums[1], &sums[2]);
    let ty = middling.ty();
    let Scales { up, down, .. } = Scales::of(ty);
    let both = |upper: &Term, lower: &Term| {
        upper.with(Add, &lower.with(Mul, &down).with(Mul, &down)).map(Sqrt, ty)
    };
    let is_zero = |sum: &Term| sum.compare(Eq, &Term::zero(ty));
    let without_large =
        is_zero(middling).select(&small.map(Sqrt, ty).with(Mul, &down), &both(middling, small));
    is_zero(large).select(&without_large, &both(large, middling).with(Mul, &up))
}
