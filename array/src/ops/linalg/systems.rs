//! Linear systems: general, triangular, tridiagonal, and those whose matrix has been factorised.

use super::call::{Call, Outcome, Sides, identity_like, rounding_error, square};
use super::factors::lu;
use crate::engine::Aggregate;
use crate::engine::dense::{Half, Matrices, Triangular, number, size};
use crate::error::ensure;
use crate::layout::check_axis;
use crate::ops::evaluate::eval;
use crate::ops::gather::{Beyond, take_along, window};
use crate::ops::product::matmul;
use crate::ops::types::Operation;
use crate::term::{Formula, Storage, Term};
use crate::{Precision, Result};
use cluda_kernels::engines::dense::Failure;
use cluda_kernels::ir::Function::{Eq, Le, Mul};
use cluda_kernels::ir::Type;

/// Which elements of a matrix [`solve_triangular`](crate::linalg::solve_triangular) uses. The others are taken as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// Those on and under the diagonal.
    Lower,
    /// Those on and above the diagonal.
    Upper,
    /// Those under the diagonal, with ones on it.
    UnitLower,
    /// Those above the diagonal, with ones on it.
    UnitUpper,
}

impl Triangle {
    fn of(self, matrix: &Formula) -> Triangular {
        match self {
            Self::Lower => Triangular::new(matrix, Half::Lower),
            Self::Upper => Triangular::new(matrix, Half::Upper),
            Self::UnitLower => Self::Lower.of(matrix).with_unit_diagonal(),
            Self::UnitUpper => Self::Upper.of(matrix).with_unit_diagonal(),
        }
    }
}

type Solution = Outcome<[Storage; 1]>;

pub(crate) fn solve(a: Formula, b: Formula) -> Result<Solution> {
    Operation::Solve.check(&[a.ty(), b.ty()])?;
    let a = square(Operation::Solve, a)?;
    let sides = Sides::new(Operation::Solve, &a, b.clone())?;
    let [matrices, systems] = [&a, &sides.b].map(|own| own.batch().iter().product::<usize>());
    if matrices == systems {
        let a = Formula { shape: sides.b.resized(a.rows(), a.rows()), ..a };
        return Ok(eliminate(Operation::Solve, &a, &sides.b)?.map(|x| x.map(|x| sides.shaped(x))));
    }
    // A matrix that several systems share is factorised once.
    let Outcome { results: [factors, order], status } = lu(a)?;
    let solution = solve_with_lu(&factors, &order, b)?;
    let [earlier, later] = [&status, &solution.status].map(Formula::load);
    let is_sound = earlier.clone().compare(Eq, Formula::constant(Term::zero(Type::U32)))?;
    Ok(Outcome { status: eval(is_sound.select(later, earlier)?)?, ..solution })
}

pub(crate) fn inv(a: Formula) -> Result<Solution> {
    Operation::Inv.check(&[a.ty()])?;
    let a = square(Operation::Inv, a)?;
    eliminate(Operation::Inv, &a, &identity_like(&a))
}

fn eliminate(operation: Operation, a: &Formula, b: &Formula) -> Result<Solution> {
    let call = Call::on(operation, b)?;
    let x = call.result(a.ty(), &[b.rows(), b.columns()])?;
    call.run(&[a, b], (), [x], |procedure, [x]| procedure.solve(a, b, x))
}

pub(crate) fn solve_triangular(a: Formula, b: Formula, triangle: Triangle) -> Result<Solution> {
    Operation::SolveTriangular.check(&[a.ty(), b.ty()])?;
    let a = square(Operation::SolveTriangular, a)?;
    let sides = Sides::new(Operation::SolveTriangular, &a, b)?;
    substitute(&[(a, triangle)], &sides)
}

pub(crate) fn solve_with_cholesky(l: &Storage, b: Formula) -> Result<Solution> {
    Operation::Solve.check(&[l.ty(), b.ty()])?;
    let l = Formula::load(l);
    let sides = Sides::new(Operation::Solve, &l, b)?;
    substitute(&[(l.clone(), Triangle::Lower), (l.adjoint(), Triangle::Upper)], &sides)
}

pub(crate) fn solve_with_lu(factors: &Storage, order: &Storage, b: Formula) -> Result<Solution> {
    Operation::Solve.check(&[factors.ty(), b.ty()])?;
    let factors = Formula::load(factors);
    let mut sides = Sides::new(Operation::Solve, &factors, b)?;
    let rows = Formula::load(order).viewed(|layout| layout.with_new_axis(order.shape().len()))?;
    let rows = Formula { shape: sides.b.resized(factors.rows(), 1), ..rows };
    if sides.b.len() > 0 {
        sides.b = take_along(sides.b.clone(), sides.b.row_axis(), rows, Beyond::EDGE)?;
    }
    substitute(&[(factors.clone(), Triangle::UnitLower), (factors, Triangle::Upper)], &sides)
}

/// Solves with each of some triangular factors in turn.
fn substitute(factors: &[(Formula, Triangle)], sides: &Sides) -> Result<Solution> {
    let (b, call) = (&sides.b, Call::on(Operation::SolveTriangular, &sides.b)?);
    let x = call.result(b.ty(), &[b.rows(), b.columns()])?;
    let (mut inputs, triangles): (Vec<_>, Vec<_>) =
        factors.iter().map(|(own, half)| (own, *half)).unzip();
    inputs.push(b);
    let solution = call.run(&inputs, triangles, [x], |procedure, [x]| {
        let factors = factors.iter().map(|(matrix, triangle)| triangle.of(matrix));
        procedure.substitute(&Vec::from_iter(factors), b, Failure::NonFinite, x)
    })?;
    Ok(solution.map(|x| x.map(|x| sides.shaped(x))))
}

/// The least-squares solution, for matrices whose columns are independent.
pub(crate) fn solve_with_qr(q: &Storage, r: &Storage, b: Formula) -> Result<Solution> {
    Operation::Solve.check(&[q.ty(), b.ty()])?;
    let (q, r) = (Formula::load(q), Formula::load(r));
    ensure!(
        r.rows() == r.columns(),
        Shape,
        "a QR factorisation cannot solve {} equations for {} unknowns: `lstsq` finds the solution of least norm",
        q.rows(),
        r.columns()
    );
    let sides = Sides::new(Operation::Solve, &q, b)?;
    let (b, call) = (&sides.b, Call::on(Operation::Lstsq, &sides.b)?);
    let x = call.result(b.ty(), &[r.rows(), b.columns()])?;
    if x.len() == 0 {
        return call.run(&[], (), [sides.shaped(x)], |_, _| Ok(()));
    }
    let projected = matmul(q.adjoint(), b.clone(), Precision::Full)?;
    let sizes = r.clone().map(|own| size(&own));
    let tolerance = number(sizes.ty(), rounding_error(&q));
    let noise = Aggregate::Max
        .over(sizes.clone(), &r.row_axis().into())?
        .map(|own| own.with(Mul, &tolerance));
    let is_dependent = sizes.diagonal().transposed().compare(Le, noise)?;
    let solution =
        call.run(&[&r, b, &projected, &is_dependent], "by QR", [x], |procedure, [x]| {
            procedure.substitute(&[Triangle::Upper.of(&r)], &projected, Failure::Overflow, x)?;
            procedure.check_finite(b, Failure::NonFinite)?;
            procedure.check_finite(&r.diagonal(), Failure::NonFinite)?;
            procedure.fail_where(&is_dependent, Failure::Singular)?;
            procedure.spoil(x);
            Ok(())
        })?;
    Ok(solution.map(|x| x.map(|x| sides.shaped(x))))
}

/// Solves the systems along an axis of what the operands broadcast to. `below` and `above` may be one shorter along it.
pub(crate) fn solve_tridiagonal(operands: [Formula; 4], axis: usize) -> Result<Solution> {
    let ty = Operation::SolveTridiagonal.result(&operands.each_ref().map(Formula::ty))?;
    let [below, diagonal, above, b] = operands;
    let rank =
        [&below, &diagonal, &above, &b].map(|own| own.shape.len()).into_iter().fold(0, usize::max);
    let (mut points, _) = Formula::together(&[diagonal.clone(), b.clone()])?;
    points.shape.insert_from_slice(0, &vec![1; rank - points.shape.len()]);
    check_axis(axis, &points.shape)?;
    let length = points.shape[axis];

    // A short one is padded at the end that lies outside the matrix.
    let padded = |values: Formula, first: isize| match (axis + values.shape.len()).checked_sub(rank)
    {
        Some(own) if values.shape[own] + 1 == length && length != 2 => {
            window(values.outside_closures()?, own, first, length, Beyond::fill(Term::zero(ty)))
        }
        _ => Ok(values),
    };
    let (points, row) = Formula::together(&[padded(below, -1)?, diagonal, padded(above, 0)?, b])?;
    let mut batch = points.shape.clone();
    batch.remove(axis);
    let (queue, shape) = (points.own_queue()?, &points.shape);
    let inputs = Vec::from_iter(row.iter().map(|term| Formula::new(term.clone(), shape, None)));
    let x = Storage::uninit(queue, ty, shape)?;
    Call::new(Operation::SolveTridiagonal, queue, &batch).run(
        &Vec::from_iter(&inputs),
        axis,
        [x],
        |procedure, [x]| procedure.solve_tridiagonal(&row, axis, x),
    )
}
