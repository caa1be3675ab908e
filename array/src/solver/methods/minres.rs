//! MINRES (Paige and Saunders, 1975): Lanczos's process, and a QR factorisation of its tridiagonal matrix by reflections.
//!
//! `q` is the latest Lanczos vector, `v` is `M q`, and `w` the direction that `x` moves in. The scalars have the paper's names.

use crate::Result;
use crate::solver::report::Cause;
use crate::solver::restarts::Recurrence;
use crate::solver::status::State;
use crate::solver::system::System;

pub(in crate::solver) fn recurrence<'a>(system: &'a System<'a>) -> Result<Recurrence<'a>> {
    let System { work, operator, preconditioning, status, x, r, scale, first_norm, .. } = system;
    let [q, last_q, y, w, last_w] = work.arrays(x.shape())?;
    let (v, scratch) = (system.scratch_for(&q)?, system.scratch_for(&y)?);
    let [beta, cosine, sine, delta_bar, epsilon, phi_bar] = work.reals()?;
    // The coefficients of `v`, `w` and `last_w` in the next `w`, and of that in `x`.
    let [of_v, of_w, of_last_w, length] = work.reals()?;
    let mut recurrence = Recurrence::new(work, Cause::Singular);
    let Recurrence { start, step, .. } = &mut recurrence;
    let is_preconditioned = system.is_preconditioned();

    let z = start.precondition(preconditioning, r, &scratch);
    let [rz] = start.sum([(r.conj() * &z).re()])?;
    let rz = rz.re();
    start.assign([
        beta.becomes(0.0),
        cosine.becomes(-1.0),
        sine.becomes(0.0),
        delta_bar.becomes(0.0),
        epsilon.becomes(0.0),
        phi_bar.becomes(rz.sqrt()),
    ]);
    let vectors = [q.becomes(r.over_or_zero(&phi_bar)), w.becomes(0.0), last_w.becomes(0.0)];
    let first_v = is_preconditioned.then(|| v.becomes(z.over_or_zero(&phi_bar)));
    start.assign(vectors.into_iter().chain(first_v));

    step.apply(*operator, &v, &y);
    let without_last = &y - &beta * &last_q;
    let [alpha] = step.sum([(v.conj() * &without_last).re()])?;
    let alpha = alpha.re();
    let mut requirements = vec![
        (rz.is_finite() & alpha.is_finite(), State::Failed(Cause::NotFinite)),
        (rz.gt(0.0), State::Failed(Cause::UnsuitablePreconditioner)),
    ];
    step.assign([y.becomes(status.allows(&requirements).select(without_last - &alpha * &q, 0.0))]);

    let z = step.precondition(preconditioning, &y, &scratch);
    let yz = (y.conj() * &z).re();
    let (yz, residual_sums) = if is_preconditioned {
        let [yz, rr, ry, yy] =
            step.sum([yz, r.abs_squared(), (r.conj() * &y).re(), y.abs_squared()])?;
        (yz.re(), Some([rr.re(), ry.re(), yy.re()]))
    } else {
        (step.sum([yz])?[0].re(), None)
    };

    let next_beta = yz.sqrt();
    let delta = &cosine * &delta_bar + &sine * &alpha;
    let gamma_bar = &sine * &delta_bar - &cosine * alpha;
    let gamma = gamma_bar.hypot(&next_beta);
    let (next_cosine, next_sine) = (gamma_bar / &gamma, &next_beta / &gamma);
    let next_phi_bar = &next_sine * &phi_bar;
    requirements.extend([
        (yz.is_finite(), State::Failed(Cause::NotFinite)),
        ((-yz).le(0.0), State::Failed(Cause::UnsuitablePreconditioner)),
        (gamma.gt(0.0), State::Exhausted),
    ]);

    // `phi_bar` is the residual's norm under `M`. For its plain norm, the residual itself is kept.
    let norm = residual_sums.map_or(next_phi_bar.clone(), |[rr, ry, yy]| {
        let of_r = next_sine.abs_squared();
        let of_y = (&next_phi_bar * &next_cosine).over_or_zero(&next_beta);
        let square = of_r.abs_squared() * rr - of_r * &of_y * ry * 2.0 + of_y.abs_squared() * yy;
        square.max(0.0).sqrt()
    });
    let scalars = [
        of_v.becomes(gamma.recip()),
        of_w.becomes(delta / &gamma),
        of_last_w.becomes(&epsilon / gamma),
        length.becomes(&next_cosine * &phi_bar),
        epsilon.becomes(&sine * &next_beta),
        delta_bar.becomes(-&cosine * &next_beta),
        beta.becomes(next_beta),
        cosine.becomes(next_cosine),
        sine.becomes(next_sine),
        phi_bar.becomes(next_phi_bar),
    ];
    step.assign(scalars.into_iter().chain(status.count(&requirements, &(norm / first_norm))));

    let (moves, next_q) = (&status.moves, y.over_or_zero(&beta));
    let next_w = &of_v * &v - &of_w * &w - &of_last_w * &last_w;
    let mut vectors = vec![
        x.becomes_if(moves, x + &length * &next_w * scale),
        last_w.becomes(&w),
        w.becomes_if(moves, next_w),
        last_q.becomes(&q),
        q.becomes_if(moves, &next_q),
    ];
    if is_preconditioned {
        vectors.push(v.becomes_if(moves, z.over_or_zero(&beta)));
        vectors.push(r.becomes_if(moves, sine.abs_squared() * r - &phi_bar * &cosine * next_q));
    }
    step.assign(vectors);

    // If the system has no solution, rounding errors grow in `x` without bound, and the estimate does not show it.
    recurrence.audit = Some(Box::new(move || system.residual_using(&y)));
    Ok(recurrence)
}
