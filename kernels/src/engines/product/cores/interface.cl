// A multiply core adds the product of the two k-tiles in a pipeline stage to accumulators in registers. This file declares
// what each core defines, and one of registers.cl, mma.cl and wgmma.cl follows it.
//
// Each subgroup owns a part of the work-group's tile (CUTLASS's warp tile), which is BLOCKS_DOWN by BLOCKS_ACROSS blocks of
// 16 by 16 real sums. Each of its 32 lanes holds 8 sums of each block, in 2 rows and 4 columns. The core decides which, and
// defines LANE_ROW, LANE_COLUMN and LANE_SUM to tell. The four lanes of a *quad* have the same rows.

#define BLOCKS_DOWN ${left.blocks}
#define BLOCKS_ACROSS ${right.blocks}

// A core goes through a k-tile in k-steps, each of which takes this many values of K.
#define K_TILE_DEPTH ${left.depth}
#define K_STEP_DEPTH ${k_step_depth}
#define K_STEPS (K_TILE_DEPTH / K_STEP_DEPTH)

// The first real row and column of a subgroup's part, within the work-group's tile.
typedef struct { int row, column; } subgroup_tile_t;

// A lane's sums. The blocks are in row-major order.
typedef struct { sum_t blocks[BLOCKS_DOWN * BLOCKS_ACROSS][8]; } accumulators_t;

CLUDA_FUNCTION void clear_accumulators(accumulators_t* sums) {
    UNROLL for (int b = 0; b < BLOCKS_DOWN * BLOCKS_ACROSS; b++)
        UNROLL for (int j = 0; j < 8; j++) sums->blocks[b][j] = 0;
}

// Adds one k-step's products to the sums. Call it for each k-step of a stage in order.
CLUDA_FUNCTION void multiply_k_step(accumulators_t* sums, stage_t stage, subgroup_tile_t own, uint lane, int k_step);

// Writes a lane's 8 sums of a block to their places in 16 rows of local memory, which are `pitch` numbers apart.
CLUDA_FUNCTION void store_block(LOCAL_MEM_ARG finished_sum_t* to, int pitch, const sum_t* block, int lane);

// An asynchronous core goes on multiplying after `multiply_k_step` returns, so it needs three more calls.
% if core_is_asynchronous
// Lets the core see what this work-item has written to local memory. Call it before the work-group's barrier.
CLUDA_FUNCTION void fence_stage_writes(void);
// Waits until the core has finished with every stage but the latest that it was given.
CLUDA_FUNCTION void await_earlier_stages(void);
// Waits until the sums can be read.
CLUDA_FUNCTION void await_accumulators(accumulators_t* sums);
% else
// This core is synchronous, so they do nothing.
CLUDA_FUNCTION void fence_stage_writes(void) {}
CLUDA_FUNCTION void await_earlier_stages(void) {}
CLUDA_FUNCTION void await_accumulators(accumulators_t* sums) {}
% endif

