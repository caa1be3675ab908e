//! Plans one level of the divide and conquer that finds a tridiagonal matrix's eigenvalues.

use super::{ForEachMatrix, Phases, in_phases, template};
use crate::plan::key::{Template, named};
use crate::plan::{Job, MultiPass, Plan, Target};

static MERGE: Template = template!("merge_halves", "merge.cl");

/// The eigenvalues that a work-group finds. There are few in all, so small work-groups spread them over a GPU.
const CHUNK_LEN: usize = 64;

/// What a merge finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeResults {
    /// Only the [`VALUES`](super::VALUES).
    Values,
    /// The [`MIXING`](super::MIXING) matrix too.
    Vectors,
}

/// The request to merge two halves, which [`LINKS`](super::LINKS) joins. The [`MATRIX`](super::MATRIX) is the last row of
/// the first half's eigenvectors, and the second half's follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Merge {
    half_size: usize,
    pitch: usize,
    /// The elements from one row of the mixing matrix to the next, and from one column to the next.
    mixing_steps: [usize; 2],
    /// Whether the launch has a work-group for each chunk, or only one.
    is_spread: bool,
}

impl Merge {
    /// Whether the mixing matrix is best in column-major order. A work-item writes a column of it.
    pub fn prefers_columns(target: &Target) -> bool {
        target.is_cpu()
    }

    /// The request for halves of a size, whose eigenvectors have rows that are `pitch` apart.
    pub fn new(half_size: usize, pitch: usize, mixing_steps: [usize; 2]) -> Self {
        Self { half_size, pitch, mixing_steps, is_spread: true }
    }

    /// The launches to make in turn.
    pub fn launches(self, results: MergeResults) -> Vec<Phases<Self>> {
        let phases = if results == MergeResults::Vectors { 4 } else { 3 };
        let mut launches = in_phases(self, self.chunks(), phases);
        // Deflation is serial.
        launches[0].request.is_spread = false;
        launches
    }

    /// The length of each merge's [`SCRATCH`](crate::engines::dense::SCRATCH).
    pub fn scratch_len(&self) -> usize {
        16 * self.half_size
    }

    /// The length of each merge's [`INTEGER_SCRATCH`](super::INTEGER_SCRATCH).
    pub fn integer_scratch_len(&self) -> usize {
        4 * self.half_size + 1
    }

    fn chunks(&self) -> usize {
        if self.is_spread { (2 * self.half_size).div_ceil(CHUNK_LEN) } else { 1 }
    }

    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let Self { half_size, pitch, mixing_steps: [mixing_row_step, mixing_column_step], .. } =
            self;
        let each = ForEachMatrix {
            template: &MERGE,
            constants: named![chunk_len = CHUNK_LEN],
            indices: named![half_size, pitch, mixing_row_step, mixing_column_step],
            chunks: self.chunks(),
            group_size: target.group_size(CHUNK_LEN, 0),
            work: 2 * half_size * CHUNK_LEN * self.chunks() * 4,
        };
        Ok(each.finish(job, target))
    }
}
