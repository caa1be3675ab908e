// Gaussian elimination with partial pivoting, as in LAPACK's `gtsv`, with a work-item for each system.
//
// A row of U has three elements, since a swap brings one more in. The scratch array keeps them, and the right-hand side.

// The rows that a work-item loads at once.
#define IN_FLIGHT ${in_flight}

CLUDA_FUNCTION bool is_wanted(PARAMETERS, place_t start) {
% if code.wanted is defined
    const item_t e = load_item(ARGUMENTS, start);
${code.wanted}
% else
    return true;
% endif
}

// The row that the last step left, and the size of what that step took from its diagonal.
typedef struct { row_t row; real_t subtracted; } held_t;

// Eliminates one unknown from the held row and the next, and stores the pivot's row. Returns whether that is singular.
CLUDA_FUNCTION bool eliminate(held_t* held, const row_t* next, numbers_t to, index_t step) {
    const number_t zero = from_real(ZERO), on = held->row.on, above = held->row.above, side = held->row.side;
    const bool swaps = rough_size(next->below) > rough_size(on), is_singular = !swaps && is_cancelled(largest_part(on), held->subtracted);
    const number_t first = either(swaps, next->on, above), second = either(swaps, next->above, zero), own_side = either(swaps, next->side, side);
    divisor_t pivot;
    prepare_pivot(&pivot, either(swaps, next->below, on));
    const number_t multiplier = divided(either(swaps, on, next->below), &pivot);
    to[0] = either(swaps, next->below, on), to[step] = first, to[2 * step] = second, to[3 * step] = own_side;
    held->subtracted = largest_part(times(multiplier, first));
    held->row.on = minus_product(either(swaps, above, next->on), multiplier, first);
    held->row.above = minus_product(either(swaps, zero, next->above), multiplier, second);
    held->row.side = minus_product(either(swaps, side, next->side), multiplier, own_side);
    return is_singular;
}

CLUDA_FUNCTION void solve_system(PARAMETERS, place_t start, numbers_t factors) {
    const number_t zero = from_real(ZERO);
    held_t held;
    held.subtracted = ZERO;
    real_t status = failing_if(ZERO, !read_row(ARGUMENTS, start, 0, &held.row), NON_FINITE);
    ROLLED for (index_t first = 0; first < length; first += IN_FLIGHT) {
        row_t next[IN_FLIGHT];
        UNROLL for (int b = 0; b < IN_FLIGHT; b++) {
            status = failing_if(status, !read_row(ARGUMENTS, start, least(first + b + 1, length - 1), next + b), NON_FINITE);
            next[b].below = either(first + b + 1 < length, next[b].below, zero);
        }
        UNROLL for (int b = 0; b < IN_FLIGHT; b++)
            if (first + b < length) status = failing_if(status, eliminate(&held, next + b, factors + 4 * (first + b) * factor_step, factor_step), SINGULAR);
    }

    number_t nearer = zero, further = zero;
    for (index_t end = length; end > 0; end -= IN_FLIGHT) {
        number_t rows[IN_FLIGHT][4];
        UNROLL for (int b = 0; b < IN_FLIGHT; b++)
            UNROLL for (int k = 0; k < 4; k++) rows[b][k] = b < end ? factors[(4 * (end - 1 - b) + k) * factor_step] : zero;
        UNROLL for (int b = 0; b < IN_FLIGHT; b++) {
            divisor_t pivot;
            prepare_pivot(&pivot, rows[b][0]);
            const number_t element = divided(minus_product(minus_product(rows[b][3], rows[b][2], further), rows[b][1], nearer), &pivot);
            if (b < end) status = failing_if(status, !is_finite(element), OVERFLOWED);
            if (b < end) write_solution(ARGUMENTS, start, end - 1 - b, element, status);
            further = nearer, nearer = element;
        }
    }
    report_status(ARGUMENTS, start, status);
}

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const index_t system = group * GROUP_SIZE + ITEM_ID;
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), least(system, systems - 1));
        if (system < systems && is_wanted(ARGUMENTS, start)) solve_system(ARGUMENTS, start, find_scratch(ARGUMENTS) + system * system_step);
    }
}
