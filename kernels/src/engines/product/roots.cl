% set ports = [left, right]
% set rows_axis, columns_axis, depth_axis = inner
// A factor's element, and one of its real parts. Those are summed as `sum_t`, and reach the output as `part_t`.
typedef ${types.first_factor[0]} factor_t;
typedef ${scalar_type} scalar_t;
typedef ${sum_type} sum_t;
typedef ${part_type} part_t;
typedef struct { ${total_type} f0; } state_t;
#define PARTS ${parts}

% if scalar == "f16"
#define WIDEN(scalar) ga_half2float(scalar)
% elif scalar == "bf16"
#define WIDEN(scalar) cluda_bits_float((uint)(scalar) << 16)
% else
#define WIDEN(scalar) ((sum_t)(scalar))
% endif

% for port in ports
%   set side_axis = inner[loop.index0]
// Moves the ${port.name} factor along its side of the result, and along the depth.
CLUDA_FUNCTION place_t along_${port.name}(PARAMETERS, place_t at, index_t across, index_t deep) {
%   for number in port.streams
%     set s, is_unit = streams[number], number in port.contiguous
    at.${s.name} += across * ${1 if is_unit and not port.along_depth else s.strides[side_axis]}
        + deep * ${1 if is_unit and port.along_depth else s.strides[depth_axis]};
%   endfor
    return at;
}

CLUDA_FUNCTION factor_t read_${port.name}(PARAMETERS, place_t at) {
    const item_t e = load_item(ARGUMENTS, at);
${code[port.root]}
}

% endfor
CLUDA_FUNCTION item_t write_total(PARAMETERS, item_t e, state_t total) {
${code.output}
    return e;
}

// The total in one column of a row of real sums. A complex one also takes the row below.
CLUDA_FUNCTION state_t total_at(const part_t* row, const part_t* below, int column) {
    state_t total;
% if parts == 1
    total.f0 = row[column];
% else
    total.f0.x = row[2 * column] - below[2 * column + 1];
    total.f0.y = row[2 * column + 1] + below[2 * column];
% endif
    return total;
}

// Some rows and columns of one matrix of the result, summed over one chunk of the depth.
typedef struct {
    // The start of the matrices.
    place_t at;
    index_t row, column, first, last;
} tile_t;

CLUDA_FUNCTION tile_t find_tile(PARAMETERS, index_t number, index_t height, index_t width) {
    const index_t sheet = quotient(number, tiles_down * tiles_across, matrix_magic);
    const index_t matrix = quotient(sheet, chunks, chunks_magic), chunk = sheet - matrix * chunks;
    number -= sheet * tiles_down * tiles_across;
    const index_t top = quotient(number, ${band} * tiles_across, band_magic) * ${band};
    const uint within = number - top * tiles_across, band_rows = least(${band}, tiles_down - top);

    tile_t tile;
    tile.at = along_outer(ARGUMENTS, origin(ARGUMENTS), matrix);
% for s in streams if s.role == "write"
    tile.at.${s.name} += chunk * results;
% endfor
    tile.row = (top + within % band_rows) * height;
    tile.column = within / band_rows * width;
    tile.first = chunk * chunk_length;
    tile.last = least(tile.first + chunk_length, depth);
    return tile;
}

CLUDA_FUNCTION place_t result_at(PARAMETERS, place_t at, index_t row, index_t column) {
% for axis in row_jump
    at = along_axis${axis}(ARGUMENTS, at, quotient(row, row_run, row_run_magic));
% endfor
% for axis in column_jump
    at = along_axis${axis}(ARGUMENTS, at, quotient(column, column_run, column_run_magic));
% endfor
    return along_axis${columns_axis}(ARGUMENTS, along_axis${rows_axis}(ARGUMENTS, at, row), column);
}

