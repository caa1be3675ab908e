// The layout of accumulators that `mma` and `wgmma` share. A block is four quarters of 8 by 8 sums: top left, bottom
// left, top right and bottom right. In each quarter, a lane has two neighbours in the row `lane / 4`, from the column
// `lane % 4 * 2` on.

// The lane's row `i` and column `j` of a block, and which of its sums is there.
#define LANE_ROW(lane, i) ((lane) / 4 + 8 * (i))
#define LANE_COLUMN(lane, j) ((lane) % 4 * 2 + (j) % 2 + (j) / 2 * 8)
#define LANE_SUM(i, j) ((i) * 2 + (j) % 2 + (j) / 2 * 4)

