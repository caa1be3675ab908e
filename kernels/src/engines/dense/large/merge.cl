// One merge of Cuppen's divide and conquer, for a real tridiagonal matrix that has been scaled to about 1.
//
// Its two halves have been solved, with the link between them taken out. In the basis of their eigenvectors, the matrix
// is D + |link| z z^T. D has their eigenvalues, and z has the last row of the first half's vectors and the first row of the
// second's. This finds the eigenvalues of that, and its eigenvectors, which are the `mixing` matrix: the halves' vectors
// times it are the whole matrix's.
//
// The phases are `deflate`, `find_root`, `find_weight` and `write_vector`. After the first, a work-item takes a *position*
// in the sorted order of D. How much deflates changes only what the kernels do, never what is launched.

#define TOLERANCE (4 * EPSILON)
// The positions that a work-group takes.
#define CHUNK ${chunk_len}
// What becomes of a position whose eigenvalue needs no root. Any other has the number of its pole.
#define UNCOUPLED (-1)
#define ROTATED (-2)
// After this many steps towards a root, every other step is a bisection. Those alone would reach any root within MOST_STEPS.
#define FREE_STEPS 12
#define MOST_STEPS 200

typedef struct { int unused; } shared_t;

typedef struct {
    int size;
    // For each position: the column of the halves that it stands for, its fate, its eigenvalue and its element of z.
    integers_t columns, fates;
    reals_t values, couplings;
    // For each position: the rotation that cleared its element of z, against the next position that was not UNCOUPLED.
    reals_t cosines, sines;
    // The secular equation is 1 + sum(weights^2 / (poles - x)) = 0. Root i is bases[i] + offsets[i], where the base is
    // the nearer pole. Its distance from any pole is then found with no cancellation.
    integers_t pole_count;
    reals_t poles, weights, bases, offsets;
} merge_t;

CLUDA_FUNCTION void find_merge(PARAMETERS, place_t at, merge_t* merge) {
    const reals_t reals = find_scratch(ARGUMENTS, at);
    const integers_t integers = find_integer_scratch(ARGUMENTS, at);
    const index_t size = merge->size = 2 * half_size;
    merge->columns = integers, merge->fates = integers + size, merge->pole_count = integers + 2 * size;
    merge->values = reals, merge->couplings = reals + size, merge->cosines = reals + 2 * size, merge->sines = reals + 3 * size;
    merge->poles = reals + 4 * size, merge->weights = reals + 5 * size, merge->bases = reals + 6 * size, merge->offsets = reals + 7 * size;
}

// Merges the halves' sorted eigenvalues. Each finds its position by a binary search of the other half.
CLUDA_FUNCTION void sort_halves(PARAMETERS, place_t at, team_t team, const merge_t* merge) {
    const reals_t values = find_values(ARGUMENTS, at), edge_rows = find_matrix(ARGUMENTS, at);
    const real_t direction = sign_of(*find_links(ARGUMENTS, at));
    EACH(team, column, 0, merge->size) {
        const bool is_first = column < half_size;
        const int own = is_first ? column : column - half_size;
        const reals_t others = values + (is_first ? half_size : 0);
        const real_t value = values[column];
        int low = 0, high = half_size;
        while (low < high) {
            const int middle = (low + high) / 2;
            if (is_first ? others[middle] < value : others[middle] <= value) low = middle + 1;
            else high = middle;
        }
        merge->columns[own + low] = column;
        merge->values[own + low] = value;
        merge->couplings[own + low] = is_first ? edge_rows[own] : direction * edge_rows[pitch + own];
    }
}

// Leaves out of the secular equation each position whose element of z is negligible, or can be rotated into the next
// because their eigenvalues are nearly equal. The poles that remain are over twice the tolerance apart.
CLUDA_FUNCTION void deflate(const merge_t* merge, real_t link) {
    const real_t root_of_link = sqrt(link);
    // `held` is the latest position that is still coupled.
    int count = 0, held = -1;
    real_t held_value = ZERO, held_coupling = ZERO;
    for (int position = 0; position <= merge->size; position++) {
        const bool exists = position < merge->size;
        real_t value = exists ? merge->values[position] : ZERO, coupling = exists ? merge->couplings[position] : ZERO;
        if (exists && !(link * fabs(coupling) > TOLERANCE)) {
            merge->fates[position] = UNCOUPLED;
            continue;
        }
        const real_t squares = multiply_add(coupling, coupling, held_coupling * held_coupling), gap = value - held_value;
        if (held >= 0 && exists && fabs(gap * coupling * held_coupling) <= TOLERANCE * squares) {
            const real_t joined = sqrt(squares), cosine = coupling / joined, sine = -held_coupling / joined;
            merge->fates[held] = ROTATED, merge->cosines[held] = cosine, merge->sines[held] = sine;
            merge->values[held] = multiply_add(gap, sine * sine, held_value);
            value = larger(held_value, multiply_add(-gap, sine * sine, value));
            coupling = joined;
        } else if (held >= 0) {
            merge->fates[held] = count, merge->cosines[held] = ONE, merge->sines[held] = ZERO;
            merge->poles[count] = held_value, merge->weights[count] = root_of_link * held_coupling;
            count++;
        }
        held = position, held_value = value, held_coupling = coupling;
    }
    *merge->pole_count = count;
}

// Adds up the secular equation's terms for some poles at `base + offset`, and their derivatives.
CLUDA_FUNCTION real_t secular_sum(const merge_t* merge, int from, int to, real_t base, real_t offset, real_t* slope) {
    real_t sum = ZERO, slopes = ZERO;
    ALONG_LINE for (int k = from; k < to; k++) {
        const real_t weight = merge->weights[k], ratio = cluda_share_of_${scalar}(weight, (merge->poles[k] - base) - offset);
        sum = multiply_add(weight, ratio, sum);
        slopes = multiply_add(ratio, ratio, slopes);
    }
    *slope = slopes;
    return sum;
}

// Finds the root above pole `i`, by Li's "middle way": each step matches the terms on either side with a single pole, and
// solves the quadratic that results. The unknown is the root's `share` of the way from its base to the other pole.
CLUDA_FUNCTION real_t find_root(const merge_t* merge, int i, real_t link) {
    const int count = *merge->pole_count;
    const bool is_last = i == count - 1;
    const real_t noise = EPSILON * (2 + sqrt((real_t)count) / 2);
    // The last root is no further from its pole than the sum of the squared weights, which is twice the link.
    real_t base = merge->poles[i], gap = is_last ? 3 * link : merge->poles[i + 1] - base;
    real_t share = ONE / 2, low = ZERO, high = ONE;
    for (int steps = 0; steps < MOST_STEPS; steps++) {
        real_t lower_slope, upper_slope;
        const real_t lower = secular_sum(merge, 0, i + 1, base, share * gap, &lower_slope);
        const real_t upper = secular_sum(merge, i + 1, count, base, share * gap, &upper_slope), residual = ONE + lower + upper;
        if (steps == 0 && !is_last && residual < ZERO) base = merge->poles[i + 1], gap = -gap;
        if ((residual < ZERO) == (gap > ZERO)) low = share;
        else high = share;

        const real_t near = share * gap, far = gap - near;
        const real_t near_term = near * (gap > ZERO ? lower_slope : upper_slope), far_term = far * (gap > ZERO ? upper_slope : lower_slope);
        const real_t rest = (residual + near_term - far_term) * gap, near_weight = near * near_term, far_weight = far * far_term;
        const real_t sum = rest + near_weight + far_weight, difference = rest + far_weight - near_weight;
        const real_t root = sqrt(multiply_add(difference, difference, 4 * near_weight * far_weight));
        const real_t next = sum >= ZERO ? 2 * near_weight / (sum + root) : (sum - root) / (2 * rest);

        const bool is_bracketed = next > low && next < high;
        if (!(fabs(residual) > noise * (ONE + upper - lower)) || fabs(next - share) <= 2 * EPSILON * share || high - low <= 4 * EPSILON * high) {
            if (is_bracketed) share = next;
            break;
        }
        // A root can be many orders of magnitude nearer to its base than the gap, so it is the exponent that is bisected.
        if (is_bracketed && (steps < FREE_STEPS || steps % 2)) share = next;
        else share = low > ZERO ? sqrt(low) * sqrt(high) : high / 64;
    }
    merge->bases[i] = base, merge->offsets[i] = share * gap;
    return base + share * gap;
}

// Replaces a weight with the one for which the computed roots are exact (Gu and Eisenstat). The eigenvectors are then
// orthogonal however close their eigenvalues are.
CLUDA_FUNCTION void find_weight(const merge_t* merge, int k) {
    const int count = *merge->pole_count;
    const real_t pole = merge->poles[k];
    real_t product = ONE;
    ALONG_LINE for (int i = 0; i < k; i++) product *= ((merge->bases[i] - pole) + merge->offsets[i]) / (merge->poles[i] - pole);
    ALONG_LINE for (int i = k + 1; i < count; i++) product *= ((merge->bases[i] - pole) + merge->offsets[i]) / (merge->poles[i] - pole);
    merge->weights[k] = copysign(sqrt(fabs(product * ((merge->bases[k] - pole) + merge->offsets[k]))), merge->weights[k]);
}

// The place of a position's eigenvalue in ascending order.
CLUDA_FUNCTION int rank_of(const merge_t* merge, int position) {
    const real_t value = merge->values[position];
    int rank = 0;
    ALONG_LINE for (int k = 0; k < merge->size; k++) rank += (merge->values[k] < value) | ((merge->values[k] == value) & (k < position));
    return rank;
}

// Writes a position's eigenvector, whose elements are `step` apart. Going from the last position to the first undoes the
// rotations on the way: `carried` is the element of the position that the next rotation also touches.
CLUDA_FUNCTION void write_vector(const merge_t* merge, int position, reals_t vector, index_t step) {
    const int pole = merge->fates[position];
    real_t base = ZERO, offset = ZERO, scale = ZERO, carried = ZERO;
    if (pole >= 0) {
        base = merge->bases[pole], offset = merge->offsets[pole];
        secular_sum(merge, 0, *merge->pole_count, base, offset, &scale);
        scale = ONE / sqrt(scale);
    }
    int carried_column = -1;
    for (int k = merge->size - 1; k >= 0; k--) {
        // If a half had NaN, its positions may not all have been filled.
        const int fate = merge->fates[k], column = (uint)merge->columns[k] < (uint)merge->size ? merge->columns[k] : 0;
        real_t element = k == position ? ONE : ZERO;
        if (fate >= 0 && pole >= 0) element = scale * cluda_share_of_${scalar}(merge->weights[fate], (merge->poles[fate] - base) - offset);
        if (fate == UNCOUPLED) {
            vector[column * step] = element;
            continue;
        }
        const real_t cosine = merge->cosines[k], sine = merge->sines[k];
        if (carried_column >= 0) vector[carried_column * step] = multiply_add(sine, element, cosine * carried);
        carried = multiply_add(cosine, element, -sine * carried);
        carried_column = column;
    }
    if (carried_column >= 0) vector[carried_column * step] = carried;
}

CLUDA_FUNCTION void run_phase(PARAMETERS, place_t at, team_t team, GROUP_MEM_ARG shared_t* shared, int chunk, int phase) {
    merge_t merge;
    find_merge(ARGUMENTS, at, &merge);
    const real_t link = fabs(*find_links(ARGUMENTS, at));
    if (phase == 0) sort_halves(ARGUMENTS, at, team, &merge);
    MEMORY_BARRIER;
    if (phase == 0 && team.rank == 0) deflate(&merge, link);

    EACH(team, position, chunk * CHUNK, phase == 0 ? 0 : least((chunk + 1) * CHUNK, merge.size)) {
        const int pole = merge.fates[position];
        if (phase == 1 && pole >= 0) merge.values[position] = find_root(&merge, pole, link);
        if (phase == 2 && pole >= 0) find_weight(&merge, pole);
        if (phase == 2) find_values(ARGUMENTS, at)[rank_of(&merge, position)] = merge.values[position];
        if (phase == 3) write_vector(&merge, position, find_mixing(ARGUMENTS, at) + rank_of(&merge, position) * mixing_column_step, mixing_row_step);
    }
}
