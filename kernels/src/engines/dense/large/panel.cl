// What the LU and QR factorisations of a tall panel share. Each work-group has a chunk of the rows. Phase j + 1 makes
// column j's rank-1 update, and gathers on the way what column j + 1 needs, so each column takes one pass over the panel.

#define WIDTH ${width}
// A GPU's work-item keeps to one column, and to one of PARTS interleaved parts of the rows. It holds BATCH elements of a tile.
#define PARTS ${[group_size // width, 1] | max}
#define TILE_ROWS (PARTS * BATCH)

typedef struct {
    // The multiple of column j that each later column loses.
    number_t factors[WIDTH];
    // A tile's elements in columns j and j + 1. Tiles use the two copies in turn, which saves a barrier.
    number_t in_column[2][TILE_ROWS], in_next[2][TILE_ROWS];
    // Each part's inner products.
    number_t sums[PARTS][WIDTH];
} shared_t;

% if group_size > 1
// Loads a work-item's elements of the tile that starts at the row `top`. They are zero before column `j`, or past the edges.
CLUDA_FUNCTION void load_tile(PARAMETERS, team_t team, numbers_t panel, int top, int end, int j, number_t* elements) {
    const int column = team.rank % WIDTH;
    UNROLL for (int k = 0; k < BATCH; k++) {
        const int row = top + team.rank / WIDTH + k * PARTS;
        elements[k] = row < end && column >= j && column < columns ? panel[row * pitch + column] : from_real(ZERO);
    }
}

// Gives the work-group the elements of the work-items that have a column.
CLUDA_FUNCTION void share_column(team_t team, int column, const number_t* elements, GROUP_MEM_ARG number_t* to) {
    if (team.rank % WIDTH != column) return;
    UNROLL for (int k = 0; k < BATCH; k++) to[team.rank / WIDTH + k * PARTS] = elements[k];
}

% endif
