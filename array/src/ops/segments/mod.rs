//! Scans and reductions that start afresh in each segment of a vector, or of a matrix's rows.
//!
//! Scans run on the `scan` engine. So does a vector's reduction, which keeps the total at each segment's end. A matrix's
//! reductions run on the `segments` engine, which needs the segments' offsets first. That engine also takes a vector whose
//! offsets were given, when several results are wanted at once.

mod medians;
mod offsets;
mod operator;
mod pass;
mod rows;
mod runs;

pub(super) use offsets::{checked_offsets, tile};
pub(crate) use operator::SegmentOperator;
pub(crate) use pass::SegmentResults;
pub(crate) use runs::{reduce_by_key, reduce_by_key_into, run_lengths, run_lengths_into};

use super::counts::shortened;
use super::evaluate::eval;
use super::gather::Beyond;
use super::indices::Placement;
use super::scatter::{Combine, OutOfRange};
use super::select::key_changes;
use super::types::Operation;
use super::{create, gather};
use crate::engine::{Aggregate, Domain, Segments};
use crate::error::error;
use crate::layout::{broadcast_shapes, check_shape};
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage, Term};
use crate::{Result, engine, s, scheduler};
use cluda_kernels::ir::Function::{Eq, Sub};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use pass::FusedFold;
use smallvec::smallvec;
use std::sync::{Arc, OnceLock};

/// The streams that a scan of segments has besides its values', for each of its results.
const OWN_STREAMS: usize = 6;

/// Some values, in segments along their first axis.
#[derive(Clone)]
pub(crate) struct Segmentation {
    values: Formula,
    /// For each index along that axis, whether a segment starts there.
    starts: Formula,
    /// A checked copy of the user's offsets as `u64`, if the segments came from offsets. Only then can a segment be empty.
    offsets: Option<Storage>,
    /// What the `segments` engine needs, once a reduction has made it.
    tiled: Arc<OnceLock<Segments>>,
}

/// Broadcasts the first axis of some values with the vector of starts or keys that cuts it. Errors call that `name`.
fn broadcast_rows(mut values: Formula, mut marks: Formula, name: &str) -> Result<[Formula; 2]> {
    let (first_axis, row) = values.shape.split_at(values.shape.len().min(1));
    let rows = broadcast_shapes(first_axis, &marks.shape).ok().filter(|rows| rows.len() == 1);
    let rows = rows.ok_or_else(|| {
        error!(
            Shape,
            "segments need one axis of {name}, as long as the values' first, not the shape {:?} for values of {:?}",
            marks.shape,
            values.shape
        )
    })?;
    values.shape = [&rows, row].concat().into();
    check_shape(&values.shape)?;
    marks.shape = rows;
    values.depend_on(&marks)?;
    marks.depend_on(&values)?;
    Ok([values.outside_closures()?, marks])
}

impl Segmentation {
    pub(crate) fn by_starts(values: Formula, starts: Formula) -> Result<Self> {
        Operation::Segmented.check(&[values.ty(), starts.ty()])?;
        let [values, starts] = broadcast_rows(values, starts, "starts")?;
        Ok(Self { values, starts, offsets: None, tiled: Arc::default() })
    }

    pub(crate) fn by_key(values: Formula, keys: Formula) -> Result<Self> {
        Operation::SegmentedByKey.check(&[values.ty(), keys.ty()])?;
        // Keys are compared after broadcasting, so that one key for all values makes one run.
        let [values, keys] = broadcast_rows(values, keys, "keys")?;
        Self::by_starts(values, key_changes(keys)?)
    }

    /// This waits while the offsets are checked.
    pub(crate) fn by_offsets(values: Formula, offsets: Formula) -> Result<Self> {
        Operation::SegmentedByOffsets.check(&[values.ty(), offsets.ty()])?;
        let first_axis = &values.shape[..values.shape.len().min(1)];
        // The copy is what is checked, since a kernel will trust it, and an expression need not round alike twice.
        let offsets = eval(offsets.cast(Type::U64))?;
        checked_offsets(first_axis, Formula::load(&offsets))?;
        let starts = create::generate(offsets.queue().clone(), first_axis, Term::scalar(false))?;
        let mark = Formula::constant(Term::scalar(true));
        let indices = (Formula::load(&offsets), Placement::Replacing);
        Combine::Replace.scatter(&starts, 0, indices, mark, Some(OutOfRange::Skip))?;
        Ok(Self { offsets: Some(offsets), ..Self::by_starts(values, Formula::load(&starts))? })
    }

    pub(crate) fn values(&self) -> &Formula {
        &self.values
    }

    /// The length of the first axis.
    fn len(&self) -> usize {
        self.values.shape[0]
    }

    fn is_vector(&self) -> bool {
        self.values.shape.len() == 1
    }

    /// The number of elements or rows in each segment.
    pub(crate) fn counts(&self) -> Result<Storage> {
        let offsets = match &self.offsets {
            Some(offsets) => Formula::load(offsets),
            None if self.is_vector() => {
                let ones = Self {
                    values: self.starts.clone().map(|_| Term::scalar(true)),
                    ..self.clone()
                };
                return ones.reduce(&SegmentOperator::reduction(Aggregate::Count, Type::Bool)?);
            }
            None => {
                self.check_may_count()?;
                Formula::load(self.tiled(&self.matrix()?)?.offsets()).cast(Type::U64)
            }
        };
        let mut counts = gather::diff(offsets, 0)?;
        counts.depend_on(&self.values)?;
        eval(counts)
    }

    /// Checks that the segments are known, or that their number can be waited for. A replay may not use what an earlier call
    /// found, since the keys could change between its runs.
    fn check_may_count(&self) -> Result<()> {
        match self.offsets {
            Some(_) => Ok(()),
            None => check_not_recording("a reduction of segments that it has to count"),
        }
    }

    pub(crate) fn scan(&self, fold: &SegmentOperator) -> Result<Storage> {
        let (shape, results) = (&self.values.shape[..], SegmentResults::of(fold, self.values.ty()));
        let out = self.values.uninit_like(results.terms(), shape)?.remove(0);
        let starts = match shape.len() - 1 {
            0 => self.starts.clone(),
            row_rank => self.starts.clone().viewed(|layout| Ok(layout.spliced(1, 0, row_rank)))?,
        };
        let terms = [self.values.term.clone(), starts.term];
        scheduler::run(out.queue(), |builder| {
            let terms = scheduler::fit(builder, shape, &terms, OWN_STREAMS)?;
            let fused = FusedFold::new(&results, &terms[0], shape)?;
            let domain = Domain { builder, shape, axes: AxisSet::only(0) };
            engine::scan(domain, &fused.state, &fused.operator, Some(&terms[1]), &|running| {
                Ok(smallvec![Term::store(&out, fused.finish(&running.total).remove(0))])
            })
        })?;
        Ok(out)
    }

    pub(crate) fn reduce(&self, fold: &SegmentOperator) -> Result<Storage> {
        match (&self.offsets, fold.if_empty(self.len())) {
            (Some(offsets), Some(neutral)) if self.is_vector() => {
                // A segment's total is the scan at its last element. An empty one's index is out of range.
                let number = |n: u64| Formula::constant(Term::scalar(n));
                let offsets = Formula::load(offsets);
                let ends = offsets.sliced(s![1..])?;
                let is_empty = ends.clone().compare(Eq, offsets.sliced(s![..-1])?)?;
                let lasts = is_empty.select(number(0), ends)?.with(Sub, number(1))?;
                eval(gather::take(
                    Formula::load(&self.scan(fold)?),
                    0,
                    lasts,
                    Beyond::fill(neutral),
                )?)
            }
            _ => Ok(self.reduce_all(&SegmentResults::of(fold, self.values.ty()))?.remove(0)),
        }
    }

    /// Several results of each segment, from one pass over the values.
    pub(crate) fn reduce_all(&self, results: &SegmentResults) -> Result<Vec<Storage>> {
        self.check_may_count()?;
        if self.offsets.is_some() || !self.is_vector() {
            return self.reduce_rows(results);
        }
        let outs = self.values.uninit_like(results.terms(), &self.values.shape)?;
        let count = self.write_totals(results, &outs, None)?;
        outs.iter().map(|out| shortened(out, &count)).collect()
    }
}
