//! Checks the offsets of segments, and cuts them into the tiles of the `segments` engine.

use crate::engine::{Aggregate, Segments};
use crate::error::{ensure, error};
use crate::ops::evaluate::eval;
use crate::ops::gather::{self, Beyond};
use crate::ops::search::{Side, search};
use crate::ops::transfer::read;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Term};
use crate::{Axes, Result, s};
use cluda_kernels::engines::segments::Tiling;
use cluda_kernels::ir::Function::{Add, And, Eq, Gt, Mul, Ne, Or};
use cluda_kernels::ir::Type;

/// Checks that some offsets cut a vector of some shape into segments, and returns them as `u64`. This waits.
pub(in crate::ops) fn checked_offsets(shape: &[usize], offsets: Formula) -> Result<Formula> {
    let own = &offsets.shape;
    ensure!(
        shape.len() == 1 && own.len() == 1 && own[0] > 0,
        Shape,
        "cannot cut the shape {shape:?} at offsets of the shape {own:?}"
    );
    let len = shape[0] as u64;
    // A negative offset becomes a huge one.
    let offsets = offsets.cast(Type::U64);
    let earlier = gather::shift(offsets.clone(), 0, 1, Beyond::EDGE)?;
    let is_first = Term::flat_index(&offsets.shape, 0)?.compare(Eq, &Term::index(0));
    let is_last = Term::is_last(&offsets.shape)?;
    let is_wrong = offsets.clone().map(|offset| {
        let misses =
            |is_here: &Term, end: u64| is_here.with(And, &offset.compare(Ne, &Term::scalar(end)));
        earlier
            .term
            .compare(Gt, &offset)
            .with(Or, &misses(&is_first, 0))
            .with(Or, &misses(&is_last, len))
    });
    let is_wrong = Aggregate::Any.eval(is_wrong, &Axes::from(..))?;
    check_not_recording("`segmented_by_offsets`")?;
    if read::<bool, 1>(&is_wrong)? == [false] {
        return Ok(offsets);
    }
    let [first] = read::<u64, 1>(&eval(offsets.sliced(s![0])?)?)?;
    let [last] = read::<u64, 1>(&eval(offsets.sliced(s![-1])?)?)?;
    ensure!(
        (first, last) == (0, len),
        Index,
        "offsets must run from 0 to {len}, not from {first} to {last}"
    );
    Err(error!(Index, "offsets must never decrease, nor be negative"))
}

/// Cuts the segments of `len` points into tiles of equal work, by merge path: the points and the segments' ends are merged
/// into one sequence of steps, and each tile takes the same number of those.
///
/// # Safety
/// The offsets are a vector of `u32` that runs from 0 to `len` and never decreases. They and the points together
/// number fewer than 2^32.
pub(in crate::ops) unsafe fn tile(
    offsets: Formula,
    len: usize,
    tiling: Tiling,
) -> Result<Segments> {
    let offsets = eval(offsets)?;
    let count = offsets.len() - 1;
    let numbers = |len| Formula::coordinate(offsets.queue(), &[len], 0, Type::U64);
    // A segment's end comes after all the points up to it, and after the earlier segments' ends.
    let ends = Formula::load(&offsets.narrowed(0, 1, count)).cast(Type::U64);
    let end_steps = ends.with(Add, numbers(count)?)?;
    let tile_len = Formula::constant(Term::scalar(tiling.tile() as u64));
    let first_steps = numbers((len + count).div_ceil(tiling.tile()) + 1)?.with(Mul, tile_len)?;
    let ends_before_tile = eval(search(end_steps, first_steps, Side::Left)?.cast(Type::U32))?;
    // SAFETY: the caller vouches for the offsets, and both vectors are new.
    Ok(unsafe { Segments::new(offsets, ends_before_tile, len, tiling) })
}
