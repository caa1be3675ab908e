% from "blocks/lone_entry.cl" import lone_entry
// A work-item computes a tile alone. It packs a slab of the right factor into panels, and then multiplies each by one
// strip of the left factor after another, with the sums of a strip and a panel in vector registers.

#define LANES ${lanes}
#define SLAB_DEPTH ${slab_depth}
#define STRIP_ROWS ${strip_rows}
#define MOST_ROWS ${most_rows}
#define PANEL_VECTORS ${panel_vectors}
#define PANEL_WIDTH (PANEL_VECTORS * LANES)
#define PANELS (${most_columns} * PARTS / PANEL_WIDTH)

// For a loop whose body is a vector already. Made into vectors again, it would gather and scatter.
#define AS_IT_IS _Pragma("clang loop vectorize(disable)")

typedef ${scalar_name ~ lanes if lanes > 1 else "sum_t"} vector_t;
typedef LOCAL_MEM_ARG sum_t* numbers_t;

// Keeps a factor's parts, `apart` numbers from each other.
CLUDA_FUNCTION void put(numbers_t to, int apart, factor_t factor) {
% if parts == 1
    to[0] = WIDEN(factor);
% else
    to[0] = factor.x;
    to[apart] = factor.y;
% endif
}

CLUDA_FUNCTION void pack_panels(PARAMETERS, place_t at, int width, int deep, numbers_t panels) {
    const int span = PANEL_WIDTH / PARTS, whole = width / span * span;
% set run = panel_vectors * lanes // parts
% if right.along_depth
%   set run = [run, 8] | min
    // Columns that start a power of two apart share one set of the cache, which may have only eight ways.
    for (int first = 0; first < whole; first += ${run})
        AS_IT_IS for (int k = 0; k < deep; k++) {
% else
    for (int k = 0; k < deep; k++)
        AS_IT_IS for (int first = 0; first < whole; first += span) {
% endif
            // Reading all before writing any lets a compiler move vectors.
            const factor_t factors[] = {
% for j in range(run)
                read_right(ARGUMENTS, along_right(ARGUMENTS, at, first + ${j}, k)),
% endfor
            };
            const numbers_t line = panels + first / span * PANEL_WIDTH * SLAB_DEPTH + k * PANEL_WIDTH + first % span * PARTS;
% for j in range(run)
            put(line + ${j} * PARTS, 1, factors[${j}]);
% endfor
        }
    if (whole == width) return;
    for (int k = 0; k < deep; k++) {
        const numbers_t line = panels + whole * PARTS * SLAB_DEPTH + k * PANEL_WIDTH;
        for (int j = 0; j < PANEL_WIDTH; j++) line[j] = 0;
        for (int j = 0; j < width - whole; j++) put(line + j * PARTS, 1, read_right(ARGUMENTS, along_right(ARGUMENTS, at, whole + j, k)));
    }
}

// The left factor keeps its order. If its lines run down, several strips are packed at once, to read more of each.
#define PACKED_ROWS (${strips} * STRIP_ROWS)
#define ROW_STEP ${"SLAB_DEPTH" if left.along_depth else 1}
#define DEPTH_STEP ${1 if left.along_depth else "PACKED_ROWS"}

CLUDA_FUNCTION void pack_strips(PARAMETERS, place_t at, int height, int deep, numbers_t strips) {
% if left.along_depth
    for (int i = 0; i < height; i++)
        for (int k = 0; k < deep; k++)
% else
    for (int k = 0; k < deep; k++)
        for (int i = 0; i < height; i++)
% endif
            put(strips + i * PARTS * ROW_STEP + k * DEPTH_STEP, ROW_STEP, read_left(ARGUMENTS, along_left(ARGUMENTS, at, i, k)));
    for (int i = height * PARTS; i % STRIP_ROWS; i++)
        for (int k = 0; k < deep; k++) strips[i * ROW_STEP + k * DEPTH_STEP] = 0;
}

// A compiler that prefers narrower vectors would halve these, unless some function takes them.
CLUDA_FUNCTION vector_t add_product(vector_t sum, sum_t left, vector_t right) {
#ifdef __OPENCL_VERSION__
// A call of `fma` is very slow on a CPU that lacks the instruction.
#pragma OPENCL FP_CONTRACT ON
#endif
    return sum + left * right;
}

CLUDA_FUNCTION void multiply(numbers_t strip, LOCAL_MEM_ARG const vector_t* panel, int deep, LOCAL_MEM_ARG vector_t* sums, bool is_first) {
% for i in range(strip_rows)
%   for j in range(panel_vectors)
    vector_t sum${i}_${j} = 0;
%   endfor
% endfor
    _Pragma("unroll 4") for (int k = 0; k < deep; k++) {
% for i in range(strip_rows)
%   for j in range(panel_vectors)
        sum${i}_${j} = add_product(sum${i}_${j}, strip[${i} * ROW_STEP + k * DEPTH_STEP], panel[k * ${panel_vectors} + ${j}]);
%   endfor
% endfor
    }
% for i in range(strip_rows)
%   for j in range(panel_vectors)
%     set own = "sums[" ~ i ~ " * PANELS * " ~ panel_vectors ~ " + " ~ j ~ "]"
    ${own} = is_first ? sum${i}_${j} : ${own} + sum${i}_${j};
%   endfor
% endfor
}

${lone_entry([
    ["vector_t", "panels", "PANELS * SLAB_DEPTH * PANEL_VECTORS"],
    ["vector_t", "sums", "MOST_ROWS * PARTS * PANELS * PANEL_VECTORS"],
    ["sum_t", "strips", "PACKED_ROWS * SLAB_DEPTH"],
])}
    UNPACK_INDICES;
    FOR_EACH_GROUP(number) {
        const tile_t tile = find_tile(ARGUMENTS, number, tile_rows, tile_columns);
        const int height = least(rows - tile.row, tile_rows), width = least(columns - tile.column, tile_columns);
        for (index_t first = tile.first; first < tile.last; first += SLAB_DEPTH) {
            const int deep = least(tile.last - first, SLAB_DEPTH);
            pack_panels(ARGUMENTS, along_right(ARGUMENTS, tile.at, tile.column, first), width, deep, (numbers_t)panels);
            for (int top = 0; top < height; top += STRIP_ROWS / PARTS) {
                const int packed = top * PARTS % PACKED_ROWS;
                if (packed == 0) {
                    const place_t at = along_left(ARGUMENTS, tile.at, tile.row + top, first);
                    pack_strips(ARGUMENTS, at, min(height - top, PACKED_ROWS / PARTS), deep, strips);
                }
                for (int p = 0; p * PANEL_WIDTH < width * PARTS; p++)
                    multiply(strips + packed * ROW_STEP, panels + p * SLAB_DEPTH * ${panel_vectors}, deep,
                             sums + (top * PARTS * PANELS + p) * ${panel_vectors}, first == tile.first);
            }
        }
        for (int i = 0; i < height; i++)
            for (int j = 0; j < width; j++) {
                part_t own[PARTS][PARTS];
                for (int p = 0; p < PARTS * PARTS; p++)
                    own[p / PARTS][p % PARTS] = ((numbers_t)sums)[(i * PARTS + p / PARTS) * PANELS * PANEL_WIDTH + j * PARTS + p % PARTS];
                const place_t at = result_at(ARGUMENTS, tile.at, tile.row + i, tile.column + j);
                store_item(ARGUMENTS, at, write_total(ARGUMENTS, load_item(ARGUMENTS, at), total_at(own[0], own[PARTS - 1], 0)));
            }
    }
}
