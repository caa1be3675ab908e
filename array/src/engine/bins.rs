//! Adds values at computed offsets.

use crate::Result;
use crate::error::ensure;
use crate::scheduler::{assign, fit};
use crate::term::{Builder, Term, View};
use cluda_kernels::engines::bins::{self, BIN, BINS_TO_CLEAR, SUM, SumIntoBins, VALUE};
use cluda_kernels::ir::{Function, INPUT, OUTPUT, Type};

/// What the destination holds at first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sums {
    /// The sums so far.
    Begun,
    /// Anything. It is all of a new allocation, with elements of 64 bits, and the sums start at zero.
    Unset,
}

/// The terms are `offset`, `value` and `counts`. At each point of `shape` where `counts` holds, atomically adds `value` to the element of `to` at
/// `offset`. The elements are integers or floats of 32 or 64 bits, and `value` is no wider.
///
/// # Safety
/// Wherever `counts` holds, `offset` is that of one of `to`'s elements.
pub(crate) unsafe fn scatter_add(
    builder: &Builder<'_>,
    shape: &[usize],
    (to, sums): (&View, Sums),
    terms: &[Term; 3],
) -> Result<()> {
    let device = builder.device();
    ensure!(
        to.ty() != Type::F64 || device.atomics64,
        Unsupported,
        "{device} has no 64-bit atomic operations: add into f32, or integers"
    );
    let terms = fit(builder, shape, terms, 1)?;
    let [offset, value, counts] = std::array::from_fn(|number| terms[number].clone());
    let add = |offset, value: Term, counts| {
        // SAFETY: the caller vouches for the offsets, and only bins that they reach are added to.
        [unsafe {
            Term::scatter_by(Function::Add, to.memory(), offset, value.cast(to.ty()), counts)
        }]
    };

    let span = to.layout().span();
    let points: usize = shape.iter().product();
    let target = builder.target();
    let has_few_bins = span.len() <= bins::capacity(value.ty(), target) && span.len() < points;
    let mut to_clear = None;
    if sums == Sums::Unset && has_few_bins && bins::can_clear(target) {
        // SAFETY: the kernel clears 64 bits for each bin, before it adds to any.
        to_clear = Some(unsafe { Term::address(to.memory(), Type::U32, Term::index(0), true) });
    } else if sums == Sums::Unset {
        assign(builder, &[to], &[Term::zero(to.ty())])?;
    }
    if !has_few_bins {
        // SAFETY: the only writes are atomic.
        unsafe { builder.for_each(shape, &add(offset, value, Some(counts))) };
        return Ok(());
    }
    let first = Term::index(span.start);
    let sum = Term::state_field(&SUM, VALUE, value.ty());
    let output = add(Term::variable(&BIN).with(Function::Add, &first), sum, None);
    let input = [offset.with(Function::Sub, &first), value, counts];
    let roots = [(&INPUT, &input[..]), (&OUTPUT, &output), (&BINS_TO_CLEAR, to_clear.as_slice())];
    // SAFETY: every bin is within the span, and the additions are atomic.
    unsafe { builder.launch(shape, SumIntoBins { bins: span.len() }, &roots) };
    Ok(())
}
