//! Several results from one kernel.

use super::array::{Array, ArrayViewMut};
use super::expr::{Expr, IntoExpr, Traced};
use crate::ops::evaluate::Aliasing;
use crate::ops::folds::TracedFold;
use crate::term::{Closure, Formula, Storage, Term};
use crate::{Along, Axes, Element, Explanation, Number, Result, Sorting, ops};

/// A tuple of 2 to 6 element types. Its associated types are the matching tuples of arrays, expressions and placeholders.
pub trait Elements: private::Sealed {
    /// An [`Array`] of each.
    type Arrays;
    /// An [`Expr`] of each.
    type Exprs<'a>;
    /// A [`Traced`] placeholder of each.
    type Placeholders<'env>;

    /// The arrays that an untyped operation makes of some expressions.
    #[doc(hidden)]
    #[track_caller]
    fn compute(values: Self::Exprs<'_>, operation: private::Untyped<'_>) -> Result<Self::Arrays>;
}

/// A tuple of [`Number`] types.
pub trait Numbers: private::Sealed {}

/// A tuple of arrays, views or expressions, with the element types `E`.
pub trait Expressions<'a, E: Elements>: private::Sealed + Sized {
    /// Converts each to an [`Expr`].
    fn into_exprs(self) -> E::Exprs<'a>;

    /// Computes them all in one kernel, which loads each input and computes each shared part once.
    /// They are broadcast to one shape.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let x = Array::from_slice(&device, &[7, 9])?;
    /// let (halves, is_large) = (&x / 2, x.gt(8)).eval()?;
    /// assert_eq!((halves.to_vec()?, is_large.to_vec()?), (vec![3, 4], vec![false, true]));
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Expression::eval`](crate::Expression::eval).
    #[track_caller]
    fn eval(self) -> Result<E::Arrays>;

    /// Like [`Expr::explain`], for the schedule that [`eval`](Self::eval) would run.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let x = Array::<f32>::zeros(&device, [100, 500])?;
    /// assert_eq!((x.over(1).min(), x.over(1).max()).explain()?.launches(), 1);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[track_caller]
    fn explain(self) -> Result<Explanation>;

    /// Like [`Expr::precompile`], for the kernels that [`eval`](Self::eval) would launch.
    #[track_caller]
    fn precompile(self) -> Result<()>;

    /// The [`sum`](crate::Expression::sum) of each, in one pass. They are broadcast to one shape.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let x = Array::from_slice(&device, &[1, 2, 3])?;
    /// let (total, squares) = (&x, &x * &x).sum()?;
    /// assert_eq!((total.item()?, squares.item()?), (6, 14));
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[track_caller]
    fn sum(self) -> Result<E::Arrays>
    where
        E: Numbers;

    /// Like [`Expression::filter`](crate::Expression::filter), but filters all of them by one mask, in one pass.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let (ids, prices) = (Array::arange(&device, 0..3)?, Array::from_slice(&device, &[9.5f32, 1.0, 7.0])?);
    /// let (ids, prices) = (&ids, &prices).filter(prices.gt(5.0))?;
    /// assert_eq!((ids.to_vec()?, prices.to_vec()?), (vec![0, 2], vec![9.5, 7.0]));
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[track_caller]
    fn filter(self, keep: impl IntoExpr<'a, bool>) -> Result<E::Arrays>;

    /// Like [`Expression::argsort`](crate::Expression::argsort), by several keys. The first matters most.
    ///
    /// # Errors
    /// As for a single key, or if a key is a complex number or a record.
    #[doc(alias = "lexsort")]
    #[track_caller]
    fn argsort(self, sorting: impl Into<Sorting>) -> Result<Array<u64>>;

    /// Like [`Expression::scan_with`](crate::Expression::scan_with), where the state is a tuple with one value from each of them.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// // h[t] = decay[t] * h[t - 1] + input[t]
    /// let decay = Array::from_slice(&device, &[2, 3, 5])?;
    /// let input = Array::from_slice(&device, &[1, 4, 6])?;
    /// let (_, h) = (&decay, &input).scan_with(0, |(a1, b1), (a2, b2)| (a1 * a2, b1 * a2 + b2))?;
    /// assert_eq!(h.to_vec()?, [1, 7, 41]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[track_caller]
    fn scan_with(
        self,
        along: impl Into<Along>,
        operator: impl for<'t> FnOnce(
            &'t E::Placeholders<'static>,
            &'t E::Placeholders<'static>,
        ) -> E::Exprs<'t>,
    ) -> Result<E::Arrays>;

    /// Like [`Expression::reduce_with`](crate::Expression::reduce_with), where the state is a tuple with one value from
    /// each of them.
    #[track_caller]
    fn reduce_with(
        self,
        neutral: E,
        operator: impl for<'t> FnOnce(
            &'t E::Placeholders<'static>,
            &'t E::Placeholders<'static>,
        ) -> E::Exprs<'t>,
    ) -> Result<E::Arrays> {
        self.reduce_axis_with(.., neutral, operator)
    }

    /// [`reduce_with`](Self::reduce_with) along some [axes](Axes).
    #[track_caller]
    fn reduce_axis_with(
        self,
        axes: impl Into<Axes>,
        neutral: E,
        operator: impl for<'t> FnOnce(
            &'t E::Placeholders<'static>,
            &'t E::Placeholders<'static>,
        ) -> E::Exprs<'t>,
    ) -> Result<E::Arrays>;
}

/// A tuple of mutable arrays or views of one shape, with the element types `E`.
pub trait Destinations<E: Elements>: private::Sealed {
    /// Like [`Array::assign`], for all of them in one kernel.
    #[track_caller]
    fn assign<'e>(self, values: impl Expressions<'e, E>) -> Result<()>;

    /// Like [`Array::update`], for all of them in one kernel. Each new value may use the old values of all of them.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let (mut a, mut b) = (Array::full(&device, [1], 3)?, Array::full(&device, [1], 5)?);
    /// (&mut a, &mut b).update(|(a, b)| (b.into(), a + b))?;
    /// assert_eq!((a.item()?, b.item()?), (5, 8));
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[track_caller]
    fn update<'env>(
        self,
        f: impl for<'t> FnOnce(&'t E::Placeholders<'env>) -> E::Exprs<'t>,
    ) -> Result<()>;

    /// Like [`update`](Self::update), for a closure that uses `?`.
    #[track_caller]
    fn try_update<'env>(
        self,
        f: impl for<'t> FnOnce(&'t E::Placeholders<'env>) -> Result<E::Exprs<'t>>,
    ) -> Result<()>;
}

pub(super) mod private {
    use super::{Formula, Result, Storage};

    pub trait Sealed {}

    /// An operation that gives an array of each formula's type.
    #[allow(missing_debug_implementations, reason = "users cannot name it")]
    pub struct Untyped<'a>(pub(in crate::api) &'a dyn Fn(Vec<Formula>) -> Result<Vec<Storage>>);
}

/// The type of a closure that combines two states.
macro_rules! operator {
    ($E:ty) => {
        impl for<'t> FnOnce(
            &'t <$E as Elements>::Placeholders<'static>,
            &'t <$E as Elements>::Placeholders<'static>,
        ) -> <$E as Elements>::Exprs<'t>
    };
}

/// Runs such a closure on placeholders.
macro_rules! trace {
    ($values:ident, $operator:ident, $($T:ident $at:tt)*) => {
        TracedFold::new(vec![$($values.$at.into().into_formula()?),*], |closure, sides| {
            let [a, b] = sides.map(|side| ($(closure.placeholder::<$T>(side[$at].clone()),)*));
            let combined = $operator(&a, &b);
            Ok(vec![$(closure.accept(combined.$at)?),*])
        })?
    };
}

macro_rules! tuple {
    ($($T:ident $X:ident $at:tt),*) => {
        impl<$($T),*> private::Sealed for ($($T,)*) {}

        impl<$($T: Element),*> Elements for ($($T,)*) {
            type Arrays = ($(Array<$T>,)*);
            type Exprs<'a> = ($(Expr<'a, $T>,)*);
            type Placeholders<'env> = ($(Traced<'env, $T>,)*);

            fn compute(values: Self::Exprs<'_>, operation: private::Untyped<'_>) -> Result<Self::Arrays> {
                let results = operation.0(vec![$(values.$at.into_formula()?),*])?;
                Ok(($(Array::new(results[$at].clone()),)*))
            }
        }

        impl<$($T: Number),*> Numbers for ($($T,)*) {}

        impl<'a, $($T: Element, $X: IntoExpr<'a, $T>),*> Expressions<'a, ($($T,)*)> for ($($X,)*) {
            fn into_exprs(self) -> ($(Expr<'a, $T>,)*) {
                ($(self.$at.into(),)*)
            }

            fn eval(self) -> Result<($(Array<$T>,)*)> {
                let results = ops::evaluate::eval_all(&[$(self.$at.into().into_formula()?),*])?;
                Ok(($(Array::new(results[$at].clone()),)*))
            }

            fn explain(self) -> Result<Explanation> {
                ops::evaluate::explain(&[$(self.$at.into().into_formula()?),*])
            }

            fn precompile(self) -> Result<()> {
                ops::evaluate::precompile(&[$(self.$at.into().into_formula()?),*])
            }

            fn sum(self) -> Result<($(Array<$T>,)*)> {
                let results = ops::reductions::sums(&[$(self.$at.into().into_formula()?),*])?;
                Ok(($(Array::new(results[$at].clone()),)*))
            }

            fn filter(self, keep: impl IntoExpr<'a, bool>) -> Result<($(Array<$T>,)*)> {
                let values = [$(self.$at.into().into_formula()?),*];
                let results = ops::select::filter_all(&values, keep.into().into_formula()?)?;
                Ok(($(Array::new(results[$at].clone()),)*))
            }

            fn argsort(self, sorting: impl Into<Sorting>) -> Result<Array<u64>> {
                ops::sorting::argsort(&[$(self.$at.into().into_formula()?),*], sorting.into()).map(Array::new)
            }

            fn scan_with(self, along: impl Into<Along>, operator: operator!(($($T,)*))) -> Result<($(Array<$T>,)*)> {
                let results = trace!(self, operator, $($T $at)*).scan(along.into())?;
                Ok(($(Array::new(results[$at].clone()),)*))
            }

            fn reduce_axis_with(self, axes: impl Into<Axes>, neutral: ($($T,)*), operator: operator!(($($T,)*))) -> Result<($(Array<$T>,)*)> {
                let results = trace!(self, operator, $($T $at)*).reduce(&axes.into(), &[$(Term::scalar(neutral.$at)),*])?;
                Ok(($(Array::new(results[$at].clone()),)*))
            }
        }

        impl<'d, $($T: Element, $X: Into<ArrayViewMut<'d, $T>>),*> Destinations<($($T,)*)> for ($($X,)*) {
            fn assign<'e>(self, values: impl Expressions<'e, ($($T,)*)>) -> Result<()> {
                let values = values.into_exprs();
                ops::evaluate::assign_all(&[$(&self.$at.into().storage),*], &[$(values.$at.into_formula()?),*], Aliasing::Excluded)
            }

            fn update<'env>(
                self,
                f: impl for<'t> FnOnce(&'t <($($T,)*) as Elements>::Placeholders<'env>) -> <($($T,)*) as Elements>::Exprs<'t>,
            ) -> Result<()> {
                Destinations::<($($T,)*)>::try_update(self, |old| Ok(f(old)))
            }

            fn try_update<'env>(
                self,
                f: impl for<'t> FnOnce(&'t <($($T,)*) as Elements>::Placeholders<'env>) -> Result<<($($T,)*) as Elements>::Exprs<'t>>,
            ) -> Result<()> {
                let closure = Closure::new();
                let to = [$(self.$at.into().storage),*];
                let old = ($(closure.placeholder::<$T>(Formula::load(&to[$at])),)*);
                let new = f(&old)?;
                let aliasing = if $(new.$at.reindexes_placeholder())||* { Aliasing::Unknown } else { Aliasing::Excluded };
                ops::evaluate::assign_all(&to.each_ref(), &[$(closure.accept(new.$at)?),*], aliasing)
            }
        }
    };
}

tuple!(A XA 0, B XB 1);
tuple!(A XA 0, B XB 1, C XC 2);
tuple!(A XA 0, B XB 1, C XC 2, D XD 3);
tuple!(A XA 0, B XB 1, C XC 2, D XD 3, E XE 4);
tuple!(A XA 0, B XB 1, C XC 2, D XD 3, E XE 4, F XF 5);
