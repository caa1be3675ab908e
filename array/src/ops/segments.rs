//! Scans and reductions that start afresh in each segment of a vector.

use super::Boundary;
use super::folds::TracedFold;
use super::select::{before, new_count};
use super::sorting::counter;
use super::tuples::together;
use crate::array::Storage;
use crate::engine::{self, Domain, Operator, Running};
use crate::error::ensure;
use crate::expr::{Formula, Term, Terms};
use crate::layout::Order;
use crate::{
    Array, Element, Expr, Expression, Integer, Number, Ordered, OutOfRange, Result, Traced, s,
};
use cluda_kernels::Function::{self, Add, And, Eq, Maximum, Minimum, Mul, Ne, Or};
use cluda_kernels::{AxisSet, Type};

macro_rules! methods {
    () => {
        /// A vector in segments, each of which begins where `starts` is true. The first begins at 0.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1, 2, 3, 4])?;
        /// let starts = Array::from_slice(&device, &[true, false, true, false])?;
        /// assert_eq!(x.segmented(&starts).cumsum()?.to_vec()?, [1, 3, 3, 7]);
        /// assert_eq!(x.segmented(&starts).sum()?.to_vec()?, [3, 7]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        fn segmented(self, starts: impl Into<Expr<'a, bool>>) -> $crate::Segmented<'a, T> {
            $crate::Segmented::new(self.into(), starts.into())
        }

        /// A vector in segments, each of which is a run of equal keys.
        fn segmented_by_key<K: $crate::Scalar>(self, keys: impl Into<Expr<'a, K>>) -> $crate::Segmented<'a, T> {
            let values = self.into();
            let starts = keys.into().then(|mut keys| {
                // Keys are compared after broadcasting, so that one key for all values makes one run.
                let values = values.clone().into_formula()?;
                if values.shape.len() == 1 {
                    keys.admit(&values)?;
                }
                $crate::ops::segments::key_changes(keys)
            });
            $crate::Segmented::new(values, starts)
        }

        /// A vector in segments, of which number `s` is from `offsets[s]` up to `offsets[s + 1]`.
        /// Segments may be empty.
        ///
        /// This **waits** while the offsets are checked, and keeps a byte for each element. The result
        /// can be used many times.
        ///
        /// # Errors
        /// Unless the offsets run from 0 to the vector's length and never decrease.
        fn segmented_by_offsets<I: $crate::Integer>(self, offsets: impl Into<Expr<'a, I>>) -> Result<$crate::Segmented<'a, T>> {
            $crate::Segmented::by_offsets(self.into(), offsets.into())
        }

        /// The value and the length of each run of equal elements of a vector. This **waits**.
        fn run_lengths(self) -> Result<(Array<T>, Array<u64>)>
        where
            T: $crate::Scalar,
        {
            let keys = self.into();
            Expr::from(1u64).reduce_by_key(keys, |a, b| a + b)
        }

        /// [`run_lengths`](Self::run_lengths) in the manner of [`filter_into`](Self::filter_into).
        fn run_lengths_into<'o>(self, values: impl Into<ArrayViewMut<'o, T>>, lengths: impl Into<ArrayViewMut<'o, u64>>) -> Result<Array<u64>>
        where
            T: $crate::Scalar,
        {
            Expr::from(1u64).reduce_by_key_into(self.into(), |a, b| a + b, values, lengths)
        }

        /// The key of each run of equal keys, and its elements folded by an operator, which is traced as
        /// for [`reduce_with`](Self::reduce_with). This **waits**.
        fn reduce_by_key<K: $crate::Scalar>(
            self,
            keys: impl Into<Expr<'a, K>>,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
        ) -> Result<(Array<K>, Array<T>)> {
            let (values, keys) = (self.into(), keys.into());
            let mut points = keys.clone().into_formula()?;
            points.admit(&values.clone().into_formula()?)?;
            let (queue, room) = (points.own_queue()?, [points.shape.iter().product::<usize>()]);
            // SAFETY: only the elements that are written are kept.
            let (mut runs, mut totals) = unsafe { (Array::uninit(queue, room)?, Array::uninit(queue, room)?) };
            let count = values.reduce_by_key_into(keys, operator, &mut runs, &mut totals)?.storage;
            Ok((Array::new(runs.storage.shortened(&count)?), Array::new(totals.storage.shortened(&count)?)))
        }

        /// [`reduce_by_key`](Self::reduce_by_key) in the manner of [`filter_into`](Self::filter_into).
        fn reduce_by_key_into<'o, K: $crate::Scalar>(
            self,
            keys: impl Into<Expr<'a, K>>,
            operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
            runs: impl Into<ArrayViewMut<'o, K>>,
            totals: impl Into<ArrayViewMut<'o, T>>,
        ) -> Result<Array<u64>> {
            let keys = keys.into();
            let segments = self.segmented_by_key(&keys);
            let fold = segments.traced(operator, None)?;
            segments.write_totals(&fold, &totals.into().storage, Some((keys.into_formula()?, &runs.into().storage))).map(Array::new)
        }
    };
}

pub(super) use methods;

/// True for the first element of a vector, and for each that differs from the one before.
pub(super) fn key_changes(keys: Formula) -> Result<Formula> {
    ensure!(keys.shape.len() == 1, Shape, "keys need one axis, not the shape {:?}", keys.shape);
    let is_first = Term::flat_index(&keys.shape, 0)?.compare(Eq, &Term::index(0));
    let earlier = keys.clone().shift(0, 1, Boundary::<u8>::Edge.split());
    Ok(keys.apply(Ne, Type::Bool, [earlier])?.map(|differs| differs.with(Or, &is_first)))
}

/// A vector in segments, from [`Expression::segmented`] and its kin.
///
/// Scans give an element for each element, and reductions one for each segment. Unless the segments
/// came from offsets, reductions **wait** for the number of segments. Either way they need room for as
/// many elements as the vector has. They err as scans do, and their time depends little on
/// the segments' lengths.
#[derive(Clone, Debug)]
#[must_use]
pub struct Segmented<'a, T: Element> {
    values: Expr<'a, T>,
    starts: Expr<'a, bool>,
    offsets: Option<Expr<'a, u64>>,
}

/// An operator, the type that it works in, and its result for no elements.
pub(super) struct Fold {
    operator: Operator,
    ty: Type,
    neutral: Option<Term>,
}

macro_rules! built_in {
    ($($scan:ident $reduction:ident $what:literal: $class:ident = $function:ident, $neutral:expr;)*) => {$(
        #[doc = concat!("The running ", $what, " within each segment.")]
        pub fn $scan(&self) -> Result<Array<T>> where T: $class {
            self.scan(&Fold::of($function, $neutral)).map(Array::new)
        }

        #[doc = concat!("The ", $what, " of each segment, or the neutral value for an empty one.")]
        pub fn $reduction(&self) -> Result<Array<T>> where T: $class {
            self.reduce(&Fold::of($function, $neutral))
        }
    )*};
}

impl Fold {
    fn of<T: Element>(function: Function, neutral: T) -> Self {
        let ty = T::TYPE.computed();
        Self {
            operator: Operator::of(function, &Term::zero(ty)),
            ty,
            neutral: Some(Term::scalar(neutral)),
        }
    }
}

impl<'a, T: Element> Segmented<'a, T> {
    pub(super) fn new(values: Expr<'a, T>, starts: Expr<'a, bool>) -> Self {
        Self { values, starts, offsets: None }
    }

    pub(super) fn by_offsets<I: Integer>(
        values: Expr<'a, T>,
        offsets: Expr<'a, I>,
    ) -> Result<Self> {
        let (shape, own) = (values.shape()?, offsets.shape()?);
        ensure!(
            shape.len() == 1 && own.len() == 1 && own[0] > 0,
            Shape,
            "cannot cut the shape {shape:?} at offsets of the shape {own:?}"
        );
        // A negative offset becomes a huge one.
        let (len, offsets) = (shape[0], offsets.cast::<u64>());
        let is_wrong = offsets.shift(0, 1, Boundary::Edge).gt(&offsets).any()?;
        let [first, last] =
            [offsets.slice(s![0]).eval()?.item()?, offsets.slice(s![-1]).eval()?.item()?];
        ensure!(
            (first, last) == (0, len as u64),
            Index,
            "offsets must run from 0 to {len}, not from {first} to {last}"
        );
        ensure!(!is_wrong.item()?, Index, "offsets must never decrease, nor be negative");
        let mut starts = Array::zeros(is_wrong.queue(), [len])?;
        starts.put_with(0, &offsets, true, OutOfRange::Skip)?;
        Ok(Self { values, starts: starts.into(), offsets: Some(offsets) })
    }

    built_in! {
        cumsum sum "sum": Number = Add, T::zeroed();
        cumprod prod "product": Number = Mul, T::ONE;
        cummin min "minimum": Ordered = Minimum, T::HIGHEST;
        cummax max "maximum": Ordered = Maximum, T::LOWEST;
    }

    /// Like [`Expression::scan_with`], within each segment.
    pub fn scan_with(
        &self,
        operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
    ) -> Result<Array<T>> {
        self.scan(&self.traced(operator, None)?).map(Array::new)
    }

    /// Like [`Expression::reduce_with`], for each segment.
    pub fn reduce_with(
        &self,
        neutral: T,
        operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
    ) -> Result<Array<T>> {
        self.reduce(&self.traced(operator, Some(neutral))?)
    }

    pub(super) fn traced(
        &self,
        operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
        neutral: Option<T>,
    ) -> Result<Fold> {
        let operator = TracedFold::single(self.values.clone(), operator)?.into_operator();
        Ok(Fold { operator, ty: T::TYPE, neutral: neutral.map(Term::scalar) })
    }

    /// The points, and at each its value, whether it starts a segment, and `more`.
    fn terms(&self, more: Option<Formula>) -> Result<(Formula, Terms)> {
        let all: Vec<_> =
            [self.values.clone().into_formula()?, self.starts.clone().into_formula()?]
                .into_iter()
                .chain(more)
                .collect();
        let (points, mut terms) = together(&all)?;
        ensure!(
            points.shape.len() == 1,
            Shape,
            "segments need one axis, not the shape {:?}",
            points.shape
        );
        engine::fit(points.own_queue()?, &points.shape, &mut terms, 6)?;
        Ok((points, terms))
    }

    fn scan(&self, fold: &Fold) -> Result<Storage> {
        let (points, terms) = self.terms(None)?;
        let out = Storage::uninit(points.own_queue()?.clone(), T::TYPE, &points.shape, Order::C)?;
        let domain = Domain { queue: &out.queue, shape: &points.shape, axes: AxisSet::all(1) };
        let store = |running: &Running| {
            Ok([Term::store(&out, running.total[0].clone().cast(T::TYPE))].into_iter().collect())
        };
        engine::scan(
            domain,
            &[terms[0].clone().cast(fold.ty)],
            &fold.operator,
            Some(&terms[1]),
            &store,
        )?;
        Ok(out)
    }

    fn reduce(&self, fold: &Fold) -> Result<Array<T>> {
        let (Some(offsets), Some(neutral)) = (&self.offsets, &fold.neutral) else {
            let (points, _) = self.terms(None)?;
            let out =
                Storage::uninit(points.own_queue()?.clone(), T::TYPE, &points.shape, Order::C)?;
            return out.shortened(&self.write_totals(fold, &out, None)?).map(Array::new);
        };
        // A segment's total is the scan at its last element. An empty one's index is out of range.
        let (begins, ends) = (offsets.slice(s![..-1]), offsets.slice(s![1..]));
        let lasts = (ends.eq(begins).if_else(0, &ends) - 1).into_formula()?;
        let beyond = (super::indices::Rule::Skip, Some(neutral.clone()));
        self.scan(fold)?.formula().take(0, lasts, beyond)?.eval(Order::C).map(Array::new)
    }

    /// Writes each segment's total, and its first key if there are keys, and gives their number.
    pub(super) fn write_totals(
        &self,
        fold: &Fold,
        totals: &Storage,
        keys: Option<(Formula, &Storage)>,
    ) -> Result<Storage> {
        let (keys, runs) = keys.unzip();
        let (points, mut terms) = self.terms(keys)?;
        let queue = runs
            .iter()
            .try_fold(totals.queue_with(&points)?, |queue, runs| queue.join(&runs.queue))?;
        runs.into_iter().chain([totals]).try_for_each(Storage::check_vector)?;
        engine::settle(&queue, &mut terms[1])?;
        let (len, is_last) = (points.shape[0], Term::is_last(&points.shape)?);
        let starts =
            terms[1].with(Or, &Term::flat_index(&points.shape, 0)?.compare(Eq, &Term::index(0)));
        let (state, count) = (
            [terms[0].clone().cast(fold.ty), starts.clone().cast(counter(len))],
            new_count(&queue, len)?,
        );

        // A segment's total is known where the next one starts, and the last one's at the very end.
        let output = |running: &Running| {
            let (number, ended) =
                (before(&running.total[1]), starts.with(And, &running.has_previous));
            let writes = [
                totals.write_at(&before(&number), &running.previous[0], &ended),
                totals.write_at(&number, &running.total[0], &is_last),
                count.write_at(&Term::zero(number.ty()), &running.total[1], &is_last),
            ];
            Ok(writes
                .into_iter()
                .chain(runs.map(|runs| runs.write_at(&number, &terms[2], &starts)))
                .collect())
        };
        let domain = Domain { queue: &queue, shape: &points.shape, axes: AxisSet::all(1) };
        engine::scan(
            domain,
            &state,
            &fold.operator.counting_segments(counter(len)),
            None,
            &output,
        )?;
        Ok(count.with_layout(count.layout.squeezed()))
    }
}
