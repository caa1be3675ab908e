// The thin singular value decomposition of a matrix that has no more columns than rows, by one-sided Jacobi rotations
// (Hestenes's method). Pairs of columns are rotated until all are orthogonal, when they are U times the singular values.
// The same rotations turn the identity into V.
//
// A line holds a column of the matrix, then one of V, and then the singular value. Columns that are negligible are left
// alone, or a matrix of low rank would never converge. A QR factorisation of the sorted columns then replaces those with
// the rest of an orthonormal basis.

#define HAS_VECTORS ${1 if code.factor is defined else 0}
#define MOST_SWEEPS 60
// The rounding errors of an inner product usually grow as the root of its length, but can grow as the length itself. So
// after this many sweeps, columns need only be orthogonal to within that.
#define STRICT_SWEEPS 15
// The size of the largest element while the matrix is rotated. With `float`, no fourth power then leaves the range.
#define WORKING_SIZE ((scalar_t)65536)

// Rotates `count` elements of two lines, of which there are at most ROTATED_AT_ONCE.
#define ROTATED_AT_ONCE ${4 if group_size > 1 else 1}
CLUDA_FUNCTION void rotate_elements(line_t x, line_t y, real_t cosine, number_t sine, int count) {
    number_t firsts[ROTATED_AT_ONCE], seconds[ROTATED_AT_ONCE];
    UNROLL for (int k = 0; k < ROTATED_AT_ONCE; k++)
        if (k < count) firsts[k] = x[k], seconds[k] = y[k];
    UNROLL for (int k = 0; k < ROTATED_AT_ONCE; k++) {
        if (k < count) x[k] = minus_product(scaled(firsts[k], cosine), conjugate(sine), seconds[k]);
        if (k < count) y[k] = plus_product(scaled(seconds[k], cosine), sine, firsts[k]);
    }
}

// Makes the first `m` elements of two lines orthogonal by rotating `width` of them, and returns whether they were not.
CLUDA_FUNCTION mask_t orthogonalise(line_t x, line_t y, int m, int width, scalar_t tolerance) {
    real_t x_squared = ZERO, y_squared = ZERO;
    number_t overlap = from_real(ZERO);
    ALONG_LINE for (int k = 0; k < m; k++) {
        x_squared = plus_square(x_squared, x[k]);
        y_squared = plus_square(y_squared, y[k]);
        overlap = plus_product(overlap, conjugate(x[k]), y[k]);
    }
    const scalar_t negligible = EPSILON * WORKING_SIZE * EPSILON * WORKING_SIZE;
    const real_t overlap_squared = plus_square(ZERO, overlap), half_gap = (y_squared - x_squared) / 2;
    const mask_t rotates = overlap_squared > tolerance * tolerance * (x_squared * y_squared) && x_squared > negligible && y_squared > negligible;
    if (!ANY_LANE(rotates)) return rotates;

    const real_t inverse = ONE / (half_gap + copysign(sqrt(multiply_add(half_gap, half_gap, overlap_squared)), half_gap));
    const number_t tangent = either(rotates, scaled(overlap, inverse), from_real(ZERO));
    const real_t cosine = inverse_root(plus_square(ONE, tangent));
% if group_size > 1
    ROLLED for (int k = 0; k < width; k += ROTATED_AT_ONCE) rotate_elements(x + k, y + k, cosine, scaled(tangent, cosine), width - k);
% else
    ALONG_LINE for (int k = 0; k < width; k++) rotate_elements(x + k, y + k, cosine, scaled(tangent, cosine), 1);
% endif
    return rotates;
}

// Rotates every pair of lines once, in the rounds of a round-robin tournament. Returns whether this work-item rotated any.
CLUDA_FUNCTION mask_t sweep(team_t team, line_t lines, int pitch, int m, int n, int width, scalar_t tolerance) {
    const int pairs = (n + 1) / 2, rounds = positive(2 * pairs - 1);
    mask_t has_rotated = ZERO != ZERO;
    for (int turn = 0; turn < rounds; turn++) {
        TEAM_BARRIER;
        EACH(team, pair, 0, pairs) {
            const int first = turn + pair < rounds ? turn + pair : turn + pair - rounds;
            const int second = pair == 0 ? rounds : turn >= pair ? turn - pair : turn - pair + rounds;
            if (second < n) has_rotated = orthogonalise(lines + first * pitch, lines + second * pitch, m, width, tolerance) || has_rotated;
        }
    }
    return has_rotated;
}

CLUDA_FUNCTION void factorise(PARAMETERS, index_t unit, team_t team, line_t slot) {
    const int m = rows, n = positive(columns), width = HAS_VECTORS ? m + n : m;
    real_t status = ZERO, largest = ZERO;
    load_matrix(ARGUMENTS, unit, team, slot, 0, 1, pitch);
    EACH(team, c, 0, n) {
        status = check_finite(status, slot + c * pitch, 0, m, NON_FINITE);
        largest = larger(largest, largest_in(slot + c * pitch, 0, m));
    }
    const real_t scale = inverse_scale(team_largest(team, largest));
    EACH(team, c, 0, n) {
        const line_t column = slot + c * pitch;
        ALONG_LINE for (int k = 0; k < m; k++) column[k] = scaled(scaled(column[k], scale), (real_t)WORKING_SIZE);
        clear_line(column, m, width);
        if (HAS_VECTORS) column[m + c] = from_real(ONE);
    }

    for (int sweeps = 1;; sweeps++) {
        const scalar_t roundings = sweeps <= STRICT_SWEEPS ? sqrt((scalar_t)(m + 4)) : m + 4;
        const mask_t has_rotated = sweep(team, slot, pitch, m, n, width, roundings * EPSILON);
        if (sweeps == MOST_SWEEPS) status = failing_if(status, has_rotated, NO_CONVERGENCE);
        if (!any_in_lockstep(team, has_rotated) || sweeps == MOST_SWEEPS) break;
    }
    TEAM_BARRIER;

    EACH(team, c, 0, n) {
        const line_t column = slot + c * pitch;
        const real_t own_scale = inverse_scale(largest_in(column, 0, m));
        scale_line(column, own_scale, 0, m);
        column[width] = from_real(sqrt(real_part(column_product(column, column, 0, m))) / own_scale);
    }
    sort_lines(team, slot, pitch, n, HAS_VECTORS ? 0 : width, width, ONE);
#if HAS_VECTORS
    const line_t vectors = slot + vectors_at;
    const reflectors_t reflectors = {vectors, vectors + n, (reals_t)(vectors + 2 * n)};
    triangularise(team, slot, pitch, m, n, reflectors);
    form_q(team, slot, pitch, m, n, reflectors);
#endif
    EACH(team, c, 0, n) {
        const line_t column = slot + c * pitch;
        column[width] = from_real(real_part(column[width]) / WORKING_SIZE / scale);
        status = failing_if(status, !is_finite(column[width]), OVERFLOWED);
        if (HAS_VECTORS) multiply_line(column, standard_phase(column, m, width), 0, width);
    }
    report_status(ARGUMENTS, unit, team, slot, status);
    store_values(ARGUMENTS, unit, team, slot, width, 0, pitch);
#if HAS_VECTORS
    store_factor(ARGUMENTS, unit, team, slot, 0, 1, pitch);
    store_square(ARGUMENTS, unit, team, slot, m, pitch, 1);
#endif
}
