// What the small algorithms do to lines. Each function takes the elements from `from` up to `to`, and one work-item runs it
// alone unless it takes a team.

% if group_size > 1
// The elements that a GPU's work-item loads at once. A compiler cannot tell that lines are apart, so left to itself it would
// finish each store before it started the next loads.
#define IN_FLIGHT ${in_flight}

// Adds `count` products, of which there are at most IN_FLIGHT, to two sums in turn.
CLUDA_FUNCTION void add_products(number_t* sums, line_t a, line_t b, int count) {
    UNROLL for (int k = 0; k < IN_FLIGHT; k++)
        if (k < count) sums[k % 2] = plus_product(sums[k % 2], conjugate(a[k]), b[k]);
}

CLUDA_FUNCTION void subtract_products(line_t a, number_t factor, line_t b, int count) {
    number_t results[IN_FLIGHT];
    UNROLL for (int k = 0; k < IN_FLIGHT; k++)
        if (k < count) results[k] = minus_product(a[k], factor, b[k]);
    UNROLL for (int k = 0; k < IN_FLIGHT; k++)
        if (k < count) a[k] = results[k];
}

% endif
// The sum of conj(a[k]) b[k].
CLUDA_FUNCTION number_t inner_product(line_t a, line_t b, int from, int to) {
% if group_size > 1
    number_t sums[2] = {from_real(ZERO), from_real(ZERO)};
    ROLLED for (; from + IN_FLIGHT <= to; from += IN_FLIGHT) add_products(sums, a + from, b + from, IN_FLIGHT);
    if (from < to) add_products(sums, a + from, b + from, (to - from) & (IN_FLIGHT - 1));
    return plus(sums[0], sums[1]);
% else
    number_t sum = from_real(ZERO);
    ALONG_LINE for (int k = from; k < to; k++) sum = plus_product(sum, conjugate(a[k]), b[k]);
    return sum;
% endif
}

CLUDA_FUNCTION real_t sum_of_squares(line_t a, int from, int to) { return real_part(inner_product(a, a, from, to)); }

// a -= factor b
CLUDA_FUNCTION void subtract_multiple(line_t a, number_t factor, line_t b, int from, int to) {
% if group_size > 1
    ROLLED for (; from + IN_FLIGHT <= to; from += IN_FLIGHT) subtract_products(a + from, factor, b + from, IN_FLIGHT);
    if (from < to) subtract_products(a + from, factor, b + from, (to - from) & (IN_FLIGHT - 1));
% else
    ALONG_LINE for (int k = from; k < to; k++) a[k] = minus_product(a[k], factor, b[k]);
% endif
}

CLUDA_FUNCTION void scale_line(line_t a, real_t factor, int from, int to) {
    ALONG_LINE for (int k = from; k < to; k++) a[k] = scaled(a[k], factor);
}

CLUDA_FUNCTION void multiply_line(line_t a, number_t factor, int from, int to) {
    ALONG_LINE for (int k = from; k < to; k++) a[k] = times(a[k], factor);
}

CLUDA_FUNCTION void clear_line(line_t a, int from, int to) {
    ALONG_LINE for (int k = from; k < to; k++) a[k] = from_real(ZERO);
}

// The largest real or imaginary part, leaving out NaN.
CLUDA_FUNCTION real_t largest_in(line_t a, int from, int to) {
    real_t largest = ZERO;
    ALONG_LINE for (int k = from; k < to; k++) largest = larger(largest, largest_part(a[k]));
    return largest;
}

// A status that has a failure too if some element is infinite or NaN. Only such an element times zero is not zero.
CLUDA_FUNCTION real_t check_finite(real_t status, line_t a, int from, int to, int failure) {
    number_t zeros = from_real(ZERO);
    ALONG_LINE for (int k = from; k < to; k++) zeros = plus_multiple(zeros, a[k], ZERO);
    return failing_if(status, !is_finite(zeros), failure);
}

// Swaps line `j` with line `other`, which is from `j` up to `count`. It ends with a barrier.
CLUDA_FUNCTION void swap_lines(team_t team, line_t lines, int pitch, int count, int j, whole_t other, int from, int to) {
    const line_t a = lines + j * pitch;
% if lanes > 1
    for (int i = j + 1; i < count; i++) {
        const mask_t is_other = other == (whole_t)i;
        if (!ANY_LANE(is_other)) continue;
        const line_t b = lines + i * pitch;
        ALONG_LINE for (int k = from; k < to; k++) {
            const number_t first = a[k], second = b[k];
            a[k] = either(is_other, second, first);
            b[k] = either(is_other, first, second);
        }
    }
% else
    const line_t b = lines + other * pitch;
    EACH(team, k, from, to) {
        const number_t first = a[k];
        a[k] = b[k];
        b[k] = first;
    }
% endif
    TEAM_BARRIER;
}

// Selection sort of lines, whose elements from `from` to `key` are moved, in descending order of `direction` times the
// real element `key`. It starts and ends with a barrier.
CLUDA_FUNCTION void sort_lines(team_t team, line_t lines, int pitch, int count, int from, int key, real_t direction) {
    TEAM_BARRIER;
    for (int j = 0; j < count; j++) {
        best_t best = {(real_t)-LARGEST, (whole_t)j};
        EACH(team, i, j, count) consider(&best, direction * real_part(lines[i * pitch + key]), (whole_t)i);
        share_best(team, &best);
        swap_lines(team, lines, pitch, count, j, best.place, from, key + 1);
    }
}

// The factor that makes the first of a unit vector's largest elements real and positive. Elements that are nearly as
// large as the largest count too, or rounding would choose between those that are equal.
CLUDA_FUNCTION number_t standard_phase(line_t a, int from, int to) {
    real_t largest = ZERO;
    for (int k = from; k < to; k++) largest = larger(largest, plus_square(ZERO, a[k]));
    number_t leader = from_real(ONE);
    for (int k = to - 1; k >= from; k--) leader = either(plus_square(ZERO, a[k]) >= (scalar_t)${near_largest}${"" if scalar == "double" else "f"} * largest, a[k], leader);
    return conjugate(phase_of(leader));
}

