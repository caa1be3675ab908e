//! Joins arrays into a larger one.

use super::evaluate;
use crate::Result;
use crate::error::{ensure, error};
use crate::layout::check_axis;
use crate::term::{Formula, Storage};

pub(crate) fn join(axis: usize, parts: Vec<Formula>) -> Result<Storage> {
    let mut whole =
        parts.first().cloned().ok_or_else(|| error!(Invalid, "there is nothing to join"))?;
    check_axis(axis, &whole.shape)?;
    for part in &parts[1..] {
        let (first, own) = (&parts[0].shape, &part.shape);
        let agree =
            first.len() == own.len() && (0..own.len()).all(|a| a == axis || first[a] == own[a]);
        ensure!(agree, Shape, "cannot join {first:?} and {own:?} along axis {axis}");
        whole.depend_on(part)?;
        whole.shape[axis] = whole.shape[axis].saturating_add(own[axis]);
    }
    let whole = whole.outside_closures()?;
    let result = Storage::uninit(whole.own_queue()?, whole.term.ty(), &whole.shape)?;
    let mut first = 0;
    for part in parts {
        let len = part.shape[axis];
        evaluate::assign(&result.narrowed(axis, first, len), part)?;
        first += len;
    }
    Ok(result)
}
