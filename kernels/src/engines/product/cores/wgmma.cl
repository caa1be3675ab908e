// The core for Hopper's tensor cores, through PTX's `wgmma.mma_async`. A warpgroup of four subgroups starts one instruction for
// each k-step, for 64 rows and all the tile's columns. The tensor cores read both k-tiles straight from local memory, and
// work asynchronously. Each subgroup holds 16 of the rows, so BLOCKS_DOWN is 1.
% set sum_count = 8 * right.blocks

// A matrix descriptor holds addresses and distances in units of 16 bytes.
#define DESCRIPTOR_UNIT 16

// The PTX matrix descriptor of a swizzled k-tile, at an address in local memory.
CLUDA_FUNCTION ga_ulong matrix_descriptor(uint address) {
    const ga_ulong start = (address & 0x3ffff) / DESCRIPTOR_UNIT;
    // From 128 bytes of a line to its next 128, which only an MN-major k-tile has.
    const ga_ulong leading_offset = SLICE_BYTES / DESCRIPTOR_UNIT;
    // From eight lines to the next eight.
    const ga_ulong stride_offset = 8 * SWIZZLE_BYTES / DESCRIPTOR_UNIT;
    const ga_ulong swizzle_128_bytes = 1;
    return start | leading_offset << 16 | stride_offset << 32 | swizzle_128_bytes << 62;
}

% for factor in factors
// How far a k-step moves the ${factor.name} descriptor's start: along a line if the k-tile is K-major, and else across lines.
%   if factor.is_k_major
#define ${factor.name | upper}_K_STEP_UNITS (K_STEP_DEPTH * (int)sizeof(factor_t) / DESCRIPTOR_UNIT)
%   else
#define ${factor.name | upper}_K_STEP_UNITS (K_STEP_DEPTH * SWIZZLE_BYTES / DESCRIPTOR_UNIT)
%   endif
% endfor

// A block's sums, as operands that inline PTX reads and writes.
#define BLOCK_OPERANDS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])

// Starts D += A B, where D is the sums, and A and B are descriptors.
CLUDA_FUNCTION void wgmma(accumulators_t* sums, ga_ulong a, ga_ulong b) {
    asm volatile(ARCH_SPECIFIC "wgmma.mma_async.sync.aligned.m64n${right.span}k${instruction_depth}.f32.${operand}.${operand} "
        "{%${range(sum_count) | join(",%")}}, "
        "%${sum_count}, %${sum_count + 1}, "
        // The scales of D, A and B.
        "1, 1, 1"
% if operand != "tf32"
        // Whether to transpose A and B, which an MN-major k-tile needs. TF32 has no such choice.
        ", ${0 if left.is_k_major else 1}, ${0 if right.is_k_major else 1}"
% endif
        ";"
        : BLOCK_OPERANDS(sums->blocks[0])
% for block in range(1, right.blocks)
        , BLOCK_OPERANDS(sums->blocks[${block}])
% endfor
        : "l"(a), "l"(b));
}

// A stage's instructions are committed as one group, so that each wait below counts stages.
CLUDA_FUNCTION void multiply_k_step(accumulators_t* sums, stage_t stage, subgroup_tile_t own, uint lane, int k_step) {
    // A warpgroup's 64 rows are one slice of the left k-tile, whether that is K-major or not.
    const ga_ulong left = matrix_descriptor(LOCAL_ADDRESS(stage) + (uint)own.row / 64 * SLICE_BYTES);
    const ga_ulong right = matrix_descriptor(LOCAL_ADDRESS(stage) + ${right.offset});
    if (k_step == 0) asm volatile(ARCH_SPECIFIC "wgmma.fence.sync.aligned;" ::: "memory");
    wgmma(sums, left + k_step * LEFT_K_STEP_UNITS, right + k_step * RIGHT_K_STEP_UNITS);
    if (k_step == K_STEPS - 1) asm volatile(ARCH_SPECIFIC "wgmma.commit_group.sync.aligned;" ::: "memory");
}

// `wgmma` reads local memory through the async proxy, and the loader wrote it through the generic one.
CLUDA_FUNCTION void fence_stage_writes(void) { asm volatile(ARCH_SPECIFIC "fence.proxy.async.shared::cta;" ::: "memory"); }

CLUDA_FUNCTION void await_earlier_stages(void) { asm volatile(ARCH_SPECIFIC "wgmma.wait_group.sync.aligned 1;" ::: "memory"); }

CLUDA_FUNCTION void await_accumulators(accumulators_t* sums) {
    asm volatile(ARCH_SPECIFIC "wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // Pretending to write each sum keeps the compiler from moving a read of it before the wait.
    UNROLL for (int b = 0; b < BLOCKS_ACROSS; b++)
        UNROLL for (int j = 0; j < 8; j++) asm volatile("" : "+f"(sums->blocks[b][j]) :: "memory");
}

