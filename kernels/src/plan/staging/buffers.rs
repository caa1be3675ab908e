//! Lays an operand's part of a tile out in local memory.
//!
//! A buffer's dimensions keep the order that they have in global memory. In a buffer that is copied as vectors, each
//! element has the same alignment as in global memory. Padding between dimensions spreads a subgroup's accesses over
//! the banks.

use super::Staging;
use super::operands::{Operand, Transfer};
use crate::plan::target::{SUBGROUP_SIZE, Target};
use crate::plan::tuning::VECTOR_BYTES;

/// Local memory has a bank for each lane, which is a word wide.
const BANK_BYTES: usize = 4;
/// The shortest run that is moved as vectors.
const SHORTEST_RUN_BYTES: usize = 32;
/// The instructions that it takes to move one vector.
const VECTOR_COST: f64 = 12.0;
/// The instructions that it takes to move one element.
const ELEMENT_COST: f64 = 7.0;
/// The cost, in instructions, of one round of accesses to the banks. A conflict takes further rounds.
const ROUND_COST: f64 = 4.0;

/// How a kernel's core uses its buffers.
pub(crate) struct Accesses {
    /// For each lane of a subgroup, the coordinates within the tile of the point that it starts at.
    pub(crate) lanes: Vec<Vec<usize>>,
    /// How often it reads each element that is fetched.
    pub(crate) reads: f64,
}

#[derive(Clone)]
pub(super) struct Buffer {
    /// The stride in the buffer of each of the operand's dimensions.
    pub(super) strides: Vec<usize>,
    pub(super) bytes: usize,
    pub(super) runs: Option<Runs>,
    /// About how many instructions each element takes.
    cost: f64,
}

/// The runs of a buffer that is moved as vectors.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    /// The operand's first dimensions, which make up a run.
    pub(super) dimensions: usize,
    /// The most aligned vectors that a run overlaps.
    pub(super) vectors: usize,
    /// Whether every run starts at a vector boundary.
    pub(super) is_aligned: bool,
}

impl Runs {
    /// Whether vectors are the quicker way to move an operand. A store's first and last are written element by element, which
    /// holds up a whole subgroup.
    pub(super) fn suit(&self, operand: &Operand) -> bool {
        let per_vector = (VECTOR_BYTES / operand.ty.size()) as f64;
        let with_edges = (SUBGROUP_SIZE as f64 / self.vectors as f64).min(1.0);
        let cost = VECTOR_COST + with_edges * (per_vector - 1.0) * ELEMENT_COST * 0.75;
        self.is_aligned
            || !matches!(operand.transfer, Transfer::Store(_))
            || cost < per_vector * ELEMENT_COST
    }
}

/// A buffer for each operand.
pub(crate) struct Buffers(pub(super) Vec<Buffer>);

impl Buffers {
    /// The instructions that the buffers cost, weighted by their sizes, for comparing layouts of the same tile.
    pub(crate) fn cost(&self) -> f64 {
        self.0.iter().map(|buffer| buffer.cost * buffer.bytes as f64).sum()
    }
}

impl Staging<'_> {
    /// The cheapest buffers for a tile that fits in `local_bytes` without padding. Each buffer may pad itself with the
    /// bytes that earlier buffers have left spare.
    pub(crate) fn buffers(
        &self,
        tile: &[usize],
        local_bytes: usize,
        accesses: &Accesses,
        target: &Target,
    ) -> Buffers {
        let own_buffers = self.operands.iter().filter(|own| own.overwrites.is_none());
        let mut spare =
            local_bytes - own_buffers.map(|own| padded(own, tile, None).bytes).sum::<usize>();
        let mut buffers = Vec::<Buffer>::new();
        for operand in &self.operands {
            if let Some(earlier) = operand.overwrites {
                buffers.push(buffers[earlier].clone());
                continue;
            }
            let mut best = padded(operand, tile, None);
            let most = best.bytes + spare;
            if !target.is_cpu() {
                let pads = (0..operand.dimensions.len()).map(|at| Some(at).filter(|&at| at > 0));
                let others = pads.map(|pad| padded(operand, tile, pad));
                let priced = (self.vectorised(operand, tile).into_iter().chain(others))
                    .filter(|buffer| buffer.bytes <= most)
                    .map(|buffer| with_conflicts(buffer, operand, accesses));
                best = priced.min_by(|a, b| a.cost.total_cmp(&b.cost)).unwrap_or(best);
            }
            spare = most - best.bytes;
            buffers.push(best);
        }
        Buffers(buffers)
    }

    /// The buffers in which an operand could be moved as vectors: for each length of run, with and without a vector between.
    fn vectorised(&self, operand: &Operand, tile: &[usize]) -> Vec<Buffer> {
        let (Transfer::Load(stream) | Transfer::Store(stream)) = operand.transfer else {
            return Vec::new();
        };
        let (size, whole) = (operand.ty.size(), self.extents());
        let per_vector = VECTOR_BYTES / size;
        let (mut buffers, mut run_len) = (Vec::new(), 1);
        for (number, last) in operand.dimensions.iter().enumerate() {
            if last.stride != run_len as i64 {
                break;
            }
            let (cut_axis, steps) = last.cut();
            let is_cut = tile[cut_axis] != whole[cut_axis];
            let between_tiles = if is_cut { tile[cut_axis] * steps * run_len } else { 0 };
            run_len *= last.len(tile);

            let rest = &operand.dimensions[number + 1..];
            let is_aligned = (rest.iter().map(|dimension| dimension.stride))
                .chain([self.space.origins[stream], between_tiles as i64])
                .all(|offset| offset % per_vector as i64 == 0);
            // Whole vectors are fetched, so the runs are far enough apart to share none.
            let reach = if is_aligned { run_len } else { run_len + per_vector - 1 };
            let runs =
                Runs { dimensions: number + 1, vectors: reach.div_ceil(per_vector), is_aligned };
            for gap in [0, per_vector].into_iter().filter(|_| run_len * size >= SHORTEST_RUN_BYTES)
            {
                let run = operand.dimensions[..=number].iter();
                let mut strides = Vec::from_iter(run.map(|dimension| dimension.stride as usize));
                let mut end = reach + gap;
                for dimension in rest {
                    let out_of_step = (dimension.stride - end as i64).rem_euclid(per_vector as i64);
                    let stride = end + out_of_step as usize;
                    strides.push(stride);
                    end += (dimension.len(tile) - 1) * stride;
                }
                let bytes = (end * size).next_multiple_of(VECTOR_BYTES);
                let cost = VECTOR_COST * runs.vectors as f64 / run_len as f64;
                buffers.push(Buffer { strides, bytes, runs: Some(runs), cost });
            }
            if is_cut {
                break;
            }
        }
        buffers
    }
}

/// A buffer that is moved element by element. It may have a bank's padding at each step along one dimension.
fn padded(operand: &Operand, tile: &[usize], at: Option<usize>) -> Buffer {
    let size = operand.ty.size();
    let (mut strides, mut len) = (Vec::new(), 1);
    for (number, dimension) in operand.dimensions.iter().enumerate() {
        len += if at == Some(number) { BANK_BYTES.div_ceil(size) } else { 0 };
        strides.push(len);
        len *= dimension.len(tile);
    }
    let bytes = (len * size).next_multiple_of(VECTOR_BYTES);
    Buffer { strides, bytes, runs: None, cost: ELEMENT_COST }
}

/// Adds the cost of the core's accesses to a buffer's. An access takes one round for each word that its lanes want from
/// the busiest bank.
fn with_conflicts(mut buffer: Buffer, operand: &Operand, accesses: &Accesses) -> Buffer {
    let size = operand.ty.size();
    let mut words = Vec::new();
    for point in &accesses.lanes {
        let steps = operand.dimensions.iter().map(|dimension| {
            let along = dimension.slide.map_or(0, |slide| point[slide.across] * slide.step);
            point[dimension.axis] + along
        });
        let offset: usize = steps.zip(&buffer.strides).map(|(steps, stride)| steps * stride).sum();
        words.extend(offset * size / BANK_BYTES..((offset + 1) * size).div_ceil(BANK_BYTES));
    }
    words.sort_unstable();
    words.dedup();
    let in_bank = |bank| words.iter().filter(|&word| word % SUBGROUP_SIZE == bank).count();
    let rounds = (0..SUBGROUP_SIZE).map(in_bank).max().unwrap_or(1);
    let uses = if matches!(operand.transfer, Transfer::Store(_)) { 1.0 } else { accesses.reads };
    buffer.cost += ROUND_COST * uses * rounds as f64;
    buffer
}
