//! Whole powers of matrices, by repeated squaring.

use super::call::{Outcome, square};
use super::systems::inv;
use crate::engine::dense::Matrices;
use crate::error::ensure;
use crate::ops::create::generate;
use crate::ops::evaluate::{eval, in_memory};
use crate::ops::product::matmul;
use crate::ops::types::Operation;
use crate::term::{Formula, Storage, Term};
use crate::{Precision, Result};
use cluda_kernels::ir::Function::Eq;
use cluda_kernels::ir::Type;

pub(crate) fn matrix_power(a: Formula, exponent: i64) -> Result<Outcome<[Storage; 1]>> {
    let ty = Operation::MatrixPower.result(&[a.ty()])?;
    let (a, invertible) = (square(Operation::MatrixPower, a)?, Operation::Inv.class());
    if exponent >= 0 {
        let status = generate(a.own_queue()?.clone(), a.batch(), Term::zero(Type::U32))?;
        return Ok(Outcome { results: [power(a, exponent.unsigned_abs())?], status });
    }
    ensure!(
        invertible.contains(ty),
        Invalid,
        "a negative `matrix_power` takes {invertible}, not {}",
        ty.name()
    );
    inv(a)?.try_map(|[inverse]| Ok([power(inverse.into(), exponent.unsigned_abs())?]))
}

/// Goes through the exponent's bits from the highest.
fn power(a: Formula, exponent: u64) -> Result<Storage> {
    if exponent == 0 {
        let ([row, column], ty) = (a.coordinates(), a.ty());
        return eval(Formula { term: row.compare(Eq, &column).cast(ty), ..a });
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
