//! Users' kernels on lazy arrays.

use super::array::{Array, Operand};
use super::graph::Graph;
use super::node::{Elements, exported_among};
use crate::ops::evaluate::copy;
use crate::runtime::Use;
use crate::term::Storage;
use crate::user::{Passed, SnippetText, UntypedSnippets};
use crate::{Arg, Error, Grid, Indices, Kernel, Queue, Result};
use cluda_kernels::ir::Type;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// What a caller needs to know of a kernel's parameter.
pub struct Parameter {
    pub name: String,
    /// The type of a value, or of an array's elements, if that is a plain number.
    pub ty: Option<Type>,
    pub is_array: bool,
}

/// An elementwise kernel, a reduction or a scan.
pub struct SnippetKernel {
    snippets: UntypedSnippets,
    /// Whether it writes an array in some way that a reading of its text missed.
    has_hidden_writes: AtomicBool,
}

impl SnippetKernel {
    pub fn new(text: &SnippetText) -> Result<Self> {
        Ok(Self {
            snippets: UntypedSnippets::new(text)?,
            has_hidden_writes: AtomicBool::new(false),
        })
    }

    pub fn parameters(&self) -> Vec<Parameter> {
        let describe = |(declared, ty): (&cluda_kernels::user::Declared, _)| Parameter {
            name: declared.name.clone(),
            ty,
            is_array: declared.is_array,
        };
        self.snippets.parameters().map(describe).collect()
    }

    /// Enqueues it, and gives the result of a reduction.
    ///
    /// Nothing says which arrays the caller means to have written. Those that the text seems only to read are passed as
    /// `const`, which lets them broadcast and spares a store. If the compiler then finds a write, all are passed for writing.
    ///
    /// # Safety
    /// The code must stay within its arrays, and have no data race or other undefined behaviour.
    pub unsafe fn run(
        &self,
        operands: &[Operand<'_>],
        indices: Option<Indices>,
    ) -> Result<Option<Array>> {
        let attempt = |has_hidden_writes: bool| {
            let parameters = self.snippets.parameters();
            let writes = parameters.map(|(own, _)| {
                !own.is_const && (has_hidden_writes || self.snippets.seems_to_write(&own.name))
            });
            // SAFETY: the caller keeps the same contract.
            with_arguments(operands, writes, |args| unsafe {
                self.snippets.run(args, indices.clone())
            })
        };
        let result = match attempt(self.has_hidden_writes.load(Relaxed)) {
            Err(Error::Compile { .. }) => {
                attempt(true).inspect(|_| self.has_hidden_writes.store(true, Relaxed))
            }
            result => result,
        };
        Ok(result?.map(Array::stored))
    }
}

/// The parameters of a whole kernel that take arguments. They are not known if it was loaded as a binary.
pub fn parameters_of(kernel: &Kernel) -> Vec<Parameter> {
    let describe = |own: crate::user::PassedParameter<'_>| Parameter {
        name: own.name.into(),
        ty: own.ty,
        is_array: own.is_array,
    };
    kernel.passed_parameters().map(describe).collect()
}

/// Enqueues a whole kernel.
///
/// # Safety
/// As for [`Kernel::launch`].
pub unsafe fn launch(kernel: &Kernel, grid: &Grid, operands: &[Operand<'_>]) -> Result<()> {
    let writes = kernel.passed_parameters().map(|own| own.is_written);
    // SAFETY: the caller keeps the same contract.
    with_arguments(operands, writes, |args| unsafe { kernel.launch_args(grid, args) })
}

/// Stores the operands, and calls something with them as a kernel's arguments. `writes` says which it may write.
fn with_arguments<R>(
    operands: &[Operand<'_>],
    writes: impl Iterator<Item = bool>,
    call: impl FnOnce(&mut [Arg<'_>]) -> Result<R>,
) -> Result<R> {
    let mut graph = Graph::lock_and_trim()?;
    let array = |(operand, writes): (&Operand<'_>, bool)| match operand {
        Operand::Array(array, _) => Some((
            array.elements(),
            if writes && array.is_writable() { Use::Write } else { Use::Read },
        )),
        Operand::Number(..) => None,
    };
    let arrays =
        Vec::from_iter(operands.iter().zip(writes.chain(std::iter::repeat(true))).map(array));
    let written =
        || arrays.iter().flatten().filter(|(_, usage)| *usage == Use::Write).map(|(own, _)| own);
    graph.store(arrays.iter().flatten().map(|(own, _)| own.node.clone()).collect())?;
    for own in written() {
        graph.open_for_writing(own)?;
    }

    let shared = exported_among(arrays.iter().flatten().map(|(own, _)| &own.node));
    // A source that overlaps a destination gives its old values.
    let storage = |own: &Elements, usage: Use| -> Result<Storage> {
        let is_overwritten = written()
            .any(|other| (shared.may_alias() || own.may_overlap(other)) && !own.is_same_as(other));
        if usage == Use::Read && is_overwritten { copy(&own.storage()?) } else { own.storage() }
    };
    let argument = |(operand, array): (&Operand<'_>, &Option<(Elements, Use)>)| {
        Ok(Arg::new(match (operand, array) {
            (Operand::Number(number, ty), _) => Passed::Value(*ty, number.to_bytes(*ty)),
            (_, Some((own, usage))) => Passed::Array(storage(own, *usage)?, *usage),
            (_, None) => unreachable!("each array has its elements"),
        }))
    };
    let run = || call(&mut operands.iter().zip(&arrays).map(argument).collect::<Result<Vec<_>>>()?);
    let mut queues = arrays.iter().flatten().map(|(own, _)| &own.queue);
    let Some(first) = queues.next() else { return run() };
    let queue = queues.try_fold(first.clone(), Queue::join)?;
    shared.in_turn(&queue, run)
}
