//! Sums the segments of a vector, or of each column of a matrix.

use super::domain::Domain;
use super::scan::scan;
use crate::Result;
use crate::scheduler::{assign, fit};
use crate::term::{Builder, Operator, Storage, Term, View};
use cluda_kernels::engines::Request;
use cluda_kernels::engines::segments::{
    COLUMN, ENDS_BEFORE_TILE, FoldSegmentRows, FoldSegments, IS_PIECE, NEUTRAL, SEGMENT,
    SEGMENT_START, SLOT, TOTAL,
};
use cluda_kernels::ir::Function::{Add, And, Ne};
use cluda_kernels::ir::{COMBINE, INPUT, OUTPUT, Type};
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// Where a vector's segments start, and how they fall into tiles of equal work.
pub(crate) struct Segments {
    offsets: Storage,
    ends_before_tile: Storage,
    len: usize,
}

impl Segments {
    /// # Safety
    /// Both vectors are of `u32`, fill their memory, and never change. The offsets run from 0 to `len` and never
    /// decrease, and they and the points together number fewer than 2^32. The other is their [`ENDS_BEFORE_TILE`].
    pub(crate) unsafe fn new(offsets: Storage, ends_before_tile: Storage, len: usize) -> Self {
        Self { offsets, ends_before_tile, len }
    }

    pub(crate) fn offsets(&self) -> &Storage {
        &self.offsets
    }

    /// Writes the sum of `value` over each segment, along the first axis, to a vector or a matrix with a row for each.
    pub(crate) fn sum(&self, builder: &Builder<'_>, value: Term, out: &View) -> Result<()> {
        let segments = self.offsets.len() - 1;
        let (rows, columns) = out.shape().split_at(1);
        assert!(rows == [segments] && columns.len() <= 1);
        if self.len == 0 || out.len() == 0 {
            return assign(builder, &[out], &[Term::zero(out.ty())]);
        }
        let shape = &[&[self.len], columns].concat()[..];
        let ty = value.ty();
        let input = fit(builder, shape, &[value], 6)?;
        let add = Operator::of(Add, &input[0]);
        let tiles = self.ends_before_tile.len() - 1;
        let pieces = builder.temporary(ty, &[columns, &[tiles, 2]].concat())?;

        let slot = Term::variable(&SLOT);
        let total = Term::state_field(&TOTAL, 0, ty);
        let is_piece = Term::variable(&IS_PIECE);
        let column = Vec::from_iter(columns.iter().map(|_| Term::variable(&COLUMN)));
        let piece =
            column.iter().fold(slot.clone(), |at, column| at.stepped(column, 2 * tiles as isize));
        // SAFETY: each column has a slot for each segment and for two pieces of each tile, and the engine fills each once.
        let output = unsafe {
            [
                Term::scatter(pieces.memory(), piece, total.clone(), Some(is_piece.clone())),
                write_sum(out, &slot, &column, &total, is_piece.not()),
            ]
        };
        // SAFETY: the engine asks for segments that exist.
        let start =
            unsafe { Term::gather(self.offsets.memory(), Type::U32, Term::variable(&SEGMENT)) };
        // SAFETY: the engine only reads its tiles' entries.
        let table = unsafe {
            Term::address(self.ends_before_tile.memory(), Type::U32, Term::index(0), false)
        };
        let roots = [
            (&INPUT, &input[..]),
            (&COMBINE, &add.combined),
            (&NEUTRAL, &[Term::zero(ty)]),
            (&OUTPUT, &output),
            (&SEGMENT_START, &[start.into_index(self.len as u64)]),
            (&ENDS_BEFORE_TILE, &[table]),
        ];
        let request: Request = match out.layout().strides() {
            [down, across] => FoldSegmentRows { segments, is_row_major: across <= down }.into(),
            _ => FoldSegments { segments }.into(),
        };
        // SAFETY: the offsets and the table are those of this many segments and points.
        unsafe { builder.launch(shape, request, &roots) };
        if tiles == 1 { Ok(()) } else { self.join_pieces(builder, &pieces, &add, out) }
    }

    /// Writes the sums of the segments that the tiles have left in pieces.
    fn join_pieces(
        &self,
        builder: &Builder<'_>,
        pieces: &View,
        add: &Operator,
        out: &View,
    ) -> Result<()> {
        let (shape, axis) = (pieces.shape(), out.shape().len() - 1);
        let tiles = shape[axis];
        let ends_before = |first_tile| {
            let entries = self.ends_before_tile.narrowed(0, first_tile, tiles);
            Term::load(&entries.with_layout(entries.layout().spliced(1, 0, 1)))
        };
        let first_segment = ends_before(0);
        let has_end = first_segment.compare(Ne, &ends_before(1));

        // Where a segment ends in a tile, its first piece closes a run of pieces and its last opens one.
        let is_last = Term::coordinate(shape, axis + 1)?.compare(Ne, &Term::index(0));
        let opens = has_end.with(And, &is_last);
        let closes = has_end.with(And, &is_last.not());
        let column =
            (0..axis).map(|axis| Term::coordinate(shape, axis)).collect::<Result<Vec<_>>>()?;
        let domain = Domain { builder, shape, axes: AxisSet::only(axis).with(axis + 1) };
        scan(domain, &[Term::load(pieces)], add, Some(&opens), &|running| {
            let segment = first_segment.clone().into_index(out.layout().reach());
            // SAFETY: a tile's first segment exists if any ends in the tile, and then it ends in no other.
            Ok(smallvec![unsafe {
                write_sum(out, &segment, &column, &running.total[0], closes.clone())
            }])
        })
    }
}

/// # Safety
/// Wherever the condition holds, `segment` and any column are an index into `out` that no other point writes.
unsafe fn write_sum(
    out: &View,
    segment: &Term,
    column: &[Term],
    sum: &Term,
    condition: Term,
) -> Term {
    let steps = [segment].into_iter().chain(column).zip(out.layout().strides());
    let offset = steps
        .fold(Term::index(out.layout().offset()), |at, (index, &stride)| at.stepped(index, stride));
    // SAFETY: the caller keeps the same contract.
    unsafe { Term::scatter(out.memory(), offset, sum.clone().cast(out.ty()), Some(condition)) }
}
