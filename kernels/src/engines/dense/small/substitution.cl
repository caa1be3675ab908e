// Back substitution. Each of the `n` lines is a row of an upper triangle and then of the right-hand sides, up to `width`.
// Those become the solution. It starts and ends with a barrier.
CLUDA_FUNCTION void back_substitute(team_t team, line_t lines, int pitch, int n, int width) {
    team_t of_rows, of_one_row;
    divide_team(team, n, &of_rows, &of_one_row);
    divisor_t diagonal;
    TEAM_BARRIER;
% if teams_span_subgroups
    // Each work-item has one row, and holds a few of its right-hand sides in registers until that row's turn. That leaves
    // one barrier for each step.
    const int i = of_rows.rank;
    const line_t row = lines + (i < n ? i : 0) * pitch;
    prepare_divisor(&diagonal, row[i < n ? i : 0]);
    for (int pass = 0; pass < positive(width - n); pass += IN_FLIGHT * of_one_row.size) {
        int from = n + pass, to = least(from + IN_FLIGHT * of_one_row.size, width);
        take_share(of_one_row, &from, &to);
        const int count = i < n ? to - from : 0;
        number_t held[IN_FLIGHT];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) held[k] = k < count ? row[from + k] : from_real(ZERO);
        ROLLED for (int j = n - 1; j >= 0; j--) {
            const number_t factor = row[j];
            if (i == j) {
                UNROLL for (int k = 0; k < IN_FLIGHT; k++)
                    if (k < count) row[from + k] = divided(held[k], &diagonal);
            }
            TEAM_BARRIER;
            UNROLL for (int k = 0; k < IN_FLIGHT; k++)
                if (k < count) held[k] = minus_product(held[k], factor, lines[j * pitch + from + k]);
        }
    }
% else
    int from = n, to = width;
    take_share(of_one_row, &from, &to);
    for (int j = n - 1; j >= 0; j--) {
        const line_t known = lines + j * pitch;
        prepare_divisor(&diagonal, known[j]);
%   if group_size > 1
        EACH(team, k, n, width) known[k] = divided(known[k], &diagonal);
%   else
        ALONG_LINE for (int k = n; k < width; k++) known[k] = divided(known[k], &diagonal);
%   endif
        TEAM_BARRIER;
        EACH(of_rows, i, 0, j) subtract_multiple(lines + i * pitch, lines[i * pitch + j], known, from, to);
        TEAM_BARRIER;
    }
% endif
}

