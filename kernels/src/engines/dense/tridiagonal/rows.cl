// What both kernels for tridiagonal systems share. A system lies along the inner axis.

typedef GLOBAL_MEM number_t* numbers_t;
typedef struct { number_t below, on, above, side; } row_t;
// What an output reads: an element of the solution, and its system's status.
typedef struct { element_t f0; uint f1; } result_t;

% for name in ["below", "on", "above", "side"]
CLUDA_FUNCTION number_t read_${name}(PARAMETERS, item_t e) {
${code[name]}
}

% endfor
// Reads row `i`, and returns whether it is finite. What would be outside the matrix is zero.
CLUDA_FUNCTION bool read_row(PARAMETERS, place_t start, index_t i, row_t* row) {
    const item_t e = load_item(ARGUMENTS, along_inner(ARGUMENTS, start, i));
    row->below = either(i > 0, read_below(ARGUMENTS, e), from_real(ZERO));
    row->on = read_on(ARGUMENTS, e);
    row->above = either(i < length - 1, read_above(ARGUMENTS, e), from_real(ZERO));
    row->side = read_side(ARGUMENTS, e);
    return is_finite(row->below) && is_finite(row->on) && is_finite(row->above) && is_finite(row->side);
}

CLUDA_FUNCTION numbers_t find_scratch(PARAMETERS) {
${code.scratch}
}

CLUDA_FUNCTION void write_solution(PARAMETERS, place_t start, index_t i, number_t element, real_t status) {
    const place_t at = along_inner(ARGUMENTS, start, i);
    const result_t result = {element, (uint)status};
    item_t e = load_item(ARGUMENTS, at);
${code.output}
    store_item(ARGUMENTS, at, e);
}

CLUDA_FUNCTION void report_status(PARAMETERS, place_t start, real_t status) {
    const result_t result = {from_real(ZERO), (uint)status};
    const item_t e = load_item(ARGUMENTS, start);
${code.report}
}

