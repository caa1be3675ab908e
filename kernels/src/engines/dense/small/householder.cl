// Householder's QR factorisation of `n` lines, which are columns of `m` elements.

// Reflector j has its head in `heads[j]`, and the rest of its vector in line j, under the diagonal.
typedef struct { line_t heads, taus; reals_t betas; } reflectors_t;

// The inner product of columns that may be long. Adding in two levels keeps its rounding errors small.
CLUDA_FUNCTION number_t column_product(line_t a, line_t b, int from, int to) {
    number_t sum = from_real(ZERO);
    ROLLED for (; from < to; from += 64) sum = plus(sum, inner_product(a, b, from, least(from + 64, to)));
    return sum;
}

// Applies I - tau v v^H to a column, where v starts at element `j`.
CLUDA_FUNCTION void reflect_line(line_t column, line_t v, number_t head, number_t tau, int j, int m) {
    const number_t factor = times(tau, plus_product(column_product(v, column, j + 1, m), conjugate(head), column[j]));
    column[j] = minus_product(column[j], factor, head);
    subtract_multiple(column, factor, v, j + 1, m);
}

// Leaves R above the diagonal, and its diagonal in `betas`. The columns have been scaled. It starts and ends with a barrier.
CLUDA_FUNCTION void triangularise(team_t team, line_t lines, int pitch, int m, int n, reflectors_t reflectors) {
    TEAM_BARRIER;
    for (int j = 0; j < n; j++) {
        const line_t v = lines + j * pitch;
        reflector_t own;
        find_reflector(&own, v[j], real_part(column_product(v, v, j + 1, m)));
        if (team.rank == 0) reflectors.heads[j] = own.head, reflectors.taus[j] = own.tau, reflectors.betas[j] = own.beta;
        EACH(team, c, j + 1, n) reflect_line(lines + c * pitch, v, own.head, own.tau, j, m);
        TEAM_BARRIER;
    }
}

// Overwrites the reflectors with the first `n` columns of Q, from the last to the first. Each column takes the sign of its
// beta, which makes the diagonal of R positive. It starts and ends with a barrier.
CLUDA_FUNCTION void form_q(team_t team, line_t lines, int pitch, int m, int n, reflectors_t reflectors) {
    TEAM_BARRIER;
    for (int j = n - 1; j >= 0; j--) {
        const line_t v = lines + j * pitch;
        const number_t head = reflectors.heads[j], tau = conjugate(reflectors.taus[j]);
        EACH(team, c, j + 1, n) {
            lines[c * pitch + j] = from_real(ZERO);
            reflect_line(lines + c * pitch, v, head, tau, j, m);
        }
        TEAM_BARRIER;
        const real_t direction = sign_of(reflectors.betas[j]);
        const number_t factor = scaled(times(tau, conjugate(head)), -direction);
        EACH(team, k, j + 1, m) v[k] = times(factor, v[k]);
        if (team.rank == 0) v[j] = plus_product(from_real(direction), factor, head);
        TEAM_BARRIER;
    }
}

