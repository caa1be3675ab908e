//! Turns matrices' statuses into an error.

use crate::engine::Aggregate;
use crate::error::error;
use crate::ops::transfer::{read, to_bytes};
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage};
use crate::{Axes, Result};
use cluda_kernels::engines::dense::Failure;

/// Up to this many statuses are quicker to download than to reduce first.
const MOST_DOWNLOADED: usize = 1 << 13;

/// Waits for some `u32` statuses, and fails unless all are zero. `operation` is the name of what they came from.
pub(crate) fn check(status: &Storage, operation: Option<&str>) -> Result<()> {
    check_not_recording("a function of `linalg` that is not in `linalg::no_wait`")?;
    if status.len() > MOST_DOWNLOADED {
        let worst = Aggregate::Max.eval(Formula::load(status), &Axes::from(..))?;
        if read::<u32, 1>(&worst)? == [0] {
            return Ok(());
        }
    }
    let codes: Vec<u32> = bytemuck::pod_collect_to_vec(&to_bytes(status)?);
    let mut failures = codes.iter().enumerate().filter(|(_, code)| **code != 0);
    let Some((first, &code)) = failures.next() else { return Ok(()) };

    let shape = status.shape();
    let index = (0..shape.len())
        .map(|axis| first / shape[axis + 1..].iter().product::<usize>() % shape[axis]);
    let matrix = match shape {
        [] => "the matrix".into(),
        _ => format!("matrix {:?} of the batch {shape:?}", Vec::from_iter(index)),
    };
    let fault = Failure::from_code(code)
        .map_or(format!("has the status {code}"), |known| known.to_string());
    let others = match failures.count() {
        0 => String::new(),
        count => format!(", and {count} more failed"),
    };
    let context = operation.map(|name| format!("`{name}` failed: ")).unwrap_or_default();
    Err(error!(Linalg, "{context}{matrix} {fault}{others}"))
}
