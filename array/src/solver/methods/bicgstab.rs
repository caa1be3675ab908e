//! BiCGSTAB (van der Vorst, 1992), preconditioned on the right, so that its residual is the system's own.
//!
//! The products that the next step needs of the new residual `s − ω t` follow from those of `s` and `t`. So a step has two sums.

use crate::Result;
use crate::solver::report::Cause;
use crate::solver::restarts::Recurrence;
use crate::solver::status::State;
use crate::solver::system::System;

pub(in crate::solver) fn recurrence<'a>(system: &'a System<'a>) -> Result<Recurrence<'a>> {
    let System { work, operator, preconditioning, status, x, r, scale, first_norm, .. } = system;
    let [shadow, p, v, t] = work.arrays(x.shape())?;
    let [rho, alpha, omega, beta] = work.arrays(&[])?;
    let mut recurrence = Recurrence::new(work, Cause::Unstable);
    let Recurrence { start, step, .. } = &mut recurrence;

    start.assign([shadow.becomes(r), p.becomes(r)]);
    start.assign([rho.becomes(first_norm.abs_squared())]);

    // The first half is a step of biconjugate gradients, which leaves `s` in the memory of `r`.
    let mp = step.precondition_stored(preconditioning, &p, &system.scratch_for(&p)?);
    step.apply(*operator, &mp, &v);
    let [shadow_v] = step.sum([shadow.conj() * &v])?;
    let next_alpha = &rho / &shadow_v;
    let mut requirements = vec![
        (shadow_v.is_finite(), State::Failed(Cause::NotFinite)),
        (rho.abs().gt(0.0) & next_alpha.is_finite(), State::Exhausted),
    ];
    let s = r;
    step.assign([s.becomes_if(&status.allows(&requirements), r - &next_alpha * &v)]);

    // The second half minimises the residual along `t`.
    let ms = step.precondition_stored(preconditioning, s, &system.scratch_for(s)?);
    step.apply(*operator, &ms, &t);
    let [ss, tt, ts, shadow_s, shadow_t] = step.sum([
        s.abs_squared(),
        t.abs_squared(),
        t.conj() * s,
        shadow.conj() * s,
        shadow.conj() * &t,
    ])?;
    let next_omega = ts.over_or_zero(&tt.re());
    let rr = (ss.re() - (next_omega.conj() * ts).re()).max(0.0);
    let estimate = rr.sqrt() / first_norm;
    // A residual that has grown this much has rounding errors as large as the first.
    requirements.push((tt.is_finite(), State::Failed(Cause::NotFinite)));
    requirements.push((estimate.lt(work.epsilon().recip()), State::Failed(Cause::Unstable)));

    // If `omega` vanishes, this step is still taken, and a `rho` of zero ends the run at the next.
    let next_rho = shadow_s - &next_omega * shadow_t;
    let next_beta = &next_rho / shadow_v / &next_omega;
    let goes_on = next_beta.is_finite();
    let scalars = [
        rho.becomes(goes_on.select(next_rho, 0.0)),
        beta.becomes(goes_on.select(next_beta, 0.0)),
        alpha.becomes(next_alpha),
        omega.becomes(next_omega),
    ];
    step.assign(scalars.into_iter().chain(status.count(&requirements, &estimate)));

    let (moves, next_r) = (&status.moves, s - &omega * &t);
    step.assign([
        x.becomes_if(moves, x + (&alpha * &mp + &omega * &ms) * scale),
        p.becomes_if(moves, &next_r + &beta * (&p - &omega * &v)),
        r.becomes_if(moves, next_r),
    ]);
    Ok(recurrence)
}
