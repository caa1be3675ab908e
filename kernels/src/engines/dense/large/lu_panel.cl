// Gaussian elimination with partial pivoting, for a panel that is too tall for local memory.
//
// A pivot's row stays where it is, and is marked as used, so that every work-group can read it while the others write.
// The caller then swaps the rows, as `pivots` says. Each work-group leaves its best candidate for the next pivot in the
// scratch arrays, whose two halves the phases use in turn.

// The candidates that a work-item loads at once.
#define CANDIDATE_BATCH ${4 if group_size > 1 else 1}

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
    ROLLED for (int first = subgroup.rank; first < chunks && j >= 0; first += CANDIDATE_BATCH * subgroup.size) {
        best_t others[CANDIDATE_BATCH];
        UNROLL for (int b = 0; b < CANDIDATE_BATCH; b++) {
            const int other = least(first + b * subgroup.size, chunks - 1);
            others[b].size = real_part(sizes[other]), others[b].place = places[other];
        }
        UNROLL for (int count = CANDIDATE_BATCH / 2; count > 0; count /= 2)
            UNROLL for (int b = 0; b < count; b++) consider(others + b, others[b + count].size, others[b + count].place);
        consider(&chosen, others[0].size, others[0].place);
    }
    share_in_subgroup(subgroup, &chosen);
    return j >= 0 ? chosen.place : -1;
}

// The size by which a row competes to be the pivot's. NaN counts as zero, so that some row is always chosen.
CLUDA_FUNCTION real_t candidate_size(number_t element) { return larger(ZERO, rough_size(element)); }

% if group_size > 1
// Loads whether each of a work-item's rows of a tile has been used. Those past the end count as used.
CLUDA_FUNCTION void load_uses(team_t team, integers_t used_in, int top, int end, int j, int* uses) {
    UNROLL for (int k = 0; k < BATCH; k++) {
        const int row = top + team.rank / WIDTH + k * PARTS;
        uses[k] = row >= end ? 1 : j < 0 ? 0 : used_in[row];
    }
}

% endif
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
    const int column = team.rank % WIDTH, part = team.rank / WIDTH;
    const bool is_updated = j >= 0 && column >= j && column < columns;
    number_t elements[BATCH];
    int uses[BATCH];
    // The first tile's loads are started early, since choosing the pivot waits for memory too.
    load_tile(ARGUMENTS, team, panel, begin, end, j, elements);
    load_uses(team, used_in, begin, end, j, uses);
    const int chosen = choose_pivot(ARGUMENTS, at, subgroup, j);
    const number_t factor = is_updated ? panel[chosen * pitch + column] : from_real(ZERO);
    prepare_pivot(&pivot, j >= 0 ? panel[chosen * pitch + j] : from_real(ONE));
    ROLLED for (int top = begin; top < end; top += TILE_ROWS) {
        share_column(team, j >= 0 ? j : 0, elements, shared->in_column[0]);
        MEMORY_BARRIER;
        UNROLL for (int k = 0; k < BATCH; k++) {
            const int row = top + part + k * PARTS;
            const bool is_free = uses[k] == 0 && row != chosen;
            const number_t multiplier = either(j >= 0, divided(shared->in_column[0][part + k * PARTS], &pivot), from_real(ZERO));
            const number_t element = either(column == j, multiplier, minus_product(elements[k], multiplier, factor));
            if (column == 0 && row < end && (j < 0 || row == chosen)) used_in[row] = phase;
            if (is_free && is_updated) panel[row * pitch + column] = element;
            elements[k] = from_real(is_free ? candidate_size(element) : -ONE);
        }
        share_column(team, phase % WIDTH, elements, shared->in_next[0]);
        GROUP_BARRIER;
        UNROLL for (int k = subgroup.rank; k < TILE_ROWS; k += SUBGROUP_SIZE) consider(&candidate, real_part(shared->in_next[0][k]), top + k);
        load_tile(ARGUMENTS, team, panel, top + TILE_ROWS, end, j, elements);
        load_uses(team, used_in, top + TILE_ROWS, end, j, uses);
    }
    share_in_subgroup(subgroup, &candidate);
% endif
    if (team.rank == 0) {
        find_scratch(ARGUMENTS, at)[(phase & 1) * chunks + chunk] = from_real(candidate.size);
        find_integer_scratch(ARGUMENTS, at)[(phase & 1) * chunks + chunk] = candidate.place;
    }
    if (team.rank == team.size - 1 && chunk == 0 && j >= 0) note_pivot(find_pivots(ARGUMENTS, at), j, chosen);
}
