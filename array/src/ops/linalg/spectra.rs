//! Eigenvalues and singular values, and what is made of the second: least squares, pseudo-inverses, ranks and norms.

use super::call::{
    Call, Outcome, Sides, as_row, checked_product, matrices, rounding_error, square,
};
use crate::engine::Aggregate;
use crate::engine::dense::{Matrices, SingularVectors, number};
use crate::error::ensure;
use crate::ops::create::generate;
use crate::ops::evaluate::eval;
use crate::ops::product::matmul;
use crate::ops::types::Operation;
use crate::term::{Formula, Storage, Term};
use crate::{Axes, Precision, Result};
use cluda_kernels::ir::Function::{Abs, Div, Gt, Mul};
use cluda_kernels::ir::Type;

/// Which norm [`matrix_norm`](crate::linalg::matrix_norm) takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixNorm {
    /// The root of the sum of all the squared magnitudes.
    Frobenius,
    /// The largest sum of a column's magnitudes.
    One,
    /// The largest sum of a row's magnitudes.
    Infinity,
    /// The largest singular value, which is also called the 2-norm.
    Spectral,
    /// The sum of the singular values.
    Nuclear,
}

/// The eigenvalues, and the eigenvectors as columns.
pub(crate) fn eigh(a: Formula) -> Result<Outcome<[Storage; 2]>> {
    let [real, ty] = Operation::Eigh.results(&[a.ty()])?;
    let a = square(Operation::Eigh, a)?;
    let call = Call::on(Operation::Eigh, &a)?;
    let results = [call.result(real, &[a.rows()])?, call.result(ty, &[a.rows(); 2])?];
    call.run(&[&a], (), results, |procedure, [values, vectors]| {
        procedure.eigh(&a, &as_row(values), Some(vectors))
    })
}

pub(crate) fn eigvalsh(a: Formula) -> Result<Outcome<[Storage; 1]>> {
    let real = Operation::Eigvalsh.result(&[a.ty()])?;
    let a = square(Operation::Eigvalsh, a)?;
    let call = Call::on(Operation::Eigvalsh, &a)?;
    let values = call.result(real, &[a.rows()])?;
    call.run(&[&a], (), [values], |procedure, [values]| procedure.eigh(&a, &as_row(values), None))
}

/// The thin `u`, the singular values, and `vh`.
pub(crate) fn svd(a: Formula) -> Result<Outcome<[Storage; 3]>> {
    let [ty, real] = Operation::Svd.results(&[a.ty()])?;
    let a = matrices(Operation::Svd, a)?;
    let (call, k) = (Call::on(Operation::Svd, &a)?, a.rows().min(a.columns()));
    let results = [
        call.result(ty, &[a.rows(), k])?,
        call.result(real, &[k])?,
        call.result(ty, &[k, a.columns()])?,
    ];
    call.run(&[&a], (), results, |procedure, [u, values, vh]| {
        procedure.svd(&a, &as_row(values), Some(&SingularVectors { u: u.clone(), vh: vh.clone() }))
    })
}

pub(crate) fn svdvals(a: Formula) -> Result<Outcome<[Storage; 1]>> {
    let real = Operation::Svdvals.result(&[a.ty()])?;
    let a = matrices(Operation::Svdvals, a)?;
    let call = Call::on(Operation::Svdvals, &a)?;
    let values = call.result(real, &[a.rows().min(a.columns())])?;
    call.run(&[&a], (), [values], |procedure, [values]| procedure.svd(&a, &as_row(values), None))
}

/// The share of the largest singular value at or under which the others count as zero.
#[derive(Clone, Copy)]
struct Cutoff(f64);

impl Cutoff {
    fn new(a: &Formula, given: Option<f64>) -> Result<Self> {
        let share = given.unwrap_or(rounding_error(a));
        ensure!(
            (0.0..).contains(&share),
            Invalid,
            "a cutoff for singular values cannot be {share}"
        );
        Ok(Self(share))
    }

    /// Whether each of a column of singular values counts.
    fn keeps(self, values: &Formula) -> Result<Formula> {
        let largest = values.block(..values.rows().min(1), ..);
        values.clone().compare(Gt, largest.map(|own| own.with(Mul, &number(own.ty(), self.0))))
    }

    /// Divides each row by its singular value, or clears it if that does not count.
    fn divide(self, rows: Formula, values: &Storage) -> Result<Formula> {
        let (values, zero) = (as_column(values), Formula::constant(Term::zero(rows.ty())));
        self.keeps(&values)?.select(rows.with_real(Div, values)?, zero)
    }
}

fn as_column(values: &Storage) -> Formula {
    Formula::load(values).through(|layout| layout.spliced(values.shape().len(), 0, 1))
}

/// The least-squares solution of least norm.
pub(crate) fn lstsq(a: Formula, b: Formula, cutoff: Option<f64>) -> Result<Outcome<[Storage; 1]>> {
    Operation::Lstsq.check(&[a.ty(), b.ty()])?;
    let a = matrices(Operation::Lstsq, a)?;
    let (sides, cutoff) = (Sides::new(Operation::Lstsq, &a, b)?, Cutoff::new(&a, cutoff)?);
    let Outcome { results: [u, values, vh], status } = svd(a)?;
    let projected = matmul(Formula::load(&u).adjoint(), sides.b.clone(), Precision::Full)?;
    let x =
        matmul(Formula::load(&vh).adjoint(), cutoff.divide(projected, &values)?, Precision::Full)?;
    let solution = checked_product(Operation::Lstsq, eval(x)?, Some(&sides.b), &status)?;
    Ok(solution.map(|x| x.map(|x| sides.shaped(x))))
}

pub(crate) fn pinv(a: Formula, cutoff: Option<f64>) -> Result<Outcome<[Storage; 1]>> {
    Operation::Pinv.check(&[a.ty()])?;
    let a = matrices(Operation::Pinv, a)?;
    let cutoff = Cutoff::new(&a, cutoff)?;
    let Outcome { results: [u, values, vh], status } = svd(a)?;
    let divided = cutoff.divide(Formula::load(&u).adjoint(), &values)?;
    let inverse = matmul(Formula::load(&vh).adjoint(), divided, Precision::Full)?;
    checked_product(Operation::Pinv, eval(inverse)?, None, &status)
}

pub(crate) fn matrix_rank(a: Formula, cutoff: Option<f64>) -> Result<Outcome<[Storage; 1]>> {
    Operation::MatrixRank.check(&[a.ty()])?;
    let a = matrices(Operation::MatrixRank, a)?;
    let (cutoff, axes) = (Cutoff::new(&a, cutoff)?, own_axes(&a));
    svdvals(a)?
        .try_map(|[values]| Ok([Aggregate::Count.eval(cutoff.keeps(&as_column(&values))?, &axes)?]))
}

pub(crate) fn matrix_norm(a: Formula, norm: MatrixNorm) -> Result<Outcome<[Storage; 1]>> {
    let real = Operation::MatrixNorm.result(&[a.ty()])?;
    let a = matrices(Operation::MatrixNorm, a)?;
    let (axes, queue) = (own_axes(&a), a.own_queue()?.clone());
    let zeros = |ty| generate(queue.clone(), a.batch(), Term::zero(ty));
    let of_values = |aggregate: Aggregate| {
        svdvals(a.clone())?.try_map(|[values]| Ok([aggregate.eval(as_column(&values), &axes)?]))
    };
    let largest_sum = |axis: usize| {
        let sums = Aggregate::Sum.over(a.clone().map(|own| own.map(Abs, real)), &axis.into())?;
        Aggregate::Max.eval(sums, &axes)
    };
    let result = match norm {
        _ if a.len() == 0 => zeros(real)?,
        MatrixNorm::Frobenius => Aggregate::Norm.eval(a.clone(), &axes)?,
        MatrixNorm::One => largest_sum(a.row_axis())?,
        MatrixNorm::Infinity => largest_sum(a.row_axis() + 1)?,
        MatrixNorm::Spectral => return of_values(Aggregate::Max),
        MatrixNorm::Nuclear => return of_values(Aggregate::Sum),
    };
    Ok(Outcome { results: [result], status: zeros(Type::U32)? })
}

fn own_axes(matrices: &Formula) -> Axes {
    [matrices.row_axis(), matrices.row_axis() + 1].into()
}
