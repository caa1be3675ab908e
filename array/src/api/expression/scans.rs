//! The scans of [`Expression`](super::Expression), and their forms that work in place.

use crate::api::array::for_writers;
use crate::ops::scans::Cumulative;

use crate::{Along, Expr, Number, Ordered, Result};

/// Each row is a scan's three methods, the class of types that has it, and its kind.
macro_rules! with_rows {
    ($define:path) => {
        $define! {
            /// Running sums [along](crate::Along) an axis.
            ///
            /// Integers wrap. Floats have no more rounding error than a sum from left to right, and give the same bits
            /// on every run.
            cumsum cumsum_into cumsum_in_place: Number = Sum;
            /// Running products [along](crate::Along) an axis.
            cumprod cumprod_into cumprod_in_place: Number = Product;
            /// Running minima [along](crate::Along) an axis. From a NaN on, they are NaN.
            cummin cummin_into cummin_in_place: Ordered = Min;
            /// Running maxima [along](crate::Along) an axis. From a NaN on, they are NaN.
            cummax cummax_into cummax_in_place: Ordered = Max;
        }
    };
}

macro_rules! define_methods {
    ($($(#[$doc:meta])* $new:ident $into:ident $_in_place:ident: $class:ident = $kind:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $new(self, along: impl Into<Along>) -> Result<Array<T>>
        where
            T: $class,
        {
            same_class!($class, Cumulative::$kind.operation());
            Cumulative::$kind.eval(self.into().into_formula()?, along.into()).map(Array::new)
        }

        #[doc = concat!("[`", stringify!($new), "`](Self::", stringify!($new), ") into an existing array of the same shape.")]
        #[track_caller]
        fn $into<'o>(self, along: impl Into<Along>, out: impl Into<ArrayViewMut<'o, T>>) -> Result<()>
        where
            T: $class,
        {
            Cumulative::$kind.write(self.into().into_formula()?, along.into(), &out.into().storage)
        }
    )*};
}

macro_rules! define_in_place {
    ($($(#[$doc:meta])* $new:ident $_into:ident $in_place:ident: $class:ident = $kind:ident;)*) => {$(
        #[doc = concat!("Replaces the elements with their [`", stringify!($new), "`](crate::Expression::", stringify!($new), ").")]
        ///
        /// # Errors
        /// If there is no such axis.
        #[track_caller]
        pub fn $in_place(&mut self, along: impl Into<Along>) -> Result<()>
        where
            T: $class,
        {
            Cumulative::$kind.write(Expr::from(&*self).into_formula()?, along.into(), &self.storage)
        }
    )*};
}

macro_rules! methods {
    () => {
        scans::with_rows!(scans::define_methods);
    };
}

macro_rules! in_place {
    () => {
        with_rows!(define_in_place);
    };
}

pub(super) use {define_methods, methods, with_rows};

for_writers!(in_place);
