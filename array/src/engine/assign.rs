//! Writes values of any size to memory.

use super::elementwise::for_each;
use super::split::fit;
use crate::term::{Storage, Term, Terms};
use crate::{Queue, Result};

/// Writes values to destinations of one shape, in one kernel if they fit in one.
///
/// A value that reads a destination at another point gets the old element or the new, which is not defined.
pub(crate) fn assign(queue: &Queue, to: &[&Storage], values: &mut [Term]) -> Result<()> {
    let shape = to[0].shape();
    fit(queue, shape, values, to.len())?;
    // SAFETY: a race can only change values, and a gather brings whatever index it is given within its axis.
    let run = |stores: &[Term]| unsafe { for_each(queue, shape, stores) };
    if let ([to], [value]) = (to, &*values) {
        return run(&[Term::store(to, value.clone())]);
    }
    let stores: Terms =
        to.iter().zip(values).map(|(to, value)| Term::store(to, value.clone())).collect();
    run(&stores)
}
