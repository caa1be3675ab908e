// The core for any GPU: each lane multiplies two rows by four columns of each block.

#define SLICES (SLAB_DEPTH / SLICE_DEPTH)
#define COPYING_SLICES 1
#define publish_slabs()
#define finish_slabs()
#define finish_sums(sums)

// A lane's rows and columns are neighbours if a slab's lines run that way, so that it reads vectors. Otherwise
// neighbouring lanes have neighbouring lines, which lie in different banks.
#define ROW_OF(lane, i) (${"(lane) / 4 + 8 * (i)" if left.along_depth else "(lane) / 4 * 2 + (i)"})
#define COLUMN_OF(lane, j) (${"(lane) % 4 + 4 * (j)" if right.along_depth else "(lane) % 4 * 4 + (j)"})

CLUDA_FUNCTION void multiply_slice(sums_t* sums, local_t stage, seat_t seat, int slice) {
    const uint lane = seat.lane;
    UNROLL for (int k = 0; k < SLICE_DEPTH; k++) {
        const int deep = slice * SLICE_DEPTH + k;
        sum_t right[4 * BLOCKS_ACROSS];
        UNROLL for (int j = 0; j < 4 * BLOCKS_ACROSS; j++)
            right[j] = WIDEN(*right_scalar(stage, seat.right + j / 4 * 16 + COLUMN_OF(lane, j % 4), deep));
        UNROLL for (int i = 0; i < 2 * BLOCKS_DOWN; i++) {
            const sum_t left = WIDEN(*left_scalar(stage, seat.left + i / 2 * 16 + ROW_OF(lane, i % 2), deep));
            UNROLL for (int j = 0; j < 4 * BLOCKS_ACROSS; j++) {
                sum_t* sum = &sums->blocks[i / 2 * BLOCKS_ACROSS + j / 4][i % 2 * 4 + j % 4];
                *sum = ${"left * right[j] + *sum" if is_integer else "fma(left, right[j], *sum)"};
            }
        }
    }
}

// Writes a block to rows of local memory.
CLUDA_FUNCTION void spread_block(LOCAL_MEM_ARG part_t* to, const sum_t* block, int lane) {
    UNROLL for (int j = 0; j < 8; j++) to[ROW_OF(lane, j / 4) * PIECE_PITCH + COLUMN_OF(lane, j % 4)] = block[j];
}

