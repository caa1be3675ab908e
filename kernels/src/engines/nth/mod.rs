//! Radix select: finds the keys of some ranks in each row, without sorting it.
//!
//! The digits of a sought key are found from the most significant on. Each pass makes a histogram of the next digit,
//! over the keys that match the digits found so far. The bucket in which the rank falls is that key's next digit.
//!
//! A row that one work-group reads takes one launch for all its passes. A row in chunks takes a launch for each pass,
//! whose work-groups add their histograms to a table in global memory, and a last launch for the output.

use crate::ir::{Root, StateVariable, Yield};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Template, named};
use crate::plan::packing::{Packing, dividing_packet};
use crate::plan::space::{Traversal, points};
use crate::plan::tuning::{GROUP_SIZE, batch};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};

/// A point's key, which is a `u32` or a `u64`.
pub static KEY: Root = Root { name: "key", yields: Yield::Value };
/// The ranks that are sought, as `u32`. There are at most [`most_sought`].
pub static SOUGHT: Root = Root { name: "sought", yields: Yield::State };
/// For a row in chunks: the address of [`FindNth::table_words`] of `u32` for each row, which start at zero.
pub static TABLES: Root = Root { name: "tables", yields: Yield::Value };
/// For the output, which runs once for each row: the key of each rank.
pub static FOUND: StateVariable = StateVariable { name: "found" };
/// For the output: for each of those keys, how many equal keys have a lower rank, as `u32`.
pub static TIES: StateVariable = StateVariable { name: "ties" };

static NTH_KEY: Template = Template { name: "nth_key", text: include_str!("nth_key.cl") };

/// With digits of this width, three passes cover 32 bits.
const DIGIT_BITS: usize = 11;
const RADIX: usize = 1 << DIGIT_BITS;
/// What the kernel keeps in local memory besides its counts.
const OTHER_LOCAL_BYTES: usize = 2 << 10;
/// A shorter chunk would not pay for clearing and adding up its counts.
const SHORTEST_CHUNK: usize = 16 * RADIX;
/// The work-groups that keep a compute unit busy.
const GROUPS_PER_UNIT: usize = 4;
/// The bytes of loads that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 64;

/// The most ranks that one launch can seek. Each needs a histogram in local memory.
pub fn most_sought(target: &Target) -> usize {
    (target.declarable_bytes().saturating_sub(OTHER_LOCAL_BYTES) / (4 * RADIX)).clamp(1, 4)
}

/// The request. A row has fewer than 2^32 points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FindNth {
    axes: AxisSet,
    key_bits: usize,
    chunks: usize,
    /// The passes whose counts are in the tables.
    passes_done: usize,
}

impl FindNth {
    /// The first launch for the rows along some axes of a shape, whose keys are below `2^key_bits`.
    pub fn first(shape: &[usize], axes: AxisSet, key_bits: usize, target: &Target) -> Self {
        let length = axes.points(shape);
        let rows = shape.iter().product::<usize>() / length;
        let chunks = (GROUPS_PER_UNIT * target.compute_units / rows).min(length / SHORTEST_CHUNK);
        Self { axes, key_bits, chunks: chunks.max(1), passes_done: 0 }
    }

    /// The launch after this one, unless this runs the output.
    pub fn next(&self) -> Option<Self> {
        self.counts_chunks().then_some(Self { passes_done: self.passes_done + 1, ..*self })
    }

    /// The size of a row's [`TABLES`], if it needs any.
    pub fn table_words(&self, sought: usize) -> Option<usize> {
        (self.chunks > 1).then_some(self.passes() * sought * RADIX)
    }

    fn passes(&self) -> usize {
        self.key_bits.div_ceil(DIGIT_BITS)
    }

    /// Whether this launch adds its chunks' histograms to the tables, so that another must follow.
    fn counts_chunks(&self) -> bool {
        self.chunks > 1 && self.passes_done < self.passes()
    }

    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let graph = &job.graph;
        let space = job.space(self.axes, Traversal::Free, job.leader()).with_outer_axis();
        let (rows, length, last) = (points(&space.outer), points(&space.inner), space.rank() - 1);
        let mut packet = target.packet(graph);
        if space.inner.len() > 1 {
            packet = dividing_packet(space.axis(last).extent, packet);
        }
        let batch = if target.is_cpu() { 1 } else { batch(graph, packet, BYTES_IN_FLIGHT) };
        let chunks = if self.counts_chunks() { self.chunks } else { 1 };
        let group_size = target.group_size(GROUP_SIZE, 0);
        let draft = Draft {
            template: &NTH_KEY,
            constants: named![batch, digit_bits = DIGIT_BITS, key_bits = self.key_bits],
            indices: named![
                length,
                chunks,
                chunks_magic = Magic(chunks),
                chunk_length =
                    length.div_ceil(chunks).next_multiple_of(group_size * batch * packet),
                passes_done = self.passes_done,
            ],
            packing: Packing::new(graph, &space, target, (last, packet), None),
            groups: rows * chunks,
            group_size,
            status_tiles: None,
        };
        Ok(draft.finish(job, &space, target))
    }
}
