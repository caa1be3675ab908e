//! Horizontal fusion: values that are materialised one after another come from one kernel, if they share work.
//!
//! The kernel for such a value is held back until some other step has to be added, so that the next value can join it.

use super::{Scheduler, store};
use crate::term::{Depth, Kind, Term, Terms, View, in_order, rewrite};
use std::slice::from_ref;

/// Values with no leaves that fit in one kernel, and their temporaries, which have one shape.
pub(super) struct Siblings {
    temporaries: Vec<View>,
    values: Terms,
}

impl Scheduler<'_> {
    /// Sees to it that a value, which fits in a kernel and has no leaves, is written before any later step.
    pub(super) fn add_sibling(&self, temporary: &View, value: &Term) {
        let value = value.clone().cast(temporary.ty());
        let mut progress = self.progress.borrow_mut();
        if let Some(siblings) = &mut progress.siblings
            && siblings.temporaries[0].shape() == temporary.shape()
            && let Some(value) = siblings.in_their_kernel(&value)
        {
            let all = Terms::from_iter(siblings.values.iter().cloned().chain([value]));
            if self.budget(temporary.shape(), all.len()).allows(&all, Depth::Leaves) {
                siblings.temporaries.push(temporary.clone());
                siblings.values = all;
                return;
            }
        }
        let own =
            Siblings { temporaries: vec![temporary.clone()], values: Terms::from_iter([value]) };
        if let Some(earlier) = progress.siblings.replace(own) {
            earlier.add_step(self);
        }
    }

    /// Adds the step that has been held back. That must come before any other is added.
    pub(super) fn flush_siblings(&self) {
        if let Some(siblings) = self.progress.borrow_mut().siblings.take() {
            siblings.add_step(self);
        }
    }
}

impl Siblings {
    /// A value as their kernel would compute it, if that would save a load and it needs none of their other points.
    fn in_their_kernel(&self, value: &Term) -> Option<Term> {
        let mut value = rewrite(from_ref(value), |term, args| {
            let sibling =
                self.temporaries.iter().position(|own| Some(own.memory()) == term.memory());
            match (sibling, term.kind()) {
                (None, _) => Ok(term.with_args(args)),
                (Some(number), Kind::Load(_, layout))
                    if layout == self.temporaries[number].layout() =>
                {
                    Ok(self.values[number].clone())
                }
                _ => Err(()),
            }
        })
        .ok()?;
        let loads =
            |terms| in_order(terms).filter(|term| term.memory().is_some()).map(Term::identity);
        let theirs = Vec::from_iter(loads(&self.values));
        let saves_a_load = loads(&value).any(|load| theirs.contains(&load));
        saves_a_load.then(|| value.remove(0))
    }

    fn add_step(self, scheduler: &Scheduler<'_>) {
        let to = Vec::from_iter(&self.temporaries);
        scheduler.builder.for_line(None, || store(scheduler.builder, &to, &self.values));
    }
}
