//! Determinants, as products of pivots whose exponents are added apart, so that nothing overflows on the way.

use super::matrices::Matrices;
use super::numbers::{exponent, not_a_number, number, shifted, size};
use super::procedure::Procedure;
use crate::Result;
use crate::engine::reduce;
use crate::term::{Formula, Operator, Term, Terms, View};
use cluda_kernels::ir::Function::{Abs, Add, Div, Eq, Log, Mul, Neg};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::f64::consts::LN_2;

/// Where a determinant goes. Each is a matrix of one element.
pub(crate) enum Determinant<'a> {
    Whole(&'a View),
    /// A number of magnitude 1, or zero, and the logarithm of the determinant's magnitude.
    SignAndLogarithm(&'a View, &'a View),
}

/// A value as a mantissa of about 1, and an `i32` power of two.
fn normalised(value: &Term) -> [Term; 2] {
    let power = exponent(&size(value));
    [shifted(value, &power.map(Neg, Type::I32)), power]
}

impl Procedure<'_> {
    pub(crate) fn determinant(&self, a: &Formula, to: Determinant<'_>) -> Result<()> {
        let pivots = self.signed_pivots(a)?;
        let state = normalised(&pivots.term());
        let operator = Operator::commutative(&state, |a, b| {
            let [mantissa, power] = normalised(&a[0].with(Mul, &b[0]));
            smallvec![mantissa, power.with(Add, &a[1]).with(Add, &b[1])]
        });
        let store = |to: &View, value: Term| {
            Term::store(to, self.is_sound().select(&value, &not_a_number(to.ty())))
        };
        let domain = self.domain(&pivots, AxisSet::only(pivots.row_axis() + 1));
        reduce(domain, &state, &operator, |total| -> Terms {
            let (mantissa, power, real) = (&total[0], &total[1], a.ty().real());
            let (magnitude, zero) = (mantissa.map(Abs, real), Term::zero(a.ty()));
            let unless_zero = |value| mantissa.compare(Eq, &zero).select(&zero, &value);
            match to {
                Determinant::Whole(to) => {
                    smallvec![store(to, unless_zero(shifted(mantissa, power)))]
                }
                Determinant::SignAndLogarithm(sign, logarithm) => {
                    let of_power = power.clone().cast(real).with(Mul, &number(real, LN_2));
                    smallvec![
                        store(sign, unless_zero(mantissa.with_real(Div, &magnitude))),
                        store(logarithm, magnitude.map(Log, real).with(Add, &of_power)),
                    ]
                }
            }
        })
    }
}
