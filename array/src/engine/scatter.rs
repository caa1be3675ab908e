//! Adds values at computed offsets.

use super::lower::Roots;
use super::{assign, fit, for_each};
use crate::array::Storage;
use crate::error::ensure;
use crate::expr::Term;
use crate::{Queue, Result};
use cluda_kernels::graph::Variable;
use cluda_kernels::{Function, Request, Type, bins};

/// What the destination holds at first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sums {
    /// The sums so far.
    Begun,
    /// Anything. It is all of a new allocation, with elements of 64 bits, and the sums start at zero.
    Unset,
}

/// At each point of `shape` where `counts` holds, atomically adds `value` to the element of `to` at
/// `offset`. The elements are integers or floats of 32 or 64 bits, and `value` is no wider.
///
/// # Safety
/// Wherever `counts` holds, `offset` is that of one of `to`'s elements.
pub(crate) unsafe fn scatter_add(
    queue: &Queue,
    shape: &[usize],
    (to, sums): (&Storage, Sums),
    [offset, value, counts]: [Term; 3],
) -> Result<()> {
    let device = queue.device();
    ensure!(
        to.ty != Type::F64 || device.info().atomics64,
        Unsupported,
        "{device} has no 64-bit atomic operations: add into f32, or integers"
    );
    let mut terms = [offset, value, counts];
    fit(queue, shape, &mut terms, 1)?;
    let [offset, value, counts] = terms;
    let add = |offset, value: Term, counts| {
        // SAFETY: the caller vouches for the offsets, and only bins that they reach are added to.
        [unsafe { Term::scatter_add(&to.memory, offset, value.cast(to.ty), counts) }]
    };

    let (span, points) = (to.layout.span(), shape.iter().product::<usize>());
    let (target, bin_count) = (device.target(), span.len());
    let has_few_bins = bin_count <= bins::capacity(value.ty(), target) && bin_count < points;
    let mut table = None;
    if sums == Sums::Unset && has_few_bins && bins::can_clear(target) {
        // SAFETY: the kernel clears 64 bits for each bin.
        table = Some(unsafe { Term::address(&to.memory, Type::U32, Term::index(0), true) });
    } else if sums == Sums::Unset {
        assign(queue, &[to], &mut [Term::zero(to.ty)])?;
    }
    if !has_few_bins {
        return for_each(queue, shape, &add(offset, value, Some(counts)));
    }
    let first = Term::index(span.start);
    let bin = Term::variable(Variable::Chunk, Type::Index);
    let output =
        add(bin.with(Function::Add, &first), Term::variable(Variable::Total(1), value.ty()), None);
    let input = [offset.with(Function::Sub, &first), value, counts];
    let roots =
        Roots { input: &input, output: &output, table: table.as_slice(), ..Roots::default() };
    // SAFETY: every bin is within the span.
    unsafe { roots.run(queue, shape, Request::Bins { count: bin_count }) }.map(drop)
}
