//! The first few of each row of a large product, which is computed a slab at a time so that its table is never whole in memory.

use super::Rows;
use crate::engine::Product;
use crate::layout::Layout;
use crate::ops::table::Table;
use crate::term::{Builder, Formula, Proxy, Term, View, view_all};
use crate::{Result, scheduler};
use cluda_kernels::ir::Function::Add;

/// A slab of about this many elements keeps a GPU busy.
const SLAB_LEN: usize = 1 << 23;
/// A slab's side is a multiple of this, so that it fills whole tiles of the product.
const TILE_SIDE: usize = 256;
/// A slab of part of each row is this many times as long as what is kept of it.
const LEAST_NARROWING: usize = 8;

/// A table, cut along its longest axis. The last slab also takes what is left over.
pub(super) struct Slabs {
    table: Table,
    axis: usize,
    side: usize,
    count: usize,
}

impl Slabs {
    pub(super) fn of(rows: &Rows, k: usize) -> Option<Self> {
        let Formula { term, shape, .. } = &rows.values;
        let len = rows.values.len();
        let axis =
            (0..shape.len()).max_by_key(|&axis| shape[axis]).filter(|_| len > 2 * SLAB_LEN)?;
        let least = if axis == rows.sorting.axis { LEAST_NARROWING * k } else { 1 };
        let side = (SLAB_LEN / (len / shape[axis])).max(least).next_multiple_of(TILE_SIDE);
        let is_whole_product = |proxy: &Proxy| {
            Product::plain(proxy).is_some() && proxy.layout.distinct_offsets() == len
        };
        let table = Table::of(&term.inlined(), shape, is_whole_product)?.aligned().ok()?;
        let count = shape[axis] / side;
        (count > 1).then_some(Self { table, axis, side, count })
    }

    /// Writes the first `k` values of each sorted row, and their labels.
    pub(super) fn write_first(
        &self,
        builder: &Builder<'_>,
        rows: &Rows,
        k: usize,
        outs: [&View; 2],
    ) -> Result<()> {
        let (axis, shape) = (self.axis, &rows.values.shape);
        let domain = [&shape[..], &[self.table.depth]].concat();
        // What the slabs share is computed once.
        let table = self.table.map(|terms| scheduler::fit(builder, &domain, terms, 1))?;
        let cuts_rows = axis == rows.sorting.axis;
        let mut kept = outs.map(View::clone);
        if cuts_rows {
            let candidates = rows.shape_with(self.count * k);
            kept = [
                builder.temporary(outs[0].ty(), &candidates)?,
                builder.temporary(rows.labels.ty(), &candidates)?,
            ];
        }

        for number in 0..self.count {
            let first = number * self.side;
            let side = if number + 1 < self.count { self.side } else { shape[axis] - first };
            let narrowed = |layout: &Layout| {
                Ok(layout.broadcast(&domain)?.narrowed(axis, first, side, 1).unbroadcast())
            };
            let mut slab_shape = shape.clone();
            slab_shape[axis] = side;
            let slab = builder.temporary(outs[0].ty(), &slab_shape)?;
            slab_shape.push(1);
            let values = table.map(|terms| view_all(terms, narrowed))?.values(&slab_shape)?;
            scheduler::assign(builder, &[&slab.reshaped(&slab_shape)?], &[values])?;

            let offset = Term::whole(rows.labels.ty(), if cuts_rows { first } else { 0 });
            let labels = Formula::coordinate(
                rows.values.own_queue()?,
                slab.shape(),
                rows.sorting.axis,
                offset.ty(),
            )?;
            let own = Rows {
                values: rows.loaded(&slab),
                labels: labels.map(|label| label.with(Add, &offset)),
                ..*rows
            };
            let (start, len) = if cuts_rows { (number * k, k) } else { (first, side) };
            let to = kept.each_ref().map(|all| all.narrowed(axis, start, len));
            own.write_first(builder, k, to.each_ref().map(Some))?;
        }
        if !cuts_rows {
            return Ok(());
        }
        // Equal candidates are in their original order, so ties are still broken as in a stable sort.
        let [values, labels] = kept.each_ref().map(|all| rows.loaded(all));
        Rows { values, labels, ..*rows }.write_first(builder, k, outs.map(Some))
    }
}
