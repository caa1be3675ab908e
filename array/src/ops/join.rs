//! Joins arrays into a larger one: `concatenate` and `stack`.

use super::evaluate::{assign, may_read};
use super::types::Operation;
use crate::engine::Part;
use crate::error::{ensure, error};
use crate::layout::{Layout, check_axis};
use crate::term::{Depth, Formula, Kind, Memory, Storage, Term, Terms};
use crate::{Queue, Result, engine, scheduler};
use cluda_kernels::ir::Type;
use rustc_hash::FxHashSet;
use std::slice::from_ref;
use std::sync::Arc;

/// A part whose rows are shorter than this would be written in pieces of cache lines, if it were written alone.
const THIN_BYTES: usize = 128;
/// The most parts to hand to the scheduler at once because they are small or thin.
const MOST_SMALL: usize = 8;
/// The most parts to hand to it at once because they share work.
const MOST_SHARING: usize = 32;

/// The axis along which parts are joined, by its number in the result.
#[derive(Clone, Copy)]
pub(crate) enum JoinAxis {
    /// The parts have it, and may differ along it.
    Existing(usize),
    /// Each part is one point along it.
    New(usize),
}

/// Parts whose types and shapes have been checked to fit together.
pub(crate) struct Join {
    /// The result's shape and queue.
    whole: Formula,
    along: JoinAxis,
    /// The parts that are not empty.
    parts: Vec<Formula>,
}

impl JoinAxis {
    fn number(self) -> usize {
        let (Self::Existing(axis) | Self::New(axis)) = self;
        axis
    }

    /// The points that a part has along it.
    fn len_of(self, part: &Formula) -> usize {
        if let Self::Existing(axis) = self { part.shape[axis] } else { 1 }
    }
}

impl Join {
    pub(crate) fn new(along: JoinAxis, mut parts: Vec<Formula>) -> Result<Self> {
        let mut whole =
            parts.first().cloned().ok_or_else(|| error!(Invalid, "there is nothing to join"))?;
        let axis = along.number();
        if let JoinAxis::New(_) = along {
            whole.shape =
                Layout::default().broadcast(&whole.shape)?.with_new_axis(axis)?.shape().into();
        }
        check_axis(axis, &whole.shape)?;
        for part in &parts[1..] {
            if part.ty() != whole.ty() {
                Operation::Concatenate.check(&[whole.ty(), part.ty()])?;
            }
            let (first, own) = (&parts[0].shape[..], &part.shape[..]);
            let agree = match along {
                JoinAxis::Existing(_) => {
                    first.len() == own.len()
                        && (0..own.len()).all(|a| a == axis || first[a] == own[a])
                }
                JoinAxis::New(_) => first == own,
            };
            ensure!(agree, Shape, "cannot join {first:?} and {own:?} along axis {axis}");
            whole.depend_on(part)?;
            whole.shape[axis] = whole.shape[axis].saturating_add(along.len_of(part));
        }
        parts.retain(|part| part.len() > 0);
        Ok(Self { whole: whole.outside_closures()?, along, parts })
    }

    pub(crate) fn eval(&self) -> Result<Storage> {
        self.eval_on(self.whole.own_queue()?)
    }

    /// Overwrites some elements with the result. A part that reads those elements sees their old values.
    pub(crate) fn assign(&self, out: &Storage) -> Result<()> {
        Operation::Concatenate.check_destination(self.whole.ty(), out.ty())?;
        let (shape, own) = (&self.whole.shape[..], out.shape());
        ensure!(own == shape, Shape, "cannot write a result of the shape {shape:?} into {own:?}");
        let queue = self.whole.queue_to_write(out)?;
        if self.parts.iter().any(|part| may_read(&part.term, out)) {
            return assign(out, Formula::load(&self.eval_on(&queue)?));
        }
        self.write(&queue, out)
    }

    fn eval_on(&self, queue: &Queue) -> Result<Storage> {
        let result = Storage::uninit(queue, self.whole.ty(), &self.whole.shape)?;
        self.write(queue, &result).map(|()| result)
    }

    /// Writes the parts to elements that they do not read. Neighbouring parts share a launch if they are small or thin, or
    /// if they share work.
    fn write(&self, queue: &Queue, out: &Storage) -> Result<()> {
        if out.len() == 0 {
            return Ok(());
        }
        let (axis, len_of) = (self.along.number(), |part| self.along.len_of(part));
        let rows: usize = out.shape()[..axis].iter().product();
        let slice_len: usize = out.shape()[axis + 1..].iter().product();
        let matrix = out.view().reshaped(&[rows, out.len() / rows]).ok();
        let is_small = |part: &Formula| {
            part.len() < queue.device().target().launch_len()
                || self.along.len_of(part) * slice_len * out.ty().size() < THIN_BYTES
        };

        let (mut rest, mut first) = (&self.parts[..], 0);
        while !rest.is_empty() {
            let small = rest.iter().take_while(|part| is_small(part));
            let arrays = Vec::from_iter(
                small.map_while(|part| Part::of(&part.term, rows, len_of(part) * slice_len)),
            );
            let count = match &matrix {
                Some(matrix) if arrays.len() > 1 => {
                    // SAFETY: the parts are not empty, have the result's type and rows, and read none of it.
                    scheduler::run(queue, |builder| unsafe {
                        engine::join(builder, matrix, first * slice_len, &arrays)
                    })?;
                    arrays.len()
                }
                _ => {
                    let unconditional = if is_small(&rest[0]) { MOST_SMALL } else { 1 };
                    let together = &rest[..written_together(rest, unconditional)];
                    let place = |(number, part): (usize, &Formula)| {
                        let len = self.along.len_of(part);
                        out.view().narrowed(axis, first + number * len, len).reshaped(&part.shape)
                    };
                    let to = together.iter().enumerate().map(place).collect::<Result<Vec<_>>>()?;
                    let values = Terms::from_iter(together.iter().map(|part| part.term.clone()));
                    scheduler::run_assignment(queue, &Vec::from_iter(&to), &values)
                        .map(|()| together.len())?
                }
            };
            first += rest[..count].iter().map(len_of).sum::<usize>();
            rest = &rest[count..];
        }
        Ok(())
    }
}

/// How many parts, from the first on, to compute together. All must have the first one's shape. After the first
/// `unconditional` of them, each must also share some work with an earlier one.
fn written_together(parts: &[Formula], unconditional: usize) -> usize {
    let alike =
        parts.iter().take(MOST_SHARING).take_while(|part| part.shape == parts[0].shape).count();
    let least = alike.min(unconditional);
    if least == alike {
        return alike;
    }
    let mut done = FxHashSet::from_iter(parts[..least].iter().flat_map(|part| work(&part.term)));
    let shares_work = |part: &&Formula| {
        let own = Vec::from_iter(work(&part.term));
        let shares = own.iter().any(|item| done.contains(item));
        done.extend(own);
        shares
    };
    least + parts[least..alike].iter().take_while(shares_work).count()
}

/// What a value loads and computes: each load by its memory and origin, and each other term by its identity.
fn work(value: &Term) -> impl Iterator<Item = (usize, isize)> {
    Depth::ThroughProxies.in_order(from_ref(value)).filter_map(|term| match term.kind() {
        Kind::Load(Memory::Allocated(memory), layout) => {
            Some((Arc::as_ptr(memory).addr(), layout.offset()))
        }
        Kind::Scalar(_) => None,
        _ => (term.ty() != Type::Index).then(|| (term.identity(), 0)),
    })
}
