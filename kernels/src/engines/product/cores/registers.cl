// The core for any GPU and any type, with no tensor cores (CUTLASS's SIMT core). A subgroup's lanes form a grid of 8 by 4, in
// which each has 2 rows by 4 columns of every block. For each value of K, a lane adds the outer product of its rows and columns.

// The lane's row `i` and column `j` of a block. In an MN-major k-tile, a lane's own rows or columns are neighbours, so that
// it reads them as a vector. In a K-major one, neighbouring lanes take neighbouring lines, which start in different banks.
% if left.is_k_major
#define LANE_ROW(lane, i) ((lane) / 4 + 8 * (i))
% else
#define LANE_ROW(lane, i) ((lane) / 4 * 2 + (i))
% endif
% if right.is_k_major
#define LANE_COLUMN(lane, j) ((lane) % 4 + 4 * (j))
% else
#define LANE_COLUMN(lane, j) ((lane) % 4 * 4 + (j))
% endif
#define LANE_SUM(i, j) ((i) * 4 + (j))

CLUDA_FUNCTION sum_t multiply_add(sum_t left, sum_t right, sum_t sum) {
% if is_integer
    return left * right + sum;
% else
    return fma(left, right, sum);
% endif
}

CLUDA_FUNCTION void multiply_k_step(accumulators_t* sums, stage_t stage, subgroup_tile_t own, uint lane, int k_step) {
    UNROLL for (int in_step = 0; in_step < K_STEP_DEPTH; in_step++) {
        const int k = k_step * K_STEP_DEPTH + in_step;
        sum_t right[4 * BLOCKS_ACROSS];
        UNROLL for (int j = 0; j < 4 * BLOCKS_ACROSS; j++)
            right[j] = WIDEN(*right_scalar(stage, own.column + j / 4 * 16 + LANE_COLUMN(lane, j % 4), k));
        UNROLL for (int i = 0; i < 2 * BLOCKS_DOWN; i++) {
            const sum_t left = WIDEN(*left_scalar(stage, own.row + i / 2 * 16 + LANE_ROW(lane, i % 2), k));
            UNROLL for (int j = 0; j < 4 * BLOCKS_ACROSS; j++) {
                sum_t* sum = &sums->blocks[i / 2 * BLOCKS_ACROSS + j / 4][i % 2 * 4 + j % 4];
                *sum = multiply_add(left, right[j], *sum);
            }
        }
    }
}

CLUDA_FUNCTION void store_block(LOCAL_MEM_ARG finished_sum_t* to, int pitch, const sum_t* block, int lane) {
    UNROLL for (int j = 0; j < 8; j++) to[LANE_ROW(lane, j / 4) * pitch + LANE_COLUMN(lane, j % 4)] = block[j];
}

