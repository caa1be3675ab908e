//! Scatters that combine, such as `scatter_add` and histograms. They are privatised where that is quicker: in local
//! memory on a GPU, and in a copy for each task on a CPU. Otherwise they are atomic operations on global memory.

use super::domain::Domain;
use super::reduce::reduce;
use crate::Result;
use crate::error::ensure;
use crate::layout::Layout;
use crate::scheduler::{assign, fit};
use crate::term::{Builder, Bytes, Operator, Term, View};
use cluda_kernels::engines::bins::{
    self, BIN, BINS_TO_CLEAR, COPIES, FoldIntoCopies, NEUTRAL, SUM, SumIntoBins, VALUE,
};
use cluda_kernels::ir::{COMBINE, Family, Function, INPUT, OUTPUT, Type};
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;

/// What the destination holds before a scatter.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contents {
    /// Values, with which the updates are combined.
    Values,
    /// Nothing yet. It is all of a new allocation, with elements of 64 bits, and the sums start at zero.
    Uninit,
}

/// What one point of a scatter does.
pub(crate) struct Update {
    /// The offset of the element to update.
    pub(crate) offset: Term,
    pub(crate) value: Term,
    /// Whether the point takes part.
    pub(crate) condition: Term,
}

/// At each point of `shape` where the update's condition holds, combines its value with the element of `to` at its
/// offset, by `Add`, `Minimum` or `Maximum`. The elements are integers or floats of 32 or 64 bits, and the value is no wider.
///
/// # Safety
/// Wherever the condition holds, the offset is that of one of `to`'s elements.
pub(crate) unsafe fn scatter_by(
    builder: &Builder<'_>,
    function: Function,
    shape: &[usize],
    to: &View,
    contents: Contents,
    update: &Update,
) -> Result<()> {
    let device = builder.device();
    ensure!(
        to.ty() != Type::F64 || device.atomics64,
        Unsupported,
        "{device} has no 64-bit atomic operations: add into f32, or integers"
    );
    let terms = [&update.offset, &update.value, &update.condition].map(Term::clone);
    let terms = fit(builder, shape, &terms, 1)?;
    let [offset, value, condition] = std::array::from_fn(|number| terms[number].clone());
    let span = to.layout().span();
    let points: usize = shape.iter().product();
    let target = builder.target();
    if let Some(copies) = bins::copies_for(points, span.len(), target).filter(|_| points > 0) {
        let update = Update { offset, value, condition };
        // SAFETY: the caller keeps the same contract.
        return unsafe { fold_in_copies(builder, function, shape, to, contents, update, copies) };
    }

    let add = |offset, value: Term, condition| {
        // SAFETY: the caller vouches for the offsets, and only bins that they reach are added to.
        [unsafe { Term::scatter_by(function, to.memory(), offset, value.cast(to.ty()), condition) }]
    };
    let has_few_bins = function == Function::Add
        && span.len() <= bins::capacity(value.ty(), target)
        && span.len() < points;
    let mut to_clear = None;
    if contents == Contents::Uninit && has_few_bins && bins::can_clear(target) {
        // SAFETY: the kernel clears 64 bits for each bin, before it adds to any.
        to_clear = Some(unsafe { Term::address(to.memory(), Type::U32, Term::index(0), true) });
    } else if contents == Contents::Uninit {
        assign(builder, &[to], &[Term::zero(to.ty())])?;
    }
    if !has_few_bins {
        // SAFETY: the only writes are atomic.
        unsafe { builder.for_each(shape, &add(offset, value, Some(condition))) };
        return Ok(());
    }
    let first = Term::index(span.start);
    let sum = Term::state_field(&SUM, VALUE, value.ty());
    let output = add(Term::variable(&BIN).with(Function::Add, &first), sum, None);
    let input = [offset.with(Function::Sub, &first), value, condition];
    let roots = [(&INPUT, &input[..]), (&OUTPUT, &output), (&BINS_TO_CLEAR, to_clear.as_slice())];
    // SAFETY: every bin is within the span, and the additions are atomic.
    unsafe { builder.launch(shape, SumIntoBins { bins: span.len() }, &roots) };
    Ok(())
}

/// Does the work of [`scatter_by`] in private copies of the elements, and then reduces the copies into `to`. If there
/// is only one copy, it is `to` itself.
///
/// # Safety
/// As for [`scatter_by`]. There is at least one point, and the terms fit in a kernel.
unsafe fn fold_in_copies(
    builder: &Builder<'_>,
    function: Function,
    shape: &[usize],
    to: &View,
    contents: Contents,
    Update { offset, value, condition }: Update,
    copies: usize,
) -> Result<()> {
    let (ty, span) = (to.ty(), to.layout().span());
    let neutral = [neutral(function, ty)];
    // A point that takes no part gives the first element the neutral value, so that the kernel needs no branch.
    let bin = offset.with(Function::Sub, &Term::index(span.start));
    let input =
        [condition.select(&bin, &Term::index(0)), condition.select(&value.cast(ty), &neutral[0])];
    let operator =
        Operator::commutative(&input, |a, b| smallvec![a[0].clone(), a[1].with(function, &b[1])]);
    let fold_into = |bins: &View, first: isize, unset_bins| {
        // SAFETY: each copy has the span's bins from there on, and only one work-item uses it.
        let address = [unsafe { Term::address(bins.memory(), ty, Term::index(first), true) }];
        let roots = [
            (&INPUT, &input[..]),
            (&COMBINE, &operator.combined),
            (&COPIES, &address),
            (&NEUTRAL, &neutral),
        ];
        // SAFETY: the caller vouches for the offsets, so each bin is one of the span's.
        unsafe { builder.launch(shape, FoldIntoCopies { copies, unset_bins }, &roots) };
    };
    if copies == 1 {
        fold_into(to, span.start, if contents == Contents::Uninit { span.len() } else { 0 });
        return Ok(());
    }
    let all = builder.temporary(ty, &[copies, span.len()])?;
    fold_into(&all, 0, span.len());

    // A copy has the gaps between the elements too, so it is read with their strides.
    let to = to.with_layout(to.layout().squeezed());
    let in_copy = Layout::strided(to.shape(), to.layout().strides())?;
    let all = all.with_layout(all.layout().axis(0).followed_by(&in_copy));
    let (parts, to) = ([Term::load(&all)], to.with_layout(to.layout().spliced(0, 0, 1)));
    let domain = Domain { builder, shape: all.shape(), axes: AxisSet::only(0) };
    reduce(domain, &parts, &Operator::of(function, &parts[0]), |total| {
        let result = match contents {
            Contents::Values => Term::load(&to).with(function, &total[0]),
            Contents::Uninit => total[0].clone(),
        };
        smallvec![Term::store(&to, result)]
    })
}

/// The neutral element of `Add`, `Minimum` or `Maximum`.
pub(crate) fn neutral(function: Function, ty: Type) -> Term {
    let sign = u64::from(ty.family() == Family::Signed) << (8 * ty.size() - 1);
    let (float, integer) = match function {
        Function::Minimum => (f64::INFINITY, !sign),
        Function::Maximum => (f64::NEG_INFINITY, sign),
        _ => (-0.0, 0),
    };
    match ty.family() {
        Family::Float => Term::float(ty, float),
        _ => Term::from_bytes(ty, Bytes::from_slice(&integer.to_le_bytes()[..ty.size()])),
    }
}
