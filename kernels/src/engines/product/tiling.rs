//! The tilings that a GPU can run: how a work-group divides its tile among subgroups, how deep its k-tiles and its pipeline are,
//! and the registers and local memory which that takes.

use super::finished_sum_type;
use super::instructions::Instruction;
use super::loader::{KTileLayout, uses_cp_async};
use super::problem::Problem;
use super::sides::{Side, Size};
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::{ProductForm, Target, VECTOR_BYTES};

/// Accumulators are held in square blocks of this side.
pub(super) const BLOCK_SIDE: usize = 16;
/// The subgroups that issue a `wgmma` together.
pub(super) const WARPGROUP_SUBGROUPS: usize = 4;
/// The bytes of a line in the 128-byte swizzle mode. No core's k-tile is deeper than this.
const SWIZZLE_BYTES: usize = 128;
/// The numbers of pipeline stages to try.
const STAGES: [usize; 4] = [2, 3, 4, 6];
const REGISTER_BYTES: usize = 4;
/// A work-item can have this many registers.
const MOST_REGISTERS: usize = 255;
/// About how many registers a work-item needs for addresses, counters and the epilogue.
const OTHER_REGISTERS: usize = 64;

/// How a work-group's tile is divided.
#[derive(Clone, Copy, Debug)]
pub(super) struct TileShape {
    /// The grid of subgroups in the work-group.
    pub(super) subgroups: Size,
    /// The grid of blocks in each subgroup's part, which CUTLASS calls the warp tile.
    pub(super) blocks: Size,
}

macro_rules! shapes {
    ($($down:literal by $across:literal subgroups of $rows:literal by $columns:literal blocks;)*) => {
        &[$(TileShape {
            subgroups: Size { rows: $down, columns: $across },
            blocks: Size { rows: $rows, columns: $columns },
        }),*]
    };
}

const SHAPES: &[TileShape] = shapes! {
    2 by 4 subgroups of 4 by 4 blocks;
    2 by 4 subgroups of 4 by 2 blocks;
    4 by 2 subgroups of 2 by 2 blocks;
    2 by 4 subgroups of 2 by 2 blocks;
    2 by 2 subgroups of 4 by 2 blocks;
    2 by 2 subgroups of 2 by 2 blocks;
    4 by 1 subgroups of 2 by 2 blocks;
    1 by 4 subgroups of 2 by 2 blocks;
    4 by 1 subgroups of 2 by 1 blocks;
    1 by 4 subgroups of 1 by 2 blocks;
    4 by 1 subgroups of 1 by 1 blocks;
    1 by 4 subgroups of 1 by 1 blocks;
    2 by 2 subgroups of 1 by 1 blocks;
    1 by 1 subgroups of 1 by 1 blocks;
};

/// The shapes for products that share their kernels, and the most stages that those have.
const SHARED_SHAPES: &[TileShape] = shapes! {
    2 by 2 subgroups of 4 by 2 blocks;
    2 by 2 subgroups of 2 by 2 blocks;
    4 by 1 subgroups of 2 by 1 blocks;
    2 by 2 subgroups of 1 by 1 blocks;
    1 by 1 subgroups of 1 by 1 blocks;
};
const SHARED_STAGES: usize = 3;
const SHARED_STAGES_OF_ONE_BLOCK: usize = 4;

/// One or two warpgroups, in which each subgroup has 16 rows and all the columns.
const WGMMA_SHAPES: &[TileShape] = shapes! {
    8 by 1 subgroups of 1 by 16 blocks;
    8 by 1 subgroups of 1 by 8 blocks;
    8 by 1 subgroups of 1 by 4 blocks;
    4 by 1 subgroups of 1 by 8 blocks;
    4 by 1 subgroups of 1 by 4 blocks;
};

/// One configuration of the GPU's kernel.
#[derive(Clone, Debug)]
pub(super) struct Tiling {
    pub(super) instruction: Instruction,
    pub(super) shape: TileShape,
    /// The values of K in a k-tile.
    pub(super) k_tile_depth: usize,
    /// The pipeline's stages, each of which holds a k-tile of both factors.
    pub(super) stages: usize,
}

/// Every tiling with an instruction that the target can run.
pub(super) fn candidates(
    instruction: &Instruction,
    problem: &Problem,
    target: &Target,
) -> Vec<Tiling> {
    let deepest = SWIZZLE_BYTES / problem.ty.size();
    let (shapes, depths) = match instruction.form {
        ProductForm::Wgmma => (WGMMA_SHAPES, deepest..=deepest),
        ProductForm::Mma => (SHAPES, instruction.k_step_depth()..=deepest),
        // The core is unrolled over a whole k-tile, so a deeper one would be too much code.
        _ => (SHAPES, 8.max(VECTOR_BYTES / problem.ty.size())..=deepest.min(16)),
    };
    let shares_kernels = problem.request.shares_kernels;
    let mut all = Vec::new();
    for &shape in if shares_kernels { SHARED_SHAPES } else { shapes } {
        let depths = depths.clone().filter(|depth| depth.is_power_of_two());
        let tilings = depths.flat_map(|k_tile_depth| {
            STAGES.map(|stages| Tiling {
                instruction: instruction.clone(),
                shape,
                k_tile_depth,
                stages,
            })
        });
        let suitable = tilings.filter(|tiling| tiling.suits(problem, target));
        if shares_kernels {
            let most =
                if shape.blocks.area() == 1 { SHARED_STAGES_OF_ONE_BLOCK } else { SHARED_STAGES };
            all.extend(suitable.rev().find(|tiling| tiling.stages <= most));
        } else {
            all.extend(suitable);
        }
    }
    all
}

impl Tiling {
    fn suits(&self, problem: &Problem, target: &Target) -> bool {
        let most_accumulator_registers = match self.instruction.form {
            // Other makers' compilers spill with more.
            ProductForm::Registers if target.ptx.is_none() => 32,
            ProductForm::Registers => 64,
            _ => 128,
        };
        // A load through registers ends in the iteration that starts it, so only `cp.async` gains from looking further ahead.
        let has_copies = problem.factors().any(|factor| uses_cp_async(factor, target));
        let needs_k_major = self.is_wgmma() && self.instruction.operand == "tf32";
        self.group_size() <= target.max_group_size
            && self.accumulator_registers() <= most_accumulator_registers
            && self.registers(problem, target) <= MOST_REGISTERS
            && self.local_bytes(problem) <= target.most_local_bytes()
            // A lookahead above 1 pays only if some factor goes by `cp.async`. Two stages leave `wgmma` no lookahead at
            // all.
            && (self.lookahead() == 1 || (self.lookahead() > 1 && has_copies))
            && (!needs_k_major || problem.factors().all(|factor| factor.is_k_major))
    }

    pub(super) fn is_wgmma(&self) -> bool {
        self.instruction.form == ProductForm::Wgmma
    }

    pub(super) fn subgroups(&self) -> usize {
        self.shape.subgroups.area()
    }

    pub(super) fn group_size(&self) -> usize {
        self.subgroups() * SUBGROUP_SIZE
    }

    /// The size of a work-group's tile, in elements of the result.
    pub(super) fn tile(&self, problem: &Problem) -> Size {
        let TileShape { subgroups, blocks } = self.shape;
        Size::from_fn(|side| {
            subgroups.along(side) * blocks.along(side) * BLOCK_SIDE / problem.parts()
        })
    }

    /// How many stages the loader runs ahead of the core. That is all but the stage that is being multiplied, and for `wgmma`
    /// the stage before, which the tensor cores may still be reading.
    pub(super) fn lookahead(&self) -> usize {
        self.stages - if self.is_wgmma() { 2 } else { 1 }
    }

    fn accumulator_registers(&self) -> usize {
        let sums = self.shape.blocks.area() * BLOCK_SIDE * BLOCK_SIDE / SUBGROUP_SIZE;
        sums * self.instruction.sum.size() / REGISTER_BYTES
    }

    /// About how many registers a work-item needs. They are allocated in eights.
    pub(super) fn registers(&self, problem: &Problem, target: &Target) -> usize {
        let blocks = self.shape.blocks;
        let fragments = if self.is_wgmma() { 0 } else { blocks.rows + blocks.columns };
        // A lane's share of a fragment is four operands, each as wide as a sum. An operand packs two 16-bit numbers.
        let fragment_registers = fragments * 4 * self.instruction.sum.size() / REGISTER_BYTES;
        let held =
            Side::BOTH.into_iter().filter(|&side| !uses_cp_async(problem.factor(side), target));
        let held_rows_and_columns: usize = held.map(|side| self.tile(problem).along(side)).sum();
        let held_bytes = held_rows_and_columns * self.k_tile_depth * problem.ty.size();
        let held_registers = held_bytes / (REGISTER_BYTES * self.group_size());
        (self.accumulator_registers()
            + fragment_registers
            + held_registers
            + self.folded_bytes(problem) / REGISTER_BYTES
            + OTHER_REGISTERS)
            .next_multiple_of(8)
    }

    /// How a stage holds a factor's k-tile.
    pub(super) fn k_tile_layout(&self, problem: &Problem, side: Side) -> KTileLayout {
        let span = self.tile(problem).along(side);
        let layout = KTileLayout::new(problem.factor(side), problem.ty, span, self.k_tile_depth);
        // The swizzle does for `wgmma` what padding does for the other cores.
        if self.is_wgmma() { layout.padded_by(0) } else { layout }
    }

    pub(super) fn stage_bytes(&self, problem: &Problem) -> usize {
        Side::BOTH.map(|side| self.k_tile_layout(problem, side).bytes()).iter().sum()
    }

    /// The blocks side by side in a subtile, which is what a subgroup passes through local memory at once in the
    /// epilogue. Its rows have at most 128 bytes.
    pub(super) fn subtile_blocks(&self, problem: &Problem) -> usize {
        self.shape.blocks.columns.min(8 / finished_sum_type(problem.ty).size())
    }

    /// The real sums from one row of a subtile to the next, with padding against bank conflicts.
    pub(super) fn subtile_pitch(&self, problem: &Problem) -> usize {
        self.subtile_blocks(problem) * BLOCK_SIDE + 8
    }

    /// The local memory of the pipeline's stages, and of the epilogue. That holds a subtile for each subgroup, or if it folds, a
    /// state for each row of each lane.
    pub(super) fn local_bytes(&self, problem: &Problem) -> usize {
        let subgroup_bytes = match problem.folded {
            None => BLOCK_SIDE * self.subtile_pitch(problem) * finished_sum_type(problem.ty).size(),
            Some(_) => SUBGROUP_SIZE * self.folded_bytes(problem),
        };
        self.stages * self.stage_bytes(problem) + self.subgroups() * subgroup_bytes
    }

    /// The states that a lane carries along a strip, for its two rows of each block.
    fn folded_bytes(&self, problem: &Problem) -> usize {
        2 * self.shape.blocks.rows * problem.state_bytes
    }
}
