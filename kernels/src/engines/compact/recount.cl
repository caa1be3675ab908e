% include "blocks/status.cl"
// Decoupled fallback (Smith, Levien and Owens, 2025): look-back for a device with no guarantee of forward progress,
// which may stall an earlier work-group for as long as a later one waits for it. A tile polls only POLLS times. If an
// earlier tile is still silent then, it counts that tile's chosen points itself.

#define WINDOW ${window}
#define POLLS 32

// The number of chosen points before a tile. The whole work-group calls this.
//
// Each round polls a window of earlier tiles. `*nearest` and `*silent` become the distances back to the nearest tile
// that has a prefix, and to the nearest that has published nothing. No word of local memory has two uses, since PoCL 7
// may read a word again after a barrier instead of keeping its value.
CLUDA_FUNCTION state_t count_before(PARAMETERS, index_t tile, LOCAL_MEM_ARG state_t* seen, LOCAL_MEM_ARG int* nearest,
                                    LOCAL_MEM_ARG int* silent, LOCAL_MEM_ARG int* recounted) {
    const int id = LID_0;
    state_t sum = {0};
    while (tile > 0) {
        if (id == 0) *nearest = *silent = WINDOW, *recounted = 0;
        LOCAL_BARRIER;
        if (id < WINDOW && id < tile) {
            state_t state;
            uint tag = 0;
            for (int poll = 0; poll < POLLS && !tag; poll++) tag = peek(ARGUMENTS, tile - 1 - id, &state);
            if (tag != TOTAL_TAG) cluda_atomic_min32(tag ? nearest : silent, id);
            seen[id] = state;
        }
        LOCAL_BARRIER;
        const bool is_done = *nearest < *silent, recounts = *silent < *nearest;
        const int known = is_done ? *nearest + 1 : *silent;
        UNROLL_BY_8 for (int i = 0; i < known; i++) sum.f0 += seen[i].f0;
        tile = is_done ? 0 : tile - known - recounts;

        int own = 0;
        ROLLED for (int i = id; recounts && i < ${tile_len}; i += GROUP_SIZE)
            own += read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, origin(ARGUMENTS), tile * ${tile_len} + i))).f0 != 0;
        if (own) cluda_atomic_add32(recounted, own);
        LOCAL_BARRIER;
        sum.f0 += *recounted;
        LOCAL_BARRIER;
    }
    return sum;
}

