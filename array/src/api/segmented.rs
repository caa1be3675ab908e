//! Scans and reductions that start afresh in each segment of a vector, or of a matrix's rows.

use super::array::Array;
use super::expr::{Expr, Traced, trace_operator};
use super::tuples::{Elements, Expressions, private::Untyped};
use crate::engine::Aggregate;
use crate::ops::scans::Cumulative;
use crate::ops::segments::{SegmentOperator, SegmentResults, Segmentation};
use crate::ops::types::{Operation, same_class};
use crate::term::{Closure, Formula, Term};
use crate::{Element, Float, Inexact, Number, Ordered, Result};
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

/// A vector or the rows of a matrix in segments, from [`segmented`](crate::Expression::segmented),
/// [`segmented_by_key`](crate::Expression::segmented_by_key) or
/// [`segmented_by_offsets`](crate::Expression::segmented_by_offsets).
///
/// Segments lie along the first axis. With more axes, each column is scanned or reduced separately. A scan gives a result for
/// each element, and a reduction gives an element or a row for each segment. Their rounding errors are those of
/// [`cumsum`](crate::Expression::cumsum), and their time depends little on the segments' lengths.
///
/// Unless the segments came from offsets, reductions **wait** for the number of segments. A matrix's segments are found once,
/// so only its first reduction waits. A vector's reduction needs memory for as many elements as the vector has.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let table = Array::from_slice(&device, &[1.0, 10.0, 3.0, f32::NAN, 5.0, 50.0])?.into_shape([3, 2])?;
/// let keys = Array::from_slice(&device, &[7, 7, 9])?;
/// let groups = table.segmented_by_key(&keys);
/// assert_eq!(groups.nanmean()?.to_vec()?, [2.0, 10.0, 5.0, 50.0]);
/// assert_eq!(groups.counts()?.to_vec()?, [2, 1]);
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// Each method returns any error in the values, or in the flags, keys or offsets. The number of rows plus the number of segments
/// must be under 2^32 for a matrix's reductions, for all medians, and for [`aggregate`](Self::aggregate) of segments from
/// offsets.
#[derive(Clone)]
#[must_use]
pub struct Segmented<'a, T: Element> {
    segments: Result<Segmentation>,
    marker: PhantomData<&'a T>,
}

/// The placeholder for one segment of one column, in [`Segmented::aggregate`]. Its aggregates are expressions, which can be
/// used elementwise in that closure's result, and are an error anywhere else.
pub struct Segment<T> {
    closure: Closure,
    results: RefCell<SegmentResults>,
    marker: PhantomData<T>,
}

/// Each row is a scan, and the class of types that has it.
macro_rules! scans {
    ($($name:ident $what:literal: $class:ident = $kind:ident;)*) => {$(
        #[doc = concat!("The running ", $what, " within each segment.")]
        #[track_caller]
        pub fn $name(&self) -> Result<Array<T>> where T: $class {
            same_class!($class, Cumulative::$kind.operation());
            self.segments()?.scan(&SegmentOperator::cumulative(Cumulative::$kind, T::TYPE)?).map(Array::new)
        }
    )*};
}

/// Each row is a method of both types, the class of types that has it, and its result's type.
macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $ty:ty)?): $class:ident -> $out:ty = $kind:ident $({ $field:ident })?;)*) => {
        impl<T: Element> Segmented<'_, T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self $(, $arg: $ty)?) -> Result<Array<$out>> where T: $class {
                same_class!($class, Operation::$kind);
                let fold = SegmentOperator::reduction(Aggregate::$kind $({ $field })?, T::TYPE)?;
                self.segments()?.reduce(&fold).map(Array::new)
            }
        )*}

        impl<T: Element> Segment<T> {$(
            #[doc = concat!("Like [`Segmented::", stringify!($name), "`].")]
            pub fn $name(&self $(, $arg: $ty)?) -> Expr<'static, $out> where T: $class {
                self.placeholder(Aggregate::$kind $({ $field })?)
            }
        )*}
    };
}

reductions! {
    /// The sum of each segment, or 0 for an empty one.
    sum(): Number -> T = Sum;
    /// The product of each segment, or 1 for an empty one.
    prod(): Number -> T = Product;
    /// The minimum of each segment, or the highest value for an empty one.
    min(): Ordered -> T = Min;
    /// The maximum of each segment, or the lowest value for an empty one.
    max(): Ordered -> T = Max;
    /// The index along the first axis of each segment's first smallest element or first NaN. An empty segment gives
    /// that axis's length.
    argmin(): Ordered -> u64 = ArgMin;
    /// Like [`argmin`](Self::argmin), for the largest.
    argmax(): Ordered -> u64 = ArgMax;
    /// The mean of each segment, or NaN for an empty one.
    mean(): Inexact -> T = Mean;
    /// Like [`Expression::var`](crate::Expression::var), for each segment.
    var(ddof: usize): Inexact -> <T as Number>::Real = Variance { ddof };
    /// The square root of [`var`](Self::var).
    std(ddof: usize): Inexact -> <T as Number>::Real = Deviation { ddof };
    /// The sum of each segment's elements that are not NaN, or 0 if it has none.
    nansum(): Inexact -> T = NanSum;
    /// The mean of each segment's elements that are not NaN, or NaN if it has none.
    nanmean(): Inexact -> T = NanMean;
    /// The smallest of each segment's elements that are not NaN, or NaN if it has none.
    nanmin(): Float -> T = NanMin;
    /// The largest of each segment's elements that are not NaN, or NaN if it has none.
    nanmax(): Float -> T = NanMax;
    /// Like [`argmin`](Self::argmin), of the elements that are not NaN. A segment that has none gives the first axis's length,
    /// which is out of range.
    nanargmin(): Float -> u64 = NanArgMin;
    /// Like [`nanargmin`](Self::nanargmin), for the largest.
    nanargmax(): Float -> u64 = NanArgMax;
    /// Like [`Expression::nanvar`](crate::Expression::nanvar), for each segment.
    nanvar(ddof: usize): Inexact -> <T as Number>::Real = NanVariance { ddof };
    /// The square root of [`nanvar`](Self::nanvar).
    nanstd(ddof: usize): Inexact -> <T as Number>::Real = NanDeviation { ddof };
}

impl<'a, T: Element> Segmented<'a, T> {
    /// The values, cut where `marks` say. Any error is kept for the first use.
    #[track_caller]
    pub(super) fn new<M: Element>(
        values: Expr<'a, T>,
        marks: Expr<'a, M>,
        cut: fn(Formula, Formula) -> Result<Segmentation>,
    ) -> Self {
        let (values, marks) = (values.into_formula(), marks.into_formula());
        let segments = values.and_then(|values| cut(values, marks?));
        Self { segments, marker: PhantomData }
    }

    /// Itself, or the error that it has kept.
    pub(super) fn checked(self) -> Result<Self> {
        self.segments()?;
        Ok(self)
    }

    fn segments(&self) -> Result<&Segmentation> {
        self.segments.as_ref().map_err(Clone::clone)
    }

    scans! {
        cumsum "sum": Number = Sum;
        cumprod "product": Number = Product;
        cummin "minimum": Ordered = Min;
        cummax "maximum": Ordered = Max;
    }

    /// The number of elements or rows in each segment, as a vector.
    #[track_caller]
    pub fn counts(&self) -> Result<Array<u64>> {
        self.segments()?.counts().map(Array::new)
    }

    /// The median of each segment, or NaN for one that has NaN or is empty.
    ///
    /// This always **waits**, and takes memory for several copies of the values. It is quickest if no segment is over four
    /// times the mean length.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let x = Array::from_slice(&device, &[9.0, 1.0, 2.0, 4.0, f32::NAN, 5.0])?;
    /// let segments = x.segmented_by_offsets(Array::from_slice(&device, &[0, 3, 6])?)?;
    /// assert_eq!(segments.median()?.to_vec()?[0], 2.0);
    /// assert_eq!(segments.nanmedian()?.to_vec()?, [2.0, 4.5]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[track_caller]
    pub fn median(&self) -> Result<Array<T>>
    where
        T: Float,
    {
        self.segments()?.median().map(Array::new)
    }

    /// The [`median`](Self::median) of each segment's elements that are not NaN, or NaN if it has none.
    #[track_caller]
    pub fn nanmedian(&self) -> Result<Array<T>>
    where
        T: Float,
    {
        self.segments()?.nanmedian().map(Array::new)
    }

    /// Several results of each segment, from one pass over the values. The closure runs once, on the host, with a placeholder
    /// for a [`Segment`]. It gives a tuple of that segment's aggregates, or of expressions of them.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let prices = Array::from_slice(&device, &[1.0f32, 5.0, 4.0])?;
    /// let shops = Array::from_slice(&device, &[7, 7, 9])?;
    /// let groups = prices.segmented_by_key(&shops);
    /// let (means, ranges, counts) = groups.aggregate(|g| (g.mean(), g.max() - g.min(), g.count()))?;
    /// assert_eq!((means.to_vec()?, ranges.to_vec()?), (vec![3.0, 4.0], vec![4.0, 0.0]));
    /// assert_eq!(counts.to_vec()?, [2, 1]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for the other reductions, or if a result uses an array, uses an aggregate other than elementwise, or there are over
    /// 32 different aggregates.
    #[doc(alias = "agg")]
    #[track_caller]
    pub fn aggregate<'e, E: Elements, X: Expressions<'e, E>>(
        &self,
        results: impl FnOnce(&Segment<T>) -> X,
    ) -> Result<E::Arrays> {
        let segments = self.segments()?;
        let segment =
            Segment { closure: Closure::new(), results: RefCell::default(), marker: PhantomData };
        let reduce = |results: Vec<Formula>| {
            let results = results.into_iter().map(|result| segment.closure.release(result));
            segments.reduce_all(&segment.results.take().giving(results.collect::<Result<_>>()?)?)
        };
        E::compute(results(&segment).into_exprs(), Untyped(&reduce))
    }

    /// Like [`Expression::scan_with`](crate::Expression::scan_with), within each segment.
    #[track_caller]
    pub fn scan_with(
        &self,
        operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
    ) -> Result<Array<T>> {
        let segments = self.segments()?;
        let fold = trace_operator(segments.values().clone(), operator)?;
        segments.scan(&SegmentOperator::traced(fold, None)?).map(Array::new)
    }

    /// Like [`Expression::reduce_with`](crate::Expression::reduce_with), for each segment.
    #[track_caller]
    pub fn reduce_with(
        &self,
        neutral: T,
        operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
    ) -> Result<Array<T>> {
        let segments = self.segments()?;
        let fold = trace_operator(segments.values().clone(), operator)?;
        segments
            .reduce(&SegmentOperator::traced(fold, Some(Term::scalar(neutral)))?)
            .map(Array::new)
    }
}

impl<T: Element> fmt::Debug for Segmented<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.segments().map(|segments| &segments.values().shape);
        f.debug_struct(&format!("Segmented<{}>", T::TYPE.name())).field("shape", &shape).finish()
    }
}

impl<T: Element> Segment<T> {
    /// The number of its elements, NaN or not.
    pub fn count(&self) -> Expr<'static, u64> {
        self.expression(Ok(self.results.borrow_mut().count()))
    }

    fn placeholder<U: Element>(&self, aggregate: Aggregate) -> Expr<'static, U> {
        self.expression(self.results.borrow_mut().placeholder(aggregate, T::TYPE))
    }

    fn expression<U: Element>(&self, placeholder: Result<Term>) -> Expr<'static, U> {
        Expr::new(
            placeholder
                .map(|term| Formula { closure: Some(self.closure), ..Formula::constant(term) }),
        )
    }
}

impl<T: Element> fmt::Debug for Segment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Segment<{}>", T::TYPE.name())
    }
}
