//! Plans the passes of a stable radix sort, by one byte of a key at a time.
//!
//! A graph's input is an item: its keys and whatever goes with them. Its [`Lookups`] roots say what to
//! sort by, and its output writes [`Total`](crate::graph::Variable::Total) to the place
//! [`Chunk`](crate::graph::Variable::Chunk).
//!
//! [`Lookups`]: crate::graph::Lookups

use crate::access::Packing;
use crate::plan::Number::Plain;
use crate::plan::{CPU_GRAIN, Draft, Form, Number};
use crate::space::{Order, points};
use crate::target::GROUP_SIZE;
use crate::{AxisSet, Job, Plan, Shape, Target, Type};

/// The values of one digit.
pub const DIGITS: usize = 256;
/// What a tile's kernel keeps in local memory besides its items.
const OTHER_LOCAL_BYTES: usize = 8 << 10;
/// What a kernel can declare on any GPU that has more.
const MOST_LOCAL_BYTES: usize = 48 << 10;
/// The largest item. A CPU keeps one for each digit on its stack.
const MOST_ITEM_BYTES: usize = 128;
/// The most items that a work-item holds.
const MOST_ITEMS: usize = 20;

/// Rows this short take fewer comparisons, of each item with all the others, than their passes cost.
const SHORT_ROW: usize = 24;
/// The comparisons that a compute unit makes in the time that it takes to launch the passes.
const FREE_COMPARISONS: usize = 1 << 19;

/// Whether a radix sort of `len` items, in rows of `row_len`, is quicker than comparing all pairs.
pub fn pays(len: usize, row_len: usize, target: &Target) -> bool {
    row_len > SHORT_ROW && len.saturating_mul(row_len) > FREE_COMPARISONS * target.compute_units
}

/// How all the passes of one sort are cut up.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Scheme {
    /// Whether tiles look back. If so, a base is read for each digit, from counts of all the items,
    /// and the table is [`status_words`](Self::status_words) of zeros. Otherwise one is read for each
    /// digit and chunk, from counts that are taken before each pass.
    pub looks_back: bool,
    /// The number of chunks.
    pub chunks: usize,
    len: usize,
    chunk_len: usize,
}

impl Scheme {
    /// The scheme for `len` items, at least one, with these fields. None if an item is too large.
    pub fn new(
        len: usize,
        fields: impl Iterator<Item = Type> + Clone,
        target: &Target,
    ) -> Option<Self> {
        let item_bytes =
            Some(crate::graph::struct_bytes(fields)).filter(|&bytes| bytes <= MOST_ITEM_BYTES)?;
        let group_size = target.group_size(GROUP_SIZE, 0);
        let room =
            target.local_memory_bytes.min(MOST_LOCAL_BYTES).saturating_sub(OTHER_LOCAL_BYTES);
        let chunk_len = match target.is_cpu() {
            true => len.div_ceil(4 * target.compute_units).clamp(CPU_GRAIN, 1 << 30),
            false => group_size * (room / (group_size * item_bytes)).min(MOST_ITEMS),
        };
        // A status word has 30 bits for its count.
        let looks_back = target.shape == Shape::Gpu && len + chunk_len < 1 << 30;
        (chunk_len > 0).then(|| Self {
            looks_back,
            chunks: len.div_ceil(chunk_len),
            len,
            chunk_len,
        })
    }

    /// The size of one pass's table, if it looks back.
    pub fn status_words(&self) -> usize {
        DIGITS * (self.chunks + 1)
    }

    /// Adds the counts of the digits at some places to a table of zeros: one row for each place and
    /// digit, with one count if the scheme looks back, and otherwise one for each chunk.
    pub(crate) fn count(&self, job: Job, places: std::ops::Range<usize>, target: &Target) -> Plan {
        let len = self.len;
        let (chunk_len, row_len) = match self.looks_back {
            true => (len.div_ceil(16 * target.compute_units).next_multiple_of(self.chunk_len), 1),
            false => (self.chunk_len, self.chunks),
        };
        let numbers = [Plain(len), Plain(chunk_len), Plain(places.start), Plain(row_len)];
        self.finish(
            job,
            Form::RadixCount { places: places.len() },
            len.div_ceil(chunk_len),
            &numbers,
            target,
        )
    }

    /// Moves the items by their digit at one place.
    pub(crate) fn pass(&self, job: Job, place: usize, target: &Target) -> Plan {
        let form = match target.is_cpu() {
            true => Form::RadixSerial,
            false => Form::RadixTiles {
                batch: self.chunk_len / target.group_size(GROUP_SIZE, 0),
                look_back: self.looks_back,
            },
        };
        // A lone work-item cannot look back, and the bases are then those of a single chunk.
        let chunk_len = if target.is_cpu() && self.looks_back { self.len } else { self.chunk_len };
        let chunks = self.len.div_ceil(chunk_len);
        let numbers = [Plain(self.len), Plain(chunk_len), Plain(chunks), Plain(place)];
        self.finish(job, form, chunks, &numbers, target)
    }

    fn finish(
        &self,
        job: Job,
        form: Form,
        groups: usize,
        numbers: &[Number],
        target: &Target,
    ) -> Plan {
        let space = job.space(AxisSet::all(job.axes.len()), Order::RowMajor, None);
        debug_assert!(points(&space.inner) > 0);
        let packing = Packing::new(&job.graph, &space, target, (space.rank() - 1, 1), None);
        Draft { form, packing, groups, group_size: target.group_size(GROUP_SIZE, 0), numbers }
            .finish(job, &space, target)
    }
}
