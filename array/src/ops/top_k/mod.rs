//! The first few elements of each sorted row, without sorting the rest.
//!
//! A long row is first narrowed down to some candidates, by keeping its best blocks or by radix selection, and those are
//! sorted. The candidates stay in their original order, so that ties are broken as in a stable sort.

mod slabs;

use super::counts::before;
use super::gather::{self, Beyond};
use super::sorting::{Sorting, sort_rows};
use super::types::Operation;
use crate::engine::Aggregate;
use crate::engine::{Domain, Nth};
use crate::error::ensure;
use crate::layout::{Dims, MAX_RANK, check_axis};
use crate::term::{Builder, Formula, Operator, Storage, Term, Terms, View, counter};
use crate::{Axes, Result, engine, scheduler};
use cluda_kernels::ir::Function::{Add, And, Eq, Le, Lt, Minimum, Mul, Or, Shr};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use slabs::Slabs;
use std::slice::from_ref;

/// A row this short is sorted on the chip in less time than narrowing it down would take to launch.
const SHORT_ROW: usize = 4096;
/// With shorter blocks, too many elements would remain.
const SHORTEST_BLOCK: usize = 8;

pub(crate) fn top_k(values: Formula, axis: usize, k: usize) -> Result<[Storage; 2]> {
    let [ty, index] = Operation::TopK.results(&[values.ty()])?;
    let values = values.outside_closures()?;
    check_axis(axis, &values.shape)?;
    let len = values.shape[axis];
    ensure!(k <= len, Index, "cannot take the top {k} of {len} elements along axis {axis}");
    let rows = Rows::numbered(values, Sorting::descending(axis))?;
    let (queue, shape) = (rows.values.own_queue()?, rows.shape_with(k));
    let outs = [Storage::uninit(queue, ty, &shape)?, Storage::uninit(queue, index, &shape)?];
    if outs[0].len() > 0 {
        let slabs = Slabs::of(&rows, k);
        scheduler::run(queue, |builder| match &slabs {
            Some(slabs) => slabs.write_first(builder, &rows, k, outs.each_ref().map(Storage::view)),
            None => {
                rows.clone().write_first(builder, k, outs.each_ref().map(|out| Some(out.view())))
            }
        })?;
    }
    Ok(outs)
}

/// Rows of values. Each value has a label, which is its index in the row that it first came from.
#[derive(Clone)]
struct Rows {
    values: Formula,
    labels: Formula,
    sorting: Sorting,
}

impl Rows {
    /// Each value's label is its index.
    fn numbered(values: Formula, sorting: Sorting) -> Result<Self> {
        let ty = counter(values.shape[sorting.axis]);
        let labels = Formula::coordinate(values.own_queue()?, &values.shape, sorting.axis, ty)?;
        Ok(Self { values, labels, sorting })
    }

    fn row_len(&self) -> usize {
        self.values.shape[self.sorting.axis]
    }

    fn shape_with(&self, row_len: usize) -> Dims {
        let mut shape = self.values.shape.clone();
        shape[self.sorting.axis] = row_len;
        shape
    }

    /// A temporary as a formula, with the same queue as the values.
    fn loaded(&self, temporary: &View) -> Formula {
        Formula::new(Term::load(temporary), temporary.shape(), self.values.queue.clone())
    }

    /// Writes the first `k` of each sorted row, where `k` is not zero. `outs` has the destinations, if any, of the values and
    /// of the labels.
    fn write_first(
        mut self,
        builder: &Builder<'_>,
        k: usize,
        outs: [Option<&View>; 2],
    ) -> Result<()> {
        let len = self.row_len();
        let block = (len / k).isqrt().next_power_of_two();
        let is_many = self.values.len() > 8 * builder.target().launch_len();
        let has_blocks = block >= SHORTEST_BLOCK && self.values.shape.len() < MAX_RANK;
        if has_blocks && (len > SHORT_ROW || is_many) {
            let value =
                scheduler::fit(builder, &self.values.shape, from_ref(&self.values.term), 4)?;
            self.values.term = scheduler::reproducible_under_fast_math(builder, &value[0])?;
            return self.in_best_blocks(builder, k, block)?.write_first(builder, k, outs);
        }
        if len > SHORT_ROW && k < len / 2 && counter(len) == Type::U32 {
            self = self.up_to_nth(builder, k)?;
        }
        let item = [self.values.term, self.labels.term];
        sort_rows(builder, &self.values.shape, &item, 1, self.sorting, &outs)
    }

    /// Cuts each row into blocks, and keeps the `k` blocks whose best elements sort first, and any short block at the end.
    /// An element of any other block sorts after those `k` best elements, so it cannot be among the first `k`.
    fn in_best_blocks(self, builder: &Builder<'_>, k: usize, block: usize) -> Result<Self> {
        let axis = self.sorting.axis;
        let (len, queue) = (self.row_len(), self.values.own_queue()?);
        let blocks = len / block;
        let keys = self.values.clone().map(|value| self.sorting.key(&value).whole());
        let mut split = self.shape_with(blocks);
        split.insert(axis + 1, block);
        let keys =
            keys.viewed(|all| all.clone().narrowed(axis, 0, blocks * block, 1).reshaped(&split))?;
        let least = Aggregate::Min.over(keys, &Axes::from(axis + 1))?;
        let bests = builder.temporary(least.ty(), &self.shape_with(blocks))?;
        scheduler::assign(builder, &[&bests.reshaped(&least.shape)?], &[least.term])?;

        let ty = counter(len);
        let [chosen, in_order] = [
            builder.temporary(ty, &self.shape_with(k))?,
            builder.temporary(ty, &self.shape_with(k))?,
        ];
        Self::numbered(self.loaded(&bests), axis.into())?.write_first(
            builder,
            k,
            [None, Some(&chosen)],
        )?;
        sort_rows(
            builder,
            chosen.shape(),
            &[Term::load(&chosen)],
            1,
            axis.into(),
            &[Some(&in_order)],
        )?;
        let chosen = self.loaded(&in_order);

        let number = |n: usize| Term::whole(ty, n);
        let place =
            Formula::coordinate(queue, &self.shape_with(k * block + len % block), axis, ty)?;
        let nth_block = place.clone().map(|place| place.with(Shr, &number(block.ilog2() as usize)));
        let start = gather::take_along(chosen, axis, nth_block, Beyond::fill(number(blocks)))?;
        let within = place.map(|place| place.with(And, &number(block - 1)));
        let index = start.map(|start| start.with(Mul, &number(block))).with(Add, within)?;
        let keep = |all| gather::take_along(all, axis, index.clone(), Beyond::EDGE);
        let mut kept = [keep(self.values.clone())?, keep(self.labels.clone())?];
        // So many candidates take several more kernels, each of which would be slow to compile with the gathers in it.
        if index.shape[axis] > SHORT_ROW {
            let [values, labels] =
                kept.each_ref().map(|all| builder.temporary(all.ty(), &index.shape));
            let stored = [values?, labels?];
            scheduler::assign(builder, &stored.each_ref(), &kept.map(|all| all.term))?;
            kept = stored.each_ref().map(|all| self.loaded(all));
        }
        let [values, labels] = kept;
        Ok(Self { values, labels, ..self })
    }

    /// Keeps exactly the first `k` of each row. Radix selection finds the key of the last of them, and a scan compacts the
    /// elements below that key, with as many of its ties as are needed.
    fn up_to_nth(self, builder: &Builder<'_>, k: usize) -> Result<Self> {
        let axis = self.sorting.axis;
        let shape = &self.values.shape[..];
        let domain = Domain { builder, shape, axes: AxisSet::only(axis) };
        let mut item = scheduler::fit(
            builder,
            shape,
            &[self.values.term.clone(), self.labels.term.clone()],
            8,
        )?;
        item[0] = scheduler::reproducible(builder, &item[0])?;
        let Nth { key: last, ties } =
            engine::find_nth(domain, self.sorting.key(&item[0]), &[k - 1])?.remove(0);

        let own = self.sorting.key(&item[0]).whole();
        let (is_below, is_tied) = (own.compare(Lt, &last), own.compare(Eq, &last));
        let counts = [&is_below, &is_tied].map(|is| is.clone().cast(Type::U32));
        let tied_kept = ties.with(Add, &Term::scalar(1u32));
        let kept = [
            builder.temporary(item[0].ty(), &self.shape_with(k))?,
            builder.temporary(item[1].ty(), &self.shape_with(k))?,
        ];
        engine::scan(domain, &counts, &Operator::fieldwise(Add, &counts), None, &|running| {
            let (below, tied) = (&running.total[0], &running.total[1]);
            let place = before(&below.with(Add, &tied.with(Minimum, &tied_kept)));
            let is_kept = is_below.with(Or, &is_tied.with(And, &tied.compare(Le, &tied_kept)));
            let is_kept = is_kept.with(And, &place.compare(Lt, &Term::scalar(k as u32)));
            let write = |(to, field): (&View, &Term)| {
                let layout = to.layout();
                let steps = place.clone().into_index(layout.reach());
                let offset = Term::position(layout.spliced(axis, 1, 1))
                    .stepped(&steps, layout.strides()[axis]);
                // SAFETY: the place is within the row, and no other point has it.
                unsafe { Term::scatter(to.memory(), offset, field.clone(), Some(is_kept.clone())) }
            };
            Ok(kept.iter().zip(&item).map(write).collect::<Terms>())
        })?;
        let [values, labels] = kept.each_ref().map(|kept| self.loaded(kept));
        Ok(Self { values, labels, ..self })
    }
}
