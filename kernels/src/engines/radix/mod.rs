//! The passes of a least-significant-digit radix sort, which is stable. A digit is one byte of a key.
//!
//! A graph's input is an *item*: its keys and their payload. [`CountDigits`] makes a histogram of the digits, and the
//! caller scans that to find where each bucket starts. [`MoveByDigit`] then runs the output for each item, with its
//! [`DESTINATION`].
//!
//! Where work-groups may wait for each other, this is Onesweep (Adinets and Merrill, 2022): one launch counts all the
//! digits of a key, and in each pass a tile finds its offset within a bucket by decoupled look-back. Elsewhere every
//! pass counts first, and each chunk has a bucket of its own for each digit.

use crate::ir::{Root, StateVariable, Type, Variable, Yield, struct_bytes};
use crate::plan::draft::{Draft, Index};
use crate::plan::key::{Constant, Named, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::Traversal;
use crate::plan::tuning::{CPU_GRAIN, GROUP_SIZE};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};

/// The byte of [`ITEM`]'s key at [`DIGIT_PLACE`].
pub static DIGIT: Root = Root { name: "digit", yields: Yield::Value };
/// For the digit and the output: an item.
pub static ITEM: StateVariable = StateVariable { name: "item" };
/// For the digit: which byte, from the least significant on.
pub static DIGIT_PLACE: Variable = Variable { name: "digit_place", ty: Type::Index };

/// For counting: the address of the `u32` counts, which start at zero.
pub static DIGIT_COUNTS: Root = Root { name: "digit_counts", yields: Yield::Value };

/// For moving: where in the result [`BUCKET`] starts.
pub static BUCKET_START: Root = Root { name: "bucket_start", yields: Yield::Value };
/// For that root: the bucket's number, which is its count's index among the counts of one place.
pub static BUCKET: Variable = Variable { name: "bucket", ty: Type::Index };
/// For moving, if the scheme looks back: the address of [`Scheme::status_words`] zeros of `u32`.
pub static DIGIT_STATUS: Root = Root { name: "digit_status", yields: Yield::Value };
/// For the output: the item's index in the result.
pub static DESTINATION: Variable = Variable { name: "destination", ty: Type::Index };

static RADIX_COUNT: Template = Template {
    name: "radix_count",
    text: concat!(include_str!("roots.cl"), include_str!("radix_count.cl")),
};
static RADIX_SERIAL: Template = Template {
    name: "radix_serial",
    text: concat!(include_str!("roots.cl"), include_str!("radix_serial.cl")),
};
static RADIX_TILES: Template = Template {
    name: "radix_tiles",
    text: concat!(include_str!("roots.cl"), include_str!("radix_tiles.cl")),
};

/// The number of values that a digit can have.
pub const RADIX: usize = 256;
/// What a tile's kernel keeps in local memory besides its items.
const OTHER_LOCAL_BYTES: usize = 8 << 10;
/// The largest item. A CPU keeps one for each digit on its stack.
const MOST_ITEM_BYTES: usize = 128;
/// The most items that a work-item holds.
const MOST_ITEMS: usize = 20;

/// How all the passes of one sort are cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scheme {
    /// Whether tiles look back. If so, each digit has one count, of all the items. Otherwise it has one
    /// for each chunk, which must be taken again before each pass.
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
        let item_bytes = struct_bytes(fields);
        if item_bytes > MOST_ITEM_BYTES {
            return None;
        }
        let group_size = target.group_size(GROUP_SIZE, 0);
        let tile_bytes = target.declarable_bytes().saturating_sub(OTHER_LOCAL_BYTES);
        let chunk_len = match target.is_cpu() {
            true => len.div_ceil(4 * target.compute_units).clamp(CPU_GRAIN, 1 << 30),
            false => group_size * (tile_bytes / (group_size * item_bytes)).min(MOST_ITEMS),
        };
        // A status word has 30 bits for its count.
        let looks_back = target.groups_can_wait() && len + chunk_len < 1 << 30;
        (chunk_len > 0).then(|| Self {
            looks_back,
            chunks: len.div_ceil(chunk_len),
            len,
            chunk_len,
        })
    }

    /// The size of one pass's [`DIGIT_STATUS`]: a word for each tile and digit, and then a row for the ticket counter.
    pub fn status_words(&self) -> usize {
        RADIX * (self.chunks + 1)
    }
}

/// The request to count the digits at some places. [`DIGIT_COUNTS`] has a row for each place and digit, with one count
/// if the scheme looks back, and otherwise one for each chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountDigits {
    /// How the sort is cut up.
    pub scheme: Scheme,
    /// The least significant of the places.
    pub first_place: usize,
    /// The number of places.
    pub places: usize,
}

impl CountDigits {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let Self { scheme, first_place, places } = self;
        let length = scheme.len;
        let (chunk_length, row_length) = if scheme.looks_back {
            (length.div_ceil(16 * target.compute_units).next_multiple_of(scheme.chunk_len), 1)
        } else {
            (scheme.chunk_len, scheme.chunks)
        };
        let indices = named![length, chunk_length, first_place, row_length];
        let groups = length.div_ceil(chunk_length);
        Ok(finish(&RADIX_COUNT, named![places], indices, groups, job, target))
    }
}

/// The request to move the items by their digit at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MoveByDigit {
    /// How the sort is cut up.
    pub scheme: Scheme,
    /// The digit's place, from the least significant on.
    pub place: usize,
}

impl MoveByDigit {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let Self { scheme, place } = self;
        let (template, constants) = if target.is_cpu() {
            (&RADIX_SERIAL, Named::new())
        } else {
            let batch = scheme.chunk_len / target.group_size(GROUP_SIZE, 0);
            (&RADIX_TILES, named![batch, look_back = scheme.looks_back])
        };
        let length = scheme.len;
        // `radix_serial.cl` cannot look back. So if the counts are of all the items, one work-item must move them all.
        let chunk_length =
            if target.is_cpu() && scheme.looks_back { length } else { scheme.chunk_len };
        let chunks = length.div_ceil(chunk_length);
        let indices = named![length, chunk_length, chunks, place];
        Ok(finish(template, constants, indices, chunks, job, target))
    }
}

/// Every pass takes single points, in row-major order.
fn finish(
    template: &'static Template,
    constants: Named<Constant>,
    indices: Named<Index>,
    groups: usize,
    job: Job,
    target: &Target,
) -> Plan {
    let space = job.space(AxisSet::all(job.axes.len()), Traversal::RowMajor, None);
    let packing = Packing::new(&job.graph, &space, target, (space.rank() - 1, 1), None);
    let group_size = target.group_size(GROUP_SIZE, 0);
    let draft =
        Draft { template, constants, indices, packing, groups, group_size, status_tiles: None };
    draft.finish(job, &space, target)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::{Cpu, Gpu, Portable};
    use crate::plan::testing::{job, target};

    fn scheme(len: usize, target: &Target) -> Scheme {
        Scheme::new(len, [Type::F32].into_iter(), target).unwrap()
    }

    #[test]
    fn tiles_look_back_only_while_a_count_fits_in_a_status_word() {
        let looks_back = |len, shape| scheme(len, &target(shape)).looks_back;
        assert!(looks_back(1 << 29, Gpu));
        assert!(!looks_back(1 << 30, Gpu) && !looks_back(1 << 20, Portable));
    }

    #[test]
    fn without_look_back_counts_and_moves_take_the_same_chunks() {
        for target in [target(Portable), target(Cpu)] {
            let scheme = scheme(1_000_003, &target);
            let items = job(&[(1_000_003, [1, 1])]);
            let request = CountDigits { scheme, first_place: 0, places: 1 };
            let counts = request.plan(items.clone(), &target).unwrap();
            let moves = MoveByDigit { scheme, place: 0 }.plan(items, &target).unwrap();
            assert_eq!(counts.index("chunk_length"), moves.index("chunk_length"));
            assert_eq!(counts.index("row_length"), moves.index("chunks"));
        }
    }

    #[test]
    fn an_item_may_be_too_large() {
        assert_eq!(Scheme::new(1000, [Type::U64; 17].into_iter(), &target(Cpu)), None);
    }
}
