// How the sums of `mma` and `wgmma` reach local memory.

CLUDA_FUNCTION void store_block(LOCAL_MEM_ARG finished_sum_t* to, int pitch, const sum_t* block, int lane) {
    UNROLL for (int quarter = 0; quarter < 4; quarter++) {
        ${finished_sum_type}2 pair;
        pair.x = block[2 * quarter];
        pair.y = block[2 * quarter + 1];
        *(LOCAL_MEM_ARG ${finished_sum_type}2*)(to + (lane / 4 + quarter % 2 * 8) * pitch + lane % 4 * 2 + quarter / 2 * 8) = pair;
    }
}

