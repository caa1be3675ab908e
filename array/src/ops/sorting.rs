//! Stable sorts along an axis.

use super::tuples::together;
use crate::array::{Storage, for_writers};
use crate::engine::{self, Domain, SortKey};
use crate::error::ensure;
use crate::expr::{Formula, Term, Terms, rewrite};
use crate::layout::{Dims, Layout, Order, check_axis};
use crate::{ArrayViewMut, Element, Ordered, Queue, Result};
use cluda_kernels::graph::Variable;
use cluda_kernels::{AxisSet, Family, Function, Type};

/// The axis of a sort, and its direction. A plain number means ascending.
///
/// Either way NaN comes last, `-0.0` equals `0.0`, and equal keys keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sorting {
    axis: usize,
    descending: bool,
}

impl Sorting {
    /// From the smallest key to the largest.
    pub fn ascending(axis: usize) -> Self {
        Self { axis, descending: false }
    }

    /// From the largest key to the smallest.
    pub fn descending(axis: usize) -> Self {
        Self { axis, descending: true }
    }
}

impl From<usize> for Sorting {
    fn from(axis: usize) -> Self {
        Self::ascending(axis)
    }
}

macro_rules! methods {
    () => {
        /// The elements [in order](crate::Sorting) along an axis.
        ///
        /// Short rows need room for one copy of their keys and values at most. A long row needs two, and up to
        /// half a byte for each byte. Several long rows need a third, and 8 bytes for each element. Keys with
        /// float arithmetic are computed first.
        fn sorted(self, sorting: impl Into<$crate::Sorting>) -> Result<Array<T>>
        where
            T: $crate::Ordered,
        {
            $crate::ops::sorting::sorted(self.into().into_formula()?, sorting.into())
                .map(Array::new)
        }

        /// The indices along an axis that would [sort](Self::sorted) it.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[2.0f32, f32::NAN, 1.0, 2.0])?;
        /// assert_eq!(x.argsort(0)?.to_vec()?, [2, 0, 3, 1]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        fn argsort(self, sorting: impl Into<$crate::Sorting>) -> Result<Array<u64>>
        where
            T: $crate::Ordered,
        {
            $crate::ops::sorting::argsort(&[self.into().into_formula()?], sorting.into())
                .map(Array::new)
        }

        /// [`argsort`](Self::argsort) into an existing array of any integers that can hold the indices.
        fn argsort_into<'o, I: $crate::Integer>(
            self,
            sorting: impl Into<$crate::Sorting>,
            out: impl Into<ArrayViewMut<'o, I>>,
        ) -> Result<()>
        where
            T: $crate::Ordered,
        {
            let most = I::HIGHEST.as_i128().unwrap_or_default();
            $crate::ops::sorting::argsort_into(
                &[self.into().into_formula()?],
                sorting.into(),
                &out.into().storage,
                most,
            )
        }

        /// The `k` largest elements along an axis, from the largest down, and their indices. It costs
        /// as much as a descending sort, and as in that, NaN comes last.
        fn top_k(self, axis: usize, k: usize) -> Result<(Array<T>, Array<u64>)>
        where
            T: $crate::Ordered,
        {
            let [values, indices] =
                $crate::ops::sorting::top_k(self.into().into_formula()?, axis, k)?;
            Ok((Array::new(values), Array::new(indices)))
        }
    };
}

pub(super) use methods;

macro_rules! in_place {
    () => {
        /// Puts the elements [in order](Sorting) along an axis. It needs the memory that
        /// [`sorted`](crate::Expression::sorted) does.
        ///
        /// # Errors
        /// If there is no such axis, or memory runs out. The elements are then unchanged.
        pub fn sort(&mut self, sorting: impl Into<Sorting>) -> Result<()>
        where
            T: Ordered,
        {
            let keys = &self.storage;
            sort_rows(
                &keys.queue,
                keys.shape(),
                &mut [Term::load(keys)],
                1,
                sorting.into(),
                &[Some(keys)],
            )
        }

        /// Like [`sort`](Self::sort), and moves the values of the same shape with their keys.
        pub fn sort_pairs<'v, V: Element>(
            &mut self,
            sorting: impl Into<Sorting>,
            values: impl Into<ArrayViewMut<'v, V>>,
        ) -> Result<()>
        where
            T: Ordered,
        {
            let (keys, values) = (&self.storage, &values.into().storage);
            let (shape, other) = (keys.shape(), values.shape());
            ensure!(
                shape == other,
                Shape,
                "cannot sort values of the shape {other:?} by keys of {shape:?}"
            );
            sort_pairs(&keys.queue.clone().join(&values.queue)?, [keys, values], sorting.into())
        }
    };
}

for_writers!(in_place);

/// Values that are larger than this move once, by their indices, and not in every pass.
const LARGEST_MOVED: usize = 16;

fn sort_pairs(queue: &Queue, pair: [&Storage; 2], sorting: Sorting) -> Result<()> {
    let (shape, len) = (pair[0].shape(), pair[0].layout.len());
    if pair[1].ty.size() <= LARGEST_MOVED {
        return sort_rows(queue, shape, &mut pair.map(Term::load), 1, sorting, &pair.map(Some));
    }
    let uninit = |ty| Storage::uninit(queue.clone(), ty, shape, Order::C);
    let (order, copies) = (uninit(counter(len))?, [uninit(pair[0].ty)?, uninit(pair[1].ty)?]);
    let mut item = [Term::load(pair[0]), Term::flat_index(shape, 0)?.cast(order.ty)];
    sort_rows(queue, shape, &mut item, 1, sorting, &[None, Some(&order)])?;
    engine::assign(queue, &copies.each_ref(), &mut pair.map(Term::load))?;
    let from = Term::load(&order).into_index(len as u64);
    // SAFETY: the order holds the offsets of the copies' elements.
    let taken = |copy: Storage| unsafe { Term::gather(&copy.memory, copy.ty, from.clone()) };
    engine::assign(queue, &pair, &mut copies.map(taken))
}

pub(super) fn sorted(keys: Formula, sorting: Sorting) -> Result<Storage> {
    let (all, mut item) = together(&[keys])?;
    let out = all.uninit_like(&item, &all.shape)?.remove(0);
    sort_rows(&out.queue, &all.shape, &mut item, 1, sorting, &[Some(&out)])?;
    Ok(out)
}

/// Sorts by several keys, of which the first matters most.
pub(super) fn argsort(keys: &[Formula], sorting: Sorting) -> Result<Storage> {
    let (all, _) = together(keys)?;
    let out = Storage::uninit(all.own_queue()?.clone(), Type::U64, &all.shape, Order::C)?;
    argsort_into(keys, sorting, &out, u64::MAX.into())?;
    Ok(out)
}

pub(super) fn argsort_into(
    keys: &[Formula],
    sorting: Sorting,
    out: &Storage,
    most: i128,
) -> Result<()> {
    let (all, mut item) = together(keys)?;
    let (shape, own) = (&all.shape[..], out.shape());
    check_axis(sorting.axis, shape)?;
    ensure!(shape == own, Shape, "cannot write a result of the shape {shape:?} into {own:?}");
    let len = shape[sorting.axis];
    ensure!(
        len as i128 - 1 <= most,
        Invalid,
        "{} cannot hold the indices of {len} elements",
        out.ty.name()
    );
    let narrow = if out.ty.size() > 4 { counter(len) } else { out.ty };
    item.push(Term::coordinate(shape, sorting.axis)?.cast(narrow));
    let outs: Vec<_> = keys.iter().map(|_| None).chain([Some(out)]).collect();
    sort_rows(&out.queue_with(&all)?, shape, &mut item, keys.len(), sorting, &outs)
}

pub(super) fn top_k(keys: Formula, axis: usize, k: usize) -> Result<[Storage; 2]> {
    let (all, mut item) = together(&[keys])?;
    check_axis(axis, &all.shape)?;
    let len = all.shape[axis];
    ensure!(k <= len, Index, "cannot take the top {k} of {len} elements along axis {axis}");
    item.push(Term::coordinate(&all.shape, axis)?.cast(counter(len)));
    let outs = all.uninit_like(&item, &all.shape)?;
    sort_rows(
        all.own_queue()?,
        &all.shape,
        &mut item,
        1,
        Sorting::descending(axis),
        &[Some(&outs[0]), Some(&outs[1])],
    )?;
    let top = |out: &Storage, ty| {
        out.with_layout(out.layout.clone().narrowed(axis, 0, k, 1))
            .formula()
            .map(|term| term.cast(ty))
            .eval(Order::C)
    };
    Ok([top(&outs[0], outs[0].ty)?, top(&outs[1], Type::U64)?])
}

/// The narrower of `u32` and `u64` that can count this far.
pub(super) fn counter(most: usize) -> Type {
    if u32::try_from(most).is_ok() { Type::U32 } else { Type::U64 }
}

/// Sorts items along an axis by their first `key_count` fields, into the fields' destinations.
fn sort_rows(
    queue: &Queue,
    shape: &[usize],
    item: &mut [Term],
    key_count: usize,
    sorting: Sorting,
    outs: &[Option<&Storage>],
) -> Result<()> {
    check_axis(sorting.axis, shape)?;
    for ty in item[..key_count].iter().map(Term::ty) {
        ensure!(
            !matches!(ty.family(), Family::Complex | Family::Record),
            Invalid,
            "cannot sort by {}: it has no order",
            ty.name()
        );
    }
    if shape.contains(&0) {
        return Ok(());
    }
    engine::fit(queue, shape, item, item.len() + 3)?;
    item[..key_count].iter_mut().try_for_each(|key| engine::settle(queue, key))?;
    let Sorting { axis, descending } = sorting;
    if engine::suits_ranking(Domain { queue, shape, axes: AxisSet::default().with(axis) }) {
        let keys = |item: &[Term]| {
            item[..key_count].iter().rev().map(|field| key(field, descending).whole()).collect()
        };
        return engine::sort_by_rank(queue, (shape, axis), item, keys, outs);
    }
    let keys = (0..key_count).rev().map(|field| {
        key(&Term::variable(Variable::Left(field as u8), item[field].ty()), descending)
    });
    sort_by_digits(queue, (shape, axis), item, keys.collect(), outs)
}

fn sort_by_digits(
    queue: &Queue,
    (shape, axis): (&[usize], usize),
    item: &[Term],
    mut keys: Vec<SortKey>,
    outs: &[Option<&Storage>],
) -> Result<()> {
    let len: usize = shape.iter().product();

    // Rows are sorted all together, with their axis last, and then put back together by row number.
    let order: Dims = (0..shape.len()).filter(|&other| other != axis).chain([axis]).collect();
    let turn = |layout: &Layout| layout.broadcast(shape)?.permuted(&order);
    let mut item: Terms = rewrite(item, |term, args| term.viewed(args, turn))?;
    let (turned, rows) = (turn(&Layout::default())?, len / shape[axis]);
    if rows > 1 {
        let (ty, last) = (counter(rows), shape.len() - 1);
        let bits = Term::variable(Variable::Left(item.len() as u8), ty);
        keys.push(SortKey { bits, places: 0..((rows - 1).ilog2() as usize / 8 + 1) });
        item.push(
            Term::position(Layout::counting(turned.shape(), |axis| axis != last, 0)?).cast(ty),
        );
    }

    // The sort writes along one axis, so a destination that is not one is written through a copy.
    let (mut to, mut copied, mut copies) = (vec![None; item.len()], Vec::new(), Terms::new());
    for (field, out) in outs.iter().enumerate().filter_map(|(field, out)| Some((field, (*out)?))) {
        let out = out.with_layout(turn(&out.layout)?);
        to[field] = Some(match out.layout.reshaped(&[len]) {
            Ok(flat) => out.with_layout(flat),
            Err(_) => {
                let copy = Storage::uninit(queue.clone(), out.ty, turned.shape(), Order::C)?;
                copies.push(Term::load(&copy));
                copied.push(out);
                copy.with_layout(copy.layout.reshaped(&[len])?)
            }
        });
    }
    engine::sort(queue, turned.shape(), &item, &keys, &to)?;
    if copied.is_empty() {
        Ok(())
    } else {
        engine::assign(queue, &copied.iter().collect::<Vec<_>>(), &mut copies)
    }
}

fn key(field: &Term, descending: bool) -> SortKey {
    let (ty, value) = (field.ty(), field.clone().computed());
    let size = value.ty().size();
    let mut bits = value.map(Function::OrderedBits, if size == 8 { Type::U64 } else { Type::U32 });
    if descending {
        bits = value.map(Function::IsNan, Type::Bool).select(&bits, &bits.not());
    }
    // The low bits of an `f32` that was 16 bits wide follow from the rest.
    let first = if ty.family() == Family::Half { 1 + usize::from(ty == Type::Bf16) } else { 0 };
    SortKey { bits, places: first..size }
}
