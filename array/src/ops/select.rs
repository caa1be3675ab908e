//! Keeps some elements. Each of these is a scan that counts, with an output that scatters.

use super::reductions::Reduction;
use super::sorting::counter;
use super::tuples::together;
use crate::array::Storage;
use crate::engine::{self, Domain, Operator};
use crate::error::ensure;
use crate::expr::{Formula, Term, Terms};
use crate::layout::Order;
use crate::{ArrayView, Axes, Queue, Result};
use cluda_kernels::Function::{Add, And, Lt, Sub};
use cluda_kernels::{AxisSet, Type};

macro_rules! methods {
    () => {
        /// The elements where `keep` is true, in row-major order, with one axis.
        ///
        /// This **waits** for their number, and needs room for all the elements meanwhile.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[3, 1, 4, 1, 5])?;
        /// assert_eq!(x.filter(x.gt(2))?.to_vec()?, [3, 4, 5]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        fn filter(self, keep: impl Into<Expr<'a, bool>>) -> Result<Array<T>> {
            $crate::ops::select::Selection::new(
                self.into().into_formula()?,
                keep.into().into_formula()?,
            )?
            .eval()
            .map(Array::new)
        }

        /// [`filter`](Self::filter) into the start of an array of one axis, without waiting. It gives the
        /// number that were selected. Any that do not fit are left out, but counted.
        fn filter_into<'o>(
            self,
            keep: impl Into<Expr<'a, bool>>,
            out: impl Into<ArrayViewMut<'o, T>>,
        ) -> Result<Array<u64>> {
            let selection = $crate::ops::select::Selection::new(
                self.into().into_formula()?,
                keep.into().into_formula()?,
            )?;
            selection.write(&out.into().storage).map(Array::new)
        }

        /// The row-major indices of the elements that are not zero or false. This **waits**.
        fn nonzero(self) -> Result<Array<u64>>
        where
            T: $crate::Scalar,
        {
            $crate::ops::select::Selection::of_indices(self.cast::<bool>().into_formula()?)?
                .eval()
                .map(Array::new)
        }

        /// [`nonzero`](Self::nonzero) in the manner of [`filter_into`](Self::filter_into).
        fn nonzero_into<'o>(self, out: impl Into<ArrayViewMut<'o, u64>>) -> Result<Array<u64>>
        where
            T: $crate::Scalar,
        {
            $crate::ops::select::Selection::of_indices(self.cast::<bool>().into_formula()?)?
                .write(&out.into().storage)
                .map(Array::new)
        }

        /// The elements of a vector that differ from the one before. This **waits**.
        fn unique(self) -> Result<Array<T>>
        where
            T: $crate::Scalar,
        {
            let values = self.into();
            values.filter(Expr::new($crate::ops::segments::key_changes(
                values.clone().into_formula()?,
            )))
        }

        /// [`unique`](Self::unique) in the manner of [`filter_into`](Self::filter_into).
        fn unique_into<'o>(self, out: impl Into<ArrayViewMut<'o, T>>) -> Result<Array<u64>>
        where
            T: $crate::Scalar,
        {
            let values = self.into();
            values.filter_into(
                Expr::new($crate::ops::segments::key_changes(values.clone().into_formula()?)),
                out,
            )
        }

        /// The elements where `first` is true and then the rest, each in row-major order, and the number
        /// of the former. It reads `first` twice, and does not wait.
        fn partition(self, first: impl Into<Expr<'a, bool>>) -> Result<(Array<T>, Array<u64>)> {
            let selection = $crate::ops::select::Selection::new(
                self.into().into_formula()?,
                first.into().into_formula()?,
            )?;
            let out = selection.room()?;
            let count = selection.partition(&out)?;
            Ok((Array::new(out), Array::new(count)))
        }

        /// [`partition`](Self::partition) into an array of one axis and as many elements.
        fn partition_into<'o>(
            self,
            first: impl Into<Expr<'a, bool>>,
            out: impl Into<ArrayViewMut<'o, T>>,
        ) -> Result<Array<u64>> {
            let selection = $crate::ops::select::Selection::new(
                self.into().into_formula()?,
                first.into().into_formula()?,
            )?;
            selection.partition(&out.into().storage).map(Array::new)
        }
    };
}

pub(super) use methods;

/// Values, and which of them are chosen.
pub(super) struct Selection {
    points: Formula,
    /// The value, then the condition.
    terms: Terms,
}

impl Selection {
    pub(super) fn new(values: Formula, keep: Formula) -> Result<Self> {
        together(&[values, keep]).map(|(points, terms)| Self { points, terms })
    }

    pub(super) fn of_indices(keep: Formula) -> Result<Self> {
        let indices = Term::flat_index(&keep.shape, 0)?.cast(Type::U64);
        Self::new(keep.clone().map(|_| indices), keep)
    }

    fn len(&self) -> usize {
        self.points.shape.iter().product()
    }

    /// Memory for all the values.
    pub(super) fn room(&self) -> Result<Storage> {
        Ok(self.points.uninit_like(&self.terms[..1], &[self.len()])?.remove(0))
    }

    pub(super) fn eval(self) -> Result<Storage> {
        let out = self.room()?;
        out.shortened(&self.write(&out)?)
    }

    pub(super) fn write(mut self, out: &Storage) -> Result<Storage> {
        let (queue, len, shape) =
            (out.queue_with(&self.points)?, self.len(), &self.points.shape[..]);
        out.check_vector()?;
        engine::fit(&queue, shape, &mut self.terms, 4)?;
        let (count, domain) = (
            new_count(&queue, len)?,
            Domain { queue: &queue, shape, axes: AxisSet::all(shape.len()) },
        );
        engine::count_chosen(
            domain,
            &self.terms[1],
            counter(len),
            &|upto, is_chosen, is_final| {
                let writes = [
                    out.write_at(&before(upto), &self.terms[0], is_chosen),
                    count.write_at(&Term::zero(upto.ty()), upto, is_final),
                ];
                writes.into_iter().collect()
            },
        )?;
        Ok(count.with_layout(count.layout.squeezed()))
    }

    pub(super) fn partition(mut self, out: &Storage) -> Result<Storage> {
        let (queue, len, shape, own) =
            (out.queue_with(&self.points)?, self.len(), &self.points.shape[..], out.shape());
        ensure!(own == [len], Shape, "cannot write a result of the shape [{len}] into {own:?}");
        engine::fit(&queue, shape, &mut self.terms, 4)?;
        engine::settle(&queue, &mut self.terms[1])?;
        let (value, keep, ty) = (&self.terms[0], &self.terms[1], counter(len));
        let count = Reduction::Count.eval(
            Formula::new(keep.clone(), shape, Some(queue.clone())),
            &Axes::from(..),
            Type::U64,
        )?;
        let (one, past) = (
            [keep.clone().cast(ty)],
            Term::load(&count).cast(ty).with(Add, &Term::flat_index(shape, 0)?.cast(ty)),
        );
        let domain = Domain { queue: &queue, shape, axes: AxisSet::all(shape.len()) };
        engine::scan(domain, &one, &Operator::of(Add, &one[0]), None, &|running| {
            let place = keep.select(&before(&running.total[0]), &past.with(Sub, &running.total[0]));
            Ok([out.write_at(&place, value, &Term::scalar(true))].into_iter().collect())
        })?;
        Ok(count)
    }
}

/// One less than a count.
pub(super) fn before(count: &Term) -> Term {
    count.with(Sub, &Term::scalar(1u8).cast(count.ty()))
}

/// A vector of one count, for the last of `len` points to write. If there are none it is zero.
pub(super) fn new_count(queue: &Queue, len: usize) -> Result<Storage> {
    let count = Storage::uninit(queue.clone(), Type::U64, &[1], Order::C)?;
    if len == 0 {
        engine::assign(queue, &[&count], &mut [Term::zero(Type::U64)])?;
    }
    Ok(count)
}

impl Storage {
    pub(super) fn check_vector(&self) -> Result<()> {
        ensure!(
            self.shape().len() == 1,
            Shape,
            "the destination needs one axis, not the shape {:?}",
            self.shape()
        );
        Ok(())
    }

    /// Writes a vector's element at an unsigned index, if `condition` holds and there is one.
    pub(super) fn write_at(&self, index: &Term, value: &Term, condition: &Term) -> Term {
        let len = self.shape()[0] as u64;
        let len = if index.ty() == Type::U32 {
            Term::scalar(u32::try_from(len).unwrap_or(u32::MAX))
        } else {
            Term::scalar(len)
        };
        let offset = Term::index(self.layout.offset())
            .stepped(&index.clone().into_index(self.layout.reach()), self.layout.strides()[0]);
        let condition = condition.with(And, &index.compare(Lt, &len));
        // SAFETY: the index is within the vector.
        unsafe { Term::scatter(&self.memory, offset, value.clone().cast(self.ty), Some(condition)) }
    }

    /// Waits for a count, and gives that much of a vector. It copies rather than keep most of it idle.
    pub(super) fn shortened(&self, count: &Storage) -> Result<Self> {
        let (count, room) =
            (ArrayView::<u64>::new(count.clone()).item()? as usize, self.shape()[0]);
        ensure!(
            count <= room,
            Driver,
            "{} counted {count} of {room} elements, so its driver computes wrongly",
            self.queue.device()
        );
        let start = self.with_layout(self.layout.clone().narrowed(0, 0, count, 1));
        if count < self.layout.len() / 4 { start.formula().eval(Order::C) } else { Ok(start) }
    }
}
