//! Moves arrays among all the ranks.

use super::World;
use super::agreement::Elements;
use super::request::Way;
use super::wire::Channel;
use crate::error::{ensure, error};
use crate::layout::{Dims, check_axis};
use crate::ops::evaluate::in_memory;
use crate::term::{Formula, Storage};
use crate::{Array, ArrayViewMut, Element, Expr, Expression, Result, Traced, ops};
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;

/// Elements to send to some ranks, and elements to overwrite from one.
#[derive(Default)]
struct Routes {
    out: Vec<(Storage, Range<usize>)>,
    into: Vec<(Storage, usize)>,
}

impl World {
    /// Collective: overwrites every rank's elements with the root's.
    ///
    /// # Errors
    /// If the ranks' shapes, types or roots differ.
    #[track_caller]
    pub fn broadcast<'a, T: Element>(
        &self,
        array: impl Into<ArrayViewMut<'a, T>>,
        root: usize,
    ) -> Result<()> {
        let array = array.into().storage;
        let parcel = self.check_rank(root).and_then(|_| {
            if root == self.rank { self.pack(&array) } else { self.empty_parcel(&array) }
        });
        let mut parcel = self
            .agree(
                "broadcast",
                parcel.map(|parcel| (parcel, (Elements(array.ty()), array.shape(), root), [])),
            )?
            .0;
        self.spread(&mut parcel, root as i32)?;
        if root == self.rank { Ok(()) } else { parcel.unpack(&array) }
    }

    /// Collective: joins the ranks' parts along the first axis, in order of rank, and gives the root the
    /// result. The parts may have any lengths.
    ///
    /// # Errors
    /// If the ranks' types, roots or other axes differ.
    #[track_caller]
    pub fn gather<'a, T: Element>(
        &self,
        part: impl Into<Expr<'a, T>>,
        root: usize,
    ) -> Result<Option<Array<T>>> {
        let part = part.into().into_formula();
        let part = self.check_rank(root).and_then(|_| in_memory(part?));
        Ok(self.join(("gather", root), part, root..root.saturating_add(1))?.0.map(Array::new))
    }

    /// Like [`gather`](Self::gather), but every rank gets the result.
    #[track_caller]
    pub fn all_gather<'a, T: Element>(&self, part: impl Into<Expr<'a, T>>) -> Result<Array<T>> {
        Ok(Array::new(
            self.join_everywhere(
                ("all_gather", ()),
                part.into().into_formula().and_then(in_memory),
            )?
            .0,
        ))
    }

    /// Collective: deals the root's `whole` out along its first axis, in order of rank. Each rank gets as
    /// much as its `part` holds. The other ranks' `whole` is ignored.
    ///
    /// # Errors
    /// If the root has no `whole`, or the parts do not add up to it.
    #[track_caller]
    pub fn scatter<'a, 'b, T: Element>(
        &self,
        whole: Option<impl Into<Expr<'a, T>>>,
        part: impl Into<ArrayViewMut<'b, T>>,
        root: usize,
    ) -> Result<()> {
        let (part, rows) =
            self.deal("scatter", self.check_rank(root).map(|_| part.into().storage), root)?;
        let mut routes = Routes { into: vec![(part.clone(), root)], ..Routes::default() };
        // A closure would hide the user's line.
        #[expect(clippy::manual_map)]
        let whole = match whole {
            Some(whole) => Some(whole.into().into_formula()),
            None => None,
        };
        let plan = || {
            if root == self.rank {
                let whole =
                    whole.ok_or_else(|| error!(Invalid, "the root has nothing to scatter"))?;
                let (whole, shape) = (in_memory(whole?)?, joined_shape(&part, &rows));
                ensure!(
                    whole.shape() == &shape[..],
                    Shape,
                    "cannot scatter {:?} into parts that add up to {shape:?}",
                    whole.shape()
                );
                routes.out.extend(
                    (0..).zip(&rows).map(|(rank, rows)| (rows_of(&whole, rows), rank..rank + 1)),
                );
            }
            Ok(routes)
        };
        self.transact(plan())
    }

    /// Collective: cuts `values` along its first axis into pieces of the lengths in `counts`, and sends each rank its piece.
    /// Gives the pieces that have come, joined in order of rank, and their lengths.
    ///
    /// # Errors
    /// If the ranks' types or other axes differ, or the counts are not one for each rank, which add up to the first axis.
    #[track_caller]
    pub fn all_to_all<'a, T: Element>(
        &self,
        values: impl Into<Expr<'a, T>>,
        counts: &[usize],
    ) -> Result<(Array<T>, Vec<usize>)> {
        let values = values.into().into_formula().and_then(in_memory);
        let (joined, counts) = self.swap_parts(values.map(|values| (values, counts.into())))?;
        Ok((Array::new(joined), counts))
    }

    /// Collective: replaces each element with the fold of every rank's, in order of rank. All ranks get the
    /// same bits. The operator is traced as for [`reduce_with`](Expression::reduce_with).
    ///
    /// # Errors
    /// If the ranks' shapes or types differ.
    #[track_caller]
    pub fn all_reduce<'a, T: Element>(
        &self,
        array: impl Into<ArrayViewMut<'a, T>>,
        operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
    ) -> Result<()> {
        let array = array.into().storage;
        let (len, everyone) = (array.layout().len(), 0..self.size);
        // Each rank folds one share of the elements, and sends the others its results.
        let share = |rank: usize| rank * len / self.size..(rank + 1) * len / self.size;
        let prepare = || {
            let flat = ops::evaluate::copy(&array)?;
            let table =
                Storage::uninit(array.queue(), array.ty(), &[self.size, share(self.rank).len()])?;
            Ok(((flat.reshaped(&[len])?, table), (Elements(array.ty()), array.shape()), []))
        };
        let (flat, table) = self.agree("all_reduce", prepare())?.0;
        let dealt = self.transact(Ok(Routes {
            out: everyone
                .clone()
                .map(|rank| (rows_of(&flat, &share(rank)), rank..rank + 1))
                .collect(),
            into: everyone.clone().map(|rank| (rows_of(&table, &(rank..rank + 1)), rank)).collect(),
        }));
        // That can fail on one rank alone, which must still tell the others.
        let fold = |()| Array::<T>::new(table).reduce_axis_with(0, T::zeroed(), operator);
        self.transact(dealt.and_then(fold).map(|folded| Routes {
            out: vec![(folded.storage, everyone.clone())],
            into: everyone.map(|rank| (rows_of(&flat, &share(rank)), rank)).collect(),
        }))?;
        ops::evaluate::assign(&array, Formula::load(&flat.reshaped(array.shape())?))
    }

    /// The untyped [`all_to_all`](Self::all_to_all), which fails on every rank or on none.
    pub(super) fn swap_parts(
        &self,
        own: Result<(Storage, Vec<usize>)>,
    ) -> Result<(Storage, Vec<usize>)> {
        let describe = |(values, counts): (Storage, Vec<usize>)| {
            let (shape, ranks) = (values.shape(), self.size);
            check_axis(0, shape)?;
            let sent = one_after_another(counts.iter().copied());
            ensure!(
                sent.len() == ranks && sent[ranks - 1].end == shape[0],
                Shape,
                "the counts {counts:?} do not cut the shape {shape:?} into a piece for each of {ranks} ranks"
            );
            let terms = (Elements(values.ty()), shape[1..].to_vec());
            Ok(((values, sent), terms, []))
        };
        let (values, sent) = self.agree("all_to_all", own.and_then(describe))?.0;
        let counts = self.swap_words(&Vec::from_iter(sent.iter().map(|rows| rows.len() as u64)))?;
        let counts = Vec::from_iter(counts.into_iter().map(|count| count as usize));
        let received = one_after_another(counts.iter().copied());
        let joined =
            Storage::uninit(values.queue(), values.ty(), &joined_shape(&values, &received));
        let moved = self.transact(joined.clone().map(|joined| {
            Routes {
                out: (0..)
                    .zip(&sent)
                    .map(|(rank, rows)| (rows_of(&values, rows), rank..rank + 1))
                    .collect(),
                into: (0..)
                    .zip(&received)
                    .map(|(rank, rows)| (rows_of(&joined, rows), rank))
                    .collect(),
            }
        }));
        Ok((self.together("all_to_all", moved.and(joined))?, counts))
    }

    /// This rank's part, and the rows of the whole that each rank's is.
    fn deal(
        &self,
        call: &str,
        part: Result<Storage>,
        details: impl Hash + Debug,
    ) -> Result<(Storage, Vec<Range<usize>>)> {
        let describe = |part: Storage| {
            check_axis(0, part.shape())?;
            let (terms, len) =
                ((Elements(part.ty()), part.shape()[1..].to_vec(), details), part.shape()[0]);
            Ok((part, terms, [len as u64]))
        };
        let (part, lens) = self.agree(call, part.and_then(describe))?;
        Ok((part, one_after_another(lens.iter().map(|&[len]| len as usize))))
    }

    fn join(
        &self,
        (call, details): (&str, impl Hash + Debug),
        part: Result<Storage>,
        roots: Range<usize>,
    ) -> Result<(Option<Storage>, Vec<Range<usize>>)> {
        let (part, rows) = self.deal(call, part, details)?;
        let allocate = || Storage::uninit(part.queue(), part.ty(), &joined_shape(&part, &rows));
        let whole = roots.contains(&self.rank).then(allocate).transpose();
        let places = |whole: Storage| {
            (0..).zip(&rows).map(|(rank, rows)| (rows_of(&whole, rows), rank)).collect()
        };
        self.transact(whole.clone().map(|whole| Routes {
            into: whole.map(places).unwrap_or_default(),
            out: vec![(part, roots)],
        }))?;
        Ok((whole?, rows))
    }

    /// The parts joined, and the rows of it that are this rank's.
    pub(super) fn join_everywhere(
        &self,
        call: (&str, impl Hash + Debug),
        part: Result<Storage>,
    ) -> Result<(Storage, Range<usize>)> {
        let (whole, rows) = self.join(call, part, 0..self.size)?;
        Ok((whole.expect("every rank is a root"), rows[self.rank].clone()))
    }

    /// Sends and receives everything at once. Both ends of a route know if it has no elements.
    fn transact(&self, routes: Result<Routes>) -> Result<()> {
        let has_elements = |array: &Storage| array.layout().len() > 0;
        let prepare = |Routes { mut out, mut into }| {
            out.retain(|route| has_elements(&route.0));
            into.retain(|route| has_elements(&route.0));
            let outgoing = out.into_iter().map(|(array, ranks)| Ok((self.pack(&array)?, ranks)));
            let incoming =
                into.into_iter().map(|(array, rank)| Ok((self.empty_parcel(&array)?, array, rank)));
            Ok((
                (outgoing.collect::<Result<Vec<_>>>()?, incoming.collect::<Result<Vec<_>>>()?),
                (),
                [],
            ))
        };
        let (mut outgoing, mut incoming) = self.agree("a collective", routes.and_then(prepare))?.0;

        let mut requests = Vec::new();
        // SAFETY: the requests are dropped before the parcels, whose sizes the ranks have agreed.
        unsafe {
            for (parcel, _, rank) in &mut incoming {
                requests.push(self.post(parcel, Way::In, *rank, Channel::COLLECTIVE)?);
            }
            for (parcel, ranks) in &mut outgoing {
                for rank in ranks {
                    requests.push(self.post(parcel, Way::Out, rank, Channel::COLLECTIVE)?);
                }
            }
        }
        requests.into_iter().try_for_each(|mut request| request.wait())?;
        incoming.into_iter().try_for_each(|(parcel, array, _)| parcel.unpack(&array))
    }
}

/// The ranges that pieces of some lengths have once they are joined.
fn one_after_another(lens: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let ranges = lens.scan(0usize, |end, len| {
        let start = std::mem::replace(end, end.saturating_add(len));
        Some(start..*end)
    });
    ranges.collect()
}

fn joined_shape(part: &Storage, rows: &[Range<usize>]) -> Dims {
    let mut shape = Dims::from_slice(part.shape());
    shape[0] = rows.last().map_or(0, |last| last.end);
    shape
}

fn rows_of(array: &Storage, rows: &Range<usize>) -> Storage {
    array.narrowed(0, rows.start, rows.len())
}
