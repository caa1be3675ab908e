//! The scheduler: a pure function from terms to the steps that compute them. It knows no engine, only [`Primitive`]s.
//!
//! Materialising a value in a temporary is always right. Fusing it is chosen where the work that this repeats costs less than
//! the bytes that it saves, at the device's rates. An expression goes through these in turn:
//!
//! 1. [`numbering`] merges equal work.
//! 2. [`partition`] goes over the whole expression once. It fuses or materialises each shared value, cuts up what is too large
//!    for a kernel, and leaves no leaves but those of primitives.
//! 3. [`kernels`] settles those one kernel at a time, since what suits a primitive depends on the points of its consumer.
//!
//! If that has fused some primitive into several kernels, it is done again with that one materialised, and the cheaper
//! schedule is kept.
//!
//! [`Primitive`]: crate::term::Primitive

mod budget;
mod calls;
mod epilogue;
mod kernels;
mod numbering;
mod partition;
mod siblings;
mod structure;
mod survey;
#[cfg(test)]
mod tests;
mod uses;

pub(crate) use calls::{explain, precompile, run, run_assignment};

use crate::error::ensure;
use crate::layout::{Dims, few};
use crate::term::{Builder, Depth, Kind, Term, Terms, View, in_order};
use crate::{DeviceInfo, Order, Result};
use budget::{Budget, MOST_NODES};
use cluda_hal::FloatMode;
use cluda_kernels::ir::{Family, Function, Type};
use numbering::Numbering;
use rustc_hash::{FxHashMap, FxHashSet};
use siblings::Siblings;
use std::cell::RefCell;
use std::slice::from_ref;
use survey::Survey;

/// How often an expression is scheduled again because primitives were repeated.
const MOST_RETRIES: usize = 3;

/// Adds the steps that write values to destinations of one shape: one kernel, if they suit one.
///
/// A value that reads a destination at another point gets the old element or the new, which is not defined.
pub(crate) fn assign(builder: &Builder<'_>, to: &[&View], values: &[Term]) -> Result<()> {
    if is_one_kernel(builder.device(), to, values) {
        store(builder, to, values);
        return Ok(());
    }
    if let ([to], [value]) = (to, values)
        && let Some((to, source)) = without_reshape(to, value)
    {
        return Scheduler::cheapest(builder, from_ref(source), &[&to], |scheduler, values| {
            scheduler.assign(&[&to], values)
        });
    }
    Scheduler::cheapest(builder, values, to, |scheduler, values| scheduler.assign(to, values))
}

/// The same values, fit for one kernel that also has so many streams of its own. Steps are added for what it cannot compute.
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

/// Makes a value that [fits](fit) safe for several kernels to read, by materialising it if it has float arithmetic.
///
/// Two kernels need not round that alike. If a count and a move disagreed about a key or a mask, some
/// of the result would be left unwritten.
pub(crate) fn repeatable(builder: &Builder<'_>, value: &Term) -> Result<Term> {
    let rounds = |term: &Term| {
        matches!(term.kind(), Kind::Apply(function) if *function != Function::Select)
            && matches!(term.ty().family(), Family::Float | Family::Complex)
    };
    if !in_order(from_ref(value)).any(rounds) {
        return Ok(value.clone());
    }
    let shape = partition::varying_shape(value)?;
    let values = builder.temporary(stored_type(value), &shape)?;
    store(builder, &[&values], &[partition::narrowed(value, &shape)?]);
    Ok(loaded(&values, value, u64::MAX))
}

/// Like [`repeatable`], where a disagreement could only misorder results. Under exact rules there should be none.
pub(crate) fn repeatable_if_fast(builder: &Builder<'_>, value: &Term) -> Result<Term> {
    match builder.target().floats {
        FloatMode::Exact => Ok(value.clone()),
        _ => repeatable(builder, value),
    }
}

/// Checks that an operator, which cannot be cut up, is small enough for a kernel.
pub(crate) fn check_operator(combined: &[Term]) -> Result<()> {
    let nodes = in_order(combined).count();
    ensure!(
        nodes <= MOST_NODES,
        Invalid,
        "an operator can have {MOST_NODES} operations at most, not {nodes}"
    );
    Ok(())
}

/// Whether there is nothing to decide about an assignment.
#[inline]
fn is_one_kernel(device: &DeviceInfo, to: &[&View], values: &[Term]) -> bool {
    let shape = to[0].shape();
    shape.contains(&0) || Budget::new(device, shape, to.len()).is_ready(values)
}

/// If a value is all of some deferred values under another shape: those, and the destination under theirs.
fn without_reshape<'a>(to: &View, value: &'a Term) -> Option<(View, &'a Term)> {
    let leaf = value.leaf().filter(|leaf| leaf.source.primitive().is_none())?;
    let is_whole = value.args().is_empty()
        && leaf.layout.len() == leaf.source_len()
        && leaf.layout.is_contiguous(Order::C);
    let to = to.reshaped(&leaf.shape).ok().filter(|_| is_whole)?;
    Some((to, &leaf.source))
}

/// Adds the step that writes values which fit in a kernel and have no leaves.
#[inline]
fn store(builder: &Builder<'_>, to: &[&View], values: &[Term]) {
    // SAFETY: a race can only change values, and a gather brings whatever index it is given within its axis.
    unsafe { builder.for_each(to[0].shape(), &stores(to, values)) }
}

/// An index has no type in memory, so it is converted as it is stored. A cast made any sooner would be scheduled as a
/// value of its own, whose argument might again have to be stored first.
#[inline]
fn stores(to: &[&View], values: &[Term]) -> Terms {
    let store = |(to, value): (&&View, &Term)| match value.ty() {
        Type::Index => Term::store(to, value.clone().cast(to.ty())),
        _ => Term::store(to, value.clone()),
    };
    few(to.iter().zip(values).map(store))
}

fn stored_type(value: &Term) -> Type {
    if value.ty() == Type::Index { Type::I64 } else { value.ty() }
}

/// A load of the temporary that a value has been stored in. An index is within `reach`.
fn loaded(temporary: &View, value: &Term, reach: u64) -> Term {
    let load = Term::load(temporary);
    if value.ty() == Type::Index { load.into_index(reach) } else { load }
}

/// One attempt at an expression.
struct Scheduler<'a> {
    builder: &'a Builder<'a>,
    survey: &'a Survey,
    /// The primitives to materialise whatever uses them, by [`Term::source_id`].
    unfused: &'a FxHashSet<usize>,
    progress: RefCell<Progress<'a>>,
}

/// What an attempt has added to the schedule so far.
#[derive(Default)]
struct Progress<'a> {
    /// Loads of the results of the primitives that have been materialised.
    results: FxHashMap<usize, Terms>,
    /// Loads of the other values that have been, by their numbers and shapes.
    values: FxHashMap<(usize, Dims), Term>,
    numbering: Numbering<'a>,
    /// Values whose kernel is being held back, in case more can join it.
    siblings: Option<Siblings>,
    /// The primitives that some kernel computes, and those of them that several do.
    computed: FxHashSet<usize>,
    repeated: Vec<Term>,
    /// The arithmetic of all the primitives, each time that they are computed.
    instructions: f64,
}

/// What came of an attempt.
struct Outcome<R> {
    result: R,
    /// The estimate by which attempts are compared: their launches, plus their traffic, plus their primitives' arithmetic.
    seconds: f64,
    repeated: Vec<Term>,
}

impl Scheduler<'_> {
    /// Has `schedule` add the steps for some values, as cheaply as can be found. Any destinations are those of an assignment.
    fn cheapest<R>(
        builder: &Builder<'_>,
        values: &[Term],
        to: &[&View],
        schedule: impl Fn(&Scheduler<'_>, &[Term]) -> Result<R>,
    ) -> Result<R> {
        let mut written = Numbering::default();
        let values = written.merge(values, Depth::Sources);
        let survey = Survey::of(&values, to, builder);
        let start = builder.checkpoint();
        let attempt = |unfused: &FxHashSet<usize>| {
            builder.roll_back(start);
            let progress =
                RefCell::new(Progress { numbering: written.continued(), ..Progress::default() });
            let scheduler = Scheduler { builder, survey: &survey, unfused, progress };
            let result = schedule(&scheduler, &values)?;
            scheduler.flush_siblings();
            let Progress { instructions, repeated, .. } = scheduler.progress.into_inner();
            let computing = instructions / builder.target().rates.instructions_per_second;
            Ok(Outcome { result, seconds: builder.seconds_since(start) + computing, repeated })
        };

        let mut unfused = FxHashSet::default();
        let mut latest = attempt(&unfused)?;
        let mut best = (latest.seconds, unfused.clone());
        for _ in 0..MOST_RETRIES {
            if latest.repeated.is_empty() {
                break;
            }
            unfused.extend(outermost(&latest.repeated));
            latest = attempt(&unfused)?;
            if latest.seconds <= best.0 {
                best = (latest.seconds, unfused.clone());
            }
        }
        if best.1 == unfused { Ok(latest.result) } else { attempt(&best.1).map(|best| best.result) }
    }
}

/// Those of some repeated primitives that none of the others reads. The rest may only have been repeated along with them.
fn outermost(repeated: &[Term]) -> impl Iterator<Item = usize> {
    let inputs = Vec::from_iter(repeated.iter().flat_map(Term::args).cloned());
    let inner = FxHashSet::from_iter(Depth::Sources.in_order(&inputs).map(Term::source_id));
    repeated.iter().map(Term::source_id).filter(move |source| !inner.contains(source))
}
