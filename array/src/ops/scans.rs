//! The scans of [`Expression`](super::Expression), and their forms that work in place.

use crate::array::{Storage, for_writers};
use crate::engine::{self, Domain, Operator, Running};
use crate::error::ensure;
use crate::expr::{Formula, Term};
use crate::layout::{Layout, Order, check_axis};
use crate::{Along, Result, Scalar};
use cluda_kernels::{AxisSet, Function};
use smallvec::smallvec;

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
        fn $new(self, along: impl Into<$crate::Along>) -> Result<Array<T>>
        where
            T: $crate::$class,
        {
            let scan = $crate::ops::scans::Cumulative::new(cluda_kernels::Function::$function, $neutral, along.into());
            scan.eval(self.into().into_formula()?).map(Array::new)
        }

        #[doc = concat!("[`", stringify!($new), "`](Self::", stringify!($new), ") into an existing array of the same shape.")]
        fn $into<'o>(self, along: impl Into<$crate::Along>, out: impl Into<ArrayViewMut<'o, T>>) -> Result<()>
        where
            T: $crate::$class,
        {
            let scan = $crate::ops::scans::Cumulative::new(cluda_kernels::Function::$function, $neutral, along.into());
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
            T: $crate::$class,
        {
            Cumulative::new(Function::$function, $neutral, along.into()).write(self.storage.formula(), &self.storage)
        }
    )*};
}

macro_rules! methods {
    () => {
        $crate::ops::scans::with_rows!($crate::ops::scans::define_methods);
    };
}

macro_rules! in_place {
    () => {
        with_rows!(define_in_place);
    };
}

pub(super) use {define_methods, methods, with_rows};

for_writers!(in_place);

/// A built-in scan.
pub(crate) struct Cumulative {
    function: Function,
    neutral: Term,
    along: Along,
}

impl Cumulative {
    pub(crate) fn new<T: Scalar>(function: Function, neutral: T, along: Along) -> Self {
        Self { function, neutral: Term::scalar(neutral), along }
    }

    pub(crate) fn eval(&self, input: Formula) -> Result<Storage> {
        let result =
            Storage::uninit(input.own_queue()?.clone(), input.term.ty(), &input.shape, Order::C)?;
        self.write(input, &result)?;
        Ok(result)
    }

    pub(crate) fn write(&self, input: Formula, out: &Storage) -> Result<()> {
        let Along { axis, exclusive, backwards } = self.along;
        let (mut input, mut out) = (input.outside_closures()?, out.clone());
        let (shape, own) = (&input.shape, out.shape());
        check_axis(axis, shape)?;
        ensure!(
            own == &shape[..],
            Shape,
            "cannot write a result of the shape {shape:?} into {own:?}"
        );
        if backwards {
            input = input.viewed(|layout: &Layout| layout.flipped(axis))?;
            out.layout = out.layout.flipped(axis)?;
        }
        let queue = out.queue_with(&input)?;
        let domain =
            Domain { queue: &queue, shape: &input.shape, axes: AxisSet::default().with(axis) };
        let mut state = [input.term.computed()];
        engine::fit(&queue, domain.shape, &mut state, 3)?;
        let output = |running: &Running| {
            let value = match exclusive {
                true => running
                    .has_previous
                    .select(&running.previous[0].clone().cast(out.ty), &self.neutral),
                false => running.total[0].clone().cast(out.ty),
            };
            smallvec![Term::store(&out, value)]
        };
        engine::scan(domain, &state, &Operator::of(self.function, &state[0]), None, &output)
    }
}
