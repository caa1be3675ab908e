//! Plans the reduction of a square matrix to a tridiagonal or a bidiagonal one.

use super::{ForEachMatrix, Phases, most_chunks, template};
use crate::plan::key::{Template, named};
use crate::plan::tuning::GROUP_SIZE;
use crate::plan::{Job, MultiPass, Plan, Target};

static CONDENSE: Template = template!("condense", "condense.cl");

/// The rows that a team updates together.
const BLOCK_ROWS: usize = 4;
/// A team has no more work-items than leaves each this many elements of a row.
const LEAST_ELEMENTS: usize = 4;
/// The elements that one work-group updates in about the time of a launch.
const CHUNK_ELEMENTS: usize = 1 << 12;
const CPU_CHUNK_ELEMENTS: usize = 1 << 16;

/// What is known of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symmetry {
    /// It becomes tridiagonal, with a [`DIAGONAL`](super::DIAGONAL) and one fewer [`LINKS`](super::LINKS).
    Hermitian,
    /// It becomes upper bidiagonal. The [`LINKS`](super::LINKS) are its diagonal and the one above, interleaved.
    General,
}

impl Symmetry {
    /// How many square matrices the [`MATRIX`](super::MATRIX) has, one under another. With two, the first is the
    /// conjugate transpose of the second.
    pub fn copies(self) -> usize {
        if self == Self::Hermitian { 1 } else { 2 }
    }
}

/// The request. Each row of each copy is overwritten by the vector of a reflector, whose [`TAUS`](super::TAUS) are in the
/// order of the links. The [`SCRATCH`](crate::engines::dense::SCRATCH) is three rows of zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condense {
    symmetry: Symmetry,
    side: usize,
    pitch: usize,
    chunks: usize,
}

impl Condense {
    /// The launches to make in turn, for a batch of matrices with `side` rows.
    pub fn launches(
        symmetry: Symmetry,
        batch: usize,
        side: usize,
        pitch: usize,
        target: &Target,
    ) -> Vec<Phases<Self>> {
        let copies = symmetry.copies();
        let launch =
            |chunks, range| Phases { request: Self { symmetry, side, pitch, chunks }, range };
        let chunk_elements = if target.is_cpu() { CPU_CHUNK_ELEMENTS } else { CHUNK_ELEMENTS };
        // The last step has no rows left to update.
        let steps = if copies == 1 { side } else { 2 * side - 1 };
        let mut launches = Vec::new();
        for step in 0..steps {
            let rest = side - step / copies - 1;
            let wanted = (rest * rest).div_ceil(chunk_elements).min(rest / BLOCK_ROWS);
            // Rounding leaves few different plans.
            let chunks = wanted.next_power_of_two().min(most_chunks(batch, target));
            if chunks <= 2 {
                launches.push(launch(1, 2 * step..2 * steps - 1));
                break;
            }
            launches.push(launch(1, 2 * step..2 * step + 1));
            launches.push(launch(chunks, 2 * step + 1..2 * step + 2));
        }
        launches
    }

    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let each = ForEachMatrix {
            template: &CONDENSE,
            constants: named![
                copies = self.symmetry.copies(),
                block_rows = if target.is_cpu() { 1 } else { BLOCK_ROWS },
                only_passes = self.chunks > 1 && !target.is_cpu(),
                least_elements = LEAST_ELEMENTS
            ],
            indices: named![columns = self.side, pitch = self.pitch],
            chunks: self.chunks,
            group_size: target.group_size(GROUP_SIZE, 0),
            work: self.side.pow(2) * self.chunks,
        };
        Ok(each.finish(job, target))
    }
}
