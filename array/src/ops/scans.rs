//! The scans of [`Expression`](super::Expression), and their forms that work in place.

use crate::array::{Storage, for_writers};
use crate::engine::{self, Domain, Operator, Running};
use crate::error::ensure;
use crate::expr::{Formula, Term, Terms, rewrite};
use crate::layout::{Layout, Order, check_axis};
use crate::{Along, Result, Scalar};
use cluda_kernels::{AxisSet, Function};
use smallvec::smallvec;
use std::borrow::Cow;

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
        let input = input.outside_closures()?;
        let state: Terms = smallvec![input.term.clone().computed()];
        let result = |running: &Running| {
            let [total, previous] =
                [&running.total, &running.previous].map(|state| state[0].clone().cast(out.ty));
            smallvec![if self.along.exclusive {
                running.has_previous.select(&previous, &self.neutral)
            } else {
                total
            }]
        };
        let operator = Operator::of(self.function, &state[0]);
        scan_along(&input, state, self.along, &operator, std::slice::from_ref(out), &result)
    }
}

/// Scans a state at the points of a formula, and writes what `results` makes of it at each.
pub(super) fn scan_along(
    points: &Formula,
    mut state: Terms,
    along: Along,
    operator: &Operator,
    outs: &[Storage],
    results: &dyn Fn(&Running) -> Terms,
) -> Result<()> {
    let (shape, own) = (&points.shape[..], outs[0].shape());
    check_axis(along.axis, shape)?;
    ensure!(own == shape, Shape, "cannot write a result of the shape {shape:?} into {own:?}");
    let (queue, mut outs) = (outs[0].queue_with(points)?, Cow::from(outs));
    if along.backwards {
        let flip = |layout: &Layout| layout.broadcast(shape)?.flipped(along.axis);
        state = rewrite(&state, |term, args| term.viewed(args, flip))?;
        for out in outs.to_mut() {
            out.layout = flip(&out.layout)?;
        }
    }
    engine::fit(&queue, shape, &mut state, 2 * outs.len() + 1)?;
    let domain = Domain { queue: &queue, shape, axes: AxisSet::default().with(along.axis) };
    let stores = |running: &Running| {
        Ok(outs.iter().zip(results(running)).map(|(out, value)| Term::store(out, value)).collect())
    };
    engine::scan(domain, &state, operator, None, &stores)
}
