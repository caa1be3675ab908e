//! The entry points that build a schedule, and then run it on a queue, only compile it, or only
//! explain it.

use super::structure::Structure;
use super::{assign, is_one_kernel, stores};
use crate::runtime::{Arguments, Buffer, Call, Compiled, Memo, Schedule, Words};
use crate::term::{Builder, Term, View, try_launch_at_once};
use crate::{Device, Explanation, Queue, Result};
use std::hash::Hash;
use std::sync::Arc;

/// Runs the steps that `add_steps` adds, once all their kernels have been compiled.
///
/// If a compiler refuses a kernel, nothing has run yet. `add_steps` is then called again, and the
/// planner avoids that kernel.
#[inline]
pub(crate) fn run(queue: &Queue, add_steps: impl Fn(&Builder<'_>) -> Result<()>) -> Result<()> {
    let device = queue.device();
    loop {
        let mut builder = Builder::new(device.planner());
        if device.compiler().profiles {
            builder.keep_lines(Call::current());
        }
        add_steps(&builder)?;
        let (schedule, operands) = builder.finish();
        if device.compile_schedule(schedule)? == Compiled::Ready {
            let mut arguments = Arguments::default();
            arguments.memory.reserve(operands.len());
            operands.iter().for_each(|operand| arguments.memory.push(operand));
            // SAFETY: those are the arguments that the schedule was made for.
            return unsafe { queue.run(schedule, &arguments) };
        }
    }
}

/// Runs an [assignment](assign). Its schedule is cached for later ones that have the same
/// [`Structure`].
#[inline]
pub(crate) fn run_assignment(queue: &Queue, to: &[&View], values: &[Term]) -> Result<()> {
    let device = queue.device();
    // A single kernel bypasses that cache. The planner's own cache finds its plan as quickly, and
    // serves operands at any offset.
    if is_one_kernel(device.info(), to, values) {
        let may_launch_directly = !to[0].shape().contains(&0) && !device.compiler().profiles;
        if may_launch_directly
            // SAFETY: as in `store`.
            && unsafe { try_launch_at_once(queue, to[0].shape(), &stores(to, values)) }?
        {
            return Ok(());
        }
        return run(queue, |builder| assign(builder, to, values));
    }
    run_cached(queue, device.schedules(), &(), to, values, |builder| assign(builder, to, values))
}

/// Like [`run`], for many steps that take long to plan, so that their schedule is worth caching. They read only `inputs`,
/// write only `results`, and depend on nothing else but `description`.
pub(crate) fn run_procedure(
    queue: &Queue,
    description: &impl Hash,
    results: &[&View],
    inputs: &[Term],
    add_steps: impl Fn(&Builder<'_>) -> Result<()>,
) -> Result<()> {
    run_cached(queue, queue.device().procedures(), description, results, inputs, add_steps)
}

#[inline]
fn run_cached<const CAPACITY: usize>(
    queue: &Queue,
    cache: &Memo<Words, Arc<Schedule>, CAPACITY>,
    description: &impl Hash,
    to: &[&View],
    values: &[Term],
    add_steps: impl Fn(&Builder<'_>) -> Result<()>,
) -> Result<()> {
    let device = queue.device();
    let mut structure = Structure::empty();
    structure.key.push_fields(description);
    // A profile names the user's lines, which a structure leaves out, so it cannot use a cached
    // schedule.
    let structure = structure.describe(to, values).filter(|_| !device.compiler().profiles);
    let Some(Structure { key, arguments, scalars }) = structure else {
        return run(queue, add_steps);
    };
    // If a compiler refuses a kernel, the cache is cleared and the work is scheduled again.
    loop {
        let schedule = cache.get(key, || {
            let mut builder = Builder::new(device.planner());
            builder.declare(&arguments.memory, scalars);
            add_steps(&builder).map(|()| Arc::new(builder.into_schedule()))
        })?;
        if device.compile_schedule(&schedule)? == Compiled::Ready {
            // SAFETY: the arguments have the structure that the schedule was made for.
            return unsafe { queue.run(&schedule, arguments) };
        }
    }
}

/// Describes the steps that would compute `values` into new arrays of `shape`.
pub(crate) fn explain(device: &Device, shape: &[usize], values: &[Term]) -> Result<Explanation> {
    let mut builder = Builder::new(device.planner());
    builder.keep_lines(None);
    let result_bytes = dry_run(&builder, shape, values)?;
    Ok(builder.into_schedule().explain(result_bytes))
}

/// Compiles the kernels that computing `values` into new arrays of `shape` would launch.
pub(crate) fn precompile(device: &Device, shape: &[usize], values: &[Term]) -> Result<()> {
    loop {
        let builder = Builder::new(device.planner());
        dry_run(&builder, shape, values)?;
        if device.compile_schedule(&builder.into_schedule())? == Compiled::Ready {
            return Ok(());
        }
    }
}

/// A dry run: adds the steps that write `values` to arrays which are never allocated, and gives the
/// total bytes of those arrays.
pub(super) fn dry_run(builder: &Builder<'_>, shape: &[usize], values: &[Term]) -> Result<usize> {
    let result = |(number, value): (usize, &Term)| {
        View::planned(Buffer::Argument(number), value.ty(), shape)
    };
    let results = values.iter().enumerate().map(result).collect::<Result<Vec<_>>>()?;
    assign(builder, &Vec::from_iter(&results), values)?;
    Ok(results.iter().map(View::byte_len).fold(0, usize::saturating_add))
}
