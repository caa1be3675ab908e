//! Expressions: what operators build.

mod folds;
mod operators;
mod traced;
mod views;

pub use traced::Traced;
pub(super) use traced::trace_operator;

use super::array::{Array, ArrayView, ArrayViewMut};
use crate::ops::types::Operation;
use crate::term::{Formula, Term};
use crate::{Device, Element, Explanation, Result, Scalar, ops};
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

/// A computation that has not run yet.
///
/// Operators and the methods of [`Expression`](crate::Expression) build it, and launch nothing.
/// `eval`, `assign`, a reduction or a scan then fuses it into a kernel. A part that is quicker to materialise in a temporary
/// gets a kernel of its own, as [`explain`](Self::explain) shows.
///
/// Building an expression cannot fail. If shapes or devices do not match, the expression keeps the error, with the operation
/// and the line that caused it, and the call that evaluates the expression returns that error.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[1, 2, 3])?;
/// let shifted = &x + 1;
/// assert_eq!((&shifted * &shifted).sum()?.item()?, 29); // `shifted` is computed once.
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// It borrows its inputs, so it cannot outlive them or see them change:
///
/// ```compile_fail,E0505
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[1, 2, 3])?;
/// let doubled = &x * 2;
/// drop(x);
/// doubled.eval()?;
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # When to bind an array with `let`
///
/// A method borrows the array that it is called on, and Rust drops a temporary at the end of its statement. So if an expression
/// or a view is kept for a later statement, each array that it borrows needs a `let` of its own. An operator or an argument can
/// instead take an array by value, and the expression then owns it. Views and expressions never need a `let` of their own.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// # let x = Array::from_slice(&device, &[1.0f32, 3.0])?;
/// let root = x.sum()?.sqrt().item()?; // Evaluated within the statement.
///
/// let total = x.sum()?; // `let root = x.sum()?.sqrt();` would borrow a temporary.
/// let root = total.sqrt();
///
/// let shares = &x / x.sum()?; // This expression owns the sum.
/// let roots = x.flip(0)?.abs().sqrt(); // A view and an expression borrow only `x`.
/// assert_eq!((root * shares + roots.floor()).to_vec()?, [1.5, 2.5]);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "an expression computes nothing until it is evaluated"]
pub struct Expr<'a, T> {
    formula: Result<Formula>,
    marker: PhantomData<&'a T>,
}

impl<'a, T: Element> Expr<'a, T> {
    pub(crate) fn new(formula: Result<Formula>) -> Self {
        debug_assert!(formula.as_ref().map_or(true, |formula| formula.term.ty() == T::TYPE));
        Self { formula, marker: PhantomData }
    }

    /// Like [`new`](Self::new), for the result of an operation that a user has called, which takes that call's line.
    #[track_caller]
    pub(crate) fn marked(formula: Result<Formula>) -> Self {
        Self::new(Self::new(formula).into_formula())
    }

    pub(crate) fn constant(value: T) -> Self {
        Self::new(Ok(Formula::constant(Term::scalar(value))))
    }

    /// Its formula, for an operation that a user has called. A term that has no line yet, such as an array's load, gets that
    /// call's line.
    #[track_caller]
    #[inline]
    pub(crate) fn into_formula(mut self) -> Result<Formula> {
        if let Ok(formula) = &mut self.formula {
            formula.term.mark(Location::caller());
        }
        self.formula
    }

    pub(crate) fn then<U: Element>(
        self,
        f: impl FnOnce(Formula) -> Result<Formula>,
    ) -> Expr<'a, U> {
        Expr::new(self.formula.and_then(f))
    }

    /// Like [`then`](Self::then), for an operation that a user has called. An error names the operation and the user's line.
    /// The step of a schedule that computes the result names that line too.
    #[track_caller]
    pub(crate) fn step<U: Element>(
        self,
        name: &str,
        f: impl FnOnce(Formula) -> Result<Formula>,
    ) -> Expr<'a, U> {
        self.step_with(name, [], |formula, []| f(formula))
    }

    /// Like [`step`](Self::step), with other operands. An operand's error is passed on as it is, since it names a line already.
    #[track_caller]
    #[inline]
    pub(crate) fn step_with<U: Element, const N: usize>(
        self,
        name: &str,
        others: [Result<Formula>; N],
        f: impl FnOnce(Formula, [Result<Formula>; N]) -> Result<Formula>,
    ) -> Expr<'a, U> {
        let (line, are_others_sound) = (Location::caller(), others.iter().all(Result::is_ok));
        self.then(|formula| {
            let mut result = f(formula, others);
            if let Ok(formula) = &mut result {
                formula.term.mark(line);
            }
            result.map_err(|error| if are_others_sound { error.placed(name, line) } else { error })
        })
    }

    /// A [`step`](Self::step) that reads the values at other indices, and that accepts the placeholders of an `update`.
    #[track_caller]
    pub(crate) fn reindex<U: Element>(
        self,
        name: &str,
        f: impl FnOnce(Formula) -> Result<Formula>,
    ) -> Expr<'a, U> {
        self.step(name, |formula| formula.reindexed(f))
    }

    /// An elementwise operation on this and others, as a [`step`](Self::step).
    #[track_caller]
    #[inline]
    pub(crate) fn elementwise<U: Element, const N: usize>(
        self,
        operation: Operation,
        others: [Result<Formula>; N],
    ) -> Expr<'a, U> {
        self.step_with(operation.name(), others, |first, others| {
            ops::elementwise::apply(operation, first, others)
        })
    }

    /// An operation with two results, which take the line of the user's call.
    #[track_caller]
    pub(crate) fn then_both<U: Element, V: Element>(
        self,
        f: impl FnOnce(Formula) -> Result<[Formula; 2]>,
    ) -> (Expr<'a, U>, Expr<'a, V>) {
        match self.into_formula().and_then(f) {
            Ok([first, second]) => (Expr::marked(Ok(first)), Expr::marked(Ok(second))),
            Err(error) => (Expr::new(Err(error.clone())), Expr::new(Err(error))),
        }
    }

    /// Computes it, waits, and gives its only element.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let (x, y) = (Array::full(&device, [8], 2.0f32)?, Array::full(&device, [4], 1.0)?);
    /// assert_eq!((x.sum()? / y.sum()?).sqrt().item()?, 2.0);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`eval`](crate::Expression::eval), or if there is not exactly one element.
    #[track_caller]
    pub fn item(&self) -> Result<T> {
        ops::transfer::check_single(self.shape()?)?;
        self.evaluated()?.item()
    }

    /// Computes it, waits, and gives its elements in row-major order.
    ///
    /// # Errors
    /// As for [`eval`](crate::Expression::eval).
    #[doc(alias("get", "asnumpy", "tolist"))]
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.evaluated()?.to_vec()
    }

    /// The device that it would be computed on.
    ///
    /// # Errors
    /// If the expression has kept an error, or is made of scalars alone and so has no device.
    pub fn device(&self) -> Result<&Device> {
        Ok(self.formula.as_ref().map_err(Clone::clone)?.own_queue()?.device())
    }

    /// The shape of its result.
    ///
    /// # Errors
    /// If the expression has kept an error.
    pub fn shape(&self) -> Result<&[usize]> {
        self.formula.as_ref().map(|formula| &formula.shape[..]).map_err(Clone::clone)
    }

    /// The schedule that [`eval`](crate::Expression::eval) would run: its launches, with the line that each comes from, and the
    /// memory that they would move and hold. It compiles, allocates and launches nothing.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let x = Array::<f32>::zeros(&device, [100, 500])?;
    /// let work = x.softmax(1).explain()?;
    /// assert_eq!((work.launches(), work.temporaries(), work.bytes_moved()), (1, 0, 400_000));
    /// println!("{work}");
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the expression has kept an error, or is made of scalars alone and so has no device.
    #[track_caller]
    pub fn explain(&self) -> Result<Explanation> {
        ops::evaluate::explain(&[self.formula.clone()?])
    }

    /// Compiles the kernels that [`eval`](crate::Expression::eval) would launch, so that the first `eval` need not wait for them.
    /// It allocates and launches nothing, and can run on another thread while a program starts.
    ///
    /// The same kernels serve the same expression on other arrays and scalars, and on most other sizes. To compile a
    /// reduction such as `x.sum_axis(1)`, precompile `x.over(1).sum()`, which has the same kernels.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let x = Array::<f32>::zeros(&device, [100, 500])?;
    /// x.softmax(1).precompile()?;
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`explain`](Self::explain), or if the device cannot compile a kernel.
    #[doc(alias("warm_up", "compile"))]
    #[track_caller]
    pub fn precompile(&self) -> Result<()> {
        ops::evaluate::precompile(&[self.formula.clone()?])
    }

    #[track_caller]
    fn evaluated(&self) -> Result<Array<T>> {
        ops::evaluate::eval(self.clone().into_formula()?).map(Array::new)
    }
}

impl<T: Element> fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(&format!("Expr<{}>", T::TYPE.name())).field("shape", &self.shape()).finish()
    }
}

/// Computes it, and prints it as an [`Array`] does.
impl<T: Element> fmt::Display for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.evaluated() {
            Ok(array) => fmt::Display::fmt(&array, f),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

/// An array, a view, an expression or a scalar with elements of `T`. An array can be owned, a `&Array`, or the `&&Array` that
/// iterating over references gives.
///
/// It is the same as `Into<Expr<'a, T>>`, but the compiler explains a mismatch.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array, an expression or a scalar of `{T}`",
    label = "expected elements of `{T}`",
    note = "if it is a `Result`, add `?`",
    note = "if it is a `&mut` or a reference to a reference, make it a plain reference, as in `&*x` or `*x`",
    note = "if it is a literal, mind its type: floats need `2.0`, and integers need `2`",
    note = "if its elements have another type, convert them with `.cast::<{T}>()`"
)]
pub trait IntoExpr<'a, T: 'a>: Into<Expr<'a, T>> {}

#[diagnostic::do_not_recommend]
impl<'a, T: 'a, X: Into<Expr<'a, T>>> IntoExpr<'a, T> for X {}

impl<T: Scalar> From<T> for Expr<'_, T> {
    fn from(value: T) -> Self {
        Self::constant(value)
    }
}

macro_rules! operands {
    ($($from:ty: |$operand:ident| $formula:expr;)*) => {$(
        impl<'a, T: Element> From<$from> for Expr<'a, T> {
            fn from($operand: $from) -> Self {
                Self::new($formula)
            }
        }
    )*};
}

operands! {
    Array<T>: |array| Ok(Formula::from(array.storage));
    &'a Array<T>: |array| Ok(Formula::load(&array.storage));
    &&'a Array<T>: |array| Ok(Formula::load(&array.storage));
    ArrayView<'a, T>: |view| Ok(Formula::from(view.storage));
    &ArrayView<'a, T>: |view| Ok(Formula::load(&view.storage));
    &'a ArrayViewMut<'_, T>: |view| Ok(Formula::load(&view.storage));
    &Expr<'a, T>: |expr| expr.formula.clone();
    &'a Traced<'_, T>: |traced| Ok(traced.formula.clone());
}
