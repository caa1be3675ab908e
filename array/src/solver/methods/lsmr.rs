//! LSMR (Fong and Saunders, 2011): Golub and Kahan's bidiagonalisation, with MINRES on the normal equations.
//!
//! `u` and `q` are the latest left and right vectors, and `v` is `M q`, where `M` is near the inverse of `Aᴴ A`. The scalars
//! have the paper's names. Damping adds the rows `damping I` under `A`, so it holds with any guess and any preconditioner.

use crate::Result;
use crate::solver::algebra::{Quantity, Update, Variable, update};
use crate::solver::operator::Operator;
use crate::solver::probes;
use crate::solver::report::Cause;
use crate::solver::restarts::Recurrence;
use crate::solver::script::Script;
use crate::solver::status::State;
use crate::solver::system::System;
use crate::solver::workspace::Workspace;

/// A test that starts this many times further from being met than the other can be left out, and a weight must be finite.
const HEAVIEST_WEIGHT: f64 = 1e30;

pub(in crate::solver) struct LeastSquares<'a> {
    system: &'a System<'a>,
    adjoint: &'a dyn Operator,
    damping: f64,
    /// A lower bound on the norm of the damped operator.
    norm: f64,
    /// The part of `u` for the rows of damping. The rest is the system's `r`.
    lower_u: Option<Variable>,
    /// The adjoint's product. At the start of a run, that is `Aᴴ r`.
    y: Variable,
    /// What each of the two tests measured at the start of the run, over the smaller of them.
    residual_weight: Variable,
    gradient_weight: Variable,
}

impl<'a> LeastSquares<'a> {
    /// Collective. This waits.
    pub(in crate::solver) fn new(
        system: &'a System<'a>,
        adjoint: &'a dyn Operator,
        damping: f64,
    ) -> Result<Self> {
        let System { work, operator, x, r, .. } = system;
        let norm = probes::norm(work, [*operator, adjoint], [x.shape(), r.shape()])?.hypot(damping);
        let lower_u = (damping > 0.0).then(|| x.uninit_like()).transpose()?;
        let ([y], [residual_weight, gradient_weight]) = (work.arrays(x.shape())?, work.reals()?);
        Ok(Self { system, adjoint, damping, norm, lower_u, y, residual_weight, gradient_weight })
    }

    /// Collective: waits, and gives the smaller of `‖r‖ / ‖b‖` and `‖Aᴴ r‖ / (‖A‖ ‖r‖)`.
    pub(in crate::solver) fn measure(&self) -> Result<f64> {
        let System { work, x, r, scale, .. } = self.system;
        let residual = self.system.measure(self.damping)?;
        if residual.relative == 0.0 || !residual.relative.is_finite() {
            return Ok(residual.relative);
        }
        let mut script = Script::new(work);
        script.apply(self.adjoint, r, &self.y);
        if let Some(lower_u) = &self.lower_u {
            script.assign([lower_u.becomes(x * -self.damping / scale)]);
            script.assign([self.y.becomes(self.adjoint_product())]);
        }
        script.run(1)?;
        let gradient = match work.norm(&self.y)? {
            0.0 => return Ok(0.0),
            norm if !(norm + self.norm).is_finite() => return Ok(f64::NAN),
            norm => norm / (self.norm * residual.scaled),
        };
        let least = residual.relative.min(gradient);
        update(&[
            self.residual_weight.becomes((residual.relative / least).min(HEAVIEST_WEIGHT)),
            self.gradient_weight.becomes((gradient / least).min(HEAVIEST_WEIGHT)),
        ])?;
        Ok(least)
    }

    /// The damped adjoint times `u`, once `y` holds the plain one's product.
    fn adjoint_product(&self) -> Quantity {
        self.lower_u.iter().fold((&self.y).into(), |sum, lower_u| sum + lower_u * self.damping)
    }

    pub(in crate::solver) fn recurrence(&self) -> Result<Recurrence<'a>> {
        let (system, y) = (self.system, &self.y);
        let System { work, operator, preconditioning, status, x, r: u, scale, first_norm, .. } =
            system;
        let ([q, h, h_bar], av) = (work.arrays(x.shape())?, u.uninit_like()?);
        let (v, scratch) = (system.scratch_for(&q)?, system.scratch_for(y)?);
        // `u` is left with the norm `beta`, which saves a pass over it.
        let [alpha, beta, first_zeta_bar] = work.reals()?;
        let factors = Factors::new(work)?;
        let mut recurrence = Recurrence::new(work, Cause::Singular);
        let Recurrence { start, step, .. } = &mut recurrence;
        let is_preconditioned = system.is_preconditioned();

        let z = start.precondition(preconditioning, y, &scratch);
        let first_yz = start.sum([(y.conj() * &z).re()])?[0].re();
        let first_alpha = first_yz.sqrt() / first_norm;
        let scalars = [
            alpha.becomes(&first_alpha),
            beta.becomes(first_norm),
            first_zeta_bar.becomes(first_yz.sqrt()),
        ];
        start.assign(scalars.into_iter().chain(factors.start(&first_alpha, first_norm)));
        let first_v = z.over_or_zero(&first_zeta_bar);
        let vectors =
            [q.becomes(y.over_or_zero(&first_zeta_bar)), h.becomes(&first_v), h_bar.becomes(0.0)];
        start.assign(vectors.into_iter().chain(is_preconditioned.then(|| v.becomes(first_v))));

        let mut requirements = vec![
            (first_yz.is_finite(), State::Failed(Cause::NotFinite)),
            (first_yz.gt(0.0), State::Failed(Cause::UnsuitablePreconditioner)),
        ];
        let (goes_on, of_u) = (status.allows(&requirements), alpha.over_or_zero(&beta));
        step.apply(*operator, &v, &av);
        step.assign([u.becomes_if(&goes_on, &av - &of_u * u)]);
        let mut uu = step.sum([u.abs_squared()])?[0].re();
        if let Some(lower_u) = &self.lower_u {
            step.assign([lower_u.becomes_if(&goes_on, &v * self.damping - of_u * lower_u)]);
            uu = uu + step.sum([lower_u.abs_squared()])?[0].re();
        }
        let next_beta = uu.sqrt();

        step.apply(self.adjoint, u, y);
        let next_y = self.adjoint_product().over_or_zero(&next_beta) - &next_beta * &q;
        step.assign([y.becomes((goes_on & uu.is_finite()).select(next_y, 0.0))]);
        let z = step.precondition(preconditioning, y, &scratch);
        let yz = step.sum([(y.conj() * &z).re()])?[0].re();
        requirements.extend([
            (uu.is_finite() & yz.is_finite(), State::Failed(Cause::NotFinite)),
            ((-&yz).le(0.0), State::Failed(Cause::UnsuitablePreconditioner)),
        ]);

        step.assign([alpha.becomes(yz.sqrt()), beta.becomes(next_beta)]);
        step.assign(factors.advance(&alpha, &beta));
        let residual = factors.residual_norm() / first_norm;
        let gradient = factors.zeta_bar.abs() / &first_zeta_bar / &residual * &self.gradient_weight;
        let residual = residual * &self.residual_weight;
        step.assign(
            status.count(&requirements, &gradient.lt(&residual).select(gradient, residual)),
        );

        let (moves, next_v) = (&status.moves, z.over_or_zero(&alpha));
        let next_h_bar = &h - &factors.of_h_bar * &h_bar;
        let vectors = [
            x.becomes_if(moves, x + &factors.length * &next_h_bar * scale),
            h_bar.becomes_if(moves, next_h_bar),
            h.becomes_if(moves, &next_v - &factors.of_h * &h),
            q.becomes_if(moves, y.over_or_zero(&alpha)),
        ];
        step.assign(
            vectors.into_iter().chain(is_preconditioned.then(|| v.becomes_if(moves, next_v))),
        );
        Ok(recurrence)
    }
}

/// The latest elements of three QR factorisations. The first two give the step, and the third the norm of the residual.
struct Factors {
    alpha_bar: Variable,
    rho: Variable,
    rho_bar: Variable,
    cosine_bar: Variable,
    sine_bar: Variable,
    zeta: Variable,
    /// Its magnitude is the norm of `Aᴴ r` under `M`.
    zeta_bar: Variable,
    beta_dot: Variable,
    beta_double_dot: Variable,
    rho_dot: Variable,
    theta_tilde: Variable,
    tau_tilde: Variable,
    /// The coefficients of `h_bar` and `h` in their next values, and of the first in `x`.
    of_h_bar: Variable,
    of_h: Variable,
    length: Variable,
}

impl Factors {
    fn new(work: &Workspace<'_>) -> Result<Self> {
        let [alpha_bar, rho, rho_bar, cosine_bar, sine_bar, zeta, zeta_bar] = work.reals()?;
        let [beta_dot, beta_double_dot, rho_dot, theta_tilde, tau_tilde] = work.reals()?;
        let [of_h_bar, of_h, length] = work.reals()?;
        Ok(Self {
            alpha_bar,
            rho,
            rho_bar,
            cosine_bar,
            sine_bar,
            zeta,
            zeta_bar,
            beta_dot,
            beta_double_dot,
            rho_dot,
            theta_tilde,
            tau_tilde,
            of_h_bar,
            of_h,
            length,
        })
    }

    fn start(&self, alpha: &Quantity, beta: &Quantity) -> Vec<Update> {
        let ones = [&self.rho, &self.rho_bar, &self.cosine_bar, &self.rho_dot];
        let zeros =
            [&self.sine_bar, &self.zeta, &self.beta_dot, &self.theta_tilde, &self.tau_tilde];
        let mut updates = vec![
            self.alpha_bar.becomes(alpha),
            self.zeta_bar.becomes(alpha * beta),
            self.beta_double_dot.becomes(beta),
        ];
        updates.extend(ones.map(|own| own.becomes(1.0)));
        updates.extend(zeros.map(|own| own.becomes(0.0)));
        updates
    }

    /// Takes the bidiagonal matrix's next two elements.
    fn advance(&self, alpha: &Quantity, beta: &Quantity) -> Vec<Update> {
        let (cosine, sine, rho) = rotation(&self.alpha_bar, beta);
        let (theta, theta_bar) = (&sine * alpha, &self.sine_bar * &rho);
        let (cosine_bar, sine_bar, rho_bar) = rotation(&(&self.cosine_bar * &rho), &theta);
        let zeta = &cosine_bar * &self.zeta_bar;
        let (cosine_tilde, sine_tilde, rho_tilde) = rotation(&self.rho_dot, &theta_bar);
        let beta_hat = &cosine * &self.beta_double_dot;
        vec![
            self.of_h_bar.becomes(theta_bar / &self.rho_bar * (&rho / &self.rho)),
            self.of_h.becomes(theta / &rho),
            self.length.becomes(&zeta / &rho / &rho_bar),
            self.tau_tilde.becomes((&self.zeta - &self.theta_tilde * &self.tau_tilde) / rho_tilde),
            self.beta_dot.becomes(&cosine_tilde * beta_hat - &sine_tilde * &self.beta_dot),
            self.beta_double_dot.becomes(-sine * &self.beta_double_dot),
            self.theta_tilde.becomes(sine_tilde * &rho_bar),
            self.rho_dot.becomes(cosine_tilde * &rho_bar),
            self.alpha_bar.becomes(cosine * alpha),
            self.zeta_bar.becomes(-&sine_bar * &self.zeta_bar),
            self.zeta.becomes(zeta),
            self.rho.becomes(rho),
            self.rho_bar.becomes(rho_bar),
            self.cosine_bar.becomes(cosine_bar),
            self.sine_bar.becomes(sine_bar),
        ]
    }

    fn residual_norm(&self) -> Quantity {
        let tau_dot = (&self.zeta - &self.theta_tilde * &self.tau_tilde) / &self.rho_dot;
        (&self.beta_dot - tau_dot).hypot(&self.beta_double_dot)
    }
}

/// The cosine and the sine of the rotation that takes `(a, b)` to `(length, 0)`, and that length.
fn rotation(a: &Quantity, b: &Quantity) -> (Quantity, Quantity, Quantity) {
    let length = a.hypot(b);
    (a / &length, b / &length, length)
}
