//! The scheduler decides which kernels compute an expression: what is fused, and what is
//! materialised (computed into a temporary). It is a pure function from terms and a description of
//! the device to the steps of a schedule, each of which is one launch.
//!
//! # Its input
//!
//! An expression is a graph of [`Term`]s, most of them elementwise: loads, scalars and arithmetic. An operation that is
//! not elementwise, such as a reduction, a matrix product or an FFT, is a [`Primitive`], and the scheduler knows it
//! only through that trait. Elementwise terms read a primitive's results through a [`Proxy`], which stands for them as
//! if they were an array. What a proxy stands for is its *source*. A source may also be an elementwise value: one of
//! over 16 nodes that has been viewed, or one that must be reshaped or tabulated in memory.
//!
//! # An example
//!
//! Take matrices of 4096 × 4096 `f32` on an H100, and an elementwise function `f` of 164
//! instructions:
//!
//! ```text
//! y = (matmul(a, b) + f(c) + transpose(f(c))) / row_sums(exp(d))
//! ```
//!
//! This has three proxies: one for each of the two primitives, and the transposed view of `f(c)`.
//!
//! 1. [`numbering`] eliminates common subexpressions. The two copies of `f(c)` become one term.
//! 2. [`partition`] visits the whole expression from the bottom up. It materialises each shared
//!    value that would cost too much to recompute, and cuts up whatever is too large for one
//!    kernel. Fused, each element of `f(c)` would be computed twice ([`uses`]). The extra 164
//!    instructions take longer than a store and a load, which take the time of 80 ([`cost`]), so
//!    `f(c)` is materialised as `t0`. Had `f` been just `exp`, it would have been fused into both
//!    uses. The only proxies that remain are those of primitives.
//! 3. [`primitives`] then chooses a primitive to *lead* the kernel that writes `y`. The kernel is
//!    that primitive's own, and the rest of the expression becomes its [`epilogue`]. Either one
//!    could lead here, and the product does, because that saves more memory traffic. A product's
//!    kernel cannot also sum rows, so the sums are materialised as `t1`, with `exp` as their
//!    prologue.
//!
//! The schedule has three steps:
//!
//! ```text
//! t0 = f(c)                                       an elementwise kernel
//! t1 = row_sums(exp(d))                           a reduction with a prologue
//! y  = (matmul(a, b) + t0 + transpose(t0)) / t1   a product with an epilogue
//! ```
//!
//! Passes 2 and 3 call each other: pass 3 runs for each result's kernel, and for each temporary that still has proxies
//! or does not fit, and it may have to partition again. Both are greedy, so they may fuse one primitive into several
//! kernels, which each compute it. If that happens they are run again with that primitive materialised, and the
//! schedule with the lower estimated time is kept ([`Scheduler::cheapest`]).
//!
//! Throughout, materialising a value replaces it with a load of its temporary, and adds the steps that compute it
//! before any step that reads it. An elementwise step may first wait for [`siblings`] to share its kernel.
//!
//! # The other files
//!
//! | Module | Job |
//! | --- | --- |
//! | [`calls`] | Schedules, compiles and runs. It skips the scheduler for a plain kernel, and for an assignment in the device's cache of recent schedules |
//! | [`structure`] | The key under which an assignment's schedule is cached |
//! | [`budget`] | What fits in one kernel |
//! | [`siblings`] | Horizontal fusion of elementwise values that are materialised one after another |
//! | [`survey`] | Facts about the whole expression, which are found before the first attempt |
//!
//! [`Proxy`]: crate::term::Proxy
//! [`Primitive`]: crate::term::Primitive

mod budget;
mod calls;
mod cost;
mod epilogue;
mod numbering;
mod partition;
mod primitives;
mod siblings;
mod structure;
mod survey;
#[cfg(test)]
mod tests;
mod uses;

pub(crate) use calls::{explain, precompile, run, run_assignment, run_procedure};
pub(crate) use partition::varying_shape;

use crate::error::ensure;
use crate::layout::{Dims, few};
use crate::term::{Builder, Depth, Kind, SourceId, Term, Terms, View, in_order};
use crate::{DeviceInfo, Order, Result};
use budget::{Budget, MOST_NODES};
use cluda_hal::FloatMode;
use cluda_kernels::ir::{Family, Function, Type};
use cluda_kernels::plan::Rates;
use numbering::{Numbering, ValueNumber};
use rustc_hash::{FxHashMap, FxHashSet};
use siblings::Siblings;
use std::cell::RefCell;
use std::slice::from_ref;
use survey::Survey;

/// The most times that an expression is scheduled again because an attempt computed a primitive in
/// several kernels.
const MOST_RETRIES: usize = 3;

/// Adds the steps that write each of `values` to its destination in `to`. The destinations have one
/// shape.
///
/// If a value reads a destination at a point other than the one being written, it is not defined
/// whether it gets the old element or the new.
pub(crate) fn assign(builder: &Builder<'_>, to: &[&View], values: &[Term]) -> Result<()> {
    if is_one_kernel(builder.device(), to, values) {
        store(builder, to, values);
        return Ok(());
    }
    // To write `reshape(source)`, write `source` to the destination reshaped, which needs no
    // temporary.
    if let ([to], [value]) = (to, values)
        && let Some((to, source)) = without_reshape(to, value)
    {
        return Scheduler::cheapest(builder, from_ref(source), &[&to], |scheduler, values| {
            scheduler.assign(&[&to], values)
        });
    }
    Scheduler::cheapest(builder, values, to, |scheduler, values| scheduler.assign(to, values))
}

/// Prepares values as the inputs of a kernel that the caller will launch at the points of `shape`.
/// The results have the same values, have no proxies, and fit in that kernel. Steps are added to
/// materialise whatever it takes to achieve that.
///
/// `own_streams` counts the arrays that the kernel reads or writes besides those in `values`.
#[inline]
pub(crate) fn fit(
    builder: &Builder<'_>,
    shape: &[usize],
    values: &[Term],
    own_streams: usize,
) -> Result<Terms> {
    let budget = Budget::new(builder.device(), shape, own_streams);
    if budget.is_ready(values) {
        return Ok(few(values.iter().cloned()));
    }
    if shape.contains(&0) {
        // There are no points, so any values of these types will do.
        return Ok(values.iter().map(|value| Term::zero(value.ty())).collect());
    }
    Scheduler::cheapest(builder, values, &[], |scheduler, values| {
        let values = scheduler.partition_together(values, budget)?;
        scheduler.fit_partitioned(shape, &values, own_streams)
    })
}

/// Makes sure that several kernels which read a value all see the same bits, by materialising it if
/// it has floating-point arithmetic. The value already [fits](fit).
///
/// Two kernels need not round that arithmetic alike. If the pass that counts and the pass that
/// moves disagreed about a sort's key or a filter's mask, some of the result would be left
/// unwritten.
pub(crate) fn reproducible(builder: &Builder<'_>, value: &Term) -> Result<Term> {
    let rounds = |term: &Term| {
        matches!(term.kind(), Kind::Apply(function) if *function != Function::Select)
            && matches!(term.ty().family(), Family::Float | Family::Complex)
    };
    if !in_order(from_ref(value)).any(rounds) {
        return Ok(value.clone());
    }
    let shape = varying_shape(value)?;
    let values = builder.temporary(stored_type(value), &shape)?;
    store(builder, &[&values], &[partition::narrowed(value, &shape)?]);
    Ok(loaded(&values, value, u64::MAX))
}

/// Like [`reproducible`], for a value about which a disagreement could only misorder the results.
/// Kernels that follow the exact floating-point rules should agree, so it is materialised only
/// under others.
pub(crate) fn reproducible_under_fast_math(builder: &Builder<'_>, value: &Term) -> Result<Term> {
    match builder.target().floats {
        FloatMode::Exact => Ok(value.clone()),
        _ => reproducible(builder, value),
    }
}

/// Whether two terms apply the same operations to the same operands.
pub(crate) fn are_equal(first: &Term, second: &Term) -> bool {
    let mut numbering = Numbering::default();
    numbering.number(first) == numbering.number(second)
}

/// Checks that the operator of a reduction or a scan is small enough for a kernel, since no part of
/// an operator can be materialised.
pub(crate) fn check_operator(combined: &[Term]) -> Result<()> {
    let nodes = in_order(combined).count();
    ensure!(
        nodes <= MOST_NODES,
        Invalid,
        "an operator can have {MOST_NODES} operations at most, not {nodes}"
    );
    Ok(())
}

/// Whether an assignment needs no scheduling: it is empty, or is one elementwise kernel as it
/// stands.
#[inline]
fn is_one_kernel(device: &DeviceInfo, to: &[&View], values: &[Term]) -> bool {
    let shape = to[0].shape();
    shape.contains(&0) || Budget::new(device, shape, to.len()).is_ready(values)
}

/// If `value` is only a reshape of a deferred elementwise value, gives the destination viewed under
/// that source's shape, and the source.
fn without_reshape<'a>(to: &View, value: &'a Term) -> Option<(View, &'a Term)> {
    let proxy = value.proxy().filter(|proxy| proxy.source.primitive().is_none())?;
    let is_whole = value.args().is_empty()
        && proxy.layout.len() == proxy.source_len()
        && proxy.layout.is_contiguous(Order::C);
    let to = to.reshaped(&proxy.shape).ok().filter(|_| is_whole)?;
    Some((to, &proxy.source))
}

/// Adds one elementwise step that writes `values`, which have no proxies and fit in a kernel.
#[inline]
fn store(builder: &Builder<'_>, to: &[&View], values: &[Term]) {
    // SAFETY: a race can only change values, and a gather brings whatever index it is given within its axis.
    unsafe { builder.for_each(to[0].shape(), &stores(to, values)) }
}

/// A store of each value to its destination.
///
/// An index has no type in memory, so it is cast here, last of all. An earlier cast would be scheduled as a value of
/// its own, and materialising its argument could then recurse without end.
#[inline]
fn stores(to: &[&View], values: &[Term]) -> Terms {
    let store = |(to, value): (&&View, &Term)| match value.ty() {
        Type::Index => Term::store(to, value.clone().cast(to.ty())),
        _ => Term::store(to, value.clone()),
    };
    few(to.iter().zip(values).map(store))
}

/// The type of the temporary that a value is materialised in.
fn stored_type(value: &Term) -> Type {
    if value.ty() == Type::Index { Type::I64 } else { value.ty() }
}

/// A load of `value` from the temporary that it has been stored in. If the value is an index,
/// `reach` bounds its magnitude.
fn loaded(temporary: &View, value: &Term, reach: u64) -> Term {
    let load = Term::load(temporary);
    if value.ty() == Type::Index { load.into_index(reach) } else { load }
}

/// One attempt to schedule an expression. Most of its methods are in [`partition`] and
/// [`primitives`].
struct Scheduler<'a> {
    builder: &'a Builder<'a>,
    survey: &'a Survey,
    /// The primitives that this attempt materialises whatever their uses, because an earlier
    /// attempt computed each of them in several kernels.
    never_fused: &'a FxHashSet<SourceId>,
    /// Primitives call back through a shared reference, as [`Scheduling`](crate::term::Scheduling).
    progress: RefCell<Progress<'a>>,
}

/// What an attempt has added to the schedule so far.
#[derive(Default)]
struct Progress<'a> {
    /// For each primitive that has been materialised, a load of each of its results.
    materialised_primitives: FxHashMap<SourceId, Terms>,
    /// For each elementwise value that has been materialised at some shape, a load of it.
    materialised_values: FxHashMap<(ValueNumber, Dims), Term>,
    /// The numbering of the terms that this attempt has made.
    numbering: Numbering<'a>,
    /// The elementwise kernel that is being held back, in case more values can join it.
    siblings: Option<Siblings>,
    /// The primitives that at least one kernel computes.
    computed: FxHashSet<SourceId>,
    /// The primitives that more than one kernel computes.
    repeated: Vec<Term>,
    /// The arithmetic of the primitives, counted for each kernel that computes them.
    primitive_instructions: f64,
}

/// What came of an attempt.
struct Outcome<R> {
    result: R,
    /// The [estimated time](cost::schedule_seconds) of its steps.
    seconds: f64,
    /// The primitives that more than one of its kernels computes.
    repeated: Vec<Term>,
}

impl Scheduler<'_> {
    /// Makes attempts at an expression, and leaves the steps of the cheapest one in the builder.
    ///
    /// `add_steps` is one attempt: it is given `values` with their equal work merged. `to` has the
    /// destinations if this is an assignment, and is otherwise empty.
    fn cheapest<R>(
        builder: &Builder<'_>,
        values: &[Term],
        to: &[&View],
        add_steps: impl Fn(&Scheduler<'_>, &[Term]) -> Result<R>,
    ) -> Result<R> {
        let mut original = Numbering::default();
        let values = original.merge(values, Depth::ThroughProxies);
        let survey = Survey::of(&values, to, builder);
        let start = builder.checkpoint();
        let attempt = |never_fused: &FxHashSet<SourceId>| -> Result<Outcome<R>> {
            builder.roll_back(start);
            let progress =
                RefCell::new(Progress { numbering: original.continued(), ..Progress::default() });
            let scheduler = Scheduler { builder, survey: &survey, never_fused, progress };
            let result = add_steps(&scheduler, &values)?;
            scheduler.flush_siblings();
            let Progress { primitive_instructions, repeated, .. } = scheduler.progress.into_inner();
            let (steps, rates) = (builder.steps_since(start), &builder.target().rates);
            let seconds = cost::schedule_seconds(&steps, primitive_instructions, rates);
            Ok(Outcome { result, seconds, repeated })
        };

        let mut never_fused = FxHashSet::default();
        let mut latest = attempt(&never_fused)?;
        let (mut best_seconds, mut best_never_fused) = (latest.seconds, never_fused.clone());
        for _ in 0..MOST_RETRIES {
            if latest.repeated.is_empty() {
                break;
            }
            never_fused.extend(outermost(&latest.repeated));
            latest = attempt(&never_fused)?;
            if latest.seconds <= best_seconds {
                (best_seconds, best_never_fused) = (latest.seconds, never_fused.clone());
            }
        }
        // The builder holds only the latest attempt's steps, so an earlier winner has to be made
        // again.
        if best_never_fused != never_fused {
            latest = attempt(&best_never_fused)?;
        }
        Ok(latest.result)
    }

    fn rates(&self) -> &Rates {
        &self.builder.target().rates
    }
}

/// The repeated primitives that no other repeated primitive reads. The inner ones may have been
/// repeated only as part of these, so materialising these is tried first.
fn outermost(repeated: &[Term]) -> impl Iterator<Item = SourceId> {
    let inputs = Vec::from_iter(repeated.iter().flat_map(Term::args).cloned());
    let inner = FxHashSet::from_iter(Depth::ThroughProxies.in_order(&inputs).map(Term::source_id));
    repeated.iter().map(Term::source_id).filter(move |source| !inner.contains(source))
}
