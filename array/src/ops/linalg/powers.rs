//! Whole powers of matrices, by repeated squaring.

use super::call::{Outcome, checked_product, identity_like, square};
use super::systems::inv;
use crate::engine::dense::Matrices;
use crate::error::ensure;
use crate::ops::create::generate;
use crate::ops::evaluate::{eval, in_memory};
use crate::ops::product::matmul;
use crate::ops::types::{Class, Operation};
use crate::term::{Formula, Storage, Term};
use crate::{Precision, Result};
use cluda_kernels::ir::Type;

pub(crate) fn matrix_power(a: Formula, exponent: i64) -> Result<Outcome<[Storage; 1]>> {
    let ty = Operation::MatrixPower.result(&[a.ty()])?;
    let a = square(Operation::MatrixPower, a)?;
    if exponent < 0 {
        let invertible = Operation::Inv.class();
        ensure!(
            invertible.contains(ty),
            Invalid,
            "a negative `matrix_power` takes {invertible}, not {}",
            ty.name()
        );
        let Outcome { results: [inverse], status } = inv(a)?;
        return checked_product(
            Operation::MatrixPower,
            power(inverse.into(), exponent.unsigned_abs())?,
            None,
            &status,
        );
    }
    let status = generate(a.own_queue()?.clone(), a.batch(), Term::zero(Type::U32))?;
    if !Class::Inexact.contains(ty) {
        return Ok(Outcome { results: [power(a, exponent.unsigned_abs())?], status });
    }
    let a = Formula::from(in_memory(a)?);
    checked_product(
        Operation::MatrixPower,
        power(a.clone(), exponent.unsigned_abs())?,
        Some(&a),
        &status,
    )
}

/// Goes through the exponent's bits from the highest.
fn power(a: Formula, exponent: u64) -> Result<Storage> {
    if exponent == 0 {
        return eval(identity_like(&a));
    }
    if exponent == 1 {
        return eval(a);
    }
    let product = |a: &Storage, b: &Storage| {
        eval(matmul(Formula::load(a), Formula::load(b), Precision::Full)?)
    };
    let base = in_memory(a)?;
    (0..exponent.ilog2()).rev().try_fold(base.clone(), |so_far, bit| {
        let squared = product(&so_far, &so_far)?;
        if exponent >> bit & 1 == 1 { product(&squared, &base) } else { Ok(squared) }
    })
}
