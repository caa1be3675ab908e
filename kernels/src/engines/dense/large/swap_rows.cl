// Applies a panel's row swaps to a matrix, but for `skipped` columns from `first_skipped` on.
//
// On a GPU, one swap after another would wait for memory each time. So a work-group works out where each row that moves
// comes from, loads its own columns of all of them, and then stores them.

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

CLUDA_FUNCTION void swap_elements(numbers_t a, numbers_t b, int from, int to) {
    ALONG_LINE for (int k = from; k < to; k++) {
        const number_t first = a[k];
        a[k] = b[k];
        b[k] = first;
    }
}

CLUDA_FUNCTION void run_chunk(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk) {
    const numbers_t matrix = find_matrix(ARGUMENTS, at);
% if group_size == 1
    const integers_t pivots = find_pivots(ARGUMENTS, at);
    const int begin = chunk * chunk_columns, end = least(begin + chunk_columns, columns - skipped);
    for (int j = 0; j < swaps; j++) {
        const numbers_t upper = matrix + j * pitch, lower = upper + pivots[j] * pitch;
        swap_elements(upper, lower, begin, least(end, first_skipped));
        swap_elements(upper + skipped, lower + skipped, begin > first_skipped ? begin : first_skipped, end);
    }
% else
    team_t of_columns, of_rows;
    divide_team(team, TILE_COLUMNS, &of_columns, &of_rows);
    plan_moves(ARGUMENTS, at, team, shared);
    const int end = least((chunk + 1) * chunk_columns, columns - skipped);
    for (int left = chunk * chunk_columns; left < end; left += TILE_COLUMNS) {
        const int width = least(end - left, TILE_COLUMNS);
        EACH(of_columns, k, 0, width) {
            const numbers_t column = matrix + left + k + (left + k < first_skipped ? 0 : skipped);
            ROLLED for (int first = of_rows.rank; first < 2 * swaps; first += IN_FLIGHT * of_rows.size) {
                number_t elements[IN_FLIGHT];
                UNROLL for (int b = 0; b < IN_FLIGHT; b++) {
                    const int move = first + b * of_rows.size, source = move < 2 * swaps ? shared->sources[move] : -1;
                    elements[b] = source >= 0 ? column[source * pitch] : from_real(ZERO);
                }
                UNROLL for (int b = 0; b < IN_FLIGHT; b++)
                    if (first + b * of_rows.size < 2 * swaps) shared->tile[first + b * of_rows.size][k] = elements[b];
            }
        }
        MEMORY_BARRIER;
        EACH(of_rows, move, 0, 2 * swaps) {
            EACH(of_columns, k, 0, shared->sources[move] < 0 ? 0 : width)
                matrix[shared->destinations[move] * pitch + left + k + (left + k < first_skipped ? 0 : skipped)] = shared->tile[move][k];
        }
    }
% endif
}
