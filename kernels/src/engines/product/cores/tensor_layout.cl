// The layout of accumulators that `mma` and `wgmma` share. A block is four quarters of 8 by 8 sums: top left, bottom
// left, top right and bottom right. In each quarter, a lane has two neighbours in the row `lane / 4`, from the column
// `lane % 4 * 2` on.

CLUDA_FUNCTION void store_block(LOCAL_MEM_ARG finished_sum_t* to, int pitch, const sum_t* block, int lane) {
    UNROLL for (int quarter = 0; quarter < 4; quarter++) {
        ${finished_sum_type}2 pair;
        pair.x = block[2 * quarter];
        pair.y = block[2 * quarter + 1];
        *(LOCAL_MEM_ARG ${finished_sum_type}2*)(to + (lane / 4 + quarter % 2 * 8) * pitch + lane % 4 * 2 + quarter / 2 * 8) = pair;
    }
}

