//! Plans attention for a GPU: the largest tiles that fit in its registers and its local memory.

use super::super::instructions::{Instruction, usable};
use super::super::loader::KTileLayout;
use super::super::problem::{OVERHANG, longest_stride};
use super::super::tiling::BLOCK_SIDE;
use super::problem::{KEYS, Problem, Tile};
use crate::plan::draft::Draft;
use crate::plan::key::{Template, named};
use crate::plan::packing::Packing;
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::{Job, MultiPass, Plan, ProductForm, Target, VECTOR_BYTES};

macro_rules! kernel_with_core {
    ($name:literal, $($core:literal),+) => {
        Template {
            name: $name,
            text: concat!(
                "% set factors = [query, key, value]\n",
                include_str!("../factors.cl"),
                include_str!("fused.cl"),
                include_str!("../loader.cl"),
                include_str!("../cores/tensor_layout.cl"),
                include_str!("interface.cl"),
                $(include_str!($core),)+
                include_str!("tiled.cl"),
            ),
        }
    };
}

static MMA: Template = kernel_with_core!("attention_mma", "../cores/fragments.cl", "mma.cl");
static REGISTERS: Template = kernel_with_core!("attention_registers", "registers.cl");

const SUBGROUPS: usize = 4;
const GROUP_SIZE: usize = SUBGROUPS * SUBGROUP_SIZE;
/// The sides of a k-tile along the depth and the width, from the longest.
const SIDES: [usize; 5] = [256, 128, 64, 32, 16];
/// A subgroup's blocks of queries and the keys of an iteration, from the best pair. With two blocks, each fragment of a key or a
/// value that is read from local memory is used twice.
const BLOCKS_AND_KEYS: [(usize, usize); 5] = [(2, 64), (2, 32), (1, 64), (1, 32), (1, 16)];
/// One work-group waits for its keys while another computes, and each may then have all the registers that a work-item can.
const RESIDENT_GROUPS: usize = 2;
/// Packing a key or a value pays if this many tiles of queries read it.
const PACKED_READS: usize = 4;

pub(super) struct Tiling {
    instruction: Instruction,
    blocks_down: usize,
    key_tile: usize,
    depth_tile: usize,
    width_tile: usize,
}

impl Tiling {
    /// The best that the target can run, if there is any. A wide tile matters most, since each computes the scores anew.
    pub(super) fn best(problem: &Problem, target: &Target) -> Option<Self> {
        if target.product_form == ProductForm::Panels || target.max_group_size < GROUP_SIZE {
            return None;
        }
        let without_wgmma =
            Target { product_form: target.product_form.min(ProductForm::Mma), ..target.clone() };
        let instruction = usable(problem.ty, problem.request.allows_tf32, &without_wgmma).remove(0);
        let sides =
            |len: usize| SIDES.into_iter().filter(move |&side| side < 2 * len.max(BLOCK_SIDE));
        for width_tile in sides(problem.width) {
            for depth_tile in sides(problem.depth) {
                for (blocks_down, key_tile) in BLOCKS_AND_KEYS {
                    let instruction = instruction.clone();
                    let tiling =
                        Self { instruction, blocks_down, key_tile, depth_tile, width_tile };
                    if tiling.suits(problem, target) {
                        return Some(tiling);
                    }
                }
            }
        }
        None
    }

    fn suits(&self, problem: &Problem, target: &Target) -> bool {
        let most_accumulator_registers = match self.instruction.form {
            ProductForm::Registers if target.ptx.is_none() => 48,
            ProductForm::Registers => 128,
            _ => 160,
        };
        let sums = self.blocks_down * (self.key_tile + self.used_width(problem)) * BLOCK_SIDE
            / SUBGROUP_SIZE;
        let bytes = self.local_bytes(problem);
        let fills_tall_tiles = problem.queries > self.tile().queries / 2
            && problem.tiles(self.tile()) >= RESIDENT_GROUPS * target.compute_units;
        sums * self.instruction.sum.size() / size_of::<u32>() <= most_accumulator_registers
            && bytes <= target.most_local_bytes()
            && (target.ptx.is_none() || target.groups_with(bytes) >= RESIDENT_GROUPS)
            && (self.blocks_down == 1 || fills_tall_tiles)
    }

    fn tile(&self) -> Tile {
        Tile { queries: SUBGROUPS * self.blocks_down * BLOCK_SIDE, width: self.width_tile }
    }

    /// The columns of a tile that have accumulators.
    fn used_width(&self, problem: &Problem) -> usize {
        self.width_tile.min(problem.width.next_multiple_of(BLOCK_SIDE))
    }

    /// The k-tiles of the queries, the keys and the values.
    fn layouts(&self, problem: &Problem) -> [KTileLayout; 3] {
        let [query, key, value] = &problem.factors;
        [
            KTileLayout::new(query, problem.ty, self.tile().queries, self.depth_tile),
            KTileLayout::new(key, problem.ty, self.key_tile, self.depth_tile),
            // A quad reads every other line of these at once.
            KTileLayout::new(value, problem.ty, self.width_tile, self.key_tile)
                .padded_by(VECTOR_BYTES),
        ]
    }

    /// The numbers from one query's weights to the next's in local memory. Only the core without tensor cores keeps them there.
    fn weights_pitch(&self) -> usize {
        if self.instruction.form == ProductForm::Registers { self.key_tile + 4 } else { 0 }
    }

    /// Where each part of local memory ends: the three k-tiles, the weights, and a word for each work-item's shuffles.
    fn ends(&self, problem: &Problem) -> [usize; 5] {
        let [query, key, value] = self.layouts(problem).map(KTileLayout::bytes);
        let weights = self.tile().queries * self.weights_pitch() * problem.ty.computed().size();
        let mut end = 0;
        [query, key, value, weights, GROUP_SIZE * size_of::<u32>()].map(|bytes| {
            end += bytes;
            end
        })
    }

    fn local_bytes(&self, problem: &Problem) -> usize {
        self.ends(problem)[4]
    }

    pub(super) fn plan(
        &self,
        mut job: Job,
        problem: &Problem,
        target: &Target,
    ) -> Result<Plan, MultiPass> {
        let (tile, instruction, space) = (self.tile(), &self.instruction, &problem.space);
        if problem.request.chunk_len.is_none()
            && problem.queries >= PACKED_READS * tile.queries
            && let Some(factor) = (1..3).find(|&number| !problem.factors[number].is_aligned_array)
        {
            return Err(MultiPass::Pack { factor });
        }
        problem.request_split_if_needed(tile, RESIDENT_GROUPS * target.compute_units)?;

        let (layouts, ends) = (self.layouts(problem), self.ends(problem));
        let mut constants = problem.constants(instruction.sum, |number| {
            let offset = ends[number] - layouts[number].bytes();
            let mut fields =
                layouts[number].constants(&problem.factors[number], offset, GROUP_SIZE, target);
            let side = if number == 0 { "left" } else { "right" };
            fields.append(&mut named![side, interleaves_k = number == 2, cache_operator = "cg"]);
            fields
        });
        let local_bytes = self.local_bytes(problem);
        constants.append(&mut named![
            // The loader.
            vector_len = VECTOR_BYTES / problem.ty.size(),
            is_swizzled = false,
            lookahead = 1,
            // The core.
            operand = instruction.operand,
            instruction_depth = instruction.depth,
            k_step_depth = instruction.k_step_depth(),
            blocks_down = self.blocks_down,
            width_blocks = self.used_width(problem) / BLOCK_SIDE,
            used_depth = self.depth_tile.min(problem.depth.next_multiple_of(BLOCK_SIDE)),
            has_depth_tiles = problem.depth > self.depth_tile,
            weights_pitch = self.weights_pitch(),
            weights_offset = ends[2],
            // The kernel.
            key_tile = self.key_tile,
            depth_tile = self.depth_tile,
            width_tile = self.width_tile,
            scratch_offset = ends[3],
            local_bytes,
            exact_architecture = target.needs_exact_architecture(local_bytes),
            resident_groups = RESIDENT_GROUPS
        ]);
        let draft = Draft {
            template: if instruction.form == ProductForm::Mma { &MMA } else { &REGISTERS },
            constants,
            indices: problem.indices(tile),
            packing: Packing::new(&job.graph, space, target, (space.outer.len() + KEYS, 1), None),
            groups: problem.tiles(tile),
            group_size: GROUP_SIZE,
            status_tiles: None,
        };
        let overhang = longest_stride(&space.inner).saturating_mul(OVERHANG);
        let counted = (problem.results() * problem.chunks()).max(problem.keys).max(problem.depth);
        job.reach = job.reach.max(overhang).max(counted as u64);
        Ok(draft.finish(job, space, target).with_local_memory(local_bytes, target))
    }
}
