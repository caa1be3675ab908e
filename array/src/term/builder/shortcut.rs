//! A fast path for the commonest schedule: one elementwise step whose kernel is already loaded.
//!
//! That is launched straight from its terms, which spares every small call from copying its
//! arguments into a schedule and out again.

use super::lower::Lowered;
use crate::backend::Argument;
use crate::term::Term;
use crate::term::view::Memory;
use crate::{Queue, Result};
use cluda_kernels::engines::elementwise::ForEach;
use cluda_kernels::ir::OUTPUT;
use smallvec::SmallVec;

/// Launches what a [`for_each`](super::Builder::for_each) would, and returns true. If the kernel
/// has yet to be compiled, it does nothing and returns false.
///
/// # Safety
/// As for `for_each`. The shape has some points.
#[inline]
pub(crate) unsafe fn try_launch_at_once(
    queue: &Queue,
    shape: &[usize],
    effects: &[Term],
) -> Result<bool> {
    let mut lowered = Lowered::default();
    let planned =
        lowered.plan(queue.device().planner(), ForEach.into(), shape, &[(&OUTPUT, effects)]);
    let Some(plan) = planned.ok().filter(|plan| plan.is_compiled()) else { return Ok(false) };

    let mut indices = SmallVec::<[u8; 256]>::new();
    indices.extend_from_slice(&plan.indices);
    lowered.move_origins(&plan, &mut indices);
    let (mut uses, mut arguments) = (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 48]>::new());
    lowered.memory().for_each(|(memory, usage)| {
        let Memory::Allocated(allocation) = memory else {
            unreachable!("only a schedule has buffers")
        };
        uses.push((allocation, usage));
        arguments.push(Argument::Buffer(allocation.buffer()));
    });
    for ((_, bytes), &len) in lowered.scalars().zip(&plan.scalar_bytes) {
        arguments.push(Argument::Value(&bytes[..len]));
    }
    arguments.push(Argument::Value(&indices));
    // SAFETY: the arguments follow the key's parameters, and the caller vouches for the effects.
    unsafe { queue.launch_plan(&plan, &uses, &arguments, None) }.map(|()| true)
}
