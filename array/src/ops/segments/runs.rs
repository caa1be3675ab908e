//! Reduces the segments of a vector in one scan, which also counts them.

use super::pass::{FusedFold, SegmentResults};
use super::{OWN_STREAMS, SegmentOperator, Segmentation};
use crate::engine::{Domain, Running};
use crate::error::ensure;
use crate::ops::counts::{before, check_vector, new_count, shortened, write_at};
use crate::ops::types::Operation;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage, Term, Terms, counter};
use crate::{Result, engine, scheduler};
use cluda_kernels::ir::Function::{And, Eq, Or};
use std::slice::from_ref;

impl Segmentation {
    /// Writes each segment's results, and its first key if there are keys, and gives their number.
    pub(super) fn write_totals(
        &self,
        results: &SegmentResults,
        outs: &[Storage],
        keys: Option<(Formula, &Storage)>,
    ) -> Result<Storage> {
        let shape = &self.values.shape[..];
        ensure!(self.is_vector(), Shape, "runs need one axis, not the shape {shape:?}");
        let (keys, runs) = keys.unzip();
        let mut terms = vec![self.values.term.clone(), self.starts.term.clone()];
        terms.extend(keys.map(|keys| keys.term));
        let mut queue = self.values.queue_to_write(&outs[0])?;
        for out in runs.into_iter().chain(outs) {
            queue = queue.join(out.queue())?;
            check_vector(out)?;
        }
        let len = self.len();
        let count = new_count(&queue, len)?;
        scheduler::run(&queue, |builder| {
            let terms = scheduler::fit(builder, shape, &terms, OWN_STREAMS * outs.len())?;
            let is_last = Term::is_last(shape)?;
            let is_first = Term::flat_index(shape, 0)?.compare(Eq, &Term::index(0));
            let starts = scheduler::reproducible(builder, &terms[1])?.with(Or, &is_first);
            let fused = FusedFold::new(results, &terms[0], shape)?;
            let fields = fused.state.len();
            let state = [&fused.state[..], &[starts.clone().cast(counter(len))]].concat();

            // A segment's total is known where the next one starts, and the last one's at the very end.
            let output = |running: &Running| {
                let number = before(&running.total[fields]);
                let (earlier, ends_previous) =
                    (before(&number), starts.with(And, &running.has_previous));
                let mut writes = Terms::new();
                for (total, number, is_known) in [
                    (&running.previous, &earlier, &ends_previous),
                    (&running.total, &number, &is_last),
                ] {
                    let results = outs.iter().zip(fused.finish(&total[..fields]));
                    writes.extend(
                        results.map(|(out, result)| write_at(out, number, &result, is_known)),
                    );
                }
                writes.push(write_at(
                    &count,
                    &Term::zero(number.ty()),
                    &running.total[fields],
                    &is_last,
                ));
                if let Some(runs) = runs {
                    writes.push(write_at(runs, &number, &terms[2], &starts));
                }
                Ok(writes)
            };
            let operator = fused.operator.counting_segments(counter(len));
            engine::scan(Domain::whole(builder, shape), &state, &operator, None, &output)
        })?;
        count.reshaped(&[])
    }
}

/// The key and the total of each run of equal keys. This waits for their number.
pub(crate) fn reduce_by_key(
    values: Formula,
    keys: Formula,
    fold: &SegmentOperator,
) -> Result<[Storage; 2]> {
    let [key, total] = Operation::ReduceByKey.results(&[values.ty(), keys.ty()])?;
    let mut points = keys.clone();
    points.broadcast_with(&values)?;
    let allocate = |ty| Storage::uninit(points.own_queue()?, ty, &[points.len()]);
    let (runs, totals) = (allocate(key)?, allocate(total)?);
    let count = reduce_by_key_into(values, keys, fold, [&runs, &totals])?;
    check_not_recording("`reduce_by_key` or `run_lengths` without `_into`")?;
    Ok([shortened(&runs, &count)?, shortened(&totals, &count)?])
}

/// Writes as many keys and totals as fit, and gives the number of runs.
pub(crate) fn reduce_by_key_into(
    values: Formula,
    keys: Formula,
    fold: &SegmentOperator,
    [runs, totals]: [&Storage; 2],
) -> Result<Storage> {
    let [key, total] = Operation::ReduceByKey.results(&[values.ty(), keys.ty()])?;
    Operation::ReduceByKey.check_destination(key, runs.ty())?;
    Operation::ReduceByKey.check_destination(total, totals.ty())?;
    let results = SegmentResults::of(fold, total);
    Segmentation::by_key(values, keys.clone())?.write_totals(
        &results,
        from_ref(totals),
        Some((keys, runs)),
    )
}

/// The value and the length of each run of equal elements. This waits for their number.
pub(crate) fn run_lengths(keys: Formula) -> Result<[Storage; 2]> {
    let [_, ty] = Operation::RunLengths.results(&[keys.ty()])?;
    reduce_by_key(Formula::constant(Term::whole(ty, 1)), keys, &SegmentOperator::ordered_sum(ty)?)
}

/// Writes as many values and lengths as fit, and gives the number of runs.
pub(crate) fn run_lengths_into(keys: Formula, outs: [&Storage; 2]) -> Result<Storage> {
    let [key, ty] = Operation::RunLengths.results(&[keys.ty()])?;
    Operation::RunLengths.check_destination(key, outs[0].ty())?;
    Operation::RunLengths.check_destination(ty, outs[1].ty())?;
    let ones = Formula::constant(Term::whole(ty, 1));
    reduce_by_key_into(ones, keys, &SegmentOperator::ordered_sum(ty)?, outs)
}
