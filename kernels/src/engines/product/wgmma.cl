// Hopper's core: four subgroups have the tensor cores multiply straight from local memory, and go on meanwhile.

#define SLICES (SLAB_DEPTH / SLICE_DEPTH)
// Only a few multiplications can be waiting, so the tensor cores would run dry if all the copies were started at once.
#define COPYING_SLICES (SLICES - 1)
% set registers = 8 * right.blocks

// Tells the tensor cores of a slab with shuffled lines of 128 bytes: eight lines make 1024 bytes, and a stack 8192.
CLUDA_FUNCTION ga_ulong describe(uint address) {
    return (address & 0x3ffff) >> 4 | (ga_ulong)(8192 >> 4) << 16 | (ga_ulong)(1024 >> 4) << 32 | (ga_ulong)1 << 62;
}

CLUDA_FUNCTION void publish_slabs() { asm volatile(EXACT "fence.proxy.async.shared::cta;" ::: "memory"); }

CLUDA_FUNCTION void multiply_slice(sums_t* sums, local_t stage, seat_t seat, int slice) {
    const ga_ulong left = describe(LOCAL_ADDRESS(stage) + (uint)seat.left / 64 * 8192);
    const ga_ulong right = describe(LOCAL_ADDRESS(stage) + ${right.offset});
    if (slice == 0) asm volatile(EXACT "wgmma.fence.sync.aligned;" ::: "memory");
    asm volatile(EXACT "wgmma.mma_async.sync.aligned.m64n${right.span}k${slice_depth}.f32.${operand}.${operand} {"
% for register in range(registers)
        "${"," if register else ""}%${register}"
% endfor
        "}, %${registers}, %${registers + 1}, 1, 1, 1"
% if operand != "tf32"
        ", ${0 if left.along_depth else 1}, ${0 if right.along_depth else 1}"
% endif
        ";" :
% for register in range(registers)
        ${"," if register else ""}"+f"(sums->blocks[${register // 8}][${register % 8}])
% endfor
        : "l"(left + slice * ${2 if left.along_depth else 128}), "l"(right + slice * ${2 if right.along_depth else 128}));
    if (slice == SLICES - 1) asm volatile(EXACT "wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for the slabs before these, whose stage is the next to be filled.
CLUDA_FUNCTION void finish_slabs() { asm volatile(EXACT "wgmma.wait_group.sync.aligned 1;" ::: "memory"); }

CLUDA_FUNCTION void finish_sums(sums_t* sums) {
    asm volatile(EXACT "wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // The compiler must not read a sum before that.
    UNROLL for (int b = 0; b < BLOCKS_ACROSS; b++)
        UNROLL for (int j = 0; j < 8; j++) asm volatile("" : "+f"(sums->blocks[b][j]) :: "memory");
}

