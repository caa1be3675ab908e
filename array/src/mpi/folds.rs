//! Reductions and scans of an array whose parts are on different ranks.

use super::World;
use super::agreement::Elements;
use crate::engine::Aggregate;
use crate::error::error;
use crate::layout::check_axis;
use crate::ops::scans::Cumulative;
use crate::ops::types::{Operation, same_class};
use crate::term::{Formula, Storage, Term};
use crate::{Array, Axes, Expr, Number, Ordered, Result, ops};
use cluda_kernels::ir::{Function, Type};

/// Each row is a reduction and its scan, the class of types that has them, and their kind.
macro_rules! folds {
    ($($what:literal $reduce:ident $scan:ident: $class:ident = $kind:ident;)*) => {
        impl World {$(
            #[doc = concat!("Collective: the ", $what, " of every rank's elements, as an array with no axes.")]
            /// The parts may have any shapes, and all ranks get the same bits.
            ///
            /// # Errors
            #[doc = concat!("If the ranks' types differ, or as for [`", stringify!($reduce), "`](crate::Expression::", stringify!($reduce), ").")]
            #[track_caller]
            pub fn $reduce<'a, T: $class>(&self, part: impl Into<Expr<'a, T>>) -> Result<Array<T>> {
                same_class!($class, Operation::$kind);
                self.reduce(T::TYPE, part.into().into_formula(), Cumulative::$kind).map(Array::new)
            }

            #[doc = concat!("Collective: this rank's part of the running ", $what, " along the first axis,")]
            /// as if the parts were joined in order of rank. They may have any lengths.
            ///
            /// # Errors
            /// If the ranks' types or other axes differ.
            #[track_caller]
            pub fn $scan<'a, T: $class>(&self, part: impl Into<Expr<'a, T>>) -> Result<Array<T>> {
                self.scan(T::TYPE, part.into().into_formula(), Cumulative::$kind).map(Array::new)
            }
        )*}
    };
}

folds! {
    "sum" sum cumsum: Number = Sum;
    "product" prod cumprod: Number = Product;
    "minimum" min cummin: Ordered = Min;
    "maximum" max cummax: Ordered = Max;
}

impl World {
    fn reduce(&self, stored: Type, part: Result<Formula>, kind: Cumulative) -> Result<Storage> {
        let (reduction, function) = (Aggregate::from(kind), kind.function());
        let ty = stored.computed();
        let local = |part: Formula| {
            let (queue, mut words) = (part.own_queue()?.clone(), [0u64; 3]);
            if !part.shape.contains(&0) || matches!(reduction, Aggregate::Sum | Aggregate::Product)
            {
                words[0] = 1;
                let total = reduction.eval(part.map(Term::computed), &Axes::from(..))?;
                ops::transfer::download(
                    &total,
                    &mut bytemuck::cast_slice_mut(&mut words[1..])[..ty.size()],
                )?;
            }
            Ok((queue, (Elements(stored), reduction), words))
        };
        let (queue, all) = self.agree("a reduction", part.and_then(local))?;
        let total = |words: &[u64; 3]| {
            Term::from_bytes(ty, bytemuck::cast_slice(&words[1..])[..ty.size()].into())
        };
        let mut totals: Vec<_> = all.iter().filter(|words| words[0] == 1).map(total).collect();
        // Elementwise arithmetic gives the same bits on every device, which a reduction need not.
        while totals.len() > 1 {
            totals = totals
                .chunks(2)
                .map(|pair| {
                    pair.get(1).map_or(pair[0].clone(), |right| pair[0].with(function, right))
                })
                .collect();
        }
        let total = totals.pop().ok_or_else(|| {
            error!(
                Shape,
                "cannot take the {} of no elements: every rank's part is empty",
                format!("{reduction:?}").to_lowercase()
            )
        })?;
        ops::create::generate(queue, &[], total.cast(stored))
    }

    fn scan(&self, stored: Type, part: Result<Formula>, kind: Cumulative) -> Result<Storage> {
        let (reduction, function) = (Aggregate::from(kind), kind.function());
        let (ty, rows) = (stored.computed(), Axes::keep(0));
        // An empty part adds no row to the table of totals.
        let total = |part: Formula| match check_axis(0, &part.shape).map(|()| part.shape[0])? {
            0 => Storage::uninit(part.own_queue()?, ty, &part.shape),
            _ => reduction.eval(part.map(Term::computed), &rows),
        };
        let (totals, own) = self.join_everywhere(
            ("a scan", (Elements(stored), reduction)),
            part.clone().and_then(total),
        )?;
        let mut part = part?.map(Term::computed);
        if own.start > 0 && !own.is_empty() {
            let earlier =
                reduction.eval(Formula::load(&totals.narrowed(0, 0, own.start)), &rows)?;
            let earlier = Term::load(&earlier);
            let is_first = Term::coordinate(&part.shape, 0)?.compare(Function::Eq, &Term::index(0));
            part = part.map(|value| is_first.select(&earlier.with(function, &value), &value));
        }
        kind.eval_rounded(part, 0.into(), stored)
    }
}
