//! Stream compaction: `filter`, `nonzero`, `unique`, `partition` and `compress`. Each is a scan that counts the chosen
//! elements, with an epilogue that scatters each of them to its count.

use super::counts::{before, check_vector, new_count, shortened, write_at};
use super::gather::{Beyond, shift, take_clamped};
use super::types::Operation;
use crate::engine::Aggregate;
use crate::engine::Domain;
use crate::error::ensure;
use crate::layout::check_axis;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Operator, Storage, Term, counter};
use crate::{Axes, Queue, Result, engine, scheduler};
use cluda_kernels::ir::Function::{Add, Eq, Ne, Or, Sub};
use cluda_kernels::ir::Type;
use smallvec::smallvec;
use std::slice::from_ref;

/// True for the first element of a vector, and for each that differs from the one before.
pub(super) fn key_changes(keys: Formula) -> Result<Formula> {
    ensure!(keys.shape.len() == 1, Shape, "keys need one axis, not the shape {:?}", keys.shape);
    let is_first = Term::flat_index(&keys.shape, 0)?.compare(Eq, &Term::index(0));
    let earlier = shift(keys.clone(), 0, 1, Beyond::EDGE);
    Ok(keys.apply(Ne, Type::Bool, [earlier])?.map(|differs| differs.with(Or, &is_first)))
}

/// Values, and which of them are chosen.
pub(crate) struct Selection {
    operation: Operation,
    points: Formula,
    value: Term,
    is_chosen: Term,
}

impl Selection {
    fn new(operation: Operation, values: Formula, keep: Formula) -> Result<Self> {
        let (points, terms) = Formula::together(&[values, keep])?;
        Ok(Self { operation, points, value: terms[0].clone(), is_chosen: terms[1].clone() })
    }

    /// The values where a mask holds.
    pub(crate) fn filter(values: Formula, keep: Formula) -> Result<Self> {
        Operation::Filter.check(&[values.ty(), keep.ty()])?;
        Self::new(Operation::Filter, values, keep)
    }

    /// The row-major indices of the values that are not zero or false.
    pub(crate) fn nonzero(values: Formula) -> Result<Self> {
        let ty = Operation::Nonzero.result(&[values.ty()])?;
        let indices = Term::flat_index(&values.shape, 0)?.cast(ty);
        Self::new(Operation::Nonzero, values.clone().map(|_| indices), values.cast(Type::Bool))
    }

    /// The elements of a vector that differ from the one before.
    pub(crate) fn unique(values: Formula) -> Result<Self> {
        Operation::Unique.check(&[values.ty()])?;
        Self::new(Operation::Unique, values.clone(), key_changes(values)?)
    }

    /// A vector that is long enough for all the values.
    fn allocate(&self) -> Result<Storage> {
        Ok(self.points.uninit_like(from_ref(&self.value), &[self.points.len()])?.remove(0))
    }

    pub(crate) fn eval(self) -> Result<Storage> {
        let out = self.allocate()?;
        check_not_recording(
            "`filter`, `nonzero`, `compress`, `unique` or `distinct` without `_into`",
        )?;
        shortened(&out, &self.write(&out)?)
    }

    /// Writes as many of the chosen values as fit, and gives their number.
    pub(crate) fn write(self, out: &Storage) -> Result<Storage> {
        self.operation.check_destination(self.value.ty(), out.ty())?;
        let queue = self.points.queue_to_write(out)?;
        check_vector(out)?;
        write_chosen(&queue, &self.points.shape, &[self.value, self.is_chosen], from_ref(out))
    }

    /// Writes the chosen values and then the rest, and gives the number of the former.
    fn partition(self, out: &Storage) -> Result<Storage> {
        let queue = self.points.queue_to_write(out)?;
        let (shape, len) = (&self.points.shape[..], self.points.len());
        ensure!(
            out.shape() == [len],
            Shape,
            "cannot write a result of the shape [{len}] into {:?}",
            out.shape()
        );
        let count = Storage::uninit(&queue, Type::U64, &[])?;
        scheduler::run(&queue, |builder| {
            let terms =
                scheduler::fit(builder, shape, &[self.value.clone(), self.is_chosen.clone()], 4)?;
            let (value, keep) = (&terms[0], &scheduler::reproducible(builder, &terms[1])?);
            let mask = Formula::new(keep.clone(), shape, Some(queue.clone()));
            let counted = Aggregate::Count.over(mask, &Axes::from(..))?;
            scheduler::assign(
                builder,
                &[&count.view().reshaped(&counted.shape)?],
                &[counted.term],
            )?;

            // A value that is not chosen moves up by the number of chosen ones after it.
            let ty = counter(len);
            let one = [keep.clone().cast(ty)];
            let past_all =
                Term::load(&count).cast(ty).with(Add, &Term::flat_index(shape, 0)?.cast(ty));
            engine::scan(
                Domain::whole(builder, shape),
                &one,
                &Operator::of(Add, &one[0]),
                None,
                &|running| {
                    let so_far = &running.total[0];
                    let place = keep.select(&before(so_far), &past_all.with(Sub, so_far));
                    Ok(smallvec![write_at(out, &place, value, &Term::scalar(true))])
                },
            )
        })?;
        Ok(count)
    }
}

/// The values where a mask holds and then the rest, and the number of the former.
pub(crate) fn partition(values: Formula, first: Formula) -> Result<[Storage; 2]> {
    Operation::Partition.check(&[values.ty(), first.ty()])?;
    let selection = Selection::new(Operation::Partition, values, first)?;
    let out = selection.allocate()?;
    selection.partition(&out).map(|count| [out, count])
}

/// Like [`partition`], into a vector. It gives the number.
pub(crate) fn partition_into(values: Formula, first: Formula, out: &Storage) -> Result<Storage> {
    Operation::Partition.check_into(&[values.ty(), first.ty()], out.ty())?;
    Selection::new(Operation::Partition, values, first)?.partition(out)
}

/// Filters several values by one mask, in one pass. This waits for their number.
pub(crate) fn filter_all(values: &[Formula], keep: Formula) -> Result<Vec<Storage>> {
    values.iter().try_for_each(|values| Operation::Filter.check(&[values.ty(), keep.ty()]))?;
    let (points, terms) = Formula::together(&[values, &[keep]].concat())?;
    let outs = points.uninit_like(&terms[..values.len()], &[points.len()])?;
    let count = write_chosen(points.own_queue()?, &points.shape, &terms, &outs)?;
    check_not_recording("`filter`")?;
    outs.iter().map(|out| shortened(out, &count)).collect()
}

/// Writes as many of the chosen values as fit, and gives their number. The terms are a value for each destination,
/// and then the condition.
fn write_chosen(
    queue: &Queue,
    shape: &[usize],
    terms: &[Term],
    outs: &[Storage],
) -> Result<Storage> {
    let len = shape.iter().product();
    let count = new_count(queue, len)?;
    scheduler::run(queue, |builder| {
        let terms = scheduler::fit(builder, shape, terms, 2 * outs.len() + 2)?;
        let effects =
            |engine::Progress { count: so_far, is_chosen, is_final }: &engine::Progress| {
                let place = before(so_far);
                let writes = outs
                    .iter()
                    .zip(&terms)
                    .map(|(out, value)| write_at(out, &place, value, is_chosen));
                writes
                    .chain([write_at(&count, &Term::zero(so_far.ty()), so_far, is_final)])
                    .collect()
            };
        engine::count_chosen(
            Domain::whole(builder, shape),
            &terms[outs.len()],
            counter(len),
            &effects,
        )
    })?;
    count.reshaped(&[])
}

/// The slices along an axis for which a mask holds. This waits for their number.
pub(crate) fn compress(values: Formula, axis: usize, mut keep: Formula) -> Result<Formula> {
    Operation::Compress.check(&[values.ty(), keep.ty()])?;
    check_axis(axis, &values.shape)?;
    ensure!(
        keep.shape[..] == [values.shape[axis]],
        Shape,
        "cannot pick along axis {axis} of {:?} by a mask of the shape {:?}",
        values.shape,
        keep.shape
    );
    keep.depend_on(&values)?;
    take_clamped(values, axis, Formula::load(&Selection::nonzero(keep)?.eval()?))
}
