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
    int from = n, to = width;
    take_share(of_one_row, &from, &to);
    for (int j = n - 1; j > 0; j--) {
        TEAM_BARRIER;
        EACH(of_rows, i, 0, j) subtract_multiple(lines + i * pitch, lines[i * pitch + j], lines + j * pitch, from, to);
    }
    TEAM_BARRIER;
}

