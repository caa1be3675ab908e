//! Reductions with an operator in C.

use super::binding::{Binding, Writes};
use super::fold::FoldSnippets;
use super::indices::Indices;
use super::parts::{Parts, shared_builders};
use crate::ops::folds::reduce_snippets;
use crate::term::{Formula, Storage};
use crate::user::arguments::{Arg, Arguments};
use crate::{Array, Axes, Element, Result};
use cluda_kernels::ir::Type;
use cluda_kernels::user::Snippet;
use std::marker::PhantomData;

/// Folds a value of `T` for each index `i` with an operator on `a` and `b`.
///
/// The operator need only be associative: `a` always stands for earlier elements than `b`. Arguments
/// work as for [`Elementwise`](crate::Elementwise).
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[1.0f32, 2.0, 3.0])?;
/// let dot = Reduction::<f32>::new("float *x, float *y", "a + b", "0")?.input("x[i] * y[i]");
/// // SAFETY: it touches only element `i`.
/// assert_eq!(unsafe { dot.run((&x, &x)) }?.item()?, 14.0);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Debug)]
pub struct Reduction<T> {
    parts: Parts,
    fold: FoldSnippets,
    marker: PhantomData<T>,
}

impl<T: Element> Reduction<T> {
    /// Takes an argument list, an expression of `a` and `b`, and the result for no elements. All are code.
    ///
    /// # Errors
    /// If the argument list is malformed.
    pub fn new(arguments: &str, operator: &str, neutral: &str) -> Result<Self> {
        let parts = Parts::new(arguments, Some(T::TYPE))?;
        Ok(Self { fold: FoldSnippets::new(&parts, operator, neutral), parts, marker: PhantomData })
    }

    /// The expression for each index `i` below `n`, which runs once for each. By default it is the first
    /// array's element, or `i` if there is no array.
    #[must_use]
    pub fn input(mut self, expression: &str) -> Self {
        self.fold.input = Snippet::new("input", expression);
        self.parts.changed();
        self
    }

    shared_builders!();

    /// Enqueues it, and gives the result as an array with no axes.
    ///
    /// # Safety
    /// The code must stay within its arrays, and have no data race or other undefined behaviour.
    ///
    /// # Errors
    /// If the arguments do not match the list, or the code does not compile.
    #[track_caller]
    pub unsafe fn run<'a>(&self, arguments: impl Arguments<'a>) -> Result<Array<T>> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.run_axis(.., arguments) }
    }

    /// Like [`run`](Self::run), along some axes of the first array.
    ///
    /// # Safety
    /// As for `run`.
    #[track_caller]
    pub unsafe fn run_axis<'a>(
        &self,
        axes: impl Into<Axes>,
        arguments: impl Arguments<'a>,
    ) -> Result<Array<T>> {
        run(&self.parts, &self.fold, T::TYPE, (&axes.into(), None), &mut arguments.into_args())
            .map(Array::new)
    }

    /// Like [`run`](Self::run), for each `i` of a range or other [`Indices`]. There need be no array.
    ///
    /// # Safety
    /// As for `run`.
    #[track_caller]
    pub unsafe fn run_at<'a>(
        &self,
        indices: impl Into<Indices>,
        arguments: impl Arguments<'a>,
    ) -> Result<Array<T>> {
        let points = (&Axes::from(..), Some(indices.into()));
        run(&self.parts, &self.fold, T::TYPE, points, &mut arguments.into_args()).map(Array::new)
    }
}

pub(super) fn run(
    parts: &Parts,
    fold: &FoldSnippets,
    ty: Type,
    (axes, indices): (&Axes, Option<Indices>),
    args: &mut [Arg<'_>],
) -> Result<Storage> {
    let snippets = [&fold.input, &fold.operator, &fold.neutral];
    let binding = Binding::new(parts, &snippets, args, indices)?;
    let variables = [("i", binding.index(0)?.cast(Type::I64)), ("n", binding.end())];
    let input = binding.call(&fold.input, &variables, Some(ty), Writes::Directly)?.value;
    let operator = fold.operator(&binding, &input)?;
    let neutral = binding.call_anywhere(&fold.neutral, &[], ty)?;
    let points = Formula::new(input.clone(), &binding.shape, Some(binding.queue.clone()));
    Ok(reduce_snippets(&points, &[input], axes, &operator, &[neutral])?.remove(0))
}
