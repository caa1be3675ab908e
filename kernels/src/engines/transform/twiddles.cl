// Twiddles. Point j of a butterfly is multiplied by w^j, where w depends on the pass and on the butterfly. Only the
// binary powers w, w^2, w^4, ... are looked up, and the other powers are products of those.

// Enough for a radix of 32, which is the largest.
#define MAX_BINARY_POWERS 5

typedef GLOBAL_MEM const value_t* table_t;

CLUDA_FUNCTION table_t twiddle_table(PARAMETERS) {
${code.twiddle_table}
}

% if transforms[0].has_four_step_twiddles
// The frequency K of the line that begins at `start`. The four-step algorithm multiplies its point n by W^(K n).
CLUDA_FUNCTION index_t four_step_frequency(PARAMETERS, place_t start) {
    const item_t e = load_item(ARGUMENTS, start);
${code.four_step_frequency}
}

CLUDA_FUNCTION table_t four_step_table(PARAMETERS) {
${code.four_step_table}
}

// W^exponent, as `coarse + coarse * fine`. See `TwoLevelTable` in tables.rs.
CLUDA_FUNCTION value_t four_step_twiddle(PARAMETERS, index_t exponent) {
    const index_t fine_len = (index_t)1 << fine_bits;
    const value_t fine = four_step_table(ARGUMENTS)[exponent & (fine_len - 1)];
    const value_t coarse = four_step_table(ARGUMENTS)[fine_len + (exponent >> fine_bits)];
    value_t twiddle = coarse;
    twiddle.x += coarse.x * fine.x - coarse.y * fine.y;
    twiddle.y += coarse.x * fine.y + coarse.y * fine.x;
    return twiddle;
}

% endif
% for butterfly in butterflies if butterfly.is_radix
// Multiplies each v[j] by w^j, given the binary powers of w.
CLUDA_FUNCTION void multiply_by_powers${butterfly.size}(complex_t* v, const complex_t* binary_powers) {
%   for bit in range(butterfly.binary_powers)
%     set base = 2 ** bit
    const complex_t w${base} = binary_powers[${bit}];
    v[${base}] = times(v[${base}], w${base});
%     for j in range(base + 1, 2 * base) if j < butterfly.size
    const complex_t w${j} = times(binary_powers[${bit}], w${j - base});
    v[${j}] = times(v[${j}], w${j});
%     endfor
%   endfor
}

% endfor
% for transform in transforms
%   for pass in transform.passes
// Twiddles the points of one butterfly of pass ${pass.number}. With four-step twiddles, w has a second factor that is the
// same for a whole line: W^(K * remaining), as mod.rs explains. `four_step` then holds the binary powers of that.
CLUDA_FUNCTION void twiddle${pass.number}(PARAMETERS, complex_t* v, uint butterfly, const complex_t* four_step) {
%     if pass.sub_len > 1
    const table_t table = twiddle_table(ARGUMENTS) + ${pass.table_start} + butterfly % ${pass.sub_len};
    const complex_t binary_powers[] = {
%       for bit in range(pass.binary_powers)
%         if transform.has_four_step_twiddles
        times(to_complex(table[${bit * pass.sub_len}]), four_step[${bit}]),
%         else
        to_complex(table[${bit * pass.sub_len}]),
%         endif
%       endfor
    };
    multiply_by_powers${pass.radix}(v, binary_powers);
%     elif transform.has_four_step_twiddles
    multiply_by_powers${pass.radix}(v, four_step);
%     else
    // In a first pass, w is 1.
%     endif
}

%   endfor
% endfor
