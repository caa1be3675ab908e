//! A schedule: a list of launches over numbered buffers, as a value.
//!
//! It holds no memory and no queue, so it can be costed, cached for the next call, printed, and
//! compiled before any of it runs. `term/builder` writes a schedule, and `submit/runner.rs` runs
//! it.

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
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

/// A place in the user's source.
pub(crate) type Line = &'static Location<'static>;

/// Steps to run in order. Many calls build a schedule, so all the steps' arguments are in a few
/// flat lists, whose memory can be reused.
#[derive(Default)]
pub(crate) struct Schedule {
    pub(crate) steps: Vec<Step>,
    /// The steps' arguments that are memory.
    pub(crate) buffers: Vec<(Buffer, Use)>,
    /// The steps' arguments that are passed by value.
    pub(crate) values: Vec<Value>,
    /// The bytes of the values that are the same in every run.
    pub(crate) constants: Vec<u8>,
    /// The size of each temporary, in bytes.
    pub(crate) temporaries: Vec<usize>,
    pub(crate) tables: Vec<Table>,
}

/// Some memory that a schedule uses, by its kind and its number among those of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Buffer {
    /// Memory that the caller passes in.
    Argument(usize),
    /// Memory that is allocated for the first step that uses it, and released after the last.
    Temporary(usize),
    /// Constants that the device caches between runs.
    Table(usize),
}

/// An argument that a kernel takes by value: a scalar, or its indices.
pub(crate) enum Value {
    /// The first bytes of one of the caller's scalars.
    Argument { number: usize, len: usize },
    /// Some of the schedule's constants.
    Constant(Range<usize>),
}

/// One launch.
pub(crate) struct Step {
    pub(crate) plan: Arc<Planned>,
    /// The kernel's arguments in order: first this range of the schedule's buffers, and then that
    /// of its values.
    pub(crate) buffers: Range<usize>,
    pub(crate) values: Range<usize>,
    /// The temporaries that this step may overwrite with its results, if it is the last to read
    /// them.
    pub(crate) in_place: Vec<InPlace>,
    /// The temporaries that no later step uses.
    pub(crate) releases: Vec<usize>,
    /// The user's line that the step comes from. It is looked for only if it is to be printed.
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
    pub(crate) memory: SmallVec<[&'a Arc<Allocation>; 12]>,
    pub(crate) scalars: SmallVec<[&'a [u8]; 12]>,
}

impl Schedule {
    /// Empties it, and keeps its memory.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.steps.clear();
        self.buffers.clear();
        self.values.clear();
        self.constants.clear();
        self.temporaries.clear();
        self.tables.clear();
    }
}

impl Step {
    /// The temporaries that it uses, perhaps with repeats, given its schedule's buffers.
    fn temporaries<'a>(
        &self,
        buffers: &'a [(Buffer, Use)],
    ) -> impl Iterator<Item = usize> + use<'a> {
        buffers[self.buffers.clone()].iter().filter_map(|&(buffer, _)| match buffer {
            Buffer::Temporary(number) => Some(number),
            _ => None,
        })
    }
}
