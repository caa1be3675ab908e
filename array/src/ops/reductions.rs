//! The reductions of [`Expression`](super::Expression).

use super::norm;
use crate::array::Storage;
use crate::engine::{self, Domain, Operator};
use crate::error::{ensure, error};
use crate::expr::{Formula, Term, Terms};
use crate::layout::{Dims, Layout, Order};
use crate::{Axes, Result};
use cluda_kernels::Function::{self, *};
use cluda_kernels::{AxisSet, Type};
use smallvec::smallvec;

/// Each row is a reduction's three methods, the class of types that has it, and its result's type.
macro_rules! rows {
    ($($(#[$doc:meta])* $all:ident $along:ident $into:ident($($arg:ident: $ty:ty)?): $class:ident -> $out:ty = $kind:expr;)*) => {$(
        $(#[$doc])*
        fn $all(self $(, $arg: $ty)?) -> Result<Array<$out>>
        where
            T: $crate::$class,
        {
            self.$along(.. $(, $arg)?)
        }

        #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") along some [axes](crate::Axes).")]
        fn $along(self, axes: impl Into<$crate::Axes> $(, $arg: $ty)?) -> Result<Array<$out>>
        where
            T: $crate::$class,
        {
            use $crate::ops::reductions::Reduction::*;
            let ty = <$out as $crate::element::private::Stored>::TYPE;
            $kind.eval(self.into().into_formula()?, &axes.into(), ty).map(Array::new)
        }

        #[doc = concat!("[`", stringify!($along), "`](Self::", stringify!($along), ") into an existing array.")]
        fn $into<'o>(self, axes: impl Into<$crate::Axes>, $($arg: $ty,)? out: impl Into<ArrayViewMut<'o, $out>>) -> Result<()>
        where
            T: $crate::$class,
        {
            use $crate::ops::reductions::Reduction::*;
            $kind.write(self.into().into_formula()?, &axes.into(), &out.into().storage)
        }
    )*};
}

macro_rules! methods {
    () => {
        $crate::ops::reductions::rows! {
            /// The sum, or 0 if there are no elements. Like every reduction, it leaves its result on
            /// the device, as an array with no axes.
            ///
            /// Integers wrap, so [`cast`](Self::cast) first to widen, which costs nothing. Floats err
            /// as in pairwise summation, and give the same bits on every run.
            ///
            /// ```
            /// # use cluda::prelude::*;
            /// # let device = Device::from_config()?;
            /// let x = Array::from_slice(&device, &[200u8, 100])?;
            /// assert_eq!(x.sum()?.item()?, 44);
            /// assert_eq!(x.cast::<u64>().sum()?.item()?, 300);
            /// # Ok::<(), cluda::Error>(())
            /// ```
            sum sum_axis sum_into(): Number -> T = Sum;
            /// The product, or 1 if there are no elements.
            #[doc(alias = "product")]
            prod prod_axis prod_into(): Number -> T = Product;
            /// The smallest element, or NaN if there is one. It is an error if there are no elements.
            min min_axis min_into(): Ordered -> T = Min;
            /// The largest element, or NaN if there is one. It is an error if there are no elements.
            max max_axis max_into(): Ordered -> T = Max;
            /// The row-major index of the first smallest element, or of the first NaN. It is an error
            /// if there are no elements.
            argmin argmin_axis argmin_into(): Ordered -> u64 = ArgMin;
            /// The row-major index of the first largest element, or of the first NaN. It is an error
            /// if there are no elements.
            argmax argmax_axis argmax_into(): Ordered -> u64 = ArgMax;
            /// Whether some element is true.
            any any_axis any_into(): Mask -> bool = Any;
            /// Whether no element is false.
            all all_axis all_into(): Mask -> bool = All;
            /// The number of elements that are not zero or false.
            count_nonzero count_nonzero_axis count_nonzero_into(): Scalar -> u64 = Count;
            /// The mean, or NaN if there are no elements.
            mean mean_axis mean_into(): Inexact -> T = Mean;
            /// The variance: the sum of squared distances from the mean, over the number of elements
            /// less `ddof`. It reads its input twice.
            var var_axis var_into(ddof: usize): Inexact -> <T as $crate::Number>::Real = Variance { ddof };
            /// The standard deviation: the root of [`var`](Self::var).
            std std_axis std_into(ddof: usize): Inexact -> <T as $crate::Number>::Real = Deviation { ddof };
            /// The Euclidean norm: the root of the sum of squared magnitudes. It is right even where those
            /// squares would overflow or vanish.
            norm norm_axis norm_into(): Inexact -> <T as $crate::Number>::Real = Norm;
        }

        /// The sum of the products of two vectors' elements. Complex numbers are not conjugated.
        ///
        /// Both must have one axis, of the same length. For more axes, use `(a * b).sum_axis(…)`.
        fn dot(self, other: impl Into<Expr<'a, T>>) -> Result<Array<T>>
        where
            T: $crate::Number,
        {
            $crate::ops::reductions::dot(self.into().into_formula()?, other.into().into_formula()?).map(Array::new)
        }

        /// Whether each value is equal to `other`'s, or within `absolute + relative * abs(other)` of
        /// a finite one.
        fn is_close(self, other: impl Into<Expr<'a, T>>, relative: T::Real, absolute: T::Real) -> Expr<'a, bool>
        where
            T: $crate::Inexact,
        {
            let (own, other) = (self.into(), other.into());
            let tolerance = other.abs() * Expr::constant(relative) + Expr::constant(absolute);
            (&own - &other).abs().le(tolerance) & other.is_finite() | own.eq(other)
        }

        /// Whether [`is_close`](Self::is_close) holds everywhere.
        fn all_close(self, other: impl Into<Expr<'a, T>>, relative: T::Real, absolute: T::Real) -> Result<Array<bool>>
        where
            T: $crate::Inexact,
        {
            self.is_close(other, relative, absolute).all()
        }
    };
}

pub(super) use {methods, rows};

/// A built-in reduction.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Any,
    All,
    Count,
    Mean,
    Variance { ddof: usize },
    Deviation { ddof: usize },
    Norm,
}

impl Reduction {
    pub(crate) fn eval(self, input: Formula, axes: &Axes, ty: Type) -> Result<Storage> {
        let (_, shape) = axes.resolve(&input.shape)?;
        let result = Storage::uninit(input.own_queue()?.clone(), ty, &shape, Order::C)?;
        self.write(input, axes, &result)?;
        Ok(result)
    }

    pub(crate) fn write(self, input: Formula, axes: &Axes, out: &Storage) -> Result<()> {
        let input = input.outside_closures()?;
        let (out, queue) = (out.for_reduction(&input.shape, axes)?, out.queue_with(&input)?);
        let domain =
            Domain { queue: &queue, shape: &input.shape, axes: axes.resolve(&input.shape)?.0 };
        let count = domain.row_len();
        let finish = |total: &[Term]| self.finish(total, count).cast(out.ty);

        let mut value = [input.term];
        engine::fit(&queue, domain.shape, &mut value, 2)?;
        let [value] = value;
        let (state, operator) = self.fold(value, domain, axes)?;
        if count == 0 {
            let neutral = self.neutral().ok_or_else(|| {
                let name = format!("{self:?}").to_lowercase();
                error!(
                    Shape,
                    "cannot take the {name} of no elements: the shape is {:?}", domain.shape
                )
            })?;
            let total: Terms =
                state.iter().map(|field| Term::scalar(neutral).cast(field.ty())).collect();
            return engine::assign(&queue, &[&out], &mut [finish(&total)]);
        }
        if out.layout.len() == 0 {
            return Ok(());
        }
        engine::reduce(domain, &state, &operator, |total| {
            smallvec![Term::store(&out, finish(total))]
        })
    }

    /// The state at each point, and how to combine two.
    fn fold(self, value: Term, domain: Domain<'_>, axes: &Axes) -> Result<(Terms, Operator)> {
        let value = value.computed();
        let squared = |term: Term| term.map(AbsSquared, term.ty().real());
        // Counting in 32 bits, where that is enough, is quicker.
        let counter = super::sorting::counter(domain.row_len());
        let (function, field) = match self {
            Self::Sum | Self::Mean => (Add, value),
            Self::Product => (Mul, value),
            Self::Min => (Minimum, value),
            Self::Max => (Maximum, value),
            Self::Any => (Or, value),
            Self::All => (And, value),
            Self::Count => (Add, value.cast(Type::Bool).cast(counter)),
            Self::Norm => {
                let state = norm::squares(&value);
                return Ok((state.clone(), Operator::fieldwise(Add, &state)));
            }
            Self::Variance { .. } | Self::Deviation { .. } => {
                let values = Formula::new(value.clone(), domain.shape, Some(domain.queue.clone()));
                let means = Self::Mean.eval(values, &Axes::keep(axes.clone()), value.ty())?;
                (Add, squared(value.with(Sub, &Term::load(&means))))
            }
            Self::ArgMin | Self::ArgMax => {
                let indices = Layout::counting(domain.shape, |axis| domain.axes.contains(axis), 0)?;
                let state: Terms = smallvec![value, Term::position(indices).cast(counter)];
                let beats = if matches!(self, Self::ArgMin) { Lt } else { Gt };
                let operator = Operator::commutative(&state, |a, b| first_best(a, b, beats));
                return Ok((state, operator));
            }
        };
        let operator = Operator::of(function, &field);
        Ok((smallvec![field], operator))
    }

    /// The total of no elements, if there is one.
    fn neutral(self) -> Option<u8> {
        match self {
            Self::Min | Self::Max | Self::ArgMin | Self::ArgMax => None,
            Self::Product | Self::All => Some(1),
            _ => Some(0),
        }
    }

    /// The result, from the total of `count` elements.
    fn finish(self, state: &[Term], count: usize) -> Term {
        let total = &state[state.len() - 1];
        let over = |count: usize| total.with(Div, &Term::scalar(count as u64).cast(total.ty()));
        match self {
            Self::Mean => over(count),
            Self::Variance { ddof } => over(count.saturating_sub(ddof)),
            Self::Deviation { ddof } => over(count.saturating_sub(ddof)).map(Sqrt, total.ty()),
            Self::Norm => norm::root(state),
            _ => total.clone(),
        }
    }
}

/// Of two states of a value and its index, the one whose value `beats` the other's. NaN beats every
/// number, and the lower index settles a tie.
fn first_best(a: &[Term], b: &[Term], beats: Function) -> Terms {
    let wins = |x: &Term, y: &Term| {
        let only_nan = x.map(IsNan, Type::Bool).with(And, &y.map(IsNan, Type::Bool).not());
        x.compare(beats, y).with(Or, &only_nan)
    };
    let holds_tie = wins(&a[0], &b[0]).not().with(And, &b[1].compare(Lt, &a[1]));
    let takes_b = wins(&b[0], &a[0]).with(Or, &holds_tie);
    b.iter().zip(a).map(|(b, a)| takes_b.select(b, a)).collect()
}

pub(super) fn dot(a: Formula, b: Formula) -> Result<Storage> {
    ensure!(
        a.shape.len() == 1 && a.shape == b.shape,
        Shape,
        "`dot` needs two vectors of one length, not the shapes {:?} and {:?}",
        a.shape,
        b.shape
    );
    let ty = a.term.ty();
    let products = a.map(Term::computed).apply(Mul, ty.computed(), [Ok(b.map(Term::computed))])?;
    Reduction::Sum.eval(products, &Axes::from(..), ty)
}

/// The sum of each of some values, in one pass.
pub(super) fn sums(values: &[Formula]) -> Result<Vec<Storage>> {
    let (points, terms) = super::tuples::together(values)?;
    let (queue, shape, results) =
        (points.own_queue()?, &points.shape[..], points.uninit_like(&terms, &[])?);
    if shape.contains(&0) {
        let mut zeros: Terms = terms.iter().map(|term| Term::zero(term.ty())).collect();
        return engine::assign(queue, &results.iter().collect::<Vec<_>>(), &mut zeros)
            .map(|()| results);
    }
    let mut state: Terms = terms.into_iter().map(Term::computed).collect();
    engine::fit(queue, shape, &mut state, 2 * values.len())?;
    let add = Operator::fieldwise(Add, &state);
    let stores = |totals: &[Term]| {
        results
            .iter()
            .zip(totals)
            .map(|(out, total)| Term::store(out, total.clone().cast(out.ty)))
            .collect()
    };
    engine::reduce(Domain { queue, shape, axes: AxisSet::all(shape.len()) }, &state, &add, stores)?;
    Ok(results)
}

impl Storage {
    /// This as the destination of a reduction of `shape`, with one point along each reduced axis.
    pub(crate) fn for_reduction(&self, shape: &[usize], axes: &Axes) -> Result<Self> {
        let (set, expected) = axes.resolve(shape)?;
        let own = self.shape();
        ensure!(
            own == &expected[..],
            Shape,
            "cannot write a result of the shape {expected:?} into {own:?}"
        );
        let kept: Dims =
            (0..shape.len()).map(|axis| if set.contains(axis) { 1 } else { shape[axis] }).collect();
        Ok(self.with_layout(self.layout.reshaped(&kept)?))
    }
}
