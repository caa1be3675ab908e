// Gaussian elimination with partial pivoting, P A = L U, with a line for each row. The matrix may be a tall panel of a
// larger one. Any right-hand sides follow it in each line, so they are eliminated along with it.

// Whether row `i` of finished factors has a pivot that is zero, or only rounding error.
CLUDA_FUNCTION mask_t has_singular_pivot(line_t lines, int pitch, int i) {
    real_t largest_term = ZERO;
    for (int k = 0; k < i; k++) largest_term = larger(largest_term, largest_part(lines[i * pitch + k]) * largest_part(lines[k * pitch + i]));
    return is_cancelled(largest_part(lines[i * pitch + i]), largest_term);
}

CLUDA_FUNCTION void factorise(PARAMETERS, index_t unit, team_t team, line_t slot) {
    const int m = rows, n = positive(columns), width = n + chunk_sides;
    const line_t pivots = slot + vectors_at, by_row = pivots + n;
    real_t status = ZERO;
    load_matrix(ARGUMENTS, unit, team, slot, 0, pitch, 1);
% if code.sides is defined
    load_sides(ARGUMENTS, unit, team, slot, n, pitch, 1);
% endif
    EACH(team, i, 0, m) status = check_finite(status, slot + i * pitch, 0, width, NON_FINITE);

    for (int j = 0; j < n; j++) {
        best_t best = {-ONE, (whole_t)j};
        EACH(team, i, j, m) consider(&best, rough_size(slot[i * pitch + j]), (whole_t)i);
        share_best(team, &best);
        if (team.rank == 0) pivots[j] = from_real((real_t)best.place - (real_t)j);
        swap_lines(team, slot, pitch, m, j, best.place, 0, width);

        divisor_t pivot;
        prepare_pivot(&pivot, slot[j * pitch + j]);
        // The next step's search gives each row to the same work-item, so no barrier is needed before it.
        EACH(team, i, j + 1, m) {
            const line_t row = slot + i * pitch;
            const number_t multiplier = divided(row[j], &pivot);
            row[j] = multiplier;
            subtract_multiple(row, multiplier, slot + j * pitch, j + 1, width);
        }
    }
    TEAM_BARRIER;

    EACH(team, i, 0, n) {
% if code.values is defined
        // The determinant is the product of these, and may well be zero.
        by_row[i] = scaled(slot[i * pitch + i], real_part(pivots[i]) == ZERO ? ONE : -ONE);
% else
        status = failing_if(status, has_singular_pivot(slot, pitch, i), SINGULAR);
% endif
% if code.order is defined
        by_row[i] = from_real(row_before_swaps((real_t)i, pivots, n));
% endif
    }
% if code.sides is defined
    back_substitute(team, slot, pitch, n, width);
% endif
    EACH(team, i, 0, m) status = check_finite(status, slot + i * pitch, 0, width, OVERFLOWED);

    report_status(ARGUMENTS, unit, team, slot, status);
% if code.factor is defined
    store_factor(ARGUMENTS, unit, team, slot, 0, pitch, 1);
% endif
% if code.sides is defined
    store_solution(ARGUMENTS, unit, team, slot, n, pitch, 1);
% endif
% if code.pivots is defined
    store_pivots(ARGUMENTS, unit, team, slot, vectors_at, 0, 1);
% endif
% if code.order is defined
    store_order(ARGUMENTS, unit, team, slot, vectors_at + n, 0, 1);
% endif
% if code.values is defined
    store_values(ARGUMENTS, unit, team, slot, vectors_at + n, 0, 1);
% endif
}
