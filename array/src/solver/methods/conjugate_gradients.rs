//! Preconditioned conjugate gradients. `r` is the residual, `z` is `M r`, and `p` the search direction.

use crate::Result;
use crate::solver::algebra::Quantity;
use crate::solver::report::Cause;
use crate::solver::restarts::Recurrence;
use crate::solver::script::Script;
use crate::solver::status::{Requirement, State};
use crate::solver::system::System;

pub(in crate::solver) fn recurrence<'a>(system: &'a System<'a>) -> Result<Recurrence<'a>> {
    if system.work.is_distributed() { with_one_sum(system) } else { with_two_sums(system) }
}

/// What a step needs of `r·z`, and of a `curvature` such as `p·A p`.
fn requirements(rz: &Quantity, curvature: &Quantity) -> Vec<Requirement> {
    vec![
        (rz.is_finite() & curvature.is_finite(), State::Failed(Cause::NotFinite)),
        (rz.gt(0.0), State::Failed(Cause::UnsuitablePreconditioner)),
        (curvature.gt(0.0), State::Failed(Cause::NotPositiveDefinite)),
    ]
}

/// The textbook's form, of Hestenes and Stiefel.
fn with_two_sums<'a>(system: &'a System<'a>) -> Result<Recurrence<'a>> {
    let System { work, operator, preconditioning, status, x, r, scale, first_norm, .. } = system;
    // `q` is `A p`, and then holds `z` until the next product.
    let ([p, q], [rz, length, beta]) = (work.arrays(x.shape())?, work.reals()?);
    let mut recurrence = Recurrence::new(work, Cause::NotPositiveDefinite);
    let Recurrence { start, step, .. } = &mut recurrence;

    let z = start.precondition(preconditioning, r, &q);
    let [_, first_rz] = start.sum([r.abs_squared(), (r.conj() * &z).re()])?;
    start.assign([rz.becomes(first_rz.re())]);
    start.assign([p.becomes(z)]);

    step.apply(*operator, &p, &q);
    let [pq] = step.sum([(p.conj() * &q).re()])?;
    let (alpha, requirements) = (&rz / pq.re(), requirements(&rz, &pq.re()));
    step.assign([r.becomes_if(&status.allows(&requirements), r - &alpha * &q)]);

    let z = step.precondition(preconditioning, r, &q);
    let [rr, next_rz] = step.sum([r.abs_squared(), (r.conj() * &z).re()])?;
    let scalars =
        [length.becomes(alpha * scale), beta.becomes(next_rz.re() / &rz), rz.becomes(next_rz.re())];
    let estimate = rr.re().sqrt() / first_norm;
    step.assign(scalars.into_iter().chain(status.count(&requirements, &estimate)));
    // Moving `x` here, where `p` is read anyway, saves a pass over `p`.
    let moves = &status.moves;
    step.assign([x.becomes_if(moves, x + &length * &p), p.becomes_if(moves, z + &beta * &p)]);
    Ok(recurrence)
}

/// The form of Chronopoulos and Gear (1989), which needs one message for each step. It multiplies `z` instead of `p`, and has
/// recurrences for `q = A p` and for `p·q`. Those round a little worse.
fn with_one_sum<'a>(system: &'a System<'a>) -> Result<Recurrence<'a>> {
    let System { work, operator, preconditioning, status, x, r, scale, first_norm, .. } = system;
    let ([p, q, az], scratch) = (work.arrays(x.shape())?, system.scratch_for(r)?);
    let [rz, zaz, pq, beta] = work.reals()?;
    let mut recurrence = Recurrence::new(work, Cause::NotPositiveDefinite);
    let Recurrence { start, step, .. } = &mut recurrence;
    let multiply = |script: &mut Script<'a>| {
        let z = script.precondition_stored(preconditioning, r, &scratch);
        script.apply(*operator, &z, &az);
        let sums = script.sum([r.abs_squared(), (r.conj() * &z).re(), (z.conj() * &az).re()])?;
        Ok::<_, crate::Error>((z, sums.map(|total| total.re())))
    };

    let (z, [_, first_rz, first_zaz]) = multiply(start)?;
    start.assign([
        rz.becomes(first_rz),
        zaz.becomes(&first_zaz),
        pq.becomes(first_zaz),
        beta.becomes(0.0),
    ]);

    // Rounding alone can make `pq` negative, so that only ends the run.
    let mut requirements = requirements(&rz, &zaz);
    requirements.push((pq.gt(0.0), State::Exhausted));
    let (alpha, moves) = (&rz / &pq, status.allows(&requirements));
    let (next_p, next_q) = (&z + &beta * &p, &az + &beta * &q);
    step.assign([
        x.becomes_if(&moves, x + &alpha * scale * &next_p),
        r.becomes_if(&moves, r - alpha * &next_q),
        p.becomes_if(&moves, next_p),
        q.becomes_if(&moves, next_q),
    ]);

    let (_, [rr, next_rz, next_zaz]) = multiply(step)?;
    let next_beta = &next_rz / &rz;
    let scalars = [
        pq.becomes(&next_zaz - next_beta.abs_squared() * &pq),
        rz.becomes(next_rz),
        zaz.becomes(next_zaz),
        beta.becomes(next_beta),
    ];
    step.assign(scalars.into_iter().chain(status.count(&requirements, &(rr.sqrt() / first_norm))));
    Ok(recurrence)
}
