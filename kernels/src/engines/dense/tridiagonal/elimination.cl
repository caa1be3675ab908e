// Gaussian elimination with partial pivoting, as in LAPACK's `gtsv`, with a work-item for each system.
//
// A row of U has three elements, since a swap brings one more in. The scratch array keeps the two after the pivot and the
// right-hand side, each divided by the pivot.

CLUDA_FUNCTION bool is_wanted(PARAMETERS, place_t start) {
% if code.wanted is defined
    const item_t e = load_item(ARGUMENTS, start);
${code.wanted}
% else
    return true;
% endif
}

CLUDA_FUNCTION void solve_system(PARAMETERS, place_t start, numbers_t factors) {
    const number_t zero = from_real(ZERO);
    // `held` is the row that the last step left, and `subtracted` is the size of what that step took from its diagonal.
    row_t held, next, ahead;
    real_t subtracted = ZERO, status = failing_if(ZERO, !read_row(ARGUMENTS, start, 0, &held), NON_FINITE);
    status = failing_if(status, !read_row(ARGUMENTS, start, least(1, length - 1), &ahead), NON_FINITE);
    ROLLED for (index_t i = 0; i < length; i++) {
        next = ahead;
        status = failing_if(status, !read_row(ARGUMENTS, start, least(i + 2, length - 1), &ahead), NON_FINITE);
        const bool swaps = i + 1 < length && rough_size(next.below) > rough_size(held.on);
        status = failing_if(status, !swaps && is_cancelled(largest_part(held.on), subtracted), SINGULAR);
        divisor_t pivot;
        prepare_pivot(&pivot, either(swaps, next.below, held.on));
        const number_t first = divided(either(swaps, next.on, held.above), &pivot), second = divided(either(swaps, next.above, zero), &pivot);
        const number_t side = divided(either(swaps, next.side, held.side), &pivot), multiplier = either(swaps, held.on, next.below);
        factors[3 * i * factor_step] = first, factors[(3 * i + 1) * factor_step] = second, factors[(3 * i + 2) * factor_step] = side;
        subtracted = largest_part(times(multiplier, first));
        held.on = minus_product(either(swaps, held.above, next.on), multiplier, first);
        held.above = minus_product(either(swaps, zero, next.above), multiplier, second);
        held.side = minus_product(either(swaps, held.side, next.side), multiplier, side);
    }

    number_t nearer = zero, further = zero;
    for (index_t end = length; end > 0; end -= ${batch}) {
        number_t rows[${batch}][3];
        UNROLL for (int b = 0; b < ${batch}; b++)
            UNROLL for (int k = 0; k < 3; k++) rows[b][k] = b < end ? factors[(3 * (end - 1 - b) + k) * factor_step] : zero;
        UNROLL for (int b = 0; b < ${batch}; b++) {
            const number_t element = minus_product(minus_product(rows[b][2], rows[b][1], further), rows[b][0], nearer);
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
