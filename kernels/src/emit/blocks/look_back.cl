% include "blocks/status.cl"
// Decoupled look-back (Merrill and Garland, "Single-pass parallel prefix scan with decoupled look-back", 2016): how a
// tile learns, within one launch, the state of all the tiles before it.
//
// A tile publishes its own total as soon as it has it, and later its inclusive prefix, which also covers all earlier
// tiles. It finds the nearest published prefix and folds the totals after that one from left to right. Wherever it
// starts, that is the same sequence of operations, so floats come out with the same bits on every run.
//
// Tiles are handed out by ticket, so a work-group only ever waits for one that is already running.

#define WINDOW ${window}

// Waits until the tile `back` places before `tile` has published something, and returns its tag. It
// may give up, returning 0, once a nearer tile is known to have a prefix.
CLUDA_FUNCTION uint await(PARAMETERS, index_t tile, int back, state_t* state, LOCAL_MEM_ARG int* nearest) {
    for (;;) {
        const uint tag = peek(ARGUMENTS, tile - 1 - back, state);
        if (tag) return tag;
#if CLUDA_PTX >= 70
        if (*(LOCAL_MEM_ARG volatile int*)nearest < back) return 0;
        asm volatile("nanosleep.u32 100;");
#endif
    }
}

// The state of the `earlier` tiles before this one in its row, if there are any. The whole work-group calls this, with
// `*nearest` set to WINDOW. Work-item i polls the tile i + 1 places back into `seen[i]`, and `*nearest` becomes the
// least i that has a prefix.
CLUDA_FUNCTION state_t look_back(PARAMETERS, index_t tile, index_t earlier,
                                 LOCAL_MEM_ARG state_t* seen, LOCAL_MEM_ARG int* nearest) {
    const int id = LID_0;
    int from;
    do {
        if (id < WINDOW && id < earlier) {
            state_t state = {0};
            if (await(ARGUMENTS, tile, id, &state, nearest) == PREFIX_TAG) cluda_atomic_min32(nearest, id);
            seen[id] = state;
        }
        LOCAL_BARRIER;
        from = *nearest;
        LOCAL_BARRIER;
    } while (from == WINDOW && earlier > 0);

    state_t prefix = {0};
    if (earlier > 0) {
        prefix = seen[from];
        UNROLL_BY_8 for (int i = from - 1; i >= 0; i--) {
            state_t total = seen[i];
% if segmented
            // No segment starts in this tile, or it would have published a prefix. Telling the compiler that its flag
            // is 0 shortens this chain of operations.
            total.f${state | length - 1} = 0;
% endif
            prefix = COMBINE(prefix, total);
        }
    }
    return prefix;
}

