//! How a GPU's work-group divides a tile among its subgroups, and lays out its local memory.

use super::instructions::Instruction;
use super::problem::{Port, Problem};
use super::{MMA, REGISTERS, WGMMA, sum_type};
use crate::plan::draft::Draft;
use crate::plan::key::{Constant, Named, named};
use crate::plan::packing::Packing;
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::tuning::{copies_of, floor_power_of_two};
use crate::plan::{Job, KernelShape, Plan, ProductForm, Target, VECTOR_BYTES};

/// Sums are held in square blocks of this side, of which each lane of a subgroup has eight.
pub(super) const BLOCK: usize = 16;
/// The bytes of a line of the slabs that `wgmma` reads, and the most along the depth in any slab.
const LINE_BYTES: usize = 128;
/// The largest factor that a compute unit's own cache is left room for.
const SMALL_BYTES: usize = 16 << 10;
/// The numbers of slabs of each factor that local memory might hold.
const STAGES: [usize; 4] = [2, 3, 4, 6];

/// The subgroups of a work-group and the blocks of a subgroup, each down and across.
type Shape = ([usize; 2], [usize; 2]);

const SHAPES: &[Shape] = &[
    ([2, 4], [4, 4]),
    ([2, 4], [4, 2]),
    ([4, 2], [2, 2]),
    ([2, 4], [2, 2]),
    ([2, 2], [4, 2]),
    ([2, 2], [2, 2]),
    ([4, 1], [2, 2]),
    ([1, 4], [2, 2]),
    ([4, 1], [2, 1]),
    ([1, 4], [1, 2]),
    ([4, 1], [1, 1]),
    ([1, 4], [1, 1]),
    ([2, 2], [1, 1]),
    ([1, 1], [1, 1]),
];
/// Four subgroups make each `wgmma`, and each has one block's rows of it.
const WGMMA_SHAPES: &[Shape] =
    &[([8, 1], [1, 16]), ([8, 1], [1, 8]), ([8, 1], [1, 4]), ([4, 1], [1, 8]), ([4, 1], [1, 4])];

#[derive(Clone, Debug)]
pub(super) struct Tiling {
    pub(super) instruction: Instruction,
    pub(super) subgroups: [usize; 2],
    pub(super) blocks: [usize; 2],
    /// The points of the depth in a slab.
    pub(super) depth: usize,
    pub(super) stages: usize,
}

/// Every tiling with an instruction that the target can run.
pub(super) fn candidates(
    instruction: &Instruction,
    problem: &Problem,
    target: &Target,
) -> Vec<Tiling> {
    let is_wgmma = instruction.form == ProductForm::Wgmma;
    let deepest = LINE_BYTES / problem.ty.size();
    let depths = match instruction.form {
        ProductForm::Wgmma => deepest..=deepest,
        ProductForm::Mma => instruction.depth.max(8)..=deepest,
        // A slab's products are all written out.
        _ => 8.max(VECTOR_BYTES / problem.ty.size())..=deepest.min(16),
    };
    let mut all = Vec::new();
    for &(subgroups, blocks) in if is_wgmma { WGMMA_SHAPES } else { SHAPES } {
        for depth in depths.clone().filter(|depth| depth.is_power_of_two()) {
            let tiling = |stages| Tiling {
                instruction: instruction.clone(),
                subgroups,
                blocks,
                depth,
                stages,
            };
            all.extend(
                STAGES.map(tiling).into_iter().filter(|tiling| tiling.suits(problem, target)),
            );
        }
    }
    all
}

impl Tiling {
    fn suits(&self, problem: &Problem, target: &Target) -> bool {
        let most_sums = match self.instruction.form {
            // Other makers' compilers spill with more.
            ProductForm::Registers if target.ptx.is_none() => 32,
            ProductForm::Registers => 64,
            _ => 128,
        };
        let is_copied = problem.ports.iter().any(|port| is_copied(port, target));
        let cannot_transpose = self.is_wgmma() && self.instruction.operand == "tf32";
        self.group_size() <= target.max_group_size
            && self.sum_registers() <= most_sums
            && self.registers(problem, target) < 256
            && self.local_bytes(problem) <= target.most_local_bytes()
            && (self.ahead() == 1 || (self.ahead() > 1 && is_copied))
            && (!cannot_transpose || problem.ports.iter().all(|port| port.along_depth))
    }

    fn is_wgmma(&self) -> bool {
        self.instruction.form == ProductForm::Wgmma
    }

    pub(super) fn group_size(&self) -> usize {
        self.subgroups[0] * self.subgroups[1] * SUBGROUP_SIZE
    }

    /// The rows and the columns of a tile.
    pub(super) fn tile(&self, problem: &Problem) -> [usize; 2] {
        [0, 1].map(|side| self.subgroups[side] * self.blocks[side] * BLOCK / problem.parts())
    }

    /// The slabs that are on their way while one is multiplied. `wgmma` is still reading the one before that.
    pub(super) fn ahead(&self) -> usize {
        self.stages - if self.is_wgmma() { 2 } else { 1 }
    }

    fn sum_registers(&self) -> usize {
        2 * self.blocks[0] * self.blocks[1] * self.instruction.sum.size()
    }

    /// About how many registers a work-item needs.
    pub(super) fn registers(&self, problem: &Problem, target: &Target) -> usize {
        let fragments = if self.is_wgmma() {
            0
        } else {
            (self.blocks[0] + self.blocks[1]) * self.instruction.sum.size()
        };
        let held = problem
            .ports
            .iter()
            .zip(self.tile(problem))
            .filter(|(port, _)| !is_copied(port, target));
        let held_bytes: usize = held.map(|(_, span)| span * self.depth * problem.ty.size()).sum();
        (self.sum_registers() + fragments + held_bytes / (4 * self.group_size()) + 64)
            .next_multiple_of(8)
    }

    /// The lines of a factor's slab, and the bytes from one to the next. Padding spreads what a subgroup reads at once
    /// over the banks of local memory. `wgmma` shuffles each line instead.
    fn slab(&self, problem: &Problem, side: usize) -> (usize, usize) {
        let (span, size) = (self.tile(problem)[side], problem.ty.size());
        match problem.ports[side].along_depth {
            _ if self.is_wgmma() => (span, LINE_BYTES),
            true => (span, self.depth * size + VECTOR_BYTES.max(4 * size)),
            false => (self.depth, span * size + if size < 4 { VECTOR_BYTES } else { 32 }),
        }
    }

    fn slab_bytes(&self, problem: &Problem, side: usize) -> usize {
        let (lines, pitch) = self.slab(problem, side);
        lines * pitch
    }

    /// The blocks that a subgroup hands to the output at once, through local memory.
    pub(super) fn piece_blocks(&self, problem: &Problem) -> usize {
        self.blocks[1].min(8 / sum_type(problem.ty).size())
    }

    fn piece_pitch(&self, problem: &Problem) -> usize {
        self.piece_blocks(problem) * BLOCK + 8
    }

    pub(super) fn local_bytes(&self, problem: &Problem) -> usize {
        let piece_bytes = BLOCK * self.piece_pitch(problem) * sum_type(problem.ty).size();
        self.stages * (self.slab_bytes(problem, 0) + self.slab_bytes(problem, 1))
            + self.group_size() / SUBGROUP_SIZE * piece_bytes
    }

    /// The launch, if a compute unit holds `resident` work-groups at once.
    pub(super) fn plan(
        &self,
        mut job: Job,
        problem: &Problem,
        resident: usize,
        target: &Target,
    ) -> Plan {
        let (graph, space, tile) = (&job.graph, &problem.space, self.tile(problem));
        let piece_columns = self.piece_blocks(problem) * BLOCK / problem.parts();
        let run_len = problem.runs[1].map_or(problem.extents[1], |runs| runs.len);
        let packet = Some(target.packet(graph).min(piece_columns))
            .filter(|&len| run_len.is_multiple_of(len));
        let packing = Packing::for_writing(
            graph,
            space,
            target,
            (space.rank() - 2, packet.unwrap_or(1)),
            None,
        );
        let passes =
            (BLOCK / problem.parts() * piece_columns / packing.len).div_ceil(SUBGROUP_SIZE);

        let own = [0, 1].map(|side| -> Named<Constant> {
            let port = &problem.ports[side];
            named![
                span = tile[side],
                offset = side * self.slab_bytes(problem, 0),
                pitch = self.slab(problem, side).1,
                blocks = self.blocks[side],
                is_plain = port.is_plain,
                is_small = port.len * problem.ty.size() <= SMALL_BYTES,
                is_copied = is_copied(port, target)
            ]
        });
        let template = match self.instruction.form {
            ProductForm::Wgmma => &WGMMA,
            ProductForm::Mma => &MMA,
            _ => &REGISTERS,
        };
        let local_bytes = self.local_bytes(problem);
        let exact_architecture = self.is_wgmma() || target.needs_exact_architecture(local_bytes);
        let mut constants = problem.constants(self.instruction.sum, own);
        constants.append(&mut named![
            kernel_name = template.name,
            is_shuffled = self.is_wgmma(),
            operand = self.instruction.operand,
            slice_depth = self.instruction.depth,
            element_bytes = problem.ty.size(),
            part_bytes = sum_type(problem.ty).size(),
            slab_depth = self.depth,
            stages = self.stages,
            ahead = self.ahead(),
            stage_bytes = self.slab_bytes(problem, 0) + self.slab_bytes(problem, 1),
            subgroups_across = self.subgroups[1],
            piece_blocks = self.piece_blocks(problem),
            piece_pitch = self.piece_pitch(problem),
            batch = passes.min(floor_power_of_two(copies_of(graph) / packing.len)),
            local_bytes,
            exact_architecture,
            resident
        ]);

        // Work-groups that stay fetch their next tile's first slabs while they write the last one's sums. That needs to
        // know how many run at once.
        let tiles = problem.tiles(tile) * problem.depth.div_ceil(problem.chunk_len());
        let groups =
            tiles.min(if target.ptx.is_some() { resident * target.compute_units } else { 1 << 20 });
        let mut indices = problem.indices(tile);
        indices.append(&mut named![groups, slabs = problem.chunk_len().div_ceil(self.depth)]);
        let draft = Draft {
            template,
            constants,
            indices,
            packing,
            groups,
            group_size: self.group_size(),
            status_tiles: None,
        };
        problem.widen_reach(&mut job);
        let mut plan = draft.finish(job, space, target);
        plan.key.exact_architecture = exact_architecture;
        plan.with_local_memory(local_bytes, target)
    }
}

/// Whether a factor goes to local memory by itself, rather than through registers.
pub(super) fn is_copied(port: &Port, target: &Target) -> bool {
    port.is_plain && target.ptx >= Some(80) && target.kernel_shape != KernelShape::Portable
}
