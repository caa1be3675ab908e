// Householder's QR factorisation of a panel, whose columns have been scaled. Each work-group has a chunk of the rows.
// Phase j + 1 applies reflector j, and gathers on the way what the next one needs, so each column takes one pass.
//
// Reflector j needs the inner products of column j with itself and with each later column, under the diagonal. Each
// work-group leaves its share of those in the scratch array, whose two halves the phases use in turn, and then every
// work-group adds them all up in the same order.
//
// The panel keeps the reflectors' vectors under its diagonal. The rest of it is left stale, since every work-group reads
// row j in phase j + 1: R goes to `triangle`, and the vectors' heads to `heads`.

#define WIDTH ${width}
// A GPU's work-item keeps to one column, and to one of PARTS interleaved parts of the rows. It holds IN_FLIGHT elements of a tile.
#define PARTS ${[group_size // width, 1] | max}
#define TILE_ROWS (PARTS * IN_FLIGHT)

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
    UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        const int row = top + team.rank / WIDTH + k * PARTS;
        elements[k] = row < end && column >= j && column < columns ? panel[row * pitch + column] : from_real(ZERO);
    }
}

// Gives the work-group the elements of the work-items that have a column.
CLUDA_FUNCTION void share_column(team_t team, int column, const number_t* elements, GROUP_MEM_ARG number_t* to) {
    if (team.rank % WIDTH != column) return;
    UNROLL for (int k = 0; k < IN_FLIGHT; k++) to[team.rank / WIDTH + k * PARTS] = elements[k];
}

% endif
// Adds up the parts' sums for a column.
CLUDA_FUNCTION number_t column_total(GROUP_MEM_ARG shared_t* shared, int column) {
    number_t total = shared->sums[0][column];
    UNROLL_BY_8 for (int part = 1; part < PARTS; part++) total = plus(total, shared->sums[part][column]);
    return total;
}

// Finds reflector `j`, and the multiple of its vector to subtract from each later column.
CLUDA_FUNCTION void prepare_reflection(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk, int j) {
    const numbers_t top_row = find_matrix(ARGUMENTS, at) + j * pitch, shares = find_scratch(ARGUMENTS, at) + (j & 1) * chunks * WIDTH;
    const number_t first = top_row[j];
    EACH(team, k, 0, PARTS * WIDTH) {
        const int column = k % WIDTH, part = k / WIDTH;
        number_t sum = from_real(ZERO);
        if (part == 0 && column < columns) shared->factors[column] = top_row[column];
        ROLLED for (int other = part; other < chunks; other += IN_FLIGHT * PARTS) {
            UNROLL for (int b = 0; b < IN_FLIGHT; b++) sum = plus(sum, other + b * PARTS < chunks ? shares[(other + b * PARTS) * WIDTH + column] : from_real(ZERO));
        }
        shared->sums[part][column] = sum;
    }
    GROUP_BARRIER;
    EACH(team, column, j, columns) {
        reflector_t own;
        find_reflector(&own, first, real_part(column_total(shared, j)));
        const number_t top = shared->factors[column];
        const number_t factor = times(own.tau, plus_product(column_total(shared, column), conjugate(own.head), top));
        shared->factors[column] = factor;
        if (chunk == 0) {
            find_triangle(ARGUMENTS, at)[j * triangle_pitch + column] = column == j ? from_real(own.beta) : minus_product(top, factor, own.head);
            if (column == j) find_heads(ARGUMENTS, at)[j] = own.head, find_taus(ARGUMENTS, at)[j] = own.tau;
        }
    }
}

// The first phase has no reflection to apply, so its `j` is -1.
CLUDA_FUNCTION void run_phase(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk, int next) {
    const numbers_t panel = find_matrix(ARGUMENTS, at), shares = find_scratch(ARGUMENTS, at) + ((next & 1) * chunks + chunk) * WIDTH;
    const int j = next - 1, begin = chunk == 0 ? next : chunk * chunk_rows, end = next < columns ? least((chunk + 1) * chunk_rows, rows) : 0;
% if group_size == 1
    if (j >= 0) prepare_reflection(ARGUMENTS, at, team, shared, chunk, j);
    number_t totals[WIDTH], sums[WIDTH];
    for (int column = 0; column < WIDTH; column++) totals[column] = from_real(ZERO);
    // Adding in two levels keeps the rounding errors of a long column small.
    for (int top = begin; top < end; top += ${cpu_tile_rows}) {
        for (int column = 0; column < WIDTH; column++) sums[column] = from_real(ZERO);
        for (int row = top; row < least(top + ${cpu_tile_rows}, end); row++) {
            const numbers_t own = panel + row * pitch;
            const number_t multiplier = j >= 0 ? own[j] : from_real(ZERO);
            const number_t weight = row > next ? conjugate(minus_product(own[next], multiplier, j >= 0 ? shared->factors[next] : multiplier)) : from_real(ZERO);
            ALONG_LINE for (int column = next; column < columns; column++) {
                if (j >= 0) own[column] = minus_product(own[column], multiplier, shared->factors[column]);
                sums[column] = plus_product(sums[column], weight, own[column]);
            }
        }
        for (int column = 0; column < WIDTH; column++) totals[column] = plus(totals[column], sums[column]);
    }
    for (int column = 0; column < WIDTH; column++) shares[column] = totals[column];
% else
    const int column = team.rank % WIDTH, part = team.rank / WIDTH;
    const bool is_updated = j >= 0 && column > j && column < columns;
    number_t elements[IN_FLIGHT], coming[IN_FLIGHT], total = from_real(ZERO);
    // Each tile's loads are started early, to hide them behind other work.
    load_tile(ARGUMENTS, team, panel, begin, end, j, coming);
    if (j >= 0) prepare_reflection(ARGUMENTS, at, team, shared, chunk, j);
    GROUP_BARRIER;
    const number_t factor = is_updated ? shared->factors[column] : from_real(ZERO);
    const number_t next_factor = j >= 0 && next < columns ? shared->factors[next] : from_real(ZERO);
    ROLLED for (int top = begin, copy = 0; top < end; top += TILE_ROWS, copy ^= 1) {
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) elements[k] = coming[k];
        load_tile(ARGUMENTS, team, panel, top + TILE_ROWS, end, j, coming);
        share_column(team, j >= 0 ? j : 0, elements, shared->in_column[copy]);
        share_column(team, next, elements, shared->in_next[copy]);
        GROUP_BARRIER;
        number_t sum = from_real(ZERO);
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            const int row = top + part + k * PARTS;
            const number_t multiplier = shared->in_column[copy][part + k * PARTS], element = minus_product(elements[k], multiplier, factor);
            const number_t weight = minus_product(shared->in_next[copy][part + k * PARTS], multiplier, next_factor);
            if (is_updated && row < end) panel[row * pitch + column] = element;
            if (row > next) sum = plus_product(sum, conjugate(weight), element);
        }
        total = plus(total, sum);
    }
    shared->sums[part][column] = total;
    GROUP_BARRIER;
    if (part == 0) shares[column] = column_total(shared, column);
% endif
}
