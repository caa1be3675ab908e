// Back substitution. Each of the `n` lines is a row of an upper triangle and then of the right-hand sides, up to `width`.
// Those become the solution. Dividing each row by its diagonal first leaves one barrier for each step.
CLUDA_FUNCTION void back_substitute(team_t team, line_t lines, int pitch, int n, int width) {
    // If there are more work-items than rows, several share each row.
    team_t of_rows, of_one_row;
    divide_team(team, n, &of_rows, &of_one_row);
    TEAM_BARRIER;
    EACH(of_rows, i, 0, n) {
        const line_t row = lines + i * pitch;
        int from = i + 1, to = width;
        take_share(of_one_row, &from, &to);
        divisor_t diagonal;
        prepare_divisor(&diagonal, row[i]);
        ALONG_LINE for (int k = from; k < to; k++) row[k] = divided(row[k], &diagonal);
    }
% if teams_span_subgroups
    // Each work-item has one row, and holds a few of its right-hand sides in registers until that row's turn.
    const int i = of_rows.rank;
    const line_t row = lines + (i < n ? i : 0) * pitch;
    for (int pass = 0; pass < positive(width - n); pass += BATCH * of_one_row.size) {
        int from = n + pass, to = least(from + BATCH * of_one_row.size, width);
        take_share(of_one_row, &from, &to);
        const int count = i < n ? to - from : 0;
        number_t held[BATCH];
        TEAM_BARRIER;
        UNROLL for (int k = 0; k < BATCH; k++) held[k] = k < count ? row[from + k] : from_real(ZERO);
        ROLLED for (int j = n - 1; j >= 0; j--) {
            const number_t factor = row[j];
            UNROLL for (int k = 0; k < BATCH; k++)
                if (i == j && k < count) row[from + k] = held[k];
            TEAM_BARRIER;
            UNROLL for (int k = 0; k < BATCH; k++)
                if (k < count) held[k] = minus_product(held[k], factor, lines[j * pitch + from + k]);
        }
    }
% else
    int from = n, to = width;
    take_share(of_one_row, &from, &to);
    for (int j = n - 1; j >= 0; j--) {
        TEAM_BARRIER;
        EACH(of_rows, i, 0, j) subtract_multiple(lines + i * pitch, lines[i * pitch + j], lines + j * pitch, from, to);
    }
% endif
}

