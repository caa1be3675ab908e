//! Learns about an operator by applying it to random vectors, which are the same at every call.

use super::algebra::{Quantity, Variable};
use super::operator::Operator;
use super::script::Script;
use super::workspace::Workspace;
use crate::random::distributions::uniform;
use crate::{Random, Result};

/// The products that an estimate of a norm takes.
const POWER_STEPS: usize = 8;

/// Overwrites some vectors with independent real values, whose mean is 0 and whose variance is 1.
pub(super) fn fill_at_random(vectors: &[&Variable]) -> Result<()> {
    let mut generator = Random::new(vectors[0].storage().queue(), 0);
    vectors.iter().try_for_each(|vector| {
        let unit = uniform(&mut generator, vector.storage().ty().real(), vector.shape());
        vector.set((Quantity::from(unit) - 0.5) * 12f64.sqrt())
    })
}

/// Collective: a sample of `‖A − Aᴴ‖ / ‖A‖`, in the Frobenius norm. This waits.
pub(super) fn asymmetry(
    work: &Workspace<'_>,
    operator: &dyn Operator,
    shape: &[usize],
) -> Result<f64> {
    let [u, v, au, av] = work.arrays(shape)?;
    fill_at_random(&[&u, &v])?;
    let mut script = Script::new(work);
    script.apply(operator, &u, &au);
    script.apply(operator, &v, &av);
    let [difference] = script.sum([&u * &av - au.conj() * &v])?;
    script.run(1)?;
    Ok(work.largest(&difference)? / work.norm(&av)?)
}

/// Collective: a lower bound on `‖A‖₂`, which is usually within a fifth of it, by the power method on `Aᴴ A`. The shapes are
/// those that the operator and its adjoint take. This waits.
pub(super) fn norm(
    work: &Workspace<'_>,
    operators: [&dyn Operator; 2],
    shapes: [&[usize]; 2],
) -> Result<f64> {
    let ([x], [y]) = (work.arrays(shapes[0])?, work.arrays(shapes[1])?);
    fill_at_random(&[&x])?;
    let mut norm = work.norm(&x)?;
    let halves = [(operators[0], &x, &y), (operators[1], &y, &x)];
    for (operator, from, to) in halves.into_iter().cycle().take(POWER_STEPS) {
        if !norm.is_normal() {
            break;
        }
        from.set(from / norm)?;
        let mut script = Script::new(work);
        script.apply(operator, from, to);
        script.run(1)?;
        norm = work.norm(to)?;
    }
    Ok(norm)
}
