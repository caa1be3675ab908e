// Cholesky's factorisation A = L L^H, by columns, with a line for each row. Only the lower triangle of A is used,
// and only that of the result means anything.
//
// The diagonal is kept up to date, and every other element is finished by one inner product, so a column takes one
// barrier. All but the last term of that product are known a step ahead. If a row has a second work-item, that adds them up
// while the first waits for the root.
//
// Each right-hand side is one more row under the matrix, and so becomes a row of a blocked factorisation's panel.

// Finishes column `j` under the diagonal, from which all but the column before it have been subtracted.
CLUDA_FUNCTION void finish_column(team_t team, line_t lines, int pitch, int n, int all_rows, int j) {
    const line_t pivot_row = lines + j * pitch;
    const number_t last_factor = j > 0 ? conjugate(pivot_row[j - 1]) : from_real(ZERO);
    // A step of Newton's method on the root, and on each quotient, is quicker than a true root and a division.
    const real_t pivot = real_part(pivot_row[j]), inverse = rsqrt(pivot), estimate = pivot * inverse;
    const real_t root = multiply_add(multiply_add(-estimate, estimate, pivot), inverse / 2, estimate);
    EACH(team, i, j + 1, all_rows) {
        const line_t row = lines + i * pitch;
        const real_t diagonal = real_part(row[i < n ? i : j]);
        const number_t rest = minus_product(row[j], last_factor, row[j > 0 ? j - 1 : 0]), rough = scaled(rest, inverse);
        const number_t element = plus_multiple(rough, plus_multiple(rest, rough, -root), inverse);
        row[j] = element;
        if (i < n) row[i] = from_real(-plus_square(-diagonal, element));
    }
}

CLUDA_FUNCTION void factorise(PARAMETERS, index_t unit, team_t team, line_t slot) {
    const int n = positive(columns), all_rows = n + chunk_sides;
    const reals_t original_diagonal = (reals_t)(slot + vectors_at);
    real_t status = ZERO;
    load_matrix(ARGUMENTS, unit, team, slot, 0, pitch, 1);
% if code.sides is defined
    load_sides(ARGUMENTS, unit, team, slot, n * pitch, 1, pitch);
% endif
    EACH(team, i, 0, n) {
        const line_t row = slot + i * pitch;
        status = check_finite(status, row, 0, i + 1, NON_FINITE);
        original_diagonal[i] = real_part(row[i]);
    }

    team_t of_rows, of_one_row;
    divide_team(team, all_rows, &of_rows, &of_one_row);
    for (int j = 0; j < n; j++) {
        TEAM_BARRIER;
        if (of_one_row.rank == 0) finish_column(of_rows, slot, pitch, n, all_rows, j);
        EACH(of_rows, i, j + 2, of_one_row.rank == of_one_row.size - 1 && j + 1 < n ? all_rows : 0) {
            const line_t row = slot + i * pitch;
            row[j + 1] = plus(row[j + 1], negated(inner_product(slot + (j + 1) * pitch, row, 0, j)));
        }
    }
    TEAM_BARRIER;

    EACH(team, i, 0, n) {
        const real_t pivot = real_part(slot[i * pitch + i]);
        status = failing_if(status, !(pivot > EPSILON * original_diagonal[i]), INDEFINITE);
        slot[i * pitch + i] = from_real(sqrt(pivot));
    }
    report_status(ARGUMENTS, unit, team, slot, status);
    store_factor(ARGUMENTS, unit, team, slot, 0, pitch, 1);
% if code.sides is defined
    store_solution(ARGUMENTS, unit, team, slot, n * pitch, 1, pitch);
% endif
}
