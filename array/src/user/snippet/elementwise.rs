//! Statements that run once for each element.

use super::binding::{Binding, Writes};
use super::indices::Indices;
use super::parts::{Parts, shared_builders};
use crate::user::arguments::{Arg, Arguments};
use crate::{Result, scheduler};
use cluda_kernels::ir::Type;
use cluda_kernels::user::Snippet;
use std::ops::Range;

/// C statements to run for each index `i` below `n`, the length of the first array.
///
/// An array that is used only as `name[i]` may be any view, and broadcasts to the first array's shape.
/// `i` then counts in row-major order. One that is used in another way must be contiguous. An array
/// that is passed by `&` is `const`.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[1.0f32, 2.0])?;
/// let mut y = Array::full(&device, [2], 10.0f32)?;
/// let axpy = Elementwise::new("float a, float *x, float *y", "y[i] = a * x[i] + y[i]")?;
/// // SAFETY: it touches only element `i`.
/// unsafe { axpy.run((2.0f32, x.flip(0)?, &mut y)) }?;
/// assert_eq!(y.to_vec()?, [14.0, 12.0]);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Debug)]
pub struct Elementwise {
    parts: Parts,
    operation: Snippet,
}

impl Elementwise {
    /// Takes an argument list and statements, which are code. They are compiled at the first run.
    ///
    /// # Errors
    /// If the argument list is malformed.
    pub fn new(arguments: &str, operation: &str) -> Result<Self> {
        Ok(Self {
            parts: Parts::new(arguments, None)?,
            operation: Snippet::new("operation", operation),
        })
    }

    shared_builders!();

    /// Enqueues it.
    ///
    /// # Safety
    /// The code must stay within its arrays, and have no data race or other undefined behaviour.
    ///
    /// # Errors
    /// If the arguments do not match the list, or the code does not compile.
    #[track_caller]
    pub unsafe fn run<'a>(&self, arguments: impl Arguments<'a>) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { run(&self.parts, &self.operation, None, &mut arguments.into_args()) }
    }

    /// Like [`run`](Self::run), for each `i` in a range, with `n` as its end.
    ///
    /// # Safety
    /// As for `run`.
    #[track_caller]
    pub unsafe fn run_over<'a>(
        &self,
        range: Range<usize>,
        arguments: impl Arguments<'a>,
    ) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.run_at(range, arguments) }
    }

    /// Like [`run_over`](Self::run_over), for [`Indices`] that may have a step.
    ///
    /// # Safety
    /// As for `run`.
    #[track_caller]
    pub unsafe fn run_at<'a>(
        &self,
        indices: impl Into<Indices>,
        arguments: impl Arguments<'a>,
    ) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe {
            run(&self.parts, &self.operation, Some(indices.into()), &mut arguments.into_args())
        }
    }
}

/// # Safety
/// As for [`Elementwise::run`].
pub(super) unsafe fn run(
    parts: &Parts,
    operation: &Snippet,
    indices: Option<Indices>,
    args: &mut [Arg<'_>],
) -> Result<()> {
    let snippets = [operation];
    let binding = Binding::new(parts, &snippets, args, indices)?;
    let variables = [("i", binding.index(0)?.cast(Type::I64)), ("n", binding.end())];
    let effects = binding.call(operation, &variables, None, Writes::ThroughEngine)?.effects();
    scheduler::run(&binding.queue, |builder| {
        // SAFETY: the caller vouches for the code, and the engine stores each point's own elements.
        unsafe { builder.for_each(&binding.shape, &effects) };
        Ok(())
    })
}
