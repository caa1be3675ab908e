//! Finds where values fall among sorted ones, and counts them.

use super::sorting::counter;
use crate::array::Storage;
use crate::error::ensure;
use crate::expr::{Formula, Term};
use crate::layout::Order;
use crate::{
    Array, Boundary, Element, Expr, Expression, Float, Integer, Ordered, Queue, Result, engine, s,
};
use cluda_kernels::Function::{
    self, Add, And, Ge, InRange, IsNan, Le, Lt, Minimum, Mul, MulAdd, Or, RoundTiesEven, Sub,
};
use cluda_kernels::Type;
use std::ops::RangeInclusive;

/// Which end of a run of equal elements a search finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The index of the first element that is not below the value.
    Left,
    /// The index of the first element that is above the value.
    Right,
}

macro_rules! methods {
    () => {
        /// For each of `values`, the index at which it would go in this vector, which is in ascending
        /// order with any NaN last. If it is not, the indices mean nothing but are still in range.
        fn searchsorted(self, values: impl Into<Expr<'a, T>>, side: $crate::Side) -> Expr<'a, u64>
        where
            T: $crate::Ordered,
        {
            self.into().then(|sorted| {
                $crate::ops::binning::search(sorted, values.into().into_formula()?, side)
            })
        }

        /// The number of elements in each of `bins` equal parts of a range. As in NumPy, a bin includes
        /// its lower edge, the last includes its upper edge too, and the rest are not counted.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[0.0f32, 0.5, 0.7, 1.0, 1.5])?;
        /// assert_eq!(x.histogram(2, 0.0..=1.0)?.to_vec()?, [1, 3]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        ///
        /// On a device without `f64`, this may **wait** to upload the edges.
        ///
        /// # Errors
        /// If there are no bins or over 2^20, or the range is not finite and wide enough to tell them apart.
        fn histogram(self, bins: usize, range: std::ops::RangeInclusive<f64>) -> Result<Array<u64>>
        where
            T: $crate::Float,
        {
            $crate::ops::binning::histogram::<T>(self.into().into_formula()?, bins, range)
                .map(Array::new)
        }

        /// Like [`histogram`](Self::histogram), between a vector of edges. It **waits** to check that
        /// they are in order.
        fn histogram_by_edges(self, edges: impl Into<Expr<'a, T>>) -> Result<Array<u64>>
        where
            T: $crate::Ordered,
        {
            $crate::ops::binning::histogram_by_edges(self.into(), edges.into())
        }

        /// How often each number from 0 up to `len` occurs. Others are not counted.
        fn bincount(self, len: usize) -> Result<Array<u64>>
        where
            T: $crate::Integer,
        {
            $crate::ops::binning::count(self.cast::<u64>().into_formula()?, None, len)
                .map(Array::new)
        }

        /// Like [`bincount`](Self::bincount), but sums weights, as [`Array::scatter_add`] does.
        fn bincount_weighted<W: $crate::Number>(
            self,
            len: usize,
            weights: impl Into<Expr<'a, W>>,
        ) -> Result<Array<W>>
        where
            T: $crate::Integer,
        {
            let indices = self.into();
            let mut sums = Array::zeros(indices.clone().into_formula()?.own_queue()?, [len])?;
            sums.scatter_add_with(0, indices, weights, $crate::OutOfRange::Skip)?;
            Ok(sums)
        }

        /// Each element along an axis, as many times as its count says. This **waits** for their total,
        /// and keeps 8 bytes for each count. The rest fuses.
        ///
        /// # Errors
        /// Unless there is a count for each element, and none is negative.
        fn repeat<I: $crate::Integer>(
            self,
            axis: usize,
            counts: impl Into<Expr<'a, I>>,
        ) -> Result<Expr<'a, T>> {
            $crate::ops::binning::repeat(self.into(), axis, counts.into())
        }
    };
}

pub(super) use methods;

/// A binary search with no branches, so that it is an expression like any other.
pub(super) fn search(sorted: Formula, values: Formula, side: Side) -> Result<Formula> {
    ensure!(
        sorted.shape.len() == 1,
        Shape,
        "can only search a vector, not the shape {:?}",
        sorted.shape
    );
    let (len, mut found) = (sorted.shape[0], values.clone());
    found.admit_operand(&sorted)?;
    let ty = counter(len.saturating_mul(2));
    let number =
        |n: usize| if ty == Type::U32 { Term::scalar(n as u32) } else { Term::scalar(n as u64) };
    let precedes = |a: &Term, b: &Term| {
        a.compare(Lt, b)
            .with(Or, &b.map(IsNan, Type::Bool).with(And, &a.map(IsNan, Type::Bool).not()))
    };

    // Steps of zero round their number up, so that similar lengths share a kernel.
    let (steps, end, one) = ((usize::BITS - len.leading_zeros()) as usize, number(len), number(1));
    let mut below = number(0);
    for step in (0..steps)
        .rev()
        .map(|bit| 1 << bit)
        .chain(std::iter::repeat_n(0, steps.next_multiple_of(4) - steps))
    {
        let further = below.with(Add, &number(step));
        let probe =
            sorted.clone().take_clamped(0, values.clone().map(|_| further.with(Sub, &one)))?.term;
        let passes = if side == Side::Left {
            precedes(&probe, &values.term)
        } else {
            precedes(&values.term, &probe).not()
        };
        below = passes.with(And, &further.compare(Le, &end)).select(&further, &below);
    }
    Ok(found.map(|_| below.cast(Type::U64)))
}

/// Counts the unsigned bin numbers that are below `len`, where `counts` holds.
pub(super) fn count(bins: Formula, counts: Option<Term>, len: usize) -> Result<Storage> {
    let bins = bins.outside_closures()?;
    let totals = Storage::uninit(bins.own_queue()?.clone(), Type::U64, &[len], Order::C)?;
    let in_range = bins.term.compare(InRange, &Term::scalar(len as u64).cast(bins.term.ty()));
    let counts = counts.map_or(in_range.clone(), |counts| counts.with(And, &in_range));
    if len > 0 {
        // SAFETY: a bin counts only if it is below `len`.
        unsafe {
            engine::scatter_add(
                &totals.queue,
                &bins.shape,
                (&totals, engine::Sums::Unset),
                [bins.term.into_index(len as u64), Term::scalar(1u32), counts],
            )
        }?;
    }
    Ok(totals)
}

pub(super) fn histogram<T: Float>(
    values: Formula,
    bins: usize,
    range: RangeInclusive<f64>,
) -> Result<Storage> {
    const MOST_BINS: usize = 1 << 20;
    ensure!(
        (1..=MOST_BINS).contains(&bins),
        Invalid,
        "an even histogram has 1 to {MOST_BINS} bins, not {bins}"
    );
    let (low, high) = (*range.start(), *range.end());
    let step = (high - low) / bins as f64;
    let lower_edges = (0..bins as i32).map(|k| f64::from(k) * step + low);
    let edges: Vec<_> = lower_edges.chain([high]).map(T::from_f64).collect();
    let is_usable =
        edges.is_sorted_by(|a, b| a < b) && (edges[bins].as_f64() - edges[0].as_f64()).is_finite();
    ensure!(
        is_usable,
        Invalid,
        "cannot make {bins} bins of {} from the range {range:?}",
        T::TYPE.name()
    );

    let (x, ty) = (values.term.clone().computed(), T::TYPE.computed());
    let narrow = |value| crate::floats::nearest(ty, value);
    let number = |value| Term::float(ty, value);
    let (first, last) = (edges[0].as_f64(), edges[bins].as_f64());
    let inside = x.compare(Ge, &number(first)).with(And, &x.compare(Le, &number(last)));

    // Rounding can put a value on the wrong side of the nearest edge, so it is compared with that edge.
    // Where the edges are too close for that, they are searched.
    let edge_at = |k: f64| match ty {
        // This product is exact, and `mul_add` is slow where it is a call.
        Type::F32 => narrow(k * narrow(step) + first),
        _ => k.mul_add(step, first),
    };
    let is_even = (0u32..).zip(&edges).all(|(k, edge)| edge_at(k.into()) == edge.as_f64());
    let largest = first.abs().max(last.abs());
    let nudged = largest + step / 8.0;
    let is_coarse = if is_even { narrow(nudged) } else { T::from_f64(nudged).as_f64() } > largest
        && (narrow(1.0 / step) as f32).is_normal()
        && narrow(last - first).is_finite();
    let table = || edges_on(values.own_queue()?, &edges, [low, step]);
    let after = if is_coarse {
        let nearest =
            x.with(Sub, &number(first)).with(Mul, &number(1.0 / step)).map(RoundTiesEven, ty);
        let whole = inside.select(&nearest, &number(0.0)).map(Function::SmallWhole, Type::U32);
        let edge = if is_even {
            Term::apply(MulAdd, ty, [nearest, number(step), number(first)].into_iter().collect())
        } else {
            table()?.take_clamped(0, values.clone().map(|_| whole.clone()))?.term.computed()
        };
        whole.with(Add, &x.compare(Ge, &edge).cast(Type::U32))
    } else {
        search(table()?, values.clone(), Side::Right)?.term.cast(Type::U32)
    };
    let bin = after.with(Minimum, &Term::scalar(bins as u32)).with(Sub, &Term::scalar(1u32));
    count(values.map(|_| bin), Some(inside), bins)
}

/// A histogram's edges on the device. It works them out again if it can, since an upload waits.
fn edges_on<T: Float>(queue: &Queue, edges: &[T], [low, step]: [f64; 2]) -> Result<Formula> {
    let bins = edges.len() - 1;
    let table = if queue.device().info().fp64 {
        let k = Expr::<f64>::coordinate(queue, [bins + 1], 0);
        k.lt(bins as f64).if_else((&k * step + low).cast::<T>(), edges[bins]).eval()
    } else {
        Array::from_slice(queue, edges)
    };
    Ok(table?.storage.formula())
}

pub(super) fn histogram_by_edges<'a, T: Ordered>(
    values: Expr<'a, T>,
    edges: Expr<'a, T>,
) -> Result<Array<u64>> {
    let shape = edges.shape()?;
    ensure!(
        shape.len() == 1 && shape[0] > 1,
        Shape,
        "a histogram needs a vector of two or more edges, not the shape {shape:?}"
    );
    let bins = shape[0] - 1;
    ensure!(
        edges.slice(s![..-1]).le(edges.slice(s![1..])).all()?.item()?,
        Invalid,
        "a histogram's edges must be in ascending order"
    );
    let after = values
        .eq(edges.slice(s![-1]))
        .if_else(bins as u64, edges.searchsorted(&values, Side::Right));
    (after - 1).bincount(bins)
}

pub(super) fn repeat<'a, T: Element, I: Integer>(
    values: Expr<'a, T>,
    axis: usize,
    counts: Expr<'a, I>,
) -> Result<Expr<'a, T>> {
    let (shape, own) = (values.shape()?, counts.shape()?);
    crate::layout::check_axis(axis, shape)?;
    ensure!(
        own == [shape[axis]],
        Shape,
        "cannot repeat along axis {axis} of {shape:?} by counts of the shape {own:?}"
    );
    if own == [0] {
        return Ok(values);
    }
    // A negative count becomes a huge one. Below this bound, the total cannot overflow.
    let (counts, bound) = (counts.cast::<u64>(), i64::MAX as u64 / own[0] as u64);
    let (most, ends) = (counts.max()?, counts.cumsum(0)?);
    let most = most.item()?;
    ensure!(most <= bound, Invalid, "cannot repeat an element {} times", most as i64);
    let index = Expr::<u64>::coordinate(ends.queue(), [ends.slice(s![-1])?.item()? as usize], 0);
    Ok(values.take_with(axis, Expr::from(ends).searchsorted(index, Side::Right), Boundary::Edge))
}
