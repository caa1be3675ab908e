//! Scans and reductions that start afresh in each segment of a vector.

use super::array::Array;
use super::expr::{Expr, Traced, trace_operator};
use crate::engine::Aggregate;
use crate::ops::scans::Cumulative;
use crate::ops::segments::{SegmentOperator, Segmentation};
use crate::ops::types::same_class;
use crate::term::{Formula, Term};
use crate::{Element, Inexact, Number, Ordered, Result};
use std::fmt;
use std::marker::PhantomData;

/// A vector in segments, from [`segmented`](crate::Expression::segmented) and its kin.
///
/// Scans give an element for each element, and reductions one for each segment. Unless the segments
/// came from offsets, reductions **wait** for the number of segments. Either way they need room for as
/// many elements as the vector has. They err as scans do, and their time depends little on
/// the segments' lengths.
#[derive(Clone)]
#[must_use]
pub struct Segmented<'a, T: Element> {
    segments: Result<Segmentation>,
    marker: PhantomData<&'a T>,
}

macro_rules! built_in {
    ($($scan:ident $reduction:ident $what:literal: $class:ident = $kind:ident;)*) => {$(
        #[doc = concat!("The running ", $what, " within each segment.")]
        #[track_caller]
        pub fn $scan(&self) -> Result<Array<T>> where T: $class {
            same_class!($class, Cumulative::$kind.operation());
            self.segments()?.scan(&SegmentOperator::cumulative(Cumulative::$kind, T::TYPE)?).map(Array::new)
        }

        #[doc = concat!("The ", $what, " of each segment, or the neutral value for an empty one.")]
        #[track_caller]
        pub fn $reduction(&self) -> Result<Array<T>> where T: $class {
            self.aggregate(Aggregate::$kind)
        }
    )*};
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

    built_in! {
        cumsum sum "sum": Number = Sum;
        cumprod prod "product": Number = Product;
        cummin min "minimum": Ordered = Min;
        cummax max "maximum": Ordered = Max;
    }

    /// The number of elements in each segment.
    #[track_caller]
    pub fn counts(&self) -> Result<Array<u64>> {
        self.segments()?.counts().map(Array::new)
    }

    /// The mean of each segment, or NaN for an empty one.
    #[track_caller]
    pub fn mean(&self) -> Result<Array<T>>
    where
        T: Inexact,
    {
        self.aggregate(Aggregate::Mean)
    }

    /// Like [`Expression::var`](crate::Expression::var), for each segment.
    #[track_caller]
    pub fn var(&self, ddof: usize) -> Result<Array<T::Real>>
    where
        T: Inexact,
    {
        self.aggregate(Aggregate::Variance { ddof })
    }

    /// The index in the vector of each segment's first smallest element or first NaN. An empty one's is the vector's length.
    #[track_caller]
    pub fn argmin(&self) -> Result<Array<u64>>
    where
        T: Ordered,
    {
        self.aggregate(Aggregate::ArgMin)
    }

    /// Like [`argmin`](Self::argmin), for the largest.
    #[track_caller]
    pub fn argmax(&self) -> Result<Array<u64>>
    where
        T: Ordered,
    {
        self.aggregate(Aggregate::ArgMax)
    }

    fn aggregate<U: Element>(&self, aggregate: Aggregate) -> Result<Array<U>> {
        self.segments()?.reduce(&SegmentOperator::reduction(aggregate, T::TYPE)?).map(Array::new)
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
