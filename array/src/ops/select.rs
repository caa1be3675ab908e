//! Keeps some elements. Each of these is a scan that counts, with an output that scatters.

use super::counts::{before, check_vector, counter, new_count, shortened, write_at};
use super::reductions::Aggregate;
use crate::engine::Domain;
use crate::error::ensure;
use crate::term::{Formula, Operator, Storage, Term, Terms};
use crate::{Axes, Result, engine};
use cluda_kernels::ir::Function::{Add, Sub};
use cluda_kernels::ir::Type;
use smallvec::smallvec;

/// Values, and which of them are chosen.
pub(crate) struct Selection {
    points: Formula,
    /// The value, then the condition.
    terms: Terms,
}

impl Selection {
    pub(crate) fn new(values: Formula, keep: Formula) -> Result<Self> {
        Formula::together(&[values, keep]).map(|(points, terms)| Self { points, terms })
    }

    pub(crate) fn of_indices(keep: Formula) -> Result<Self> {
        let indices = Term::flat_index(&keep.shape, 0)?.cast(Type::U64);
        Self::new(keep.clone().map(|_| indices), keep)
    }

    /// Memory for all the values.
    pub(crate) fn room(&self) -> Result<Storage> {
        Ok(self.points.uninit_like(&self.terms[..1], &[self.points.len()])?.remove(0))
    }

    pub(crate) fn eval(self) -> Result<Storage> {
        let out = self.room()?;
        shortened(&out, &self.write(&out)?)
    }

    /// Writes as many of the chosen values as fit, and gives their number.
    pub(crate) fn write(mut self, out: &Storage) -> Result<Storage> {
        let queue = self.points.queue_to_write(out)?;
        let (shape, len) = (&self.points.shape[..], self.points.len());
        check_vector(out)?;
        engine::schedule(&queue, shape, &mut self.terms, 4)?;
        let (value, keep) = (&self.terms[0], &self.terms[1]);
        let count = new_count(&queue, len)?;
        engine::count_chosen(
            Domain::whole(&queue, shape),
            keep,
            counter(len),
            &|so_far, is_chosen, is_final| {
                smallvec![
                    write_at(out, &before(so_far), value, is_chosen),
                    write_at(&count, &Term::zero(so_far.ty()), so_far, is_final),
                ]
            },
        )?;
        count.reshaped(&[])
    }

    /// Writes the chosen values and then the rest, and gives the number of the former.
    pub(crate) fn partition(mut self, out: &Storage) -> Result<Storage> {
        let queue = self.points.queue_to_write(out)?;
        let (shape, len) = (&self.points.shape[..], self.points.len());
        ensure!(
            out.shape() == [len],
            Shape,
            "cannot write a result of the shape [{len}] into {:?}",
            out.shape()
        );
        engine::schedule(&queue, shape, &mut self.terms, 4)?;
        engine::settle(&queue, &mut self.terms[1])?;
        let (value, keep) = (&self.terms[0], &self.terms[1]);
        let mask = Formula::new(keep.clone(), shape, Some(queue.clone()));
        let count = Aggregate::Count.eval(mask, &Axes::from(..), Type::U64)?;

        // A value that is not chosen moves up by the number of chosen ones after it.
        let ty = counter(len);
        let one = [keep.clone().cast(ty)];
        let past_all = Term::load(&count).cast(ty).with(Add, &Term::flat_index(shape, 0)?.cast(ty));
        engine::scan(
            Domain::whole(&queue, shape),
            &one,
            &Operator::of(Add, &one[0]),
            None,
            &|running| {
                let so_far = &running.total[0];
                let place = keep.select(&before(so_far), &past_all.with(Sub, so_far));
                Ok(smallvec![write_at(out, &place, value, &Term::scalar(true))])
            },
        )?;
        Ok(count)
    }
}
