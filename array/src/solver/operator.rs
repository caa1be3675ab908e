//! What the solvers take as a matrix or a preconditioner: the public trait, and its untyped form.

use super::workspace::Ranks;
use crate::error::error;
use crate::ops::sparse::SparseMatrix;
use crate::term::{Formula, Storage};
use crate::{ArrayView, ArrayViewMut, Csr, Error, Number, Result};
use std::cell::RefCell;
use std::marker::PhantomData;

/// A linear map between arrays: a [`Csr`], a preconditioner, a type of your own, or a function with the signature of `apply`.
///
/// A closure is easier to pass to [`solve_fn`](super::ConjugateGradients::solve_fn), which infers the types of its parameters.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a linear operator on arrays of `{T}`",
    note = "an operator is a `Csr<{T}>`, or a closure that is passed to `solve_fn` or `preconditioner_fn`"
)]
pub trait LinearOperator<T> {
    /// Overwrites `y` with the operator applied to `x`: `y = A x`.
    ///
    /// # Errors
    /// The solver passes any error on.
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()>;

    /// Overwrites `y` with the conjugate transpose applied to `x`: `y = Aᴴ x`. Only [`Lsmr`](super::Lsmr) calls this, and not
    /// for a sparse matrix, which it transposes once instead.
    ///
    /// # Errors
    /// Unless it is overridden.
    fn apply_adjoint(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        let _ = (x, y);
        Err(no_adjoint())
    }

    /// The operator's sparse matrix, if it has one. The solver [replays](crate::Replay) a matrix's products with the rest of
    /// each step, and cluda's preconditioners too. It calls `apply` at every step for any other operator, which may do anything
    /// on the host.
    fn as_csr(&self) -> Option<&Csr<T>>
    where
        T: Number,
    {
        None
    }

    /// How cluda's own operators make themselves known.
    #[doc(hidden)]
    fn as_built_in(&self) -> Option<BuiltIn<'_>> {
        None
    }
}

/// One of cluda's own operators. It is not part of the API.
#[expect(missing_debug_implementations, reason = "no other crate can name it")]
pub struct BuiltIn<'a>(pub(crate) &'a dyn Operator);

impl<T: Number> LinearOperator<T> for Csr<T> {
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        self.dot_into(x, y)
    }

    fn as_csr(&self) -> Option<&Csr<T>> {
        Some(self)
    }
}

impl<T, F: Fn(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>> LinearOperator<T> for F {
    fn apply(&self, x: ArrayView<'_, T>, y: ArrayViewMut<'_, T>) -> Result<()> {
        self(x, y)
    }
}

/// A linear map whose type is known only at run time.
pub(crate) trait Operator {
    /// Overwrites `y` with the operator applied to `x`.
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()>;

    /// Whether `apply` only enqueues work, the same at every call, which writes nothing but `y` and its own temporaries, and
    /// reads only `x` and what the operator owns or borrows.
    fn is_recordable(&self) -> bool {
        false
    }

    /// The conjugate transpose. This may wait, and be collective.
    fn adjoint(&self) -> Result<Box<dyn Operator + '_>> {
        Err(no_adjoint())
    }

    /// Its matrix, if that can multiply several vectors at once.
    fn matrix(&self) -> Option<&SparseMatrix> {
        None
    }

    /// The ranks that it is split among.
    fn ranks(&self) -> Option<&dyn Ranks> {
        None
    }
}

fn no_adjoint() -> Error {
    error!(Invalid, "least squares need the operator's conjugate transpose, but it has none")
}

impl Operator for SparseMatrix {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        self.dot_into(Formula::load(x), y)
    }

    fn is_recordable(&self) -> bool {
        true
    }

    fn adjoint(&self) -> Result<Box<dyn Operator + '_>> {
        Ok(Box::new(self.conjugate_transposed()?))
    }

    fn matrix(&self) -> Option<&SparseMatrix> {
        Some(self)
    }
}

impl<F: Fn(&Storage, &Storage) -> Result<()>> Operator for F {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        self(x, y)
    }
}

/// A reference to a typed operator, which may be unsized.
pub(super) struct Borrowed<'a, T, O: ?Sized>(&'a O, PhantomData<fn(T)>);

impl<'a, T: Number, O: LinearOperator<T> + ?Sized> Borrowed<'a, T, O> {
    pub(super) fn new(operator: &'a O) -> Self {
        Self(operator, PhantomData)
    }
}

/// What has an untyped form.
pub(super) trait AsOperator {
    fn as_operator(&self) -> &dyn Operator;
}

impl<T: Number, O: LinearOperator<T> + ?Sized> AsOperator for Borrowed<'_, T, O> {
    fn as_operator(&self) -> &dyn Operator {
        match (self.0.as_built_in(), self.0.as_csr()) {
            (Some(BuiltIn(operator)), _) => operator,
            (None, Some(csr)) => &csr.matrix,
            (None, None) => self,
        }
    }
}

impl<T: Number, O: LinearOperator<T> + ?Sized> Operator for Borrowed<'_, T, O> {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        self.0.apply(ArrayView::new(x.clone()), ArrayViewMut::new(y.clone()))
    }

    fn adjoint(&self) -> Result<Box<dyn Operator + '_>> {
        Ok(Box::new(|x: &Storage, y: &Storage| {
            self.0.apply_adjoint(ArrayView::new(x.clone()), ArrayViewMut::new(y.clone()))
        }))
    }
}

impl<F: Fn(&Storage, &Storage) -> Result<()>> AsOperator for F {
    fn as_operator(&self) -> &dyn Operator {
        self
    }
}

/// Makes an operator of a closure that may change what it captures. A solver never applies an operator within itself, so the
/// cell is never borrowed twice.
pub(super) fn from_fn<T: Number>(
    apply: impl FnMut(ArrayView<'_, T>, ArrayViewMut<'_, T>) -> Result<()>,
) -> impl Fn(&Storage, &Storage) -> Result<()> {
    let apply = RefCell::new(apply);
    move |x, y| apply.borrow_mut()(ArrayView::new(x.clone()), ArrayViewMut::new(y.clone()))
}

/// Two functions, of which the second applies the conjugate transpose of the first.
pub(crate) struct WithAdjoint<F, G>(pub(crate) F, pub(crate) G);

impl<F: Operator, G: Operator> Operator for WithAdjoint<F, G> {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        self.0.apply(x, y)
    }

    fn adjoint(&self) -> Result<Box<dyn Operator + '_>> {
        Ok(Box::new(|x: &Storage, y: &Storage| self.1.apply(x, y)))
    }
}
