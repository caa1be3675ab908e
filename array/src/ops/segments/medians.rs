//! The median of each segment of each column.
//!
//! Segments of similar lengths are padded with NaN to the longest, and become the rows of a `nanmedian`. Otherwise each
//! column is sorted by segment and then by value.

use super::rows::reduce_matrix;
use super::{SegmentOperator, SegmentResults, Segmentation};
use crate::engine::{Aggregate, Segments};
use crate::ops::evaluate::eval;
use crate::ops::gather::{Beyond, diff, take};
use crate::ops::nanmedian::{is_number, median_of_sorted, nanmedian};
use crate::ops::search::{Side, search};
use crate::ops::sorting::sort_rows;
use crate::ops::transfer::read;
use crate::ops::types::Operation;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage, Term};
use crate::{Axes, NewAxis, Result, s, scheduler};
use cluda_kernels::ir::Function::{Add, IsNan, Lt};
use cluda_kernels::ir::Type;

/// Padding may make the values this many times as large. Beyond that they are sorted by two keys.
const MOST_PADDING: usize = 4;

impl Segmentation {
    /// Each segment's median, which is NaN if the segment has NaN or is empty. This waits.
    pub(crate) fn median(&self) -> Result<Storage> {
        Operation::Median.check(&[self.values.ty()])?;
        let (matrix, segments) = self.ready_for_medians()?;
        let of_numbers = Formula::load(&of_numbers(&segments, &matrix)?);
        let largest = aggregate(Aggregate::Max, &segments, &matrix)?;
        let largest = Term::load(&largest);
        let medians =
            of_numbers.map(|median| largest.map(IsNan, Type::Bool).select(&largest, &median));
        eval(medians)?.reshaped(&self.shape_for(segments.count()))
    }

    /// Each segment's median without its NaNs, which is NaN if no number is left. This waits.
    pub(crate) fn nanmedian(&self) -> Result<Storage> {
        Operation::NanMedian.check(&[self.values.ty()])?;
        let (matrix, segments) = self.ready_for_medians()?;
        of_numbers(&segments, &matrix)?.reshaped(&self.shape_for(segments.count()))
    }

    fn ready_for_medians(&self) -> Result<(Formula, Segments)> {
        check_not_recording("a median of segments")?;
        let matrix = self.matrix()?;
        self.tiled(&matrix).map(|segments| (matrix, segments))
    }
}

fn aggregate(aggregate: Aggregate, segments: &Segments, matrix: &Formula) -> Result<Storage> {
    let fold = SegmentOperator::reduction(aggregate, matrix.ty())?;
    Ok(reduce_matrix(segments, matrix, &SegmentResults::of(&fold, matrix.ty()))?.remove(0))
}

/// The medians of the values that are not NaN, with a row for each segment. This waits for the longest segment's length.
fn of_numbers(segments: &Segments, matrix: &Formula) -> Result<Storage> {
    let nan = Term::float(matrix.ty(), f64::NAN);
    if matrix.len() == 0 {
        return eval(Formula::new(nan, &[segments.count(), matrix.shape[1]], matrix.queue.clone()));
    }
    let offsets = Formula::load(segments.offsets()).cast(Type::U64);
    let [longest] =
        read::<u64, 1>(&Aggregate::Max.eval(diff(offsets.clone(), 0)?, &Axes::from(..))?)?;
    let (firsts, ends) = (offsets.sliced(s![..-1, NewAxis])?, offsets.sliced(s![1.., NewAxis])?);
    if (longest as usize).saturating_mul(segments.count()) / MOST_PADDING > matrix.shape[0] {
        let sorted = sorted_within(segments, matrix)?;
        let counts = aggregate(Aggregate::Count, segments, &is_number(Formula::load(&sorted)))?;
        return eval(median_of_sorted(&sorted, 0, firsts, &counts)?);
    }
    let steps = Formula::coordinate(matrix.own_queue()?, &[longest as usize], 0, Type::U64)?;
    let rows = firsts.with(Add, steps)?;
    let out_of_range = Formula::constant(Term::scalar(u64::MAX));
    let rows = rows.clone().compare(Lt, ends)?.select(rows, out_of_range)?;
    nanmedian(take(matrix.clone(), 0, rows, Beyond::fill(nan))?, &1.into())
}

/// A copy of a matrix, in which each segment of each column is sorted.
fn sorted_within(segments: &Segments, matrix: &Formula) -> Result<Storage> {
    let (queue, shape) = (matrix.own_queue()?, &matrix.shape[..]);
    // Each byte of a key is a pass of the sort.
    let narrow =
        [Type::U8, Type::U16].into_iter().find(|ty| segments.count() >> (8 * ty.size()) == 0);
    let rows = Formula::coordinate(queue, &[shape[0], 1], 0, Type::U32)?;
    let numbers = search(Formula::load(segments.offsets()), rows, Side::Right)?;
    let numbers = eval(numbers.cast(narrow.unwrap_or(Type::U32)))?;
    let sorted = Storage::uninit(queue, matrix.ty(), shape)?;
    let keys = [Term::load(&numbers), matrix.term.clone()];
    scheduler::run(queue, |builder| {
        sort_rows(builder, shape, &keys, 2, 0.into(), &[None, Some(&sorted)])
    })?;
    Ok(sorted)
}
