// Gaussian elimination with partial pivoting, for a panel that is too tall for local memory.
//
// A pivot's row stays where it is, and is marked as used, so that every work-group can read it while the others write.
// The caller then swaps the rows, as `pivots` says. Each work-group leaves its best candidate for the next pivot in the
// scratch arrays, whose two halves the phases use in turn.

// Records that step `j` chose the row that started at `row`. The earlier swaps will have moved it if it was near the top.
CLUDA_FUNCTION void note_pivot(integers_t pivots, int j, int row) {
    while (row < j) row += pivots[row];
    pivots[j] = row - j;
}

CLUDA_FUNCTION void run_phase(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk, int next) {
    const numbers_t panel = find_matrix(ARGUMENTS, at), sizes = find_scratch(ARGUMENTS, at);
    const integers_t places = find_integer_scratch(ARGUMENTS, at), is_used = places + 2 * chunks;
    const int j = next - 1, earlier = (j & 1) * chunks, later = (next & 1) * chunks;

    best_t chosen = {-ONE, 0};
    EACH(team, other, 0, j >= 0 ? chunks : 0) consider(&chosen, real_part(sizes[earlier + other]), places[earlier + other]);
    share_best(team, &chosen);
    EACH(team, column, 0, WIDTH) shared->factors[column] = j >= 0 && column < columns ? panel[chosen.place * pitch + column] : from_real(ZERO);
    GROUP_BARRIER;
    divisor_t pivot;
    prepare_pivot(&pivot, shared->factors[j >= 0 ? j : 0]);

    best_t candidate = {-ONE, 0};
    const int end = least((chunk + 1) * chunk_rows, rows);
    for (int top = chunk * chunk_rows; top < end; top += TILE_ROWS) {
        const int height = least(end - top, TILE_ROWS);
        EACH(team, k, 0, height) {
            const int row = top + k;
            const numbers_t own = panel + row * pitch;
            const number_t in_column = own[j >= 0 ? j : 0], in_next = own[least(next, columns - 1)];
            const bool is_free = j < 0 || (!is_used[row] && row != chosen.place);
            const number_t multiplier = j >= 0 && is_free ? divided(in_column, &pivot) : from_real(ZERO);
            is_used[row] = !is_free;
            shared->multipliers[k] = multiplier;
            if (j >= 0 && is_free) own[j] = multiplier;
            // NaN counts as zero, so that some free row is always chosen.
            const real_t size = rough_size(minus_product(in_next, multiplier, shared->factors[least(next, columns - 1)]));
            if (is_free) consider(&candidate, larger(ZERO, size), row);
        }
        MEMORY_BARRIER;
        update_tile(ARGUMENTS, team, shared, panel + top * pitch, height, next, false);
        GROUP_BARRIER;
    }
    share_best(team, &candidate);
    if (team.rank == 0) sizes[later + chunk] = from_real(candidate.size), places[later + chunk] = candidate.place;
    if (team.rank == 0 && chunk == 0 && j >= 0) note_pivot(find_pivots(ARGUMENTS, at), j, chosen.place);
}
