//! Placeholders, through which a Rust closure is traced into a kernel.

use super::Expr;
use crate::ops::folds::TracedFold;
use crate::term::{Closure, Formula};
use crate::{Element, Result};
use std::fmt;
use std::marker::PhantomData;

/// The placeholder that a closure is given while cluda traces it into a kernel. It is only ever seen by reference, and can be
/// used like an array in any elementwise operation.
///
/// In [`update`](crate::Array::update) it stands for the array's old elements, and also has views, shifts and
/// [`over`](crate::Expression::over). In an operator, as for [`reduce_with`](crate::Expression::reduce_with), it stands for
/// a single value.
///
/// It cannot leave its closure:
///
/// ```compile_fail,E0521
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let mut x = Array::<f32>::zeros(&device, [4])?;
/// let mut kept = None;
/// x.update(|old| {
///     kept = Some(old);
///     old + 1.0
/// })?;
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct Traced<'env, T> {
    pub(super) formula: Formula,
    /// `&'t Traced<'env, T>` implies `'env: 't`, which lets a closure's result borrow what it captures.
    marker: PhantomData<(&'env (), T)>,
}

impl<T: Element> fmt::Debug for Traced<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Traced<{}>", T::TYPE.name())
    }
}

impl Closure {
    pub(crate) fn placeholder<'env, T: Element>(self, formula: Formula) -> Traced<'env, T> {
        Traced { formula: Formula { closure: Some(self), ..formula }, marker: PhantomData }
    }

    /// Takes the closure's result, and checks that it uses no other closure's placeholders.
    #[track_caller]
    pub(crate) fn accept<T: Element>(self, result: Expr<'_, T>) -> Result<Formula> {
        self.release(result.into_formula()?)
    }

    /// Like [`accept`](Self::accept), for a result's formula.
    pub(crate) fn release(self, mut formula: Formula) -> Result<Formula> {
        formula.closure.take_if(|closure| closure.id == self.id);
        formula.outside_closures()
    }
}

impl<T> Expr<'_, T> {
    /// Whether it reads a placeholder of an `update` through a view, a shift or a gather.
    pub(crate) fn reindexes_placeholder(&self) -> bool {
        let closure = self.formula.as_ref().ok().and_then(|formula| formula.closure);
        closure.is_some_and(|closure| closure.is_reindexed)
    }
}

/// Traces an operator on states of one value.
pub(crate) fn trace_operator<T: Element>(
    values: Formula,
    operator: impl for<'t> FnOnce(&'t Traced<'static, T>, &'t Traced<'static, T>) -> Expr<'t, T>,
) -> Result<TracedFold> {
    TracedFold::new(vec![values], |closure, sides| {
        let [a, b] = sides.map(|mut side| closure.placeholder(side.remove(0)));
        Ok(vec![closure.accept(operator(&a, &b))?])
    })
}
