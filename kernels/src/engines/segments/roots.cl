% include "blocks/state.cl"
CLUDA_FUNCTION state_t neutral_state(PARAMETERS, item_t e) {
${code.neutral}
}

CLUDA_FUNCTION index_t segment_start(PARAMETERS, index_t segment) {
${code.segment_start}
}

CLUDA_FUNCTION GLOBAL_MEM const uint* ends_before_tile(PARAMETERS) {
${code.ends_before_tile}
}

// Writes the total of a segment, or of a piece of one.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t total, bool is_piece, index_t slot, index_t column) {
${code.output}
    return e;
}

#define TILE ${tile}

// One tile of the merge path. The segments from `first` up to `last` end in it, and it also has the start of the
// segment `last`, which may be empty. Its points run from `begin` up to `end`.
typedef struct { index_t number, first, last, begin, end; } tile_t;

CLUDA_FUNCTION tile_t find_tile(PARAMETERS, index_t number) {
    tile_t tile;
    tile.number = number;
    tile.first = ends_before_tile(ARGUMENTS)[number];
    tile.last = ends_before_tile(ARGUMENTS)[number + 1];
    tile.begin = number * TILE - tile.first;
    tile.end = least((number + 1) * TILE, total_steps) - tile.last;
    return tile;
}

// The first of a segment's points that is within a tile. For the segment after `last`, it is the tile's end.
CLUDA_FUNCTION index_t start_within(PARAMETERS, tile_t tile, index_t segment) {
    return segment == tile.first ? tile.begin : segment > tile.last ? tile.end : segment_start(ARGUMENTS, segment);
}

// Writes the total of a segment's points within a tile. That is a piece for the tile's first and last segments, unless
// there is only one tile.
CLUDA_FUNCTION void write_total(PARAMETERS, tile_t tile, index_t segment, index_t column, state_t total) {
    const item_t none = {0};
    const bool is_piece = total_steps > TILE && (segment == tile.first || segment == tile.last);
    if (is_piece || segment < tile.last)
        write_state(ARGUMENTS, none, total, is_piece, is_piece ? 2 * tile.number + (segment == tile.last) : segment, column);
    if (is_piece && tile.first == tile.last)
        write_state(ARGUMENTS, none, neutral_state(ARGUMENTS, none), true, 2 * tile.number, column);
}

