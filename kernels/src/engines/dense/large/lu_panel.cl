// Gaussian elimination with partial pivoting, for a panel that is too tall for local memory. Each work-group has a chunk of
// the rows. Phase j + 1 eliminates column j, and finds the chunk's candidate for the next pivot on the way. Candidates go in
// the scratch arrays, whose two halves the phases use in turn.
//
// A pivot's row stays where it is, and is marked as used, so that every work-group can read it while the others write.
// The caller then swaps the rows, as `pivots` says.

typedef struct { int unused; } shared_t;

// The work-items of a GPU that share a row, and the columns that each has.
#define ROW_ITEMS (${width} / IN_FLIGHT)
// The candidates that a work-item loads at once.
#define CANDIDATES_IN_FLIGHT ${4 if group_size > 1 else 1}

// Records that step `j` chose the row that started at `row`. The earlier swaps will have moved it if it was near the top.
CLUDA_FUNCTION void note_pivot(integers_t pivots, int j, int row) {
    while (row < j) row += pivots[row];
    pivots[j] = row - j;
}

// Chooses the best of the candidates for pivot `j`. Each subgroup does that for itself, which takes no barrier.
CLUDA_FUNCTION int choose_pivot(PARAMETERS, place_t at, team_t subgroup, int j) {
    const numbers_t sizes = find_scratch(ARGUMENTS, at) + (j & 1) * chunks;
    const integers_t places = find_integer_scratch(ARGUMENTS, at) + (j & 1) * chunks;
    best_t chosen = {-ONE, 0};
    ROLLED for (int first = subgroup.rank; first < chunks && j >= 0; first += CANDIDATES_IN_FLIGHT * subgroup.size) {
        best_t others[CANDIDATES_IN_FLIGHT];
        UNROLL for (int b = 0; b < CANDIDATES_IN_FLIGHT; b++) {
            const int other = least(first + b * subgroup.size, chunks - 1);
            others[b].size = real_part(sizes[other]), others[b].place = places[other];
        }
        UNROLL for (int count = CANDIDATES_IN_FLIGHT / 2; count > 0; count /= 2)
            UNROLL for (int b = 0; b < count; b++) consider(others + b, others[b + count].size, others[b + count].place);
        consider(&chosen, others[0].size, others[0].place);
    }
    share_in_subgroup(subgroup, &chosen);
    return j >= 0 ? chosen.place : -1;
}

// The size by which a row competes to be the pivot's. NaN counts as zero, so that some row is always chosen.
CLUDA_FUNCTION real_t candidate_size(number_t element) { return larger(ZERO, rough_size(element)); }

// Loads a work-item's columns of a row, leaving out those before `from`.
CLUDA_FUNCTION void load_columns(PARAMETERS, numbers_t first, int first_column, int from, number_t* elements) {
    UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
        const int column = first_column + k * ROW_ITEMS;
        elements[k] = column >= from && column < columns ? first[k * ROW_ITEMS] : from_real(ZERO);
    }
}

// The first phase has no column to eliminate, so its `j` is -1.
CLUDA_FUNCTION void run_phase(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk, int phase) {
    const numbers_t panel = find_matrix(ARGUMENTS, at);
    // For each row, the phase in which it became a pivot's, or zero.
    const integers_t used_in = find_integer_scratch(ARGUMENTS, at) + 2 * chunks;
    const int j = phase - 1, begin = chunk * chunk_rows, end = least(begin + chunk_rows, rows);
    best_t candidate = {-ONE, 0};
    divisor_t pivot;
% if group_size == 1
    const int chosen = choose_pivot(ARGUMENTS, at, team, j);
    const numbers_t factors = panel + chosen * pitch;
    prepare_pivot(&pivot, j >= 0 ? factors[j] : from_real(ONE));
    for (int row = begin; row < end; row++) {
        const numbers_t own = panel + row * pitch;
        if (j < 0 || row == chosen) used_in[row] = phase;
        if (used_in[row] > 0) continue;
        if (j >= 0) {
            const number_t multiplier = own[j] = divided(own[j], &pivot);
            ALONG_LINE for (int column = phase; column < columns; column++) own[column] = minus_product(own[column], multiplier, factors[column]);
        }
        if (phase < columns) consider(&candidate, candidate_size(own[phase]), row);
    }
% else
    const team_t subgroup = {SUBGROUP_SIZE, team.rank % SUBGROUP_SIZE, team.exchange};
    const int first_column = team.rank % ROW_ITEMS, eliminated = j >= 0 ? j : 0, next = least(phase, columns - 1);
    int chosen;
    ROLLED for (int top = begin; top < end; top += GROUP_SIZE / ROW_ITEMS) {
        const int row = top + team.rank / ROW_ITEMS;
        const numbers_t own = panel + least(row, end - 1) * pitch;
        // These loads are started first, since choosing the pivot waits for memory too.
        const int used = row >= end ? 1 : j < 0 ? 0 : used_in[row];
        const number_t in_column = own[eliminated], in_next = own[next];
        number_t elements[IN_FLIGHT], factors[IN_FLIGHT];
        load_columns(ARGUMENTS, own + first_column, first_column, phase, elements);

        chosen = choose_pivot(ARGUMENTS, at, subgroup, j);
        const numbers_t pivot_row = panel + (j >= 0 ? chosen : 0) * pitch;
        const number_t next_factor = pivot_row[next];
        load_columns(ARGUMENTS, pivot_row + first_column, first_column, phase, factors);
        prepare_pivot(&pivot, pivot_row[eliminated]);
        const number_t multiplier = divided(in_column, &pivot);
        const bool is_free = used == 0 && row != chosen;
        if (is_free) consider(&candidate, candidate_size(j >= 0 ? minus_product(in_next, multiplier, next_factor) : in_next), row);

        MEMORY_BARRIER;
        if (first_column == 0 && used == 0 && (j < 0 || row == chosen)) used_in[row] = phase;
        const bool is_updated = is_free && j >= 0;
        if (is_updated && first_column == 0) own[j] = multiplier;
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            const int column = first_column + k * ROW_ITEMS;
            if (is_updated && column >= phase && column < columns) own[column] = minus_product(elements[k], multiplier, factors[k]);
        }
    }
    share_best(team, &candidate);
% endif
    if (team.rank == 0) {
        find_scratch(ARGUMENTS, at)[(phase & 1) * chunks + chunk] = from_real(candidate.size);
        find_integer_scratch(ARGUMENTS, at)[(phase & 1) * chunks + chunk] = candidate.place;
    }
    if (team.rank == team.size - 1 && chunk == 0 && j >= 0) note_pivot(find_pivots(ARGUMENTS, at), j, chosen);
}
