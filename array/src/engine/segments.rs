//! Sums the segments of a vector.

use super::lower::Roots;
use super::{Domain, Operator, fit, scan};
use crate::array::Storage;
use crate::expr::Term;
use crate::layout::Order;
use crate::{Array, Expr, Expression, Queue, Result, Side, s};
use cluda_kernels::Function::{Add, And, Ne};
use cluda_kernels::graph::Variable;
use cluda_kernels::segments::TILE;
use cluda_kernels::{AxisSet, Request, Type};

/// Where a vector's segments start, and how they fall into tiles of equal work.
#[derive(Debug)]
pub(crate) struct Segments {
    /// These are contiguous from the start of their memory.
    offsets: Array<u32>,
    ends_before_tile: Array<u32>,
    len: usize,
}

impl Segments {
    /// # Safety
    /// The offsets are a vector that runs from 0 to `len` and never decreases. They and the points
    /// together number fewer than 2^32.
    pub(crate) unsafe fn new(offsets: Expr<'_, u32>, len: usize) -> Result<Self> {
        let offsets = offsets.eval()?;
        let (queue, count) = (offsets.queue(), offsets.len() - 1);
        let ends = offsets.slice(s![1..])?.cast::<u64>() + Expr::coordinate(queue, [count], 0);
        let tiles = Expr::<u64>::coordinate(queue, [(len + count).div_ceil(TILE) + 1], 0);
        let ends_before_tile =
            ends.eval()?.searchsorted(tiles * TILE as u64, Side::Left).cast().eval()?;
        Ok(Self { offsets, ends_before_tile, len })
    }

    pub(crate) fn offsets(&self) -> &Array<u32> {
        &self.offsets
    }

    /// Writes the sum of `value` over each segment to a vector with an element for each.
    pub(crate) fn sum(&self, queue: &Queue, value: Term, out: &Storage) -> Result<()> {
        let (count, tiles, ty) =
            (self.offsets.len() - 1, self.ends_before_tile.len() - 1, value.ty());
        assert_eq!(out.shape(), [count]);
        if self.len == 0 {
            return super::assign(queue, &[out], &mut [Term::zero(out.ty)]);
        }
        let mut input = [value];
        fit(queue, &[self.len], &mut input, 6)?;
        let add = Operator::of(Add, &input[0]);
        let pieces = Storage::uninit(queue.clone(), ty, &[tiles, 2], Order::C)?;
        let write = |segment: &Term, total: &Term, condition: Term| {
            let offset = Term::index(out.layout.offset()).stepped(segment, out.layout.strides()[0]);
            // SAFETY: both callers give a segment's number wherever the condition holds.
            unsafe {
                Term::scatter(&out.memory, offset, total.clone().cast(out.ty), Some(condition))
            }
        };

        let (number, total) =
            (Term::variable(Variable::Chunk, Type::Index), Term::variable(Variable::Total(0), ty));
        let is_piece = Term::variable(Variable::HasPrevious, Type::Bool);
        // SAFETY: the engine asks for segments that exist, for its tiles' entries, and for two pieces each.
        let (base, table, keep) = unsafe {
            (
                [Term::gather(&self.offsets.storage.memory, Type::U32, number.clone())
                    .into_index(self.len as u64)],
                [Term::address(
                    &self.ends_before_tile.storage.memory,
                    Type::U32,
                    Term::index(0),
                    false,
                )],
                Term::scatter(
                    &pieces.memory,
                    number.clone(),
                    total.clone(),
                    Some(is_piece.clone()),
                ),
            )
        };
        let (output, carry) = ([keep, write(&number, &total, is_piece.not())], [Term::zero(ty)]);
        let roots = Roots {
            input: &input,
            combine: &add.combined,
            carry: &carry,
            output: &output,
            base: &base,
            table: &table,
            ..Roots::default()
        };
        // SAFETY: the offsets and the table are those of this many segments and points.
        unsafe { roots.run(queue, &[self.len], Request::Segments { count }) }?;
        if tiles == 1 {
            return Ok(());
        }

        // Where a segment ends in a tile, its first piece closes a run of pieces and its last opens one.
        let [first, last] = [0, 1].map(|from| {
            let table = &self.ends_before_tile.storage;
            Term::load(
                &table
                    .with_layout(table.layout.clone().narrowed(0, from, tiles, 1).spliced(1, 0, 1)),
            )
        });
        let (has_end, is_last) = (
            first.compare(Ne, &last),
            Term::coordinate(&[tiles, 2], 1)?.compare(Ne, &Term::index(0)),
        );
        let (opens, closes) = (has_end.with(And, &is_last), has_end.with(And, &is_last.not()));
        let domain = Domain { queue, shape: pieces.shape(), axes: AxisSet::all(2) };
        scan(domain, &[Term::load(&pieces)], &add, Some(&opens), &|running| {
            Ok([write(
                &first.clone().into_index(out.layout.reach()),
                &running.total[0],
                closes.clone(),
            )]
            .into_iter()
            .collect())
        })
    }
}
