// What both forms of attention share: the user's scores and epilogue, and which part of the work each work-group takes.
% set queries_axis, keys_axis, depth_axis, width_axis = inner

// The keys of one iteration, the values of the depth that are multiplied at a time, and the columns of a work-group's values.
#define KEY_TILE ${key_tile}
#define DEPTH_TILE ${depth_tile}
#define WIDTH_TILE ${width_tile}

// A score, a weight, or a finished sum.
typedef ${real_type} real_t;
#define MINUS_INFINITY ((real_t)cluda_bits_float(0xff800000u))

#define along_queries along_axis${queries_axis}
#define along_keys along_axis${keys_axis}

typedef struct { real_t f0; } argument_t;

// The score at a place, from the product of its query and its key.
CLUDA_FUNCTION real_t score_at(PARAMETERS, place_t at, real_t product) {
    const item_t e = load_item(ARGUMENTS, at);
    const argument_t argument = {product};
${code.score}
}

// The weight of a score, beside a larger one. Minus infinity weighs nothing, even beside itself.
CLUDA_FUNCTION real_t weight_of(PARAMETERS, real_t score, real_t largest) {
    const argument_t argument = {score - (largest == MINUS_INFINITY ? 0 : largest)};
${code.exponential}
}

// A query's largest score, the sum of its weights, and one element of the weighted sum of the values.
typedef struct { real_t f0, f1, f2; } total_t;

// Runs the epilogue on an element of the result, whose query has the place `at`.
CLUDA_FUNCTION void write_total(PARAMETERS, place_t at, index_t column, total_t total) {
    at = along_axis${width_axis}(ARGUMENTS, at, column);
    item_t e = load_item(ARGUMENTS, at);
${code.output}
    store_item(ARGUMENTS, at, e);
}

% if code.first_key is defined
%   for name in ["first_key", "end_key"]
CLUDA_FUNCTION index_t ${name}_at(PARAMETERS, place_t at) {
    const item_t e = load_item(ARGUMENTS, at);
${code[name]}
}

%   endfor
% endif
// Some queries and some columns of one matrix of the result, and the keys to go through for them.
typedef struct {
    // The place of its first query.
    place_t at;
    int height, width;
    index_t column, key_begin, key_end;
} tile_t;

// Tiles are in the order of their matrix, their chunk of the keys, their queries and their columns. The queries go backwards, since
// under a causal mask the last take longest.
CLUDA_FUNCTION tile_t find_tile(PARAMETERS, index_t number) {
    const index_t row = quotient(number, tiles_across, across_magic), partial = quotient(row, tiles_down, down_magic);
    const index_t matrix = quotient(partial, chunks, chunks_magic), chunk = partial - matrix * chunks;
    const index_t query = ((partial + 1) * tiles_down - 1 - row) * tile_queries;

    tile_t tile;
    tile.at = along_queries(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), matrix), query);
    // Each chunk writes a whole result of its own.
% for s in streams if s.role == "write"
    tile.at.${s.name} += chunk * results;
% endfor
    tile.height = least(queries - query, tile_queries);
    tile.column = (number - row * tiles_across) * WIDTH_TILE;
    tile.width = least(width - tile.column, WIDTH_TILE);
    tile.key_begin = chunk * chunk_length;
    tile.key_end = least(tile.key_begin + chunk_length, keys);
% if code.first_key is defined

    // Skip the keys that are hidden from all of the tile's queries. The first key of a tile of keys stays aligned.
    index_t first = keys, end = 0;
    UNROLL_BY_8 for (int i = 0; i < tile.height; i++) {
        const place_t at = along_queries(ARGUMENTS, tile.at, i);
        first = least(first, first_key_at(ARGUMENTS, at));
        end = max(end, end_key_at(ARGUMENTS, at));
    }
    tile.key_begin = max(tile.key_begin, first / KEY_TILE * KEY_TILE);
    tile.key_end = least(tile.key_end, end);
% endif
    return tile;
}

