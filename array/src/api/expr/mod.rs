//! Expressions: what operators build.

mod operators;
mod traced;
mod views;

pub use traced::Traced;
pub(super) use traced::trace_operator;

use super::array::{Array, ArrayView, ArrayViewMut};
use crate::term::{Formula, Term};
use crate::{Element, Explanation, Result, Scalar, ops};
use cluda_kernels::ir::Function;
use std::fmt;
use std::marker::PhantomData;

/// A computation that has not run yet.
///
/// Operators and the methods of [`Expression`](crate::Expression) build it, and launch nothing.
/// `eval`, `assign`, a reduction or a scan compiles it into that one kernel, apart from what is quicker to compute
/// first: [`explain`](Self::explain) shows that. Building cannot
/// fail: a mismatch of shapes or devices is kept, and returned by the call that evaluates.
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

    pub(crate) fn constant(value: T) -> Self {
        Self::new(Ok(Formula::constant(Term::scalar(value))))
    }

    pub(crate) fn into_formula(self) -> Result<Formula> {
        self.formula
    }

    /// A function of this and others, broadcast together.
    pub(crate) fn apply<U: Element>(
        self,
        function: Function,
        others: impl IntoIterator<Item = Result<Formula>>,
    ) -> Expr<'a, U> {
        self.then(|formula| formula.apply(function, U::TYPE, others))
    }

    pub(crate) fn then<U: Element>(
        self,
        f: impl FnOnce(Formula) -> Result<Formula>,
    ) -> Expr<'a, U> {
        Expr::new(self.formula.and_then(f))
    }

    /// The shape of its result.
    ///
    /// # Errors
    /// If building it went wrong.
    pub fn shape(&self) -> Result<&[usize]> {
        self.formula.as_ref().map(|formula| &formula.shape[..]).map_err(Clone::clone)
    }

    /// The launches, temporaries and bytes that [`eval`](crate::Expression::eval) would take. It compiles, allocates
    /// and launches nothing.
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
    pub fn explain(&self) -> Result<Explanation> {
        ops::evaluate::explain(self.formula.clone()?)
    }
}

impl<T: Element> fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(&format!("Expr<{}>", T::TYPE.name())).field("shape", &self.shape()).finish()
    }
}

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
    Array<T>: |array| Ok(Formula::load(&array.storage));
    &'a Array<T>: |array| Ok(Formula::load(&array.storage));
    ArrayView<'a, T>: |view| Ok(Formula::load(&view.storage));
    &ArrayView<'a, T>: |view| Ok(Formula::load(&view.storage));
    &'a ArrayViewMut<'_, T>: |view| Ok(Formula::load(&view.storage));
    &Expr<'a, T>: |expr| expr.formula.clone();
    &'a Traced<'_, T>: |traced| Ok(traced.formula.clone());
}
