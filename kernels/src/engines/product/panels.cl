% from "blocks/lone_entry.cl" import lone_entry
// The product on a CPU, by Goto's algorithm, in the terms of BLIS. A work-item computes a tile of up to MC rows by NC columns alone.
//
// For each k-tile, of KC values of K, it packs the right factor into micro-panels of NR real columns, and the left into
// micro-panels of MR real rows. Packing runs the prologues and pads with zeros. The micro-kernel multiplies one micro-panel of each
// into a micro-tile of MR by NR sums, in vector registers.
//
// There are two differences from BLIS. The innermost loop is over the right micro-panels, so only a few left ones are packed at a
// time. And the sums stay in a buffer until the last k-tile, so that the epilogue runs once for each.

#define MC ${mc}
#define NC ${nc}
#define KC ${kc}
#define MR ${mr}
#define LANES ${lanes}
#define NR_VECTORS ${nr_vectors}
#define NR (NR_VECTORS * LANES)
#define RIGHT_PANELS (NC * PARTS / NR)
// The vectors in one real row of the tile's sums.
#define ROW_VECTORS (RIGHT_PANELS * NR_VECTORS)

// For a loop whose body is a vector already. Vectorised again, it would gather and scatter.
#define NOT_VECTORISED _Pragma("clang loop vectorize(disable)")

% if lanes > 1
typedef ${vector_element}${lanes} vector_t;
% else
typedef sum_t vector_t;
% endif
typedef LOCAL_MEM_ARG sum_t* buffer_t;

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
                read_right(ARGUMENTS, along_right(ARGUMENTS, at, column + ${j}, k)),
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
            pack_element(to + j * PARTS, 1, read_right(ARGUMENTS, along_right(ARGUMENTS, at, whole_width + j, k)));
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
% if left.is_k_major
    for (int i = 0; i < height; i++)
        for (int k = 0; k < kc; k++)
% else
    for (int k = 0; k < kc; k++)
        for (int i = 0; i < height; i++)
% endif
            pack_element(panels + i * PARTS * LEFT_ROW_STRIDE + k * LEFT_K_STRIDE, LEFT_ROW_STRIDE,
                         read_left(ARGUMENTS, along_left(ARGUMENTS, at, i, k)));
    for (int i = height * PARTS; i % MR; i++)
        for (int k = 0; k < kc; k++) panels[i * LEFT_ROW_STRIDE + k * LEFT_K_STRIDE] = 0;
}

// A compiler that prefers narrower vectors would split each `vector_t` in two, unless some function takes one as a parameter.
CLUDA_FUNCTION vector_t add_product(vector_t sum, sum_t left, vector_t right) {
#ifdef __OPENCL_VERSION__
// A call of `fma` is very slow on a CPU that lacks the instruction.
#pragma OPENCL FP_CONTRACT ON
#endif
    return sum + left * right;
}

// Multiplies two micro-panels by `kc` rank-1 updates, with a variable for each vector of the micro-tile. It adds that to the
// tile's sums, or overwrites them in the first k-tile.
CLUDA_FUNCTION void micro_kernel(buffer_t left, LOCAL_MEM_ARG const vector_t* right, int kc, LOCAL_MEM_ARG vector_t* sums, bool is_first_k_tile) {
% for i in range(mr)
%   for j in range(nr_vectors)
    vector_t sum${i}_${j} = 0;
%   endfor
% endfor
    _Pragma("unroll 4") for (int k = 0; k < kc; k++) {
% for i in range(mr)
%   for j in range(nr_vectors)
        sum${i}_${j} = add_product(sum${i}_${j}, left[${i} * LEFT_ROW_STRIDE + k * LEFT_K_STRIDE], right[k * NR_VECTORS + ${j}]);
%   endfor
% endfor
    }
% for i in range(mr)
%   for j in range(nr_vectors)
    sums[${i} * ROW_VECTORS + ${j}] = is_first_k_tile ? sum${i}_${j} : sums[${i} * ROW_VECTORS + ${j}] + sum${i}_${j};
%   endfor
% endfor
}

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
        const tile_t tile = find_tile(ARGUMENTS, number, tile_rows, tile_columns);
        const int height = least(rows - tile.row, tile_rows), width = least(columns - tile.column, tile_columns);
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
                    micro_kernel(packed_left + packed_row * LEFT_ROW_STRIDE, packed_right + panel * KC * NR_VECTORS, kc,
                                 sums + (row * PARTS * RIGHT_PANELS + panel) * NR_VECTORS, k == tile.k_begin);
            }
        }
        // The epilogue. An element of the product has PARTS by PARTS real sums.
        for (int i = 0; i < height; i++)
            for (int j = 0; j < width; j++) {
                finished_sum_t own[PARTS][PARTS];
                for (int p = 0; p < PARTS * PARTS; p++)
                    own[p / PARTS][p % PARTS] = ((buffer_t)sums)[(i * PARTS + p / PARTS) * RIGHT_PANELS * NR + j * PARTS + p % PARTS];
                const place_t at = result_at(ARGUMENTS, tile.at, tile.row + i, tile.column + j);
                store_item(ARGUMENTS, at, apply_epilogue(ARGUMENTS, load_item(ARGUMENTS, at), total_at(own[0], own[PARTS - 1], 0)));
            }
    }
}
