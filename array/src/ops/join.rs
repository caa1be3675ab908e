//! Joins arrays into a larger one.

use crate::engine::Part;
use crate::error::{ensure, error};
use crate::layout::check_axis;
use crate::term::{Formula, Storage, Terms};
use crate::{Result, engine};

/// A part whose rows are shorter than this would be written in pieces of cache lines, if it were written alone.
const THIN_BYTES: usize = 128;
/// The most expressions to compute in one kernel.
const MOST_TOGETHER: usize = 8;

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
    if result.len() > 0 {
        write(&result, axis, &parts)?;
    }
    Ok(result)
}

/// Writes parts to new memory. Neighbours that are small or thin share launches.
fn write(result: &Storage, axis: usize, parts: &[Formula]) -> Result<()> {
    let queue = result.queue();
    let rows: usize = result.shape()[..axis].iter().product();
    let slice_len: usize = result.shape()[axis + 1..].iter().product();
    let matrix = result.reshaped(&[rows, result.len() / rows])?;
    let row_len = |part: &Formula| part.shape[axis] * slice_len;
    let shares = |part: &Formula| {
        part.len() < queue.device().target().launch_len()
            || row_len(part) * result.ty().size() < THIN_BYTES
    };

    let parts: Vec<_> = parts.iter().filter(|part| part.len() > 0).collect();
    let (mut rest, mut first) = (&parts[..], 0);
    while let [next, ..] = rest {
        let sharing = || rest.iter().take_while(|part| shares(part));
        let arrays: Vec<_> =
            sharing().map_while(|part| Part::of(&part.term, rows, row_len(part))).collect();
        let count = if arrays.len() > 1 {
            // SAFETY: the result is new, and the parts are not empty and have its type and its rows.
            unsafe { engine::join(queue, &matrix, first * slice_len, &arrays) }?;
            arrays.len()
        } else {
            let alike = sharing()
                .take(MOST_TOGETHER)
                .take_while(|part| part.shape == next.shape)
                .count()
                .max(1);
            let len = next.shape[axis];
            let to: Vec<_> =
                (0..alike).map(|number| result.narrowed(axis, first + number * len, len)).collect();
            let values: Terms = rest[..alike].iter().map(|part| part.term.clone()).collect();
            engine::assign(queue, &Vec::from_iter(&to), &values)?;
            alike
        };
        first += rest[..count].iter().map(|part| part.shape[axis]).sum::<usize>();
        rest = &rest[count..];
    }
    Ok(())
}
