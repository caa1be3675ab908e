//! The Cholesky, LU and QR factorisations, and determinants.

use super::call::{Call, Outcome, as_element, as_row, matrices, square};
use crate::Result;
use crate::engine::dense::{Determinant, Matrices, number};
use crate::ops::evaluate::assign;
use crate::ops::gather::triangle;
use crate::ops::types::Operation;
use crate::term::{Formula, Storage};
use cluda_kernels::ir::Function::{Eq, Lt};

/// The lower triangular factor.
pub(crate) fn cholesky(a: Formula) -> Result<Outcome<[Storage; 1]>> {
    let ty = Operation::Cholesky.result(&[a.ty()])?;
    let a = square(Operation::Cholesky, a)?;
    let call = Call::on(Operation::Cholesky, &a)?;
    let l = call.result(ty, &[a.rows(); 2])?;
    call.run(&[&a], (), [l], |procedure, [l]| procedure.cholesky(&a, l))
}

/// L and U in one matrix, and the row of `a` that each row of their product is.
pub(crate) fn lu(a: Formula) -> Result<Outcome<[Storage; 2]>> {
    let [ty, index] = Operation::Lu.results(&[a.ty()])?;
    let a = square(Operation::Lu, a)?;
    let call = Call::on(Operation::Lu, &a)?;
    let results = [call.result(ty, &[a.rows(); 2])?, call.result(index, &[a.rows()])?];
    call.run(&[&a], (), results, |procedure, [factors, order]| {
        procedure.lu(&a, factors, &as_row(order))
    })
}

/// The L of [`lu`]'s factors.
pub(crate) fn unit_lower(factors: Formula) -> Result<Formula> {
    let [row, column] = factors.coordinates();
    let one = number(factors.ty(), 1.0);
    Ok(triangle(factors, Lt, 0)?.map(|own| row.compare(Eq, &column).select(&one, &own)))
}

/// The thin Q, and R.
pub(crate) fn qr(a: Formula) -> Result<Outcome<[Storage; 2]>> {
    let ty = Operation::Qr.result(&[a.ty()])?;
    let a = matrices(Operation::Qr, a)?;
    let (call, k) = (Call::on(Operation::Qr, &a)?, a.rows().min(a.columns()));
    let results = [call.result(ty, &[a.rows(), k])?, call.result(ty, &[k, a.columns()])?];
    call.run(&[&a], (), results, |procedure, [q, r]| procedure.qr(&a, q, r))
}

pub(crate) fn det(a: Formula) -> Result<Outcome<[Storage; 1]>> {
    let ty = Operation::Det.result(&[a.ty()])?;
    let a = square(Operation::Det, a)?;
    let call = Call::on(Operation::Det, &a)?;
    let determinant = unless_empty(&a, call.result(ty, &[])?, 1.0)?;
    call.run(&[&a], (), [determinant], |procedure, [to]| {
        procedure.determinant(&a, Determinant::Whole(&as_element(to)))
    })
}

/// The determinant's sign, and the logarithm of its magnitude.
pub(crate) fn slogdet(a: Formula) -> Result<Outcome<[Storage; 2]>> {
    let [ty, real] = Operation::Slogdet.results(&[a.ty()])?;
    let a = square(Operation::Slogdet, a)?;
    let call = Call::on(Operation::Slogdet, &a)?;
    let results = [
        unless_empty(&a, call.result(ty, &[])?, 1.0)?,
        unless_empty(&a, call.result(real, &[])?, 0.0)?,
    ];
    call.run(&[&a], (), results, |procedure, [sign, logarithm]| {
        procedure.determinant(
            &a,
            Determinant::SignAndLogarithm(&as_element(sign), &as_element(logarithm)),
        )
    })
}

/// Fills a result with the value that it has for matrices of no rows, if that is what they are.
fn unless_empty(a: &Formula, result: Storage, value: f64) -> Result<Storage> {
    if a.rows() == 0 {
        assign(&result, Formula::constant(number(result.ty(), value)))?;
    }
    Ok(result)
}
