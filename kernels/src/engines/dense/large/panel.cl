// The rank-1 update that the LU and QR factorisations of a tall panel share. Each work-group has a chunk of the rows.
// Phase j + 1 finishes column j and gathers what column j + 1 needs, so each column takes one pass over the panel.

#define WIDTH ${width}
// A work-item keeps to one column, and to one of PARTS interleaved parts of the rows.
#define PARTS ${[group_size // width, 1] | max}
#define TILE_ROWS ${tile_rows}

typedef struct {
    // The update subtracts `multipliers[row] * factors[column]`.
    number_t multipliers[TILE_ROWS], factors[WIDTH];
    // It also adds `conj(weights[row])` times each new element to `sums[part][column]`.
    number_t weights[TILE_ROWS], sums[PARTS][WIDTH];
} shared_t;

// Updates the columns from `from` on, in a tile of `height` rows. A row whose multiplier is zero is not written, so other
// work-groups may be reading it.
CLUDA_FUNCTION void update_tile(PARAMETERS, team_t team, GROUP_MEM_ARG shared_t* shared, numbers_t tile, int height, int from, bool has_weights) {
% if group_size == 1
    number_t sums[WIDTH];
    for (int column = 0; column < WIDTH; column++) sums[column] = from_real(ZERO);
    for (int row = 0; row < height; row++) {
        const numbers_t own = tile + row * pitch;
        const number_t multiplier = shared->multipliers[row], weight = conjugate(shared->weights[row]);
        if (rough_size(multiplier) != ZERO)
            ALONG_LINE for (int column = from; column < columns; column++) own[column] = minus_product(own[column], multiplier, shared->factors[column]);
        if (has_weights)
            ALONG_LINE for (int column = from; column < columns; column++) sums[column] = plus_product(sums[column], weight, own[column]);
    }
    for (int column = from; column < columns && has_weights; column++) shared->sums[0][column] = plus(shared->sums[0][column], sums[column]);
% else
    const int column = team.rank % WIDTH, part = team.rank / WIDTH;
    if (column < from || column >= columns) return;
    const number_t factor = shared->factors[column];
    number_t elements[BATCH], sum = from_real(ZERO);
    UNROLL for (int k = 0; k < BATCH; k++) {
        const int row = part + k * PARTS;
        elements[k] = row < height ? tile[row * pitch + column] : from_real(ZERO);
    }
    UNROLL for (int k = 0; k < BATCH; k++) {
        const int row = part + k * PARTS;
        if (row < height) {
            const number_t multiplier = shared->multipliers[row], element = minus_product(elements[k], multiplier, factor);
            if (rough_size(multiplier) != ZERO) tile[row * pitch + column] = element;
            if (has_weights) sum = plus_product(sum, conjugate(shared->weights[row]), element);
        }
    }
    if (has_weights) shared->sums[part][column] = plus(shared->sums[part][column], sum);
% endif
}

