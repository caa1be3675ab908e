//! The scans of [`Expression`](super::Expression), and their forms that work in place.

use crate::api::array::for_writers;
use crate::ops::scans::Cumulative;
use crate::term::{Formula, Term};
use crate::{Along, Number, Ordered, Result};
use cluda_kernels::ir::Function;

/// Each row is a scan's three methods, the class of types that has it, its operator and that
/// operator's neutral element.
macro_rules! with_rows {
    ($define:path) => {
        $define! {
            /// Running sums [along](crate::Along) an axis.
            ///
            /// Integers wrap. Floats err no more than a sum from left to right, and give the same bits
            /// on every run.
            cumsum cumsum_into cumsum_in_place: Number = Add, T::zeroed();
            /// Running products [along](crate::Along) an axis.
            cumprod cumprod_into cumprod_in_place: Number = Mul, T::ONE;
            /// Running minima [along](crate::Along) an axis. From a NaN on, they are NaN.
            cummin cummin_into cummin_in_place: Ordered = Minimum, T::HIGHEST;
            /// Running maxima [along](crate::Along) an axis. From a NaN on, they are NaN.
            cummax cummax_into cummax_in_place: Ordered = Maximum, T::LOWEST;
        }
    };
}

macro_rules! define_methods {
    ($($(#[$doc:meta])* $new:ident $into:ident $_in_place:ident: $class:ident = $function:ident, $neutral:expr;)*) => {$(
        $(#[$doc])*
        fn $new(self, along: impl Into<Along>) -> Result<Array<T>>
        where
            T: $class,
        {
            let scan = Cumulative::new(Function::$function, Term::scalar($neutral), along.into());
            scan.eval(self.into().into_formula()?).map(Array::new)
        }

        #[doc = concat!("[`", stringify!($new), "`](Self::", stringify!($new), ") into an existing array of the same shape.")]
        fn $into<'o>(self, along: impl Into<Along>, out: impl Into<ArrayViewMut<'o, T>>) -> Result<()>
        where
            T: $class,
        {
            let scan = Cumulative::new(Function::$function, Term::scalar($neutral), along.into());
            scan.write(self.into().into_formula()?, &out.into().storage)
        }
    )*};
}

macro_rules! define_in_place {
    ($($(#[$doc:meta])* $new:ident $_into:ident $in_place:ident: $class:ident = $function:ident, $neutral:expr;)*) => {$(
        #[doc = concat!("Replaces the elements with their [`", stringify!($new), "`](crate::Expression::", stringify!($new), ").")]
        ///
        /// # Errors
        /// If there is no such axis.
        pub fn $in_place(&mut self, along: impl Into<Along>) -> Result<()>
        where
            T: $class,
        {
            Cumulative::new(Function::$function, Term::scalar($neutral), along.into()).write(Formula::load(&self.storage), &self.storage)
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
