//! Makes a missing wait show.

use super::Outcome;
use cluda::{Expr, Expression, Queue};

/// Keeps a queue busy for a while after this returns.
pub fn occupy(queue: &Queue) -> Outcome {
    let work = 1 << if queue.device().info().kind == cluda::DeviceKind::Gpu { 29 } else { 23 };
    Expr::<f32>::coordinate(queue, [work], 0).exp().sum()?;
    Ok(())
}

/// Runs a scenario twice: compiling its kernels holds the first run up, and would hide a race.
pub fn twice(mut scenario: impl FnMut(i32) -> Outcome) -> Outcome {
    scenario(1).and_then(|()| scenario(2))
}
