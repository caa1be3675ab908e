//! The operations that arrays, views and expressions share.
//!
//! They are the methods of one trait. Each child module holds one kind of method, in a macro that the trait expands. The
//! names that those macros use are therefore imported here.

mod binning;
mod elementwise;
mod folds;
mod fourier;
mod gather;
mod products;
mod quantiles;
mod reductions;
mod scans;
mod segments;
mod select;
mod sets;
mod sorting;

pub use gather::Boundary;

use super::array::{Array, ArrayView, ArrayViewMut};
use super::expr::{Expr, IntoExpr, Traced, trace_operator};
use super::over::Over;
use super::segmented::Segmented;

use crate::engine::Aggregate;
use crate::ops::fourier::Signal;
use crate::ops::indices::Placement;
use crate::ops::quantile::{Wanted, quantiles};
use crate::ops::scans::Cumulative;
use crate::ops::segments::{SegmentOperator, Segmentation};
use crate::ops::select::Selection;
use crate::ops::types::{Operation, same_class};
use crate::term::{Formula, Term};
use crate::{
    Along, Axes, Complex, ConvolveMode, Element, FftNorm, Float, Inexact, Integer, Mask, Number,
    Order, Ordered, Precision, Real, Result, Scalar, Side, Sorting, ops,
};
use cluda_kernels::ir::Function;

/// Anything with a shape and a value at each index: an array, a view or an [`Expr`].
///
/// As with `Iterator`, the operations are the methods of this one trait. It is implemented for
/// references only, so calling a method never moves anything. Operands broadcast as in NumPy, and
/// types never mix without a [`cast`](Self::cast).
///
/// A method that gives an [`Expr`] borrows the array that it is called on, so a new array may need
/// [a `let` of its own](Expr#when-to-bind-an-array-with-let).
///
/// Methods that give an [`Expr`] launch nothing and cannot fail. The rest fuse their input into their
/// own kernel, and return an error if
///
/// - shapes or devices did not match anywhere in the expression,
/// - an axis does not exist, or a destination has the wrong shape,
/// - or memory runs out.
#[allow(clippy::wrong_self_convention, reason = "`Self` is always a reference")]
pub trait Expression<'a, T: Element>: Into<Expr<'a, T>> + private::Sealed {
    /// Computes it into a new array in row-major order. For an array or a view, that is a copy.
    #[doc(alias("copy", "ascontiguousarray"))]
    #[track_caller]
    fn eval(self) -> Result<Array<T>> {
        self.to_order(Order::C)
    }

    /// Computes it into a new array in the given order.
    #[track_caller]
    fn to_order(self, order: Order) -> Result<Array<T>> {
        ops::evaluate::eval_in(order, self.into().into_formula()?).map(Array::new)
    }

    /// The values in row-major order, as a vector. Unlike an array's `reshape`, it works whatever the strides are.
    #[doc(alias = "ravel")]
    #[track_caller]
    fn flatten(self) -> Expr<'a, T> {
        self.into().reindex("flatten", Formula::flattened)
    }

    elementwise::methods!();
    gather::methods!();
    reductions::methods!();
    products::methods!();
    fourier::methods!();
    scans::methods!();
    folds::methods!();
    select::methods!();
    segments::methods!();
    sorting::methods!();
    quantiles::methods!();
    sets::methods!();
    binning::methods!();
}

mod private {
    pub trait Sealed {}
}

macro_rules! expressions {
    ($($operand:ty),*) => {$(
        #[allow(clippy::needless_lifetimes)]
        impl<'a, T: Element> private::Sealed for $operand {}
        impl<'a, T: Element> Expression<'a, T> for $operand {}
    )*};
}

expressions!(
    &'a Array<T>,
    &ArrayView<'a, T>,
    &'a ArrayViewMut<'_, T>,
    &Expr<'a, T>,
    &'a Traced<'_, T>
);
