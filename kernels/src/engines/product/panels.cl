% from "blocks/lone_entry.cl" import lone_entry
// The product on a CPU, by Goto's algorithm, in the terms of BLIS. A work-item computes a tile of up to MC rows by NC columns alone.
//
// For each k-tile, of KC values of K, it packs the right factor into micro-panels of NR real columns, and the left into
// micro-panels of MR real rows. Packing runs the prologues and pads with zeros. The micro-kernel multiplies one micro-panel of each.
//
// There are two differences from BLIS. The innermost loop is over the right micro-panels, so only a few left ones are packed at a
// time. And the sums stay in a buffer until the last k-tile, so that the epilogue runs once for each.

#define MC ${mc}
#define NC ${nc}
#define KC ${kc}
#define RIGHT_PANELS (NC * PARTS / NR)
// The vectors in one real row of the tile's sums.
#define ROW_VECTORS (RIGHT_PANELS * NR_VECTORS)

// Writes an element's real parts, `apart` numbers from each other.
CLUDA_FUNCTION void pack_element(buffer_t to, int apart, factor_t element) {
% if parts == 1
    to[0] = WIDEN(element);
% else
    to[0] = element.x;
    to[apart] = element.y;
% endif
}

// Packs `width` columns of the right factor, over `kc` values of K. Each micro-panel is KC rows of NR numbers.
CLUDA_FUNCTION void pack_right(PARAMETERS, place_t at, int width, int kc, buffer_t panels) {
    const int panel_width = NR / PARTS, whole_width = width / panel_width * panel_width;
% set columns_at_once = nr_vectors * lanes // parts
% if right.is_k_major
%   set columns_at_once = [columns_at_once, 8] | min
    // Columns that start a power of two apart share one set of the cache, which may have only eight ways.
    for (int column = 0; column < whole_width; column += ${columns_at_once})
        NOT_VECTORISED for (int k = 0; k < kc; k++) {
% else
    for (int k = 0; k < kc; k++)
        NOT_VECTORISED for (int column = 0; column < whole_width; column += panel_width) {
% endif
            // Reading all the elements before writing any lets a compiler move them as vectors.
            const factor_t elements[] = {
% for j in range(columns_at_once)
                read_right(ARGUMENTS, jumped_right(ARGUMENTS, along_right(ARGUMENTS, at, column + ${j}, k))),
% endfor
            };
            const buffer_t to = panels + column / panel_width * NR * KC + k * NR + column % panel_width * PARTS;
% for j in range(columns_at_once)
            pack_element(to + ${j} * PARTS, 1, elements[${j}]);
% endfor
        }
    if (whole_width == width) return;
    // The last micro-panel is ragged.
    for (int k = 0; k < kc; k++) {
        const buffer_t to = panels + whole_width * PARTS * KC + k * NR;
        for (int j = 0; j < NR; j++) to[j] = 0;
        for (int j = 0; j < width - whole_width; j++)
            pack_element(to + j * PARTS, 1, read_right(ARGUMENTS, jumped_right(ARGUMENTS, along_right(ARGUMENTS, at, whole_width + j, k))));
    }
}

// The left factor is not transposed as it is packed, since the micro-kernel reads it one number at a time. If it is M-major,
// several micro-panels are packed together, so that more of each cache line is used.
#define LEFT_ROWS (${left_panels} * MR)
% if left.is_k_major
#define LEFT_ROW_STRIDE KC
#define LEFT_K_STRIDE 1
% else
#define LEFT_ROW_STRIDE 1
#define LEFT_K_STRIDE LEFT_ROWS
% endif

// Packs `height` rows of the left factor, over `kc` values of K.
CLUDA_FUNCTION void pack_left(PARAMETERS, place_t at, int height, int kc, buffer_t panels) {
% set depth_jumps = left.jumps | selectattr("counter", "eq", "k") | list
% if left.is_k_major and depth_jumps
    // Each run of evenly spaced values of K is a loop that can be vectorised.
%   set run, magic = depth_jumps[0].run, depth_jumps[0].magic
    for (int i = 0; i < height; i++)
        for (int first = 0, end; first < kc; first = end) {
            end = least((quotient(at.k + first, ${run}, ${magic}) + 1) * ${run} - at.k, kc);
            const place_t start = jumped_left(ARGUMENTS, along_left(ARGUMENTS, at, i, first));
            for (int k = first; k < end; k++)
                pack_element(panels + i * PARTS * LEFT_ROW_STRIDE + k, LEFT_ROW_STRIDE,
                             read_left(ARGUMENTS, along_left(ARGUMENTS, start, 0, k - first)));
        }
% else
%   if left.is_k_major
    for (int i = 0; i < height; i++)
        for (int k = 0; k < kc; k++)
%   else
    for (int k = 0; k < kc; k++)
        for (int i = 0; i < height; i++)
%   endif
            pack_element(panels + i * PARTS * LEFT_ROW_STRIDE + k * LEFT_K_STRIDE, LEFT_ROW_STRIDE,
                         read_left(ARGUMENTS, jumped_left(ARGUMENTS, along_left(ARGUMENTS, at, i, k))));
% endif
    for (int i = height * PARTS; i % MR; i++)
        for (int k = 0; k < kc; k++) panels[i * LEFT_ROW_STRIDE + k * LEFT_K_STRIDE] = 0;
}

// Computes the sums of a tile of `height` rows by `width` columns.
CLUDA_FUNCTION void multiply_tile(PARAMETERS, tile_t tile, int height, int width, buffer_t packed_left,
                                  LOCAL_MEM_ARG vector_t* packed_right, LOCAL_MEM_ARG vector_t* sums) {
    for (index_t k = tile.k_begin; k < tile.k_end; k += KC) {
        const int kc = least(tile.k_end - k, KC);
        pack_right(ARGUMENTS, along_right(ARGUMENTS, tile.at, tile.column, k), width, kc, (buffer_t)packed_right);
        for (int row = 0; row < height; row += MR / PARTS) {
            const int packed_row = row * PARTS % LEFT_ROWS;
            if (packed_row == 0) {
                const place_t at = along_left(ARGUMENTS, tile.at, tile.row + row, k);
                pack_left(ARGUMENTS, at, min(height - row, LEFT_ROWS / PARTS), kc, packed_left);
            }
            for (int panel = 0; panel * NR < width * PARTS; panel++)
                micro_kernel(packed_left + packed_row * LEFT_ROW_STRIDE, LEFT_ROW_STRIDE, LEFT_K_STRIDE, packed_right + panel * KC * NR_VECTORS, kc,
                             sums + (row * PARTS * RIGHT_PANELS + panel) * NR_VECTORS, ROW_VECTORS, k == tile.k_begin);
        }
    }
}

% if folds
%   from "blocks/lanes.cl" import lanes as state_lanes
// The epilogue folds along the rows, so that each lane of a vector has a column of its own.
${state_lanes("folded", "state_t", state, "NC")}

// The state of a sum in a tile's row. `start` is the row's place in column 0, and `column` is the tile's first.
CLUDA_FUNCTION state_t state_in_row(PARAMETERS, place_t start, index_t column, buffer_t sums, int j) {
    return state_at(ARGUMENTS, result_at(ARGUMENTS, start, 0, column + j), sums[j]);
}

// Folds each column of a tile's sums. Runs of rows are folded first, so that the rounding error of a sum grows slowly.
CLUDA_FUNCTION void fold_tile(PARAMETERS, tile_t tile, int height, int width, buffer_t sums, bool is_first, folded_t* folded) {
    const int run_rows = 64, pitch = RIGHT_PANELS * NR;
    for (int top = 0; top < height; top += run_rows) {
        folded_t run;
        const place_t first = result_at(ARGUMENTS, tile.at, tile.row + top, 0);
        EACH_LANE for (int j = 0; j < width; j++) set_folded(&run, j, state_in_row(ARGUMENTS, first, tile.column, sums + top * pitch, j));
        for (int i = top + 1; i < min(top + run_rows, height); i++) {
            const place_t start = result_at(ARGUMENTS, tile.at, tile.row + i, 0);
            EACH_LANE for (int j = 0; j < width; j++)
                set_folded(&run, j, combine(ARGUMENTS, get_folded(&run, j), state_in_row(ARGUMENTS, start, tile.column, sums + i * pitch, j)));
        }
        if (is_first && top == 0) *folded = run;
        else EACH_LANE for (int j = 0; j < width; j++) set_folded(folded, j, combine(ARGUMENTS, get_folded(folded, j), get_folded(&run, j)));
    }
}

% endif
#define PACKED_RIGHT_LEN (RIGHT_PANELS * KC * NR_VECTORS)
#define SUMS_LEN (MC * PARTS * ROW_VECTORS)
#define PACKED_LEFT_LEN (LEFT_ROWS * KC)

${lone_entry([
    ["vector_t", "packed_right", "PACKED_RIGHT_LEN"],
    ["vector_t", "sums", "SUMS_LEN"],
    ["sum_t", "packed_left", "PACKED_LEFT_LEN"],
])}
    UNPACK_INDICES;
    FOR_EACH_GROUP(number) {
% if folds
        const tile_t strip = find_tile(ARGUMENTS, number, strip_length, tile_columns);
        const index_t end = least(strip.row + strip_length, rows);
        const int width = least(columns - strip.column, tile_columns);
        folded_t folded;
        for (tile_t tile = strip; tile.row < end; tile.row += tile_rows) {
            const int height = least(end - tile.row, tile_rows);
            multiply_tile(ARGUMENTS, tile, height, width, packed_left, packed_right, sums);
            fold_tile(ARGUMENTS, tile, height, width, (buffer_t)sums, tile.row == strip.row, &folded);
        }
        for (int j = 0; j < width; j++) write_state(ARGUMENTS, result_at(ARGUMENTS, strip.at, 0, strip.column + j), get_folded(&folded, j));
% else
        const tile_t tile = find_tile(ARGUMENTS, number, tile_rows, tile_columns);
        const int height = least(rows - tile.row, tile_rows), width = least(columns - tile.column, tile_columns);
        multiply_tile(ARGUMENTS, tile, height, width, packed_left, packed_right, sums);
        // The epilogue. An element of the product has PARTS by PARTS real sums.
        for (int i = 0; i < height; i++)
            for (int j = 0; j < width; j++) {
                finished_sum_t own[PARTS][PARTS];
                for (int p = 0; p < PARTS * PARTS; p++)
                    own[p / PARTS][p % PARTS] = ((buffer_t)sums)[(i * PARTS + p / PARTS) * RIGHT_PANELS * NR + j * PARTS + p % PARTS];
                const place_t at = result_at(ARGUMENTS, tile.at, tile.row + i, tile.column + j);
                store_item(ARGUMENTS, at, apply_epilogue(ARGUMENTS, load_item(ARGUMENTS, at), total_at(own[0], own[PARTS - 1], 0)));
            }
% endif
    }
}
