//! Expressions: what operators build.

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
/// `eval`, `assign`, a reduction or a scan compiles it into that one kernel, apart from what is quicker to compute
/// first: [`explain`](Self::explain) shows that. Building cannot
/// fail: a mismatch of shapes or devices is kept, with its operation and line, and returned by the call that evaluates.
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

    /// Its formula, for an operation that a user has called. A bare array takes that call's line.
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

    /// Like [`then`](Self::then), for an operation that a user has called. An error names it and the user's line, and
    /// so does the step of a schedule that computes it.
    #[track_caller]
    pub(crate) fn step<U: Element>(
        self,
        name: &str,
        f: impl FnOnce(Formula) -> Result<Formula>,
    ) -> Expr<'a, U> {
        self.step_with(name, [], |formula, []| f(formula))
    }

    /// Like [`step`](Self::step), with other operands. Their errors have their own places already.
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
    /// As for [`eval`](crate::Expression::eval), or if there is not exactly one.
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
    /// If building it went wrong, or it is made of constants alone.
    pub fn device(&self) -> Result<&Device> {
        Ok(self.formula.as_ref().map_err(Clone::clone)?.own_queue()?.device())
    }

    /// The shape of its result.
    ///
    /// # Errors
    /// If building it went wrong.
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
    /// If building it went wrong, or it is made of constants alone.
    #[track_caller]
    pub fn explain(&self) -> Result<Explanation> {
        ops::evaluate::explain(&[self.formula.clone()?])
    }

    /// Compiles the kernels that [`eval`](crate::Expression::eval) would launch, so that its first call need not wait for them.
    /// It allocates and launches nothing, and can run on another thread while a program starts.
    ///
    /// Those kernels serve any arrays and scalars, and most other sizes. A reduction such as `sum_axis` has those of its
    /// [`over`](crate::Expression::over).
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

/// An array, a view, an expression or a scalar with elements of `T`.
///
/// It is the same as `Into<Expr<'a, T>>`, but the compiler explains a mismatch.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array, an expression or a scalar of `{T}`",
    label = "expected elements of `{T}`",
    note = "element types never mix: convert an operand with `.cast::<{T}>()`, or write a literal of that type"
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
    ArrayView<'a, T>: |view| Ok(Formula::from(view.storage));
    &ArrayView<'a, T>: |view| Ok(Formula::load(&view.storage));
    &'a ArrayViewMut<'_, T>: |view| Ok(Formula::load(&view.storage));
    &Expr<'a, T>: |expr| expr.formula.clone();
    &'a Traced<'_, T>: |traced| Ok(traced.formula.clone());
}
