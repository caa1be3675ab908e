// Cholesky's factorisation A = L L^H, by columns, with a line for each row. Only the lower triangle of A is used.
//
// The diagonal is kept up to date, and every other element is finished by one inner product, so a column takes one
// barrier. Each right-hand side is one more row under the matrix, and so becomes a row of a blocked factorisation's panel.

CLUDA_FUNCTION void factorise(PARAMETERS, slots_t slots, team_t team, line_t slot) {
    const int n = columns, all_rows = n + chunk_sides;
    const reals_t original_diagonal = (reals_t)(slot + vectors_at);
    real_t status = ZERO;
    load_matrix(ARGUMENTS, slots, 0, pitch, 1);
% if code.sides is defined
    load_sides(ARGUMENTS, slots, n * pitch, 1, pitch);
% endif
    EACH(team, i, 0, n) {
        const line_t row = slot + i * pitch;
        status = check_finite(status, row, 0, i + 1, NON_FINITE);
        original_diagonal[i] = real_part(row[i]);
        clear_line(row, i + 1, n);
    }

    for (int j = 0; j < n; j++) {
        TEAM_BARRIER;
        const line_t pivot_row = slot + j * pitch;
        // A step of Newton's method on the root, and on each quotient, is quicker than a true root and a division.
        const real_t pivot = real_part(pivot_row[j]), inverse = rsqrt(pivot), estimate = pivot * inverse;
        const real_t root = multiply_add(multiply_add(-estimate, estimate, pivot), inverse / 2, estimate);
        EACH(team, i, j + 1, all_rows) {
            const line_t row = slot + i * pitch;
            const number_t rest = plus(row[j], negated(inner_product(pivot_row, row, 0, j))), rough = scaled(rest, inverse);
            const number_t element = plus_multiple(rough, plus_multiple(rest, rough, -root), inverse);
            row[j] = element;
            if (i < n) row[i] = from_real(-plus_square(-real_part(row[i]), element));
        }
    }
    TEAM_BARRIER;

    EACH(team, i, 0, n) {
        const real_t pivot = real_part(slot[i * pitch + i]);
        status = failing_if(status, !(pivot > EPSILON * original_diagonal[i]), INDEFINITE);
        slot[i * pitch + i] = from_real(sqrt(pivot));
    }
    report_status(ARGUMENTS, slots, team, slot, status);
    store_factor(ARGUMENTS, slots, 0, pitch, 1);
% if code.sides is defined
    store_solution(ARGUMENTS, slots, n * pitch, 1, pitch);
% endif
}
