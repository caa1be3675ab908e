//! Memory whose address someone else has: another library, or a replay.
//!
//! Another library can read or write it unseen, for as long as the variable lasts, since some keep an address after they have
//! deleted its DLPack tensor. So each operation on it runs at once, and is ordered with that library's work. On CUDA that is work
//! on the legacy default stream, which CuPy, PyTorch and PETSc use unless they are told otherwise. Elsewhere the host waits.

use crate::error::error;
use crate::ops::evaluate::eval;
use crate::runtime::{Allocation, Use, is_recording, recorder};
use crate::term::Formula;
use crate::{Api, Device, Queue, Result};
use std::sync::{Arc, Weak};

#[derive(Clone)]
pub(super) enum Sharing {
    Private,
    /// Replays have its address for as long as they keep this token, so its variable must keep the node.
    Fixed(Weak<()>),
    /// Another library has its address. On CUDA, this has the legacy default stream.
    Exported(Option<Queue>),
}

impl Sharing {
    pub(super) fn is_private(&self) -> bool {
        match self {
            Self::Private => true,
            Self::Fixed(token) => token.strong_count() == 0,
            Self::Exported(_) => false,
        }
    }

    /// Keeps a variable's node until the token is dropped.
    pub(super) fn fix(&mut self) -> Arc<()> {
        let known = if let Self::Fixed(token) = self { token.upgrade() } else { None };
        let token = known.unwrap_or_default();
        if self.is_private() {
            *self = Self::Fixed(Arc::downgrade(&token));
        }
        token
    }

    pub(super) fn exported(device: &Device) -> Result<Self> {
        let is_cuda = device.info().id.api == Api::Cuda;
        // SAFETY: a default stream lasts as long as its context.
        let legacy = is_cuda.then(|| unsafe { Queue::adopt_cuda_on(device, std::ptr::null_mut()) });
        legacy.transpose().map(Self::Exported)
    }
}

/// The exported memory that an operation touches.
#[derive(Default)]
pub(super) struct Exported(Vec<(Arc<Allocation>, Option<Queue>)>);

impl Exported {
    /// Adds some memory, if it is exported.
    pub(super) fn add(&mut self, memory: &Arc<Allocation>, sharing: &Sharing) {
        let Sharing::Exported(legacy) = sharing else { return };
        if !is_recording() {
            self.0.push((memory.clone(), legacy.clone()));
        } else if !memory.is_claimed() {
            // A replay's state is claimed while it is recorded, and takes its turn at each run.
            recorder::spoil(error!(
                Invalid,
                "a replay cannot capture memory that another library shares: make it part of the state"
            ));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there are several allocations, which might then be the same memory, imported twice.
    pub(super) fn may_alias(&self) -> bool {
        self.0.iter().any(|(memory, _)| !Arc::ptr_eq(memory, &self.0[0].0))
    }

    /// A source for a write to some of this memory. It is copied if they [may alias](Self::may_alias).
    pub(super) fn unaliased(&self, source: Formula) -> Result<Formula> {
        if self.may_alias() && source.queue.is_some() {
            eval(source).map(Formula::from)
        } else {
            Ok(source)
        }
    }

    /// Puts some work on a queue, after what the other libraries have done so far and before what they do next.
    pub(super) fn in_turn<R>(
        &self,
        queue: &Queue,
        enqueue: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let mut on_cuda =
            self.0.iter().filter_map(|(memory, legacy)| Some((memory, legacy.as_ref()?)));
        let take_turn =
            |(memory, legacy): (&Arc<Allocation>, &Queue)| legacy.take_turn(memory, Use::Write);
        on_cuda.clone().try_for_each(take_turn)?;
        let result = enqueue()?;
        on_cuda.try_for_each(take_turn)?;
        if self.0.iter().any(|(_, legacy)| legacy.is_none()) {
            queue.finish()?;
        }
        Ok(result)
    }
}
