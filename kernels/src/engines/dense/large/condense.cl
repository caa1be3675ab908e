// Condenses a scaled square matrix by Householder reflections: a Hermitian one to a real tridiagonal matrix, or any other
// to a real bidiagonal one. The second is given as two COPIES, its conjugate transpose and then itself, so that the
// reflections from both sides work on rows. The steps go through the copies in turn.
//
// Step t reflects one row of its copy M to a link of the result, and leaves its vector v(t) in that row. It has two phases.
//
// 1. One work-group brings the row up to date, and finds the reflector.
// 2. All the work-groups make one pass over the later rows. It applies the update that the earlier steps have left,
//        M -= w(t - COPIES) v(t - COPIES)^H + v(t - 1) w(t - 1)^H,
//    and finds w(t) = conj(tau) M v(t). The scratch array holds the last three w, and starts as zeros.
//
// A Hermitian matrix is reflected from both sides at once, for which the next step takes a multiple of v(t) from w(t).

#define COPIES ${copies}
// The rows that a team updates together, which share their loads of the vectors.
#define BLOCK_ROWS ${block_rows}

typedef struct { int unused; } shared_t;

typedef struct {
    // The step's own row of M, and the first column that it reflects.
    int row, first;
    numbers_t m, v, w;
    // The update is M -= own_w own_v^H + last_v last_w^H.
    numbers_t own_w, own_v, last_v, last_w;
} step_t;

CLUDA_FUNCTION numbers_t vector_of_step(PARAMETERS, numbers_t matrix, int t) { return matrix + (t % COPIES * columns + t / COPIES) * pitch; }

CLUDA_FUNCTION void find_step(PARAMETERS, place_t at, int t, step_t* own) {
    const numbers_t matrix = find_matrix(ARGUMENTS, at), ring = find_scratch(ARGUMENTS, at);
    own->row = t / COPIES;
    own->first = (t + 1) / COPIES;
    own->m = matrix + t % COPIES * columns * pitch;
    own->v = vector_of_step(ARGUMENTS, matrix, t);
    own->w = ring + t % 3 * columns;
    own->own_w = ring + (t + 3 - COPIES) % 3 * columns;
    own->last_w = ring + (t + 2) % 3 * columns;
    // Before there is an earlier step, its w is zero, and will do for its v too.
    own->own_v = t >= COPIES ? vector_of_step(ARGUMENTS, matrix, t - COPIES) : own->own_w;
    own->last_v = t >= 1 ? vector_of_step(ARGUMENTS, matrix, t - 1) : own->last_w;
}

CLUDA_FUNCTION void reflect_row(PARAMETERS, place_t at, team_t team, int t, const step_t* own) {
    const int n = columns, row = own->row, first = own->first;
    const numbers_t taus = find_taus(ARGUMENTS, at);
    const number_t v_of_row = own->last_v[row];
    number_t w_of_row = own->own_w[row];
% if copies == 1
    const number_t last_tau = t > 0 ? taus[t - 1] : from_real(ZERO), on_diagonal = own->v[row];
    number_t overlap = from_real(ZERO);
    ALONG_LINE for (int k = row + team.rank; k < n; k += GROUP_SIZE) overlap = plus_product(overlap, conjugate(own->last_v[k]), own->last_w[k]);
    overlap = times(last_tau, scaled(team_sum(team, overlap), ONE / 2));
    w_of_row = minus_product(w_of_row, overlap, v_of_row);
    if (team.rank == 0) find_diagonal(ARGUMENTS, at)[row] = real_part(on_diagonal) - 2 * real_part(times(w_of_row, conjugate(v_of_row)));
    MEMORY_BARRIER;
% endif

    real_t tail = ZERO;
    number_t leading = from_real(ZERO);
    for (int start = first + team.rank; start < n; start += IN_FLIGHT * team.size) {
        number_t x[IN_FLIGHT], w[IN_FLIGHT];
        UNROLL for (int b = 0; b < IN_FLIGHT; b++) {
            const int k = start + b * team.size;
            if (k >= n) continue;
            w[b] = own->last_w[k];
% if copies == 1
            w[b] = minus_product(w[b], overlap, own->own_v[k]);
% endif
            x[b] = minus_product(minus_product(conjugate(own->v[k]), conjugate(w_of_row), own->own_v[k]), conjugate(v_of_row), w[b]);
        }
        UNROLL for (int b = 0; b < IN_FLIGHT; b++) {
            const int k = start + b * team.size;
            if (k >= n) continue;
            if (COPIES == 1) own->last_w[k] = w[b];
            own->v[k] = x[b];
            if (k == first) leading = x[b];
            else tail = plus_square(tail, x[b]);
        }
    }
    EACH(team, k, 0, first) own->v[k] = from_real(ZERO);
    tail = real_team_sum(team, tail);
    if (team.rank == 0 && first < n) {
        reflector_t reflector;
        find_reflector(&reflector, leading, tail);
        own->v[first] = reflector.head;
        taus[t] = reflector.tau;
        find_links(ARGUMENTS, at)[t] = reflector.beta;
    }
}

CLUDA_FUNCTION void update_and_multiply(PARAMETERS, place_t at, team_t group, int chunk, int t, const step_t* own) {
    const int n = columns, top = own->row + 1;
    // Short rows get smaller teams.
    int size = group.size;
    while (size > SUBGROUP_SIZE && n - own->first < ${least_elements} * size) size /= 2;
    const team_t team = {size, group.rank & (size - 1), group.exchange};
    const int teams = group.size / size, blocks = (n - top + BLOCK_ROWS - 1) / BLOCK_ROWS;
    const number_t tau = conjugate(find_taus(ARGUMENTS, at)[t]);

    for (int first_block = chunk * teams; first_block < blocks; first_block += chunks * teams) {
        // Passes go down and up in turn, so each starts with the rows that are still in the cache.
        const int number = first_block + group.rank / size, block = own->row & 1 ? blocks - 1 - number : number;
        const int row = top + block * BLOCK_ROWS, height = number < blocks ? least(n - row, BLOCK_ROWS) : 0;
        number_t w_of_row[BLOCK_ROWS], v_of_row[BLOCK_ROWS], sums[BLOCK_ROWS];
        UNROLL for (int r = 0; r < BLOCK_ROWS; r++) {
            sums[r] = w_of_row[r] = v_of_row[r] = from_real(ZERO);
            if (r < height) w_of_row[r] = own->own_w[row + r], v_of_row[r] = own->last_v[row + r];
        }
% if group_size == 1
        const numbers_t elements = own->m + row * pitch;
        ALONG_LINE for (int k = own->first; k < n; k++) {
            elements[k] = minus_product(minus_product(elements[k], w_of_row[0], conjugate(own->own_v[k])), v_of_row[0], conjugate(own->last_w[k]));
            sums[0] = plus_product(sums[0], elements[k], own->v[k]);
        }
% else
        // The loop starts at a multiple of the subgroup's size, so that its accesses are aligned.
        EACH(team, k, own->first & -SUBGROUP_SIZE, height > 0 ? n : 0) {
            if (k < own->first) continue;
            const number_t own_v = conjugate(own->own_v[k]), last_w = conjugate(own->last_w[k]), v = own->v[k];
            number_t elements[BLOCK_ROWS];
            UNROLL for (int r = 0; r < BLOCK_ROWS; r++) elements[r] = r < height ? own->m[(row + r) * pitch + k] : from_real(ZERO);
            UNROLL for (int r = 0; r < BLOCK_ROWS; r++) {
                const number_t element = minus_product(minus_product(elements[r], w_of_row[r], own_v), v_of_row[r], last_w);
                if (r < height) own->m[(row + r) * pitch + k] = element;
                sums[r] = plus_product(sums[r], element, v);
            }
        }
% endif
        UNROLL for (int r = 0; r < BLOCK_ROWS; r++) {
            const number_t sum = team_sum(team, sums[r]);
            if (team.rank == 0 && r < height) own->w[row + r] = times(tau, sum);
        }
    }
}

CLUDA_FUNCTION void run_phase(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk, int phase) {
    step_t own;
    find_step(ARGUMENTS, at, phase / 2, &own);
    // A launch that only makes a pass has a kernel of its own, which needs far fewer registers.
    if (${0 if only_passes else 1} && phase % 2 == 0) reflect_row(ARGUMENTS, at, team, phase / 2, &own);
    else update_and_multiply(ARGUMENTS, at, team, chunk, phase / 2, &own);
}
