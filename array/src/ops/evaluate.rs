//! Computes formulas into memory: into new arrays, or by assignment. An assignment whose values might read what it
//! overwrites goes through a temporary.

use super::types::Operation;
use crate::error::ensure;
use crate::layout::{Layout, check_broadcast};
use crate::term::{Depth, Formula, Kind, Memory, Storage, Term, Terms, View, in_order};
use crate::{Explanation, Order, Queue, Result, Slice, scheduler};
use smallvec::SmallVec;
use std::slice::from_ref;

/// Computes a value into new memory, in row-major order.
pub(crate) fn eval(value: Formula) -> Result<Storage> {
    eval_in(Order::C, value)
}

pub(crate) fn eval_in(order: Order, value: Formula) -> Result<Storage> {
    let value = value.outside_closures()?;
    let result = Storage::uninit_with(value.own_queue()?, value.ty(), &value.shape, order, None)?;
    scheduler::run_assignment(result.queue(), &[&result], from_ref(&value.term))?;
    Ok(result)
}

/// Computes several values, broadcast together, in one kernel if they suit one.
pub(crate) fn eval_all(values: &[Formula]) -> Result<Vec<Storage>> {
    let (all, terms) = Formula::together(values)?;
    let results = all.uninit_like(&terms, &all.shape)?;
    scheduler::run_assignment(all.own_queue()?, &views(&results), &terms)?;
    Ok(results)
}

/// The schedule that [`eval_all`] would run.
pub(crate) fn explain(values: &[Formula]) -> Result<Explanation> {
    let (all, terms) = Formula::together(values)?;
    scheduler::explain(all.own_queue()?.device(), &all.shape, &terms)
}

/// Compiles the kernels that [`eval_all`] would launch.
pub(crate) fn precompile(values: &[Formula]) -> Result<()> {
    let (all, terms) = Formula::together(values)?;
    scheduler::precompile(all.own_queue()?.device(), &all.shape, &terms)
}

/// A copy in row-major order.
pub(crate) fn copy(of: &Storage) -> Result<Storage> {
    eval(Formula::load(of))
}

/// A value in memory. A plain load gives its own array, with no copy.
pub(crate) fn in_memory(value: Formula) -> Result<Storage> {
    match value.term.kind() {
        Kind::Load(Memory::Allocated(memory), layout) if value.closure.is_none() => {
            Ok(Storage::new(
                memory.clone(),
                layout.broadcast(&value.shape)?,
                value.ty(),
                value.own_queue()?.clone(),
            ))
        }
        _ => eval(value),
    }
}

/// What is known of how an assignment's values read its destinations.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aliasing {
    /// The values may read any element. If they could see one that has been overwritten, they go through temporaries.
    Unknown,
    /// The borrow checker ensures that the values read the destinations only through the placeholders of an `update`, and
    /// only at their own points.
    Excluded,
}

/// Overwrites some elements with a value that broadcasts to their shape. If it reads them, it sees their old values.
pub(crate) fn assign(to: &Storage, value: Formula) -> Result<()> {
    assign_with(to, value, Aliasing::Unknown)
}

#[inline]
pub(crate) fn assign_with(to: &Storage, value: Formula, aliasing: Aliasing) -> Result<()> {
    Operation::Assign.check(&[to.ty(), value.ty()])?;
    check_broadcast(&value.shape, to.shape())?;
    write(&value.queue_to_write(to)?, &[to], from_ref(&value.term), aliasing)
}

/// Like [`assign_with`], for several destinations of one shape, which share no elements.
pub(crate) fn assign_all(to: &[&Storage], values: &[Formula], aliasing: Aliasing) -> Result<()> {
    for (to, value) in to.iter().zip(values) {
        Operation::Assign.check(&[to.ty(), value.ty()])?;
    }
    let (all, terms) = Formula::together(values)?;
    let shape = to[0].shape();
    let mut queue = to[0].queue().clone();
    for other in &to[1..] {
        ensure!(
            other.shape() == shape,
            Shape,
            "destinations need one shape, not {shape:?} and {:?}",
            other.shape()
        );
        queue = queue.join(other.queue())?;
    }
    check_broadcast(&all.shape, shape)?;
    write(
        &all.queue.iter().try_fold(queue, Queue::join)?,
        &views(to.iter().copied()),
        &terms,
        aliasing,
    )
}

#[inline]
fn write(queue: &Queue, to: &[&View], values: &[Term], aliasing: Aliasing) -> Result<()> {
    if aliasing == Aliasing::Excluded || !to.iter().any(|to| reads_other_points(values, to)) {
        return scheduler::run_assignment(queue, to, values);
    }
    scheduler::run(queue, |builder| {
        let copies = to
            .iter()
            .map(|to| builder.temporary(to.ty(), to.shape()))
            .collect::<Result<Vec<_>>>()?;
        scheduler::assign(builder, &Vec::from_iter(&copies), values)?;
        scheduler::assign(builder, to, &Terms::from_iter(copies.iter().map(Term::load)))
    })
}

/// Whether values at the points of a destination might read any of its elements but each point's own.
fn reads_other_points(values: &[Term], to: &View) -> bool {
    in_order(values).any(|term| match (term.kind(), term.proxy()) {
        (_, Some(proxy)) => may_read(&proxy.source, to),
        (Kind::Load(_, layout), _) if term.ty().size() == to.ty().size() => {
            may_meet(term, to)
                && layout.broadcast(to.shape()).ok() != to.layout().broadcast(to.shape()).ok()
        }
        _ => may_meet(term, to),
    })
}

/// Makes a value safe to read while `elements` are written in any order, by copying it if it might read them.
pub(super) fn apart_from(elements: &View, value: Formula) -> Result<Formula> {
    if may_read(&value.term, elements) {
        eval(value).map(|copy| Formula::load(&copy))
    } else {
        Ok(value)
    }
}

/// Like [`apart_from`], for a kernel that reads each point before it writes that point. Only a read of other points then
/// takes a copy.
pub(super) fn readable_in_place(to: &View, value: Formula) -> Result<Formula> {
    if reads_other_points(from_ref(&value.term), to) { apart_from(to, value) } else { Ok(value) }
}

/// Whether a value might read any of some elements.
pub(super) fn may_read(value: &Term, elements: &View) -> bool {
    Depth::ThroughProxies.in_order(from_ref(value)).any(|term| may_meet(term, elements))
}

/// Like [`may_read`], for one term without its arguments.
fn may_meet(term: &Term, elements: &View) -> bool {
    let is_apart = |layout: &Layout| {
        term.ty().size() == elements.ty().size() && layout.is_apart_from(elements.layout())
    };
    term.memory() == Some(elements.memory()) && !term.layout().is_some_and(is_apart)
}

/// Copies one slice of an array onto another, as if it were all read first.
pub(crate) fn copy_within(array: &Storage, from: &[Slice], to: &[Slice]) -> Result<()> {
    let view = |slices| array.layout().sliced(slices).map(|layout| array.with_layout(layout));
    let source = view(from)?;
    assign(&view(to)?, Formula::load(&source))
}

/// Some arrays as the scheduler takes its destinations.
pub(super) fn views<'a>(all: impl IntoIterator<Item = &'a Storage>) -> SmallVec<[&'a View; 4]> {
    all.into_iter().map(Storage::view).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Aggregate;
    use crate::ops::gather::{Beyond, shift};
    use crate::ops::indices::Placement;
    use crate::ops::join::{Join, JoinAxis};
    use crate::ops::scans::Cumulative;
    use crate::ops::scatter::Combine;
    use crate::{Array, Device, s};

    /// Long enough that a kernel has written some points before it reads others.
    const LEN: i32 = 100_000;

    /// What `0..LEN` holds after a write that is given those same elements, which the borrow checker would not allow.
    fn after(write: impl Fn(&Storage, Formula) -> Result<()>) -> Vec<i32> {
        let x = Array::arange(&Device::from_config().unwrap(), 0..LEN).unwrap();
        write(&x.storage, Formula::load(&x.storage)).unwrap();
        x.to_vec().unwrap()
    }

    fn flipped(x: Formula) -> Result<Formula> {
        x.viewed(|layout| layout.flipped(0))
    }

    #[test]
    fn a_write_whose_operands_overlap_its_destination_reads_the_old_values() {
        let reversed = Vec::from_iter((0..LEN).rev());
        assert_eq!(after(|to, x| assign(to, flipped(x)?)), reversed);
        let rolled = Vec::from_iter((0..LEN).map(|at| (at + LEN - 1) % LEN));
        assert_eq!(after(|to, x| assign(to, shift(x, 0, 1, Beyond::WRAP)?)), rolled);
        let ends =
            |x: Formula| Ok::<_, crate::Error>(vec![x.sliced(s![-1..])?, x.sliced(s![..-1])?]);
        assert_eq!(after(|to, x| Join::new(JoinAxis::Existing(0), ends(x)?)?.assign(to)), rolled);

        let put = |to: &Storage, x: Formula| {
            Combine::Replace.scatter(to, 0, (flipped(x.clone())?, Placement::Replacing), x, None)
        };
        assert_eq!(after(put), reversed);
        let largest = after(|to, x| Cumulative::Max.write(flipped(x)?, 0.into(), to));
        assert_eq!(largest, vec![LEN - 1; LEN as usize]);
        let of_pairs = after(|to, x| {
            let pairs = flipped(x)?.reshaped(&[LEN as usize / 2, 2])?;
            Aggregate::Max.write(pairs, &1.into(), &to.narrowed(0, 0, LEN as usize / 2))
        });
        assert!(of_pairs.into_iter().take(LEN as usize / 2).eq((1..LEN).rev().step_by(2)));
    }

    #[test]
    fn only_a_read_of_other_points_takes_a_temporary() -> Result<()> {
        let x = Array::<i32>::zeros(&Device::from_config()?, [6, 6])?;
        let part =
            |slices| x.storage.layout().sliced(slices).map(|layout| x.storage.with_layout(layout));
        let (left, right, middle) = (part(s![.., ..3])?, part(s![.., 3..])?, part(s![.., 2..5])?);
        let reads = |from: &Storage| reads_other_points(&[Term::load(from)], &left);
        assert_eq!([&left, &right, &middle].map(reads), [false, false, true]);
        Ok(())
    }
}
