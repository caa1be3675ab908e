//! Horizontal fusion: elementwise values that are materialised one after another are computed by
//! one kernel, if they have the same shape and share a load. Such values are *siblings*.
//!
//! The kernel for a materialised value is held back, so that the next value can join it. Any code
//! that adds another step must call [`Scheduler::flush_siblings`] first, since that step may read
//! the temporaries.

use super::{Scheduler, store};
use crate::term::{Depth, Kind, Term, Terms, View, in_order, rewrite};
use std::slice::from_ref;

/// The kernel that is being held back. It writes each value to its temporary. The values have no
/// proxies and fit in one kernel together, and the temporaries have one shape.
pub(super) struct Siblings {
    temporaries: Vec<View>,
    values: Terms,
}

impl Scheduler<'_> {
    /// Arranges for a value, which has no proxies and fits in a kernel, to be written to `temporary`
    /// before any later step. It joins the kernel that is held back if it can, and otherwise takes
    /// that kernel's place.
    pub(super) fn add_sibling(&self, temporary: &View, value: &Term) {
        let value = value.clone().cast(temporary.ty());
        let mut progress = self.progress.borrow_mut();
        if let Some(siblings) = &mut progress.siblings
            && siblings.temporaries[0].shape() == temporary.shape()
            && let Some(value) = siblings.joined(&value)
        {
            let all = Terms::from_iter(siblings.values.iter().cloned().chain([value]));
            if self.budget(temporary.shape(), all.len()).allows(&all, Depth::StopAtProxies) {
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

    /// Adds the step for the kernel that is being held back, if there is one.
    pub(super) fn flush_siblings(&self) {
        if let Some(siblings) = self.progress.borrow_mut().siblings.take() {
            siblings.add_step(self);
        }
    }
}

impl Siblings {
    /// A value as the siblings' kernel would compute it, with each load of a sibling's temporary
    /// replaced by that sibling's value.
    ///
    /// Gives nothing if the value reads a sibling at another point, which the kernel may not have
    /// written yet, or if it shares no load with them, so that joining would save no traffic.
    fn joined(&self, value: &Term) -> Option<Term> {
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
