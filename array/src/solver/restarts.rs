//! The solver's outer loop. It runs the iteration until that ends, and restarts it from the true residual `b - A x` for as long
//! as each run makes that residual smaller.

use super::iteration::{Iteration, State, largest_magnitude};
use super::system::System;
use super::{Outcome, Progress, Report};
use crate::Result;
use crate::error::ensure;
use crate::ops::create::generate;
use crate::ops::evaluate::assign;
use crate::ops::value::Value;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Term};

/// When a solve stops, and how often the host checks for that.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) tolerance: f64,
    /// `None` stands for ten steps for each unknown.
    pub(crate) max_iterations: Option<usize>,
    /// The steps between the host's checks, of which there is at least one.
    pub(crate) check_every: usize,
}

/// Improves a system's solution. This waits.
pub(crate) fn solve(
    system: &System<'_>,
    Limits { tolerance, max_iterations, check_every }: Limits,
    mut on_progress: Option<&mut (dyn FnMut(Progress) + '_)>,
) -> Result<Report> {
    check_not_recording("`solve`")?;
    system.check()?;
    ensure!((0.0..).contains(&tolerance), Invalid, "a tolerance cannot be {tolerance}");
    let x = system.x;
    let largest = if x.len() == 0 { Value::of(0.0) } else { largest_magnitude(system.b.clone())? };
    ensure!(largest.to_f64().is_finite(), Invalid, "the right-hand side holds {largest:?}");
    if largest.to_f64() == 0.0 {
        let zero = Term::zero(x.ty());
        // The solution is zero. The operator is still applied once, so that it can reject the shape.
        (system.operator)(x, &generate(x.queue().clone(), x.shape(), zero.clone())?)?;
        assign(x, Formula::constant(zero))?;
        return Ok(Report { outcome: Outcome::Converged, iterations: 0, residual: 0.0 });
    }
    let max_iterations = max_iterations.unwrap_or(10 * x.len());
    let mut iteration = Iteration::new(system, largest.to_f64(), tolerance)?;

    // The iteration's own residual drifts from the true one, so each run ends by measuring the true one.
    let (mut iterations, mut state, mut previous_residual) = (0, State::Running, f64::INFINITY);
    loop {
        let residual = iteration.restart()?;
        let outcome = match state {
            _ if residual <= tolerance => Some(Outcome::Converged),
            State::BrokeDown => Some(Outcome::BrokeDown),
            _ if !residual.is_finite() => Some(Outcome::BrokeDown),
            _ if iterations >= max_iterations => Some(Outcome::OutOfIterations),
            _ if residual >= previous_residual => Some(Outcome::Stagnated),
            _ => None,
        };
        if let Some(outcome) = outcome {
            return Ok(Report { outcome, iterations, residual });
        }
        (state, previous_residual) = (State::Running, residual);
        while state == State::Running && iterations < max_iterations {
            iteration.advance(check_every.min(max_iterations - iterations))?;
            (state, iterations) = iteration.check()?;
            if let Some(on_progress) = &mut on_progress {
                on_progress(Progress { iterations, residual: iteration.residual()? });
            }
        }
    }
}
