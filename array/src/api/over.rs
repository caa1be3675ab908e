//! Reductions and scans that are expressions.

use super::expr::{Expr, Traced, trace_operator};
use crate::engine::Aggregate;
use crate::ops::scans::Cumulative;
use crate::ops::types::{Operation, same_class};
use crate::term::Term;
use crate::{Axes, Element, Float, Inexact, Mask, Number, Ordered, Scalar};

/// Some axes of an expression, from [`over`](crate::Expression::over). Each method gives a reduction or a scan along those
/// axes, as an expression.
///
/// A reduction keeps each reduced axis, with length 1, so that it broadcasts against its input. Drop such an axis with
/// [`squeeze_axis`](Expr::squeeze_axis). A scan has its input's shape. Reductions and scans of the same rows share a kernel.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let gains = Array::from_slice(&device, &[2, -1, -3, 4])?;
/// let wealth = gains.over(0).cumsum();
/// let worst_fall = (wealth.over(0).cummax() - &wealth).max()?;
/// assert_eq!(worst_fall.to_vec()?, [4]);
/// # Ok::<_, cluda::Error>(())
/// ```
///
/// As with any expression, an error is returned by the call that evaluates it.
#[derive(Clone, Debug)]
#[must_use = "it computes nothing until a reduction of it is evaluated"]
pub struct Over<'a, T: Element> {
    values: Expr<'a, T>,
    axes: Axes,
}

/// Each row is a method, the class of types that has it, and its result's type.
macro_rules! reductions {
    ($($name:ident($($arg:ident: $ty:ty)?): $class:ident -> $out:ty = $kind:ident $({ $field:ident })?;)*) => {$(
        #[doc = concat!("Like [`Expression::", stringify!($name), "`](crate::Expression::", stringify!($name), ").")]
        #[track_caller]
        pub fn $name(&self $(, $arg: $ty)?) -> Expr<'a, $out>
        where
            T: $class,
        {
            same_class!($class, Operation::$kind);
            self.values.clone().step(stringify!($name), |values| Aggregate::$kind $({ $field })?.over(values, &self.axes))
        }
    )*};
}

/// Each row is a method, the class of types that has it, and its kind.
macro_rules! scans {
    ($($name:ident: $class:ident = $kind:ident;)*) => {$(
        #[doc = concat!("Like [`Expression::", stringify!($name), "`](crate::Expression::", stringify!($name), ").")]
        /// Along several axes it goes in row-major order.
        #[track_caller]
        pub fn $name(&self) -> Expr<'a, T>
        where
            T: $class,
        {
            same_class!($class, Cumulative::$kind.operation());
            self.values.clone().step(stringify!($name), |values| Cumulative::$kind.over(values, &self.axes))
        }
    )*};
}

impl<'a, T: Element> Over<'a, T> {
    pub(super) fn new(values: Expr<'a, T>, axes: Axes) -> Self {
        Self { values, axes }
    }

    reductions! {
        sum(): Number -> T = Sum;
        prod(): Number -> T = Product;
        min(): Ordered -> T = Min;
        max(): Ordered -> T = Max;
        argmin(): Ordered -> u64 = ArgMin;
        argmax(): Ordered -> u64 = ArgMax;
        any(): Mask -> bool = Any;
        all(): Mask -> bool = All;
        count_nonzero(): Scalar -> u64 = Count;
        mean(): Inexact -> T = Mean;
        var(ddof: usize): Inexact -> <T as Number>::Real = Variance { ddof };
        std(ddof: usize): Inexact -> <T as Number>::Real = Deviation { ddof };
        norm(): Inexact -> <T as Number>::Real = Norm;
        nansum(): Inexact -> T = NanSum;
        nanmean(): Inexact -> T = NanMean;
        nanmin(): Float -> T = NanMin;
        nanmax(): Float -> T = NanMax;
        nanargmin(): Float -> u64 = NanArgMin;
        nanargmax(): Float -> u64 = NanArgMax;
        nanvar(ddof: usize): Inexact -> <T as Number>::Real = NanVariance { ddof };
        nanstd(ddof: usize): Inexact -> <T as Number>::Real = NanDeviation { ddof };
    }

    scans! {
        cumsum: Number = Sum;
        cumprod: Number = Product;
        cummin: Ordered = Min;
        cummax: Ordered = Max;
    }

    /// Like [`Expression::reduce_with`](crate::Expression::reduce_with).
    #[track_caller]
    pub fn reduce_with(
        &self,
        neutral: T,
        operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
    ) -> Expr<'a, T> {
        let fold =
            |values| trace_operator(values, operator)?.over(&self.axes, Term::scalar(neutral));
        self.values.clone().step("reduce_with", fold)
    }
}
