// Back substitution. Each of the `n` lines is a row of an upper triangle and then of the right-hand sides, up to `width`.
// Those become the solution. Dividing each row by its diagonal first leaves one barrier for each step.
CLUDA_FUNCTION void back_substitute(team_t team, line_t lines, int pitch, int n, int width) {
    TEAM_BARRIER;
    EACH(team, i, 0, n) {
        const line_t row = lines + i * pitch;
        divisor_t diagonal;
        prepare_divisor(&diagonal, row[i]);
        ALONG_LINE for (int k = i + 1; k < width; k++) row[k] = divided(row[k], &diagonal);
    }
    for (int j = n - 1; j > 0; j--) {
        TEAM_BARRIER;
        EACH(team, i, 0, j) subtract_multiple(lines + i * pitch, lines[i * pitch + j], lines + j * pitch, n, width);
    }
    TEAM_BARRIER;
}

