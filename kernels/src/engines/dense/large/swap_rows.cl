// Applies a panel's row swaps to a matrix, but for `skipped` columns from `first_skipped` on.
//
// One swap after another would wait for memory each time. So a work-group works out where each row that moves comes from,
// loads its own columns of all of them, and then stores them.

#define MOST_SWAPS ${most_swaps}
#define TILE_COLUMNS ${tile_columns}

typedef struct {
    number_t tile[2 * MOST_SWAPS][TILE_COLUMNS], pivots[MOST_SWAPS];
    // The moves: one to each of the top rows, and one to each pivot's row. The source is -1 if there is nothing to do.
    int sources[2 * MOST_SWAPS], destinations[2 * MOST_SWAPS];
} shared_t;

CLUDA_FUNCTION void plan_moves(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared) {
    EACH(team, j, 0, swaps) shared->pivots[j] = from_real((real_t)find_pivots(ARGUMENTS, at)[j]);
    GROUP_BARRIER;
    EACH(team, move, 0, 2 * swaps) {
        const int j = move - swaps, row = j < 0 ? move : j + (int)real_part(shared->pivots[j]);
        bool is_repeat = j >= 0 && row < swaps;
        for (int earlier = 0; earlier < j; earlier++) is_repeat |= real_part(shared->pivots[earlier]) == (real_t)(row - earlier);
        const int source = (int)row_before_swaps((real_t)row, shared->pivots, swaps);
        shared->sources[move] = is_repeat || source == row ? -1 : source;
        shared->destinations[move] = row;
    }
    GROUP_BARRIER;
}

CLUDA_FUNCTION void run_chunk(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk) {
    const numbers_t matrix = find_matrix(ARGUMENTS, at);
    const int across = team.size < TILE_COLUMNS ? team.size : TILE_COLUMNS;
    const team_t of_rows = {team.size / across, team.rank / across, team.exchange}, of_columns = {across, team.rank % across, team.exchange};
    plan_moves(ARGUMENTS, at, team, shared);
    const int end = least((chunk + 1) * chunk_columns, columns - skipped);
    for (int left = chunk * chunk_columns; left < end; left += TILE_COLUMNS) {
        const int width = least(end - left, TILE_COLUMNS);
        UNROLL_BY_8 EACH(of_rows, move, 0, 2 * swaps) {
            const int source = shared->sources[move];
            EACH(of_columns, k, 0, source < 0 ? 0 : width)
                shared->tile[move][k] = matrix[source * pitch + left + k + (left + k < first_skipped ? 0 : skipped)];
        }
        MEMORY_BARRIER;
        EACH(of_rows, move, 0, 2 * swaps) {
            EACH(of_columns, k, 0, shared->sources[move] < 0 ? 0 : width)
                matrix[shared->destinations[move] * pitch + left + k + (left + k < first_skipped ? 0 : skipped)] = shared->tile[move][k];
        }
    }
}
