//! Runs effects at every point.

use super::lower::launch;
use crate::term::Term;
use crate::{Queue, Result};
use cluda_kernels::engines::elementwise::ForEach;
use cluda_kernels::ir::OUTPUT;

/// Runs effects, which fit in one kernel, at every point of a shape and in any order.
///
/// # Safety
/// The shape is the one that their gathers and scatters were made for. No point reads or writes what another
/// writes, unless any outcome of that race is harmless.
pub(crate) unsafe fn for_each(queue: &Queue, shape: &[usize], effects: &[Term]) -> Result<()> {
    if shape.contains(&0) {
        return Ok(());
    }
    // SAFETY: the caller keeps the same contract, and this engine has no variables.
    unsafe { launch(queue, shape, ForEach, &[(&OUTPUT, effects)]) }.map(drop)
}
