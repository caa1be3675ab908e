% from "blocks/local_memory.cl" import ptx_helpers
// Staging: a work-group moves each operand's part of its tile between global memory and a buffer in local memory, in
// the order of that operand's own elements. A place holds the offsets of a point in both.

${ptx_helpers()}
typedef GROUP_MEM_ARG uchar* local_t;

// A tile: its first point, and for each axis that tiles cut, its number along that axis and whether it is the last.
typedef struct {
    place_t corner;
% for cut in grid
    index_t number${cut.axis};
    bool is_last${cut.axis};
% endfor
} tile_t;

// A work-item's stop on a walk over a tile.
typedef struct {
    place_t at;
    bool exists;
    // For a loop that takes blocks of points: the points before the stop, and the points from the stop on.
    int done, left;
    // For the loop that the work-item sweeps along: its first point, and the loop's length. `at` has not been moved
    // along that loop.
    int first, length;
} visit_t;

CLUDA_FUNCTION tile_t find_tile(PARAMETERS, index_t number) {
    tile_t tile;
    tile.corner = origin(ARGUMENTS);
% for cut in grid
    const index_t rest${cut.axis} = ${0 if loop.last else "quotient(number, " ~ cut.count ~ ", " ~ cut.magic ~ ")"};
    tile.number${cut.axis} = number - rest${cut.axis} * ${cut.count};
    tile.is_last${cut.axis} = tile.number${cut.axis} + 1 == ${cut.count};
    tile.corner = along_axis${cut.axis}(ARGUMENTS, tile.corner, tile.number${cut.axis} * ${cut.len});
    number = rest${cut.axis};
% endfor
% for buffer in buffers
%   set local = streams[buffer.local]
%   if buffer.is_shifted
    tile.corner.${local.name} = ${local.origin} + (tile.corner.${streams[buffer.stream].name} & ${16 // local.size - 1});
%   else
    tile.corner.${local.name} = ${local.origin};
%   endif
% endfor
    return tile;
}

// A vector is copied straight to local memory where a GPU can do that, and elsewhere in batches through registers.
#if CLUDA_PTX >= 80
#define VECTOR_BATCH 1
#define AWAIT_VECTORS asm volatile("cp.async.wait_all;" ::: "memory")
#else
#define VECTOR_BATCH 4
#define AWAIT_VECTORS
#endif

% for buffer in buffers
%   include "blocks/transfer.cl"
% endfor
% macro buffer_of(buffer)
((GROUP_MEM_ARG ${streams[buffer.local].type}*)memory)<%%- endmacro %%>
CLUDA_FUNCTION void fetch_tile(PARAMETERS, local_t memory, tile_t tile) {
% for buffer in buffers | sort(attribute="is_vectors", reverse=true) if not buffer.is_stored
    move_${streams[buffer.local].name}(ARGUMENTS, ${buffer_of(buffer)}, tile);
% endfor
    AWAIT_VECTORS;
    GROUP_BARRIER;
}

CLUDA_FUNCTION void store_tile(PARAMETERS, local_t memory, tile_t tile) {
% for buffer in buffers if buffer.is_stored
%   if loop.first
    GROUP_BARRIER;
%   endif
    move_${streams[buffer.local].name}(ARGUMENTS, ${buffer_of(buffer)}, tile);
% endfor
}

// The operands at a point of the tile. A compiler drops the loads that are not used.
CLUDA_FUNCTION item_t load_staged(PARAMETERS, local_t memory, place_t at) {
    item_t e = load_item(ARGUMENTS, at);
% for buffer in buffers if not buffer.is_stored
    e.${streams[buffer.local].name} = ${buffer_of(buffer)}[at.${streams[buffer.local].name}];
% endfor
    return e;
}

CLUDA_FUNCTION void store_staged(PARAMETERS, local_t memory, place_t at, item_t e) {
% for buffer in buffers if buffer.is_stored
    ${buffer_of(buffer)}[at.${streams[buffer.local].name}] = e.${streams[buffer.local].name};
% endfor
}

