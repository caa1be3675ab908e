// The core for the tensor cores of Ampere and later GPUs, through PTX's `mma.sync`. In each k-step, a subgroup reads fragments
// of both k-tiles from local memory into registers, and multiplies each pair of fragments into a block of sums.

CLUDA_FUNCTION void multiply_k_step(accumulators_t* sums, stage_t stage, subgroup_tile_t own, uint lane, int k_step) {
    const int k = k_step * K_STEP_DEPTH;
    fragment_t right[BLOCKS_ACROSS];
    UNROLL for (int j = 0; j < BLOCKS_ACROSS; j++) right[j] = right_fragment(stage, own.column + 16 * j, k, lane);
    UNROLL for (int i = 0; i < BLOCKS_DOWN; i++) {
        const fragment_t left = left_fragment(stage, own.row + 16 * i, k, lane);
        // `j` counts halves of blocks, of 8 columns each.
        UNROLL for (int j = 0; j < 2 * BLOCKS_ACROSS; j++)
            mma_16x8(sums->blocks[i * BLOCKS_ACROSS + j / 2] + j % 2 * 4, left.quarters, right[j / 2].quarters + j % 2 * 2);
    }
}

