//! A schedule: launches over numbered buffers, as a value.
//!
//! It holds no memory and no queue, so it can be compared with another, kept for the next call, printed, and compiled
//! before any of it runs. `term/builder.rs` writes one, and `submit/runner.rs` runs one.

mod explanation;
mod lifetimes;
mod tables;

pub use explanation::Explanation;
pub(crate) use tables::Table;
pub(super) use tables::Tables;

use super::allocation::Allocation;
use super::compile::Planned;
use super::memory::Use;
use smallvec::SmallVec;
use std::panic::Location;
use std::sync::Arc;

/// The bytes of one value.
pub(crate) type Bytes = SmallVec<[u8; 16]>;

/// A kernel's last argument.
pub(crate) type Indices = SmallVec<[u8; 96]>;

/// A place in the user's source.
pub(crate) type Line = &'static Location<'static>;

#[derive(Default)]
pub(crate) struct Schedule {
    pub(crate) steps: SmallVec<[Step; 1]>,
    /// The size of each temporary, in bytes.
    pub(crate) temporaries: Vec<usize>,
    pub(crate) tables: Vec<Table>,
}

/// Some memory that a schedule uses, by its kind and its number among those of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Buffer {
    /// The caller's.
    Argument(usize),
    /// It is allocated for the first step that uses it, and released after the last.
    Temporary(usize),
    Table(usize),
}

/// The value of a kernel's scalar parameter.
pub(crate) enum Scalar {
    /// The caller's, by its number.
    Argument(usize),
    Constant(Bytes),
}

/// One launch.
pub(crate) struct Step {
    pub(crate) plan: Arc<Planned>,
    /// The kernel's arguments, in order.
    pub(crate) buffers: SmallVec<[(Buffer, Use); 4]>,
    pub(crate) scalars: SmallVec<[Scalar; 2]>,
    pub(crate) indices: Indices,
    /// The temporaries that it may write over others, should it be the last to read those.
    pub(crate) in_place: Vec<InPlace>,
    /// The temporaries that no later step uses.
    pub(crate) releases: Vec<usize>,
    /// Where its work was written. It is only looked for if it is to be printed.
    pub(crate) line: Option<Line>,
}

/// Two temporaries that may share their memory during a step, which reads each element of one only to write the same element
/// of the other.
#[derive(Clone, Copy)]
pub(crate) struct InPlace {
    pub(crate) read: usize,
    pub(crate) written: usize,
}

/// What a schedule is run on.
#[derive(Default)]
pub(crate) struct Arguments<'a> {
    pub(crate) memory: SmallVec<[&'a Arc<Allocation>; 6]>,
    pub(crate) scalars: SmallVec<[&'a [u8]; 6]>,
}

impl Step {
    /// A launch whose arguments are still to be added.
    #[inline(always)]
    pub(crate) fn new(plan: Arc<Planned>, line: Option<Line>) -> Self {
        let (buffers, scalars, indices) = Default::default();
        Self { plan, buffers, scalars, indices, in_place: Vec::new(), releases: Vec::new(), line }
    }

    /// The temporaries that it uses, perhaps with repeats.
    fn temporaries(&self) -> impl Iterator<Item = usize> {
        self.buffers.iter().filter_map(|&(buffer, _)| match buffer {
            Buffer::Temporary(number) => Some(number),
            _ => None,
        })
    }
}
