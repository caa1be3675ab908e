//! A CPU's merge sort of rows of any length, whose steps are bitonic networks in vector registers.
//!
//! It sorts either each point's [`ENTRY`], or a [`KEY`] alone, which takes half the lanes or fewer. All the passes of a
//! sort are one kernel.

use super::{CPU_LANES, ENTRY, bitonic, single_points};
use crate::ir::{Family, Root, StateVariable, Type, Yield};
use crate::plan::draft::{Draft, Index::Magic, NARROW_REACH};
use crate::plan::key::{Constant, Template, named};
use crate::plan::space::Traversal;
use crate::plan::tuning::{CPU_GRAIN, floor_power_of_two};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};
use cluda_hal::DeviceKind;

/// In place of an [`ENTRY`]: an integer or a float of 32 or 64 bits, with no payload and no index.
pub static KEY: Root = Root { name: "key", yields: Yield::Value };
/// For the output of a sort of keys: the key that has the rank.
pub static SORTED: StateVariable = StateVariable { name: "sorted" };
/// The address of [`MergeScheme::scratch_words`] words, which keep their values from one pass to the next.
pub static SCRATCH: Root = Root { name: "scratch", yields: Yield::Value };

static MERGE_VECTORS: Template = Template {
    name: "merge_vectors",
    text: concat!(
        include_str!("bitonic.cl"),
        include_str!("entries.cl"),
        include_str!("merge_vectors.cl")
    ),
};

/// The vectors of a block, as `bitonic.cl` has them.
const BLOCK_VECTORS: usize = 4;
/// The shortest rows of keys that this sort takes. Many shorter rows are sorted sooner with a row in each lane of a
/// vector, by [`SortRows`](super::SortRows).
const SHORTEST_OF_KEYS: usize = 32;
/// The same limit for entries of one field, and for entries of two.
const SHORTEST_OF_ONE_FIELD: usize = 64;
const SHORTEST_OF_TWO_FIELDS: usize = 3585;
/// The size of a *piece*: the part of a long row that one work-item sorts, before the pieces are merged. A CPU's L2
/// cache holds both its buffers.
const PIECE_BYTES: usize = 256 << 10;
/// A longer row is sorted in pieces even if there are rows for every thread.
const WHOLE_ROW_BYTES: usize = 1 << 20;
/// The tasks that each thread should have to choose from, so that all finish at about the same time.
const TASKS_PER_UNIT: usize = 4;
/// A radix sort of a long row is quicker if it takes so few passes.
const FEW_DIGITS: usize = 2;
/// A longer row's values are not in the cache when the output gathers them.
const LONGEST_GATHERED: usize = 1 << 20;

/// What a sort writes besides its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// Nothing, or indices.
    Computed,
    /// Values from memory, which a merge sort gathers at the end, while a radix sort moves them with their keys.
    Loaded,
}

/// Whether a radix sort of `digits` passes is quicker on a CPU than this merge sort.
pub fn is_slower_than_digits(rows: usize, length: usize, digits: usize, payload: Payload) -> bool {
    let has_few_passes = digits <= FEW_DIGITS && length > CPU_GRAIN;
    rows == 1 && (has_few_passes || payload == Payload::Loaded && length > LONGEST_GATHERED)
}

/// Whether this sort is quicker than `merge_serial.cl`, which needs many short rows.
fn beats_lanes(rows: usize, length: usize, shortest: usize) -> bool {
    length >= shortest || rows < CPU_LANES
}

/// How a sort is divided into tasks. A *band* is some rows that are sorted one after another, in the same two buffers
/// of a row each. A task is a band of whole rows, or else one piece of a long row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MergeScheme {
    rows: usize,
    length: usize,
    word_bytes: usize,
    words: usize,
    lanes: usize,
    /// The rows in a band, which is 1 if a row has several pieces.
    band_rows: usize,
    /// The entries in a piece: a power of two, and at least one block.
    piece_length: usize,
    /// Whether the keys are floats with no index. Equal keys can then differ in their bits, as the two zeros do.
    has_ties: bool,
}

/// What one launch does with each piece, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MergePass {
    /// Whether it loads the entries, and sorts each block.
    loads: bool,
    /// It merges runs of `2^level` blocks for each level from this one up to `end_level`. The entries start in the buffer
    /// `first_level % 2`.
    first_level: u32,
    end_level: u32,
    /// Whether it puts zeros and NaNs back in the order of the input.
    restores_ties: bool,
    /// Whether it runs the output.
    writes: bool,
}

/// The order of a sort of [`KEY`]s. NaN is last in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The least key comes first.
    Ascending,
    /// The greatest key comes first.
    Descending,
}

impl MergeScheme {
    /// The scheme for rows of keys of a type, if this sort suits them.
    pub fn of_keys(rows: usize, length: usize, key: Type, target: &Target) -> Option<Self> {
        let scheme = Self::new(rows, length, key.size(), 1, target)?;
        let has_ties = key.family() == Family::Float;
        beats_lanes(rows, length, SHORTEST_OF_KEYS).then_some(Self { has_ties, ..scheme })
    }

    /// The scheme for rows of entries with so many fields, if this sort suits them.
    pub fn of_entries(rows: usize, length: usize, fields: usize, target: &Target) -> Option<Self> {
        let shortest = match fields {
            1 => SHORTEST_OF_ONE_FIELD,
            2 => SHORTEST_OF_TWO_FIELDS,
            // Two blocks of longer entries would not fit in the registers.
            _ => return None,
        };
        Self::new(rows, length, Type::U64.size(), fields, target)
            .filter(|_| beats_lanes(rows, length, shortest))
    }

    fn new(
        rows: usize,
        length: usize,
        word_bytes: usize,
        words: usize,
        target: &Target,
    ) -> Option<Self> {
        // An entry's index has 32 bits, and a kernel's may have to reach twice the length.
        let is_in_reach = (length as u64) < NARROW_REACH / 2;
        if !target.is_cpu() || !is_in_reach {
            return None;
        }
        let lanes = match target.device_kind {
            DeviceKind::Cpu => floor_power_of_two(target.vector_bytes.min(64) / word_bytes),
            _ => 1,
        };
        let entry_bytes = words * word_bytes;
        let tasks = TASKS_PER_UNIT * target.compute_units;
        let shared_length = floor_power_of_two(rows * length / tasks).max(CPU_GRAIN);
        let is_whole = length < 2 * shared_length && length * entry_bytes <= WHOLE_ROW_BYTES;
        let (band_rows, piece_length) = match is_whole {
            true => (rows.div_ceil(tasks), length.next_power_of_two().max(BLOCK_VECTORS * lanes)),
            false => (1, shared_length.min(PIECE_BYTES / entry_bytes)),
        };
        let has_ties = false;
        Some(Self { rows, length, word_bytes, words, lanes, band_rows, piece_length, has_ties })
    }

    /// The type of the [`SCRATCH`].
    pub fn word(&self) -> Type {
        if self.word_bytes == 4 { Type::U32 } else { Type::U64 }
    }

    /// The size of the [`SCRATCH`].
    pub fn scratch_words(&self) -> usize {
        self.bands() * 2 * self.words * self.pitch()
    }

    /// The launches, in order. A merge of pieces reads what other work-items have written, so each such level is a
    /// launch of its own.
    pub fn passes(&self) -> Vec<MergePass> {
        let levels = |length: usize| length.div_ceil(self.block()).next_power_of_two().ilog2();
        let (in_piece, in_row) = (levels(self.piece_length), levels(self.length));
        let sort_pieces = MergePass { loads: true, end_level: in_piece, ..MergePass::default() };
        if self.pieces() == 1 {
            return vec![MergePass { restores_ties: true, writes: true, ..sort_pieces }];
        }
        let merge = |first_level, end_level| MergePass { first_level, end_level, ..<_>::default() };
        let mut passes = vec![sort_pieces];
        passes.extend((in_piece..in_row).map(|level| merge(level, level + 1)));
        if self.has_ties {
            passes.push(MergePass { restores_ties: true, ..merge(in_row, in_row) });
            passes.push(merge(in_row, in_row));
        }
        passes.last_mut().expect("there are some").writes = true;
        passes
    }

    fn block(&self) -> usize {
        BLOCK_VECTORS * self.lanes
    }

    /// The length of a row, rounded up to whole blocks.
    fn pitch(&self) -> usize {
        self.length.next_multiple_of(self.block())
    }

    fn pieces(&self) -> usize {
        self.length.div_ceil(self.piece_length)
    }

    fn bands(&self) -> usize {
        self.rows.div_ceil(self.band_rows)
    }
}

/// The request for one pass. A row's output runs after all its keys have been read, but reads its other operands as it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MergeVectors {
    /// How the sort is cut up.
    pub scheme: MergeScheme,
    /// One of its passes.
    pub pass: MergePass,
    /// The axis along a row.
    pub axis: usize,
    /// How many of a row's first entries the output runs for.
    pub kept: usize,
    /// The order of [`KEY`]s. Entries are always sorted in ascending order.
    pub direction: Direction,
}

impl MergeVectors {
    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let Self { scheme, pass, axis, kept, direction } = self;
        let space =
            job.space(AxisSet::only(axis), Traversal::RowMajor, job.leader()).with_outer_axis();
        debug_assert_eq!(job.graph.root(&ENTRY).len().max(1), scheme.words);
        let table = |network: Vec<bitonic::Shuffle>| {
            Constant::List(network.into_iter().map(Constant::Numbers).collect())
        };
        let pieces = scheme.pieces();
        let draft = Draft {
            template: &MERGE_VECTORS,
            constants: named![
                lanes = scheme.lanes,
                words = scheme.words,
                word_bits = 8 * scheme.word_bytes,
                has_ties = scheme.has_ties,
                is_signed = job.graph.types(&KEY).any(|ty| ty.family() == Family::Signed),
                sorting = table(bitonic::sorting(scheme.lanes)),
                cleaning = table(bitonic::cleaning(scheme.lanes)),
            ],
            indices: named![
                rows = scheme.rows,
                length = scheme.length,
                pitch = scheme.pitch(),
                band_rows = scheme.band_rows,
                piece_length = scheme.piece_length,
                pieces,
                pieces_magic = Magic(pieces),
                kept,
                descending = usize::from(direction == Direction::Descending),
                loads = usize::from(pass.loads),
                first_level = pass.first_level as usize,
                end_level = pass.end_level as usize,
                restores_ties = usize::from(pass.restores_ties),
                writes = usize::from(pass.writes),
            ],
            packing: single_points(&job.graph, &space, target),
            groups: scheme.bands() * pieces,
            group_size: 1,
            status_tiles: None,
        };
        // Sorting takes about four times as long for each point as elementwise work.
        Ok(draft.finish_as(4 * scheme.rows * scheme.length, job, &space, target))
    }
}
