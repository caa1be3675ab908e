// Solves a system whose matrix is upper triangular. What is under the diagonal is not used.

CLUDA_FUNCTION void factorise(PARAMETERS, index_t unit, team_t team, line_t slot) {
    const int n = positive(columns), width = n + chunk_sides;
    real_t status = ZERO;
    load_matrix(ARGUMENTS, unit, team, slot, 0, pitch, 1);
    load_sides(ARGUMENTS, unit, team, slot, n, pitch, 1);
    EACH(team, i, 0, n) {
        status = check_finite(status, slot + i * pitch, i, width, NON_FINITE);
        status = failing_if(status, rough_size(slot[i * pitch + i]) == ZERO, SINGULAR);
    }
    back_substitute(team, slot, pitch, n, width);
    EACH(team, i, 0, n) status = check_finite(status, slot + i * pitch, n, width, OVERFLOWED);
    report_status(ARGUMENTS, unit, team, slot, status);
    store_solution(ARGUMENTS, unit, team, slot, n, pitch, 1);
}
