//! Reduces segments of a matrix's rows on the `segments` engine, each column apart.

use super::Segmentation;
use super::offsets::tile;
use super::pass::{FusedFold, SegmentResults};
use crate::engine::{SegmentOperators, Segments};
use crate::error::ensure;
use crate::ops::gather::{Beyond, pad};
use crate::ops::select::Selection;
use crate::runtime::is_recording;
use crate::term::{Formula, Storage, Term, Terms, in_order};
use crate::{Result, scheduler};
use cluda_kernels::engines::segments::Tiling;
use cluda_kernels::ir::Function::{Eq, Or};
use cluda_kernels::ir::Type;
use std::slice::from_ref;

impl Segmentation {
    /// The values, with all their axes after the first as one.
    pub(super) fn matrix(&self) -> Result<Formula> {
        let matrix = [self.len(), self.values.shape[1..].iter().product()];
        self.values.clone().reshaped(&matrix)
    }

    /// The shape of a result for so many segments.
    pub(super) fn shape_for(&self, segments: usize) -> Vec<usize> {
        [&[segments], &self.values.shape[1..]].concat()
    }

    pub(super) fn reduce_rows(&self, results: &SegmentResults) -> Result<Vec<Storage>> {
        let matrix = self.matrix()?;
        let segments = self.tiled(&matrix)?;
        let shape = self.shape_for(segments.count());
        reduce_matrix(&segments, &matrix, results)?.iter().map(|out| out.reshaped(&shape)).collect()
    }

    /// The segments, in tiles that suit their [`matrix`](Self::matrix). Without offsets, the first call waits for their number.
    pub(super) fn tiled(&self, matrix: &Formula) -> Result<Segments> {
        if let Some(known) = self.tiled.get() {
            return Ok(known.clone());
        }
        let target = matrix.own_queue()?.device().target();
        let tiling = if is_column_major(matrix) {
            Tiling::down_columns(target)
        } else {
            Tiling::along_rows(matrix.shape[1], target)
        };
        let len = self.len();
        let check_size = |steps: usize| {
            ensure!(
                u32::try_from(steps).is_ok(),
                Shape,
                "this reduction needs the rows and their segments together to number under 2^32, but there are {len} rows"
            );
            Ok(())
        };
        check_size(len)?;
        let offsets = match &self.offsets {
            Some(offsets) => Formula::load(offsets).cast(Type::U32),
            None => offsets_of(self.starts.clone())?,
        };
        check_size(len + offsets.len())?;
        // SAFETY: a user's offsets were checked, and nothing else has their memory. The others are the first row, some
        // later ones in order, and the end.
        let segments = unsafe { tile(offsets, len, tiling) }?;
        // What a replay records has not been computed yet.
        if !is_recording() {
            self.tiled.get_or_init(|| segments.clone());
        }
        Ok(segments)
    }
}

/// The offsets of the segments that start where a vector of under 2^32 flags says, as `u32`. This waits.
fn offsets_of(starts: Formula) -> Result<Formula> {
    let (row, end) = (Term::flat_index(&starts.shape, 0)?, Term::whole(Type::U32, starts.len()));
    let starts = starts.map(|starts| starts.with(Or, &row.compare(Eq, &Term::index(0))));
    let firsts = Selection::filter(starts.clone().map(|_| row.cast(Type::U32)), starts)?.eval()?;
    pad(Formula::load(&firsts), &[(0, 1)], Beyond::fill(end))
}

/// Whether most of the arrays that a formula loads are column-major.
fn is_column_major(matrix: &Formula) -> bool {
    let loads = in_order(from_ref(&matrix.term)).filter(|term| term.memory().is_some());
    let vote = |load: &Term| match [0, 1]
        .map(|axis| load.layout().map_or(0, |layout| layout.broadcast_stride(axis, 2)))
    {
        [0, _] | [_, 0] => 0,
        [down, across] => (across.abs() - down.abs()).signum(),
    };
    loads.map(vote).sum::<isize>() > 0
}

/// Some results of each segment of each column, as matrices with a row for each segment.
pub(super) fn reduce_matrix(
    segments: &Segments,
    matrix: &Formula,
    results: &SegmentResults,
) -> Result<Vec<Storage>> {
    let shape = &matrix.shape[..];
    let outs = matrix.uninit_like(results.terms(), &[segments.count(), shape[1]])?;
    let views = Vec::from_iter(outs.iter().map(Storage::view));
    scheduler::run(matrix.own_queue()?, |builder| {
        let own_streams = super::OWN_STREAMS * outs.len();
        let value: Terms = scheduler::fit(builder, shape, from_ref(&matrix.term), own_streams)?;
        let fused = FusedFold::from_zeros(results, &value[0], shape)?;
        let operators =
            SegmentOperators { within_tile: &fused.operator, across_tiles: &fused.joining()? };
        segments.fold(builder, &fused.state, operators, &views, &|total| fused.finish(total))
    })?;
    Ok(outs)
}
