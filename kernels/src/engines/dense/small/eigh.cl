// The eigenvalues and eigenvectors of a Hermitian matrix, of which only the lower triangle is used. Reflections make it
// real and tridiagonal, and the QL iteration with implicit shifts then makes that diagonal, as in EISPACK's `tql2`.
//
// Line j + 1 holds column j of the matrix, and then reflector j. Line j ends up as eigenvector j, followed by its value.

#define HAS_VECTORS ${1 if code.factor is defined else 0}
// After this many iterations for one eigenvalue, a link need only be negligible beside the whole matrix.
#define STRICT_ITERATIONS 10
#define MOST_ITERATIONS 50

// A tridiagonal matrix. Link i joins rows i and i + 1.
typedef struct { reals_t diagonal, links; } tridiagonal_t;

// Scales the lower triangle, whose rows the lines hold, and leaves a whole column in each line. Returns the scale.
CLUDA_FUNCTION real_t scale_and_mirror(team_t team, line_t lines, int pitch, int n) {
    real_t largest = ZERO;
    EACH(team, i, 0, n) largest = larger(largest, largest_in(lines + i * pitch, 0, i + 1));
    const real_t scale = inverse_scale(team_largest(team, largest));
    EACH(team, i, 0, n) {
        for (int k = 0; k < i; k++) {
            const number_t element = scaled(lines[i * pitch + k], scale);
            lines[k * pitch + i] = element;
            lines[i * pitch + k] = conjugate(element);
        }
        lines[i * pitch + i] = from_real(real_part(lines[i * pitch + i]) * scale);
    }
    TEAM_BARRIER;
    return scale;
}

// Reflects both sides at once, as A -= v w^H + w v^H. `products` and `w` are scratch vectors.
CLUDA_FUNCTION void tridiagonalise(team_t team, line_t lines, int pitch, int n, reflectors_t reflectors, tridiagonal_t to, line_t products, line_t w) {
    for (int j = 0; j < n - 1; j++) {
        const line_t v = lines + j * pitch;
        reflector_t own;
        find_reflector(&own, v[j + 1], sum_of_squares(v, j + 2, n));
        TEAM_BARRIER;
        if (team.rank == 0) v[j + 1] = reflectors.heads[j + 1] = own.head, reflectors.taus[j + 1] = own.tau, to.links[j] = own.beta;
        TEAM_BARRIER;
        EACH(team, i, j + 1, n) products[i] = times(conjugate(own.tau), inner_product(lines + i * pitch, v, j + 1, n));
        TEAM_BARRIER;
        const number_t overlap = times(own.tau, scaled(inner_product(v, products, j + 1, n), ONE / 2));
        EACH(team, i, j + 1, n) w[i] = minus_product(products[i], overlap, v[i]);
        TEAM_BARRIER;
        EACH(team, i, j + 1, n) {
            subtract_multiple(lines + i * pitch, conjugate(w[i]), v, j + 1, n);
            subtract_multiple(lines + i * pitch, conjugate(v[i]), w, j + 1, n);
        }
        TEAM_BARRIER;
    }
    EACH(team, i, 0, n) to.diagonal[i] = real_part(lines[i * pitch + i]);
    if (team.rank == 0) to.links[n - 1] = ZERO;
    TEAM_BARRIER;
}

// Whether a link between two elements of the diagonal is too large to leave out. NaN is not.
CLUDA_FUNCTION mask_t is_linked(real_t link, real_t above, real_t below, real_t least_link) {
    return fabs(link) > multiply_add(fabs(above) + fabs(below), (real_t)(EPSILON / 2), least_link);
}

// Each rotation is of an eigenvector and the next, and the rotation after it shares the first of those. So a GPU's work-item
// holds its elements of that vector in registers.
% if group_size > 1
#define HELD ${lines_per_item}
#define EACH_HELD(team, h, k, n) UNROLL for (int h = 0, k = (team).rank; h < HELD; h++, k += (team).size) if (k < (n))

CLUDA_FUNCTION void take_held(team_t team, line_t vector, int n, number_t* held) { EACH_HELD(team, h, k, n) held[h] = vector[k]; }
CLUDA_FUNCTION void put_held(team_t team, line_t vector, int n, const number_t* held) { EACH_HELD(team, h, k, n) vector[k] = held[h]; }

CLUDA_FUNCTION void rotate_vectors(team_t team, line_t first, int pitch, int n, real_t cosine, real_t sine, number_t* held) {
    number_t loaded[HELD];
    take_held(team, first, n, loaded);
    EACH_HELD(team, h, k, n) {
        first[pitch + k] = plus_multiple(scaled(held[h], cosine), loaded[h], sine);
        held[h] = plus_multiple(scaled(loaded[h], cosine), held[h], -sine);
    }
}
% else
#define HELD 1
CLUDA_FUNCTION void take_held(team_t team, line_t vector, int n, number_t* held) {}
CLUDA_FUNCTION void put_held(team_t team, line_t vector, int n, const number_t* held) {}

CLUDA_FUNCTION void rotate_vectors(team_t team, line_t first, int pitch, int n, real_t cosine, real_t sine, number_t* held) {
    ALONG_LINE for (int k = 0; k < n; k++) {
        const number_t x = first[k], y = first[pitch + k];
        first[k] = plus_multiple(scaled(x, cosine), y, -sine);
        first[pitch + k] = plus_multiple(scaled(y, cosine), x, sine);
    }
}
% endif

// One QL iteration on the rows from `top` on, which chases a bulge up from the last. Every work-item repeats the
// recurrence, and rotates its own elements of the eigenvectors. The chase starts afresh above each negligible link, so
// the loop is the same for every matrix. A matrix that is not `active` is only copied.
CLUDA_FUNCTION void chase_bulge(team_t team, line_t vectors, int pitch, int n, int top, tridiagonal_t from, tridiagonal_t to, mask_t is_active, real_t least_link) {
    // Wilkinson's shift. A copy may change the signs of zeros, so adding zero clears the gap's.
    const real_t half_gap = (from.diagonal[top + 1] - from.diagonal[top]) / 2 + ZERO, square = from.links[top] * from.links[top];
    const real_t shift = from.diagonal[top] - square / (half_gap + copysign(sqrt(multiply_add(half_gap, half_gap, square)), half_gap));

    real_t below = from.diagonal[n - 1], lower_link = ZERO, above = from.diagonal[n - 2], link = from.links[n - 2];
    real_t sine = ONE, cosine = ONE, transfer = ZERO, target = below - shift;
    mask_t was_linked = ZERO != ZERO;
    number_t held[HELD];
    if (HAS_VECTORS) take_held(team, vectors + (n - 1) * pitch, n, held);
    ROLLED for (int i = n - 2; i >= top; i--) {
        const int next = i > top ? i - 1 : i;
        const real_t next_above = from.diagonal[next], next_link = from.links[next];
        const mask_t links_up = is_active && is_linked(link, above, below, least_link);
        const real_t bulge = sine * link, kept = cosine * link, squares = multiply_add(target, target, bulge * bulge), inverse = inverse_root(squares);
        const mask_t rotates = links_up && squares >= TINY;
        const real_t new_link = was_linked ? (rotates ? squares * inverse : target) : lower_link;
        sine = rotates ? bulge * inverse : ZERO;
        cosine = rotates ? target * inverse : ONE;
        const real_t lower = below - transfer, mixed = multiply_add(above - lower, sine, 2 * kept * cosine);
        transfer = sine * mixed;
        target = links_up ? multiply_add(cosine, mixed, -kept) : above - shift;
        if (team.rank == 0) to.diagonal[i + 1] = lower + transfer, to.links[i + 1] = new_link;
        if (HAS_VECTORS) rotate_vectors(team, vectors + i * pitch, pitch, n, cosine, sine, held);
        sine = links_up ? sine : ONE;
        was_linked = links_up, below = above, lower_link = link, above = next_above, link = next_link;
    }
    if (HAS_VECTORS) put_held(team, vectors + top * pitch, n, held);
    if (team.rank == 0) to.diagonal[top] = below - transfer, to.links[top] = was_linked ? target : lower_link;
    TEAM_BARRIER;
}

// Leaves eigenvalue j in element `n` of line j, and returns whether any failed to converge. The matrix is followed by room
// for a copy, since each iteration reads one and writes the other.
CLUDA_FUNCTION mask_t diagonalise(team_t team, line_t vectors, int pitch, int n, reals_t copies) {
    mask_t has_failed = ZERO != ZERO;
    int current = 0;
    for (int top = 0; top < n; top++) {
        for (int iteration = 0; top < n - 1; iteration++) {
            const reals_t own = copies + 2 * n * current, other = copies + 2 * n * (1 - current);
            const tridiagonal_t from = {own, own + n}, to = {other, other + n};
            const real_t least_link = (real_t)(iteration < STRICT_ITERATIONS ? EPSILON * EPSILON : EPSILON);
            const mask_t is_active = is_linked(from.links[top], from.diagonal[top], from.diagonal[top + 1], least_link);
            if (iteration == MOST_ITERATIONS) has_failed = has_failed || is_active;
            if (!any_in_lockstep(team, is_active) || iteration == MOST_ITERATIONS) break;
            chase_bulge(team, vectors, pitch, n, top, from, to, is_active, least_link);
            current = 1 - current;
        }
        if (team.rank == 0) vectors[top * pitch + n] = from_real(copies[2 * n * current + top]);
    }
    return has_failed;
}

CLUDA_FUNCTION void factorise(PARAMETERS, index_t unit, team_t team, line_t slot) {
    const int n = positive(columns);
    const line_t matrix = slot + pitch, vectors = slot + vectors_at;
    const reflectors_t reflectors = {vectors, vectors + n, (reals_t)(vectors + 2 * n)};
    const tridiagonal_t tridiagonal = {(reals_t)(vectors + 3 * n), (reals_t)(vectors + 3 * n) + n};
    real_t status = ZERO;
    load_matrix(ARGUMENTS, unit, team, slot, pitch, pitch, 1);
    EACH(team, i, 0, n) status = check_finite(status, matrix + i * pitch, 0, i + 1, NON_FINITE);
    const real_t scale = scale_and_mirror(team, matrix, pitch, n);
    tridiagonalise(team, matrix, pitch, n, reflectors, tridiagonal, vectors + 5 * n, vectors + 6 * n);
#if HAS_VECTORS
    // No reflector starts at the first element, so the first is the identity.
    EACH(team, i, 0, n) slot[i] = from_real(ZERO), reflectors.betas[i] = ONE;
    if (team.rank == 0) reflectors.heads[0] = reflectors.taus[0] = from_real(ZERO);
    form_q(team, slot, pitch, n, n, reflectors);
#endif

    status = failing_if(status, diagonalise(team, slot, pitch, n, tridiagonal.diagonal), NO_CONVERGENCE);
    sort_lines(team, slot, pitch, n, HAS_VECTORS ? 0 : n, n, -ONE);
    EACH(team, i, 0, n) {
        const line_t vector = slot + i * pitch;
        vector[n] = from_real(real_part(vector[n]) / scale);
        status = failing_if(status, !is_finite(vector[n]), OVERFLOWED);
        if (HAS_VECTORS) multiply_line(vector, standard_phase(vector, 0, n), 0, n);
    }
    report_status(ARGUMENTS, unit, team, slot, status);
    store_values(ARGUMENTS, unit, team, slot, n, 0, pitch);
#if HAS_VECTORS
    store_factor(ARGUMENTS, unit, team, slot, 0, 1, pitch);
#endif
}
