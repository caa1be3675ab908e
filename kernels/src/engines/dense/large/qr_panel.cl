// Householder's QR factorisation of a panel, whose columns have been scaled.
//
// Reflector j needs the inner products of column j with itself and with each later column, under the diagonal. Each
// work-group leaves its share of those in the scratch array, whose two halves the phases use in turn, and then every
// work-group adds them all up in the same order.
//
// The panel keeps the reflectors' vectors under its diagonal. The rest of it is left stale, since every work-group reads
// row j in phase j + 1: R goes to `triangle`, and the vectors' heads to `heads`.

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
        UNROLL_BY_8 for (int other = part; other < chunks; other += PARTS) sum = plus(sum, shares[other * WIDTH + column]);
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

CLUDA_FUNCTION void run_phase(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk, int next) {
    const numbers_t panel = find_matrix(ARGUMENTS, at);
    const int j = next - 1;
    if (j >= 0) prepare_reflection(ARGUMENTS, at, team, shared, chunk, j);
    GROUP_BARRIER;
    EACH(team, column, 0, j < 0 ? WIDTH : 0) shared->factors[column] = from_real(ZERO);
    EACH(team, k, 0, PARTS * WIDTH) shared->sums[k / WIDTH][k % WIDTH] = from_real(ZERO);
    GROUP_BARRIER;

    const int end = next < columns ? least((chunk + 1) * chunk_rows, rows) : 0;
    for (int top = chunk == 0 ? next : chunk * chunk_rows; top < end; top += TILE_ROWS) {
        const int height = least(end - top, TILE_ROWS);
        EACH(team, k, 0, height) {
            const numbers_t own = panel + (top + k) * pitch;
            const number_t multiplier = j >= 0 ? own[j] : from_real(ZERO);
            shared->multipliers[k] = multiplier;
            shared->weights[k] = top + k > next ? minus_product(own[next], multiplier, shared->factors[next]) : from_real(ZERO);
        }
        MEMORY_BARRIER;
        update_tile(ARGUMENTS, team, shared, panel + top * pitch, height, next, true);
        GROUP_BARRIER;
    }
    const numbers_t shares = find_scratch(ARGUMENTS, at) + ((next & 1) * chunks + chunk) * WIDTH;
    EACH(team, column, 0, WIDTH) shares[column] = column_total(shared, column);
}
