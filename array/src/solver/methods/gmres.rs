//! Flexible restarted GMRES (Saad, 1993). It is preconditioned on the right, and keeps each preconditioned vector, so the
//! preconditioner may change from step to step. A run is one cycle.
//!
//! Each new vector is made orthogonal to the basis `V` by classical Gram–Schmidt, which reads the basis only twice. That alone
//! would magnify what earlier steps have lost of their orthogonality. So the first pass also extends the Gram matrix
//! `G = Vᴴ V`, and the coefficients are multiplied by `2 I − G`, which is `G⁻¹` to first order.
//!
//! Givens rotations reduce the Hessenberg matrix to a triangle. Their product is kept as a matrix, so that applying them to a
//! new column is parallel work too.

use crate::engine::Aggregate::Sum;
use crate::linalg::Triangle;
use crate::ops::linalg::systems::solve_triangular;
use crate::solver::algebra::{Quantity, Variable};
use crate::solver::report::Cause;
use crate::solver::restarts::Recurrence;
use crate::solver::script::Script;
use crate::solver::settings::Preconditioning;
use crate::solver::status::State;
use crate::solver::system::System;
use crate::term::Formula;
use crate::{NewAxis, Result, s};

/// The most steps in a cycle. Its three small matrices grow as the square of that.
pub(in crate::solver) const LONGEST_CYCLE: usize = 4096;
/// A step reads a multiple of this many rows of the basis, so that a cycle needs few kernels.
const ROWS_AT_ONCE: usize = 4;
/// The rows start a multiple of this many elements apart, so that all are aligned alike.
const ROW_ALIGNMENT: usize = 16;

struct Cycle<'a> {
    system: &'a System<'a>,
    /// The orthonormal vectors, as rows. Those past the current step's hold stale values, which are finite.
    basis: Variable,
    /// The preconditioned basis, if an operator makes that.
    preconditioned: Option<Variable>,
    /// The latest vector of the basis, `M v`, and `A M v`. Every step's product has the same operands, and so one recording.
    v: Variable,
    z: Variable,
    w: Variable,
    /// For each row `u` of the basis: `u·w`, `u·v` and `w·w`.
    products: Variable,
    gram: Variable,
    /// The new column of the Hessenberg matrix, above its last element, before and after the earlier rotations.
    column: Variable,
    rotated: Variable,
    rotations: Variable,
    /// Its columns past the last step are the identity's.
    triangle: Variable,
    /// The number of each row of the small matrices.
    numbers: Quantity,
}

pub(in crate::solver) fn recurrence<'a>(
    system: &'a System<'a>,
    steps: usize,
) -> Result<Recurrence<'a>> {
    let System { work, operator, preconditioning, r, first_norm, .. } = system;
    let (len, side) = (r.storage().len(), (steps + 1).next_multiple_of(ROWS_AT_ONCE));
    let rows = || {
        let [padded] = work.arrays(&[side, len.next_multiple_of(ROW_ALIGNMENT)])?;
        padded.part(s![.., ..len])
    };
    let is_flexible = matches!(preconditioning, Preconditioning::Operator(_));
    let [gram, rotations, triangle] = work.arrays(&[side, side])?;
    let ([column, rotated], [products]) = (work.arrays(&[side])?, work.arrays(&[side, 3])?);
    let (z, w) = (system.scratch_for(r)?, r.uninit_like()?);
    let cycle = Cycle {
        system,
        basis: rows()?,
        preconditioned: is_flexible.then(rows).transpose()?,
        v: r.with_shape(&[len])?,
        z: z.with_shape(&[len])?,
        w: w.with_shape(&[len])?,
        products,
        gram,
        column,
        rotated,
        rotations,
        triangle,
        numbers: Formula::coordinate(&work.queue, &[side], 0, work.ty.real()).into(),
    };

    let mut recurrence = Recurrence::new(work, Cause::RestartedTooSoon);
    let Recurrence { start, step, tails, finish, .. } = &mut recurrence;
    let first = &cycle.v / first_norm;
    start.assign([cycle.basis.part(s![0])?.becomes(&first), cycle.v.becomes(first)]);
    let identity = cycle.numbers.sliced(s![.., NewAxis]).eq(&cycle.numbers);
    start
        .assign([&cycle.gram, &cycle.rotations, &cycle.triangle].map(|own| own.becomes(&identity)));

    let z = step.precondition_stored(preconditioning, r, &z);
    step.apply(*operator, &z, &w);
    for number in 0..steps {
        let mut tail = Script::new(work);
        let norm = cycle.orthogonalise(&mut tail, number)?;
        cycle.rotate(&mut tail, number, &norm)?;
        tails.push(tail);
    }
    cycle.move_solution(finish)?;
    Ok(recurrence)
}

impl<'a> Cycle<'a> {
    /// Makes `w` orthogonal to the rows of the basis up to number `j`, and gives its norm.
    fn orthogonalise(&self, script: &mut Script<'a>, j: usize) -> Result<Quantity> {
        let Self { v, w, products, gram, column, numbers, .. } = self;
        if let Some(preconditioned) = &self.preconditioned {
            script.assign([preconditioned.part(s![j])?.becomes(&self.z)]);
        }
        let count = (j + 1).next_multiple_of(ROWS_AT_ONCE);
        let rows = self.basis.part(s![..count])?;
        let values = [rows.conj() * w, rows.conj() * v, w.abs_squared()];
        script.sum_into(&products.part(s![..count])?, 1.into(), values)?;

        let (is_used, is_new) = (numbers.le(j as f64), numbers.eq(j as f64));
        let [with_w, with_v] = [0, 1].map(|at| is_used.select(products.sliced(s![.., at]), 0.0));
        let with_new_row = is_new.sliced(s![.., NewAxis]).select(with_v.conj(), gram);
        script.assign([gram.becomes(is_new.select(with_v.sliced(s![.., NewAxis]), with_new_row))]);
        script.assign([column.becomes(&with_w * 2.0 - (gram * &with_w).reduced(Sum, 1))]);

        let projection = (column.sliced(s![..count, NewAxis]) * &rows).reduced(Sum, 0);
        script.assign([w.becomes(w - projection)]);
        Ok(script.sum([w.abs_squared()])?[0].re().sqrt())
    }

    /// Adds column `j` to the triangle, where `norm` is its element under the diagonal, and then `w` to the basis.
    fn rotate(&self, script: &mut Script<'a>, j: usize, norm: &Quantity) -> Result<()> {
        let Self { system: System { work, status, .. }, rotations, rotated, numbers, .. } = self;
        script.assign([rotated.becomes((rotations * &self.column).reduced(Sum, 1))]);

        let top = rotated.sliced(s![j]);
        let diagonal = top.abs().hypot(norm);
        let (cosine, sine) = (top / &diagonal, norm / &diagonal);
        // A column that is only rounding errors after the earlier ones would make the triangle singular.
        let noise = self.products.sliced(s![0, 2]).re().sqrt() * work.epsilon();
        let requirements = [
            (diagonal.is_finite(), State::Failed(Cause::NotFinite)),
            (diagonal.gt(noise), State::Exhausted),
        ];
        let moves = status.allows(&requirements);
        let (upper, lower) = (rotations.part(s![j])?, rotations.part(s![j + 1])?);
        let above = numbers.lt(j as f64).select(rotated, 0.0);
        let new_column = numbers.eq(j as f64).select(diagonal, above);
        script.assign([
            self.triangle.part(s![.., j])?.becomes_if(&moves, new_column),
            upper.becomes_if(&moves, cosine.conj() * &upper + &sine * &lower),
            lower.becomes_if(&moves, cosine * &lower - &sine * &upper),
        ]);
        script.assign(status.count(&requirements, &(sine * &status.estimate)));

        let next = status.moves.select(self.w.over_or_zero(norm), 0.0);
        script.assign([self.basis.part(s![j + 1])?.becomes(&next), self.v.becomes(next)]);
        Ok(())
    }

    /// Solves the small least-squares problem, and adds that combination of the preconditioned basis to the solution.
    fn move_solution(&self, script: &mut Script<'a>) -> Result<()> {
        let System { work, preconditioning, status, x, scale, first_norm, .. } = self.system;
        let is_used = self.numbers.lt(&status.steps);
        let target = is_used.select(self.rotations.sliced(s![.., 0]) * first_norm, 0.0);
        let (triangle, target) = (self.triangle.formula(work.ty)?, target.formula(work.ty)?);
        let weights = self.column.clone();
        script.enqueue(move || {
            let solved = solve_triangular(triangle.clone(), target.clone(), Triangle::Upper)?;
            // Weights that have overflowed are NaN, and leave the solution as it is.
            let solved = Quantity::from(&solved.results[0]);
            weights.set(solved.is_finite().select(&solved, 0.0))
        });

        let rows = self.preconditioned.as_ref().unwrap_or(&self.basis);
        let weighted = self.column.sliced(s![.., NewAxis]) * rows;
        let change = is_used.sliced(s![.., NewAxis]).select(weighted, 0.0).reduced(Sum, 0);
        script.assign([self.w.becomes(change)]);
        let change = match preconditioning {
            Preconditioning::Jacobi(diagonal) => self.w.reshaped(x.shape()) / diagonal.clone(),
            _ => self.w.reshaped(x.shape()),
        };
        script.assign([x.becomes_if(&status.steps.gt(0.0), x + change * scale)]);
        Ok(())
    }
}
