// The thin QR factorisation of a matrix that has no more columns than rows. Each column is scaled by its own power of two.

CLUDA_FUNCTION void factorise(PARAMETERS, index_t unit, team_t team, line_t slot) {
    const int m = rows, n = positive(columns);
    const line_t vectors = slot + vectors_at;
    const reflectors_t reflectors = {vectors, vectors + n, (reals_t)(vectors + 2 * n)};
    const reals_t scales = (reals_t)(vectors + 3 * n);
    real_t status = ZERO;
    load_matrix(ARGUMENTS, unit, team, slot, 0, 1, pitch);
    EACH(team, c, 0, n) {
        const line_t column = slot + c * pitch;
        status = check_finite(status, column, 0, m, NON_FINITE);
        scales[c] = inverse_scale(largest_in(column, 0, m));
        scale_line(column, scales[c], 0, m);
    }

    triangularise(team, slot, pitch, m, n, reflectors);
    EACH(team, c, 0, n) {
        const line_t column = slot + c * pitch;
        const real_t size = ONE / scales[c];
        column[c] = from_real(reflectors.betas[c]);
        for (int j = 0; j <= c; j++) column[j] = scaled(column[j], copysign(size, reflectors.betas[j]));
        status = check_finite(status, column, 0, c + 1, OVERFLOWED);
    }
    report_status(ARGUMENTS, unit, team, slot, status);
    store_square(ARGUMENTS, unit, team, slot, 0, 1, pitch);

    form_q(team, slot, pitch, m, n, reflectors);
    store_factor(ARGUMENTS, unit, team, slot, 0, 1, pitch);
}
