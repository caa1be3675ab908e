//! Elementwise operations. Most are one function of their operands, and the rest are composed here from several.

use super::powers;
use super::types::Operation;
use crate::Result;
use crate::error::error;
use crate::term::{Formula, Term};
use cluda_kernels::ir::Function::{
    Abs, Add, And, Complex, Cos, Div, Eq, Exponent, Fract, IsFinite, Le, Mantissa, Maximum,
    Minimum, Mul, Or, Sin, Sub, Trunc,
};
use cluda_kernels::ir::Type;
use smallvec::SmallVec;

/// An elementwise operation with one result, of operands that broadcast together.
#[inline]
pub(crate) fn apply(
    operation: Operation,
    mut first: Formula,
    others: impl IntoIterator<Item = Result<Formula>>,
) -> Result<Formula> {
    let others = first.broadcast_with_all(others)?;
    let Some(function) = operation.function() else {
        return Ok(Formula { term: composite(operation, &first.term, &others)?, ..first });
    };
    // Nearly every call has one or two operands, whose check is then straight-line code.
    let ty = match &others[..] {
        [] => operation.result(&[first.ty()]),
        [second] => operation.result(&[first.ty(), second.ty()]),
        _ => operation.result(&types(&first.term, &others)),
    }?;
    Ok(first.map(|first| first.apply_to(function, ty, others)))
}

fn types(first: &Term, others: &[Term]) -> SmallVec<[Type; 4]> {
    [first].into_iter().chain(others).map(Term::ty).collect()
}

/// An operation that takes several functions.
fn composite(operation: Operation, value: &Term, others: &[Term]) -> Result<Term> {
    operation.check(&types(value, others))?;
    Ok(match (operation, others) {
        (Operation::Square, []) => value.with(Mul, value),
        (Operation::Clamp, [low, high]) => value.with(Maximum, low).with(Minimum, high),
        (Operation::Pow, [exponent]) => powers::pow(value, exponent),
        (Operation::Scale, [factor]) => value.with_real(Mul, factor),
        (Operation::Unscale, [divisor]) => value.with_real(Div, divisor),
        (Operation::Cis, []) => {
            let parts = [Cos, Sin].into_iter().map(|part| value.map(part, value.ty()));
            Term::apply(Complex, value.ty().complex(), parts.collect())
        }
        (Operation::IsClose, [other, relative, absolute]) => {
            let magnitude = |value: &Term| value.map(Abs, value.ty().real());
            let tolerance = magnitude(other).with(Mul, relative).with(Add, absolute);
            let is_near = magnitude(&value.with(Sub, other)).compare(Le, &tolerance);
            is_near.with(And, &other.map(IsFinite, Type::Bool)).with(Or, &value.compare(Eq, other))
        }
        _ => {
            let name = operation.name();
            return Err(error!(
                Invalid,
                "`{name}` is not a function of its operands' elements alone"
            ));
        }
    })
}

pub(crate) fn cast(values: Formula, to: Type) -> Result<Formula> {
    Operation::Cast.result(&[values.ty(), to]).map(|ty| values.cast(ty))
}

pub(crate) fn powi(base: Formula, exponent: i32) -> Result<Formula> {
    Operation::Powi.check(&[base.ty()])?;
    Ok(base.map(|base| powers::powi(base, exponent)))
}

/// The mantissas and the exponents.
pub(crate) fn frexp(values: Formula) -> Result<[Formula; 2]> {
    let [mantissa, exponent] = Operation::Frexp.results(&[values.ty()])?;
    let mantissas = values.clone().map(|value| value.map(Mantissa, mantissa));
    Ok([mantissas, values.map(|value| value.map(Exponent, exponent))])
}

/// The fractional and the whole parts.
pub(crate) fn modf(values: Formula) -> Result<[Formula; 2]> {
    let [fraction, whole] = Operation::Modf.results(&[values.ty()])?;
    let fractions = values.clone().map(|value| value.map(Fract, fraction));
    Ok([fractions, values.map(|value| value.map(Trunc, whole))])
}
