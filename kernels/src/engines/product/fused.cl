// What every form of the product shares: its types, how it finds and computes a factor's elements (the prologue), and
// what it does with a finished sum (the epilogue).
//
// The left factor is `rows` by `depth` (M by K), and the right is `depth` by `columns` (K by N). `mn` counts rows of the
// left factor or columns of the right. A factor is K-major if its neighbours in memory lie along K, and else MN-major.
//
// A complex product is computed as a real one with twice the rows and columns: each element's two PARTS are
// neighbouring "real rows" of the left factor, or "real columns" of the right.
% set factors = [left, right]
% set rows_axis, columns_axis, depth_axis = inner

// An element of a factor, and one real part of that element.
typedef ${types.first_factor[0]} factor_t;
typedef ${scalar_type} scalar_t;
// A real sum while it is accumulated, and once it is finished. They differ if `f64` tensor cores multiply `f32`.
typedef ${sum_type} sum_t;
typedef ${finished_sum_type} finished_sum_t;
// An element of the product, as the epilogue reads it.
typedef struct { ${total_type} f0; } state_t;
#define PARTS ${parts}

% if scalar == "f16"
#define WIDEN(scalar) ga_half2float(scalar)
% elif scalar == "bf16"
#define WIDEN(scalar) cluda_bits_float((uint)(scalar) << 16)
% else
#define WIDEN(scalar) ((sum_t)(scalar))
% endif

% for factor in factors
%   set mn_axis = inner[loop.index0]
// Moves a place in each array that the ${factor.name} factor reads.
CLUDA_FUNCTION place_t along_${factor.name}(PARAMETERS, place_t at, index_t mn, index_t k) {
%   for number in factor.streams
%     set s = streams[number]
%     if number not in factor.contiguous
    at.${s.name} += mn * ${s.strides[mn_axis]} + k * ${s.strides[depth_axis]};
%     elif factor.is_k_major
    at.${s.name} += mn * ${s.strides[mn_axis]} + k;
%     else
    at.${s.name} += mn + k * ${s.strides[depth_axis]};
%     endif
%   endfor
    return at;
}

// Computes one element of the ${factor.name} factor, with its prologue.
CLUDA_FUNCTION factor_t read_${factor.name}(PARAMETERS, place_t at) {
    const item_t e = load_item(ARGUMENTS, at);
${code[factor.root]}
}

% endfor
// Moves a place in the epilogue's arrays by some rows and columns of the result. If the rows or the columns are nested
// axes, which are not evenly spaced, `at` must be in row 0 or column 0 respectively.
CLUDA_FUNCTION place_t result_at(PARAMETERS, place_t at, index_t row, index_t column) {
% for axis in row_jump
    at = along_axis${axis}(ARGUMENTS, at, quotient(row, inner_rows, inner_rows_magic));
% endfor
% for axis in column_jump
    at = along_axis${axis}(ARGUMENTS, at, quotient(column, inner_columns, inner_columns_magic));
% endfor
    return along_axis${columns_axis}(ARGUMENTS, along_axis${rows_axis}(ARGUMENTS, at, row), column);
}

// One element of the product, from real sums. A complex element is put together from two by two of them: `row` has the
// products of the left factor's real parts, and `below` those of its imaginary parts.
CLUDA_FUNCTION state_t total_at(const finished_sum_t* row, const finished_sum_t* below, int column) {
    state_t total;
% if parts == 1
    total.f0 = row[column];
% else
    total.f0.x = row[2 * column] - below[2 * column + 1];
    total.f0.y = row[2 * column + 1] + below[2 * column];
% endif
    return total;
}

// Runs the epilogue on one element of the product. `e` brings the epilogue's other inputs, and returns what to store.
CLUDA_FUNCTION item_t apply_epilogue(PARAMETERS, item_t e, state_t total) {
${code.output}
    return e;
}

