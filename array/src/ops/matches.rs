//! The inner join of two vectors of keys, by a sort of the right one and a binary search for each left key.

use super::evaluate::{Aliasing, assign_all, eval, eval_all};
use super::gather::take_clamped;
use super::scans::Cumulative;
use super::search::{Side, search};
use super::sorting::sort_pairs;
use super::transfer::read;
use super::types::Operation;
use crate::error::{ensure, error};
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage, Term, counter};
use crate::{Error, Queue, Result};
use cluda_kernels::ir::Function::{Add, Eq, Sub};
use cluda_kernels::ir::Type;

/// The index on each side of every pair of equal keys, in order of the left index and then the right. This waits for
/// their number.
pub(crate) fn matches(mut left: Formula, mut right: Formula) -> Result<[Storage; 2]> {
    Operation::Matches.check(&[left.ty(), right.ty()])?;
    let (&[left_len], &[right_len]) = (&left.shape[..], &right.shape[..]) else {
        return Err(error!(
            Shape,
            "`matches` needs two vectors of keys, not the shapes {:?} and {:?}",
            left.shape,
            right.shape
        ));
    };
    ensure!(
        (left_len as u64).checked_mul(right_len as u64).is_some(),
        Shape,
        "cannot match {left_len} keys with {right_len}: the pairs could number 2^64 or more"
    );
    left.depend_on(&right)?;
    right.depend_on(&left)?;
    let left = left.outside_closures()?;
    let queue = &left.own_queue()?.clone();
    check_not_recording("`matches`")?;
    if left_len == 0 || right_len == 0 {
        return allocate_pairs(queue, 0);
    }

    // The sort is stable, so each run of equal keys has its indices in order.
    let indices = Formula::coordinate(queue, &[right_len], 0, counter(right_len))?;
    let sorted = eval_all(&[right, indices])?;
    sort_pairs([&sorted[0], &sorted[1]], 0.into())?;
    let (keys, order) = (Formula::load(&sorted[0]), Formula::load(&sorted[1]));
    let Runs { starts: run_starts, lens: run_lens } = find_runs(keys, left, order.ty())?;

    // The pairs of each left key end at the running sum of those lengths.
    let pair_ends = Cumulative::Sum.eval(Formula::load(&run_lens).cast(Type::U64), 0.into())?;
    let [count] = read::<u64, 1>(&pair_ends.narrowed(0, left_len - 1, 1))?;
    let pairs = allocate_pairs(queue, count)?;

    let pair = Formula::coordinate(queue, pairs[0].shape(), 0, Type::U64)?;
    let left_index = search(Formula::load(&pair_ends), pair.clone(), Side::Right)?;
    // A pair is as far from the end of its key's pairs as its right key is from the end of the run. Sums wrap.
    let run_ends = Formula::load(&run_starts).with(Add, Formula::load(&run_lens))?;
    let to_position = run_ends.cast(Type::U64).with(Sub, Formula::load(&pair_ends))?;
    let position = take_clamped(to_position, 0, left_index.clone())?.with(Add, pair)?;
    let right_index = take_clamped(order, 0, position)?.cast(Type::U64);
    assign_all(&pairs.each_ref(), &[left_index, right_index], Aliasing::Excluded)?;
    Ok(pairs)
}

/// For each wanted key, the run of sorted keys that equal it.
struct Runs {
    starts: Storage,
    lens: Storage,
}

/// Finds each wanted key's run, with indices of the type `ty`. The run of NaN is empty.
fn find_runs(sorted: Formula, wanted: Formula, ty: Type) -> Result<Runs> {
    // Neighbouring work-items search for neighbouring sorted keys, and so read the same cache lines. That costs far less
    // than a second search for the wanted keys would.
    let run_ends = eval(search(sorted.clone(), sorted.clone(), Side::Right)?.cast(ty))?;
    let start = search(sorted.clone(), wanted.clone(), Side::Left)?.cast(ty);
    let is_found = take_clamped(sorted, 0, start.clone())?.compare(Eq, wanted)?;
    let len = take_clamped(Formula::load(&run_ends), 0, start.clone())?.with(Sub, start.clone())?;
    let found = eval_all(&[start, is_found.select(len, Formula::constant(Term::zero(ty)))?])?;
    Ok(Runs { starts: found[0].clone(), lens: found[1].clone() })
}

/// New vectors for each side's indices. If they do not fit, the error says how many pairs there are.
fn allocate_pairs(queue: &Queue, count: u64) -> Result<[Storage; 2]> {
    let len = usize::try_from(count).unwrap_or(usize::MAX);
    let allocate = || {
        Storage::uninit(queue, Type::U64, &[len]).map_err(|cause| match cause {
            Error::OutOfMemory { .. } | Error::Shape { .. } => error!(
                OutOfMemory,
                "the keys match in {count} pairs, whose indices do not fit in memory: {cause}"
            ),
            _ => cause,
        })
    };
    Ok([allocate()?, allocate()?])
}
