// Look-back: how a tile learns, within one launch, the state of all the tiles before it.
//
// A tile publishes its own total as soon as it has it, and later its prefix, which takes in all
// earlier tiles. It finds the nearest published prefix and folds the totals after that one from left
// to right. Wherever it starts, that is the same sequence of operations, so floats come out with the
// same bits on every run.
//
// Each 32 bits of a state share a 64-bit word with a tag, so a word is valid or not on its own and
// needs no fence. Tags hold the launch's epoch, so that what earlier launches left need not be cleared.

#define WINDOW ${window}
#define TOTAL_TAG (2 * (uint)epoch)
#define PREFIX_TAG (2 * (uint)epoch + 1)
// The first slot holds the ticket counter.
#define SLOT(tile) (status + (ga_ulong)((tile) + 1) * ${slot_words})

#if CLUDA_PTX
#define LOAD_STATUS(word) (*(GLOBAL_MEM volatile ga_ulong*)(word))
#define STORE_STATUS(word, value) (*(GLOBAL_MEM volatile ga_ulong*)(word) = (value))
#else
#define LOAD_STATUS(word) cluda_atomic_add64(word, 0)
#define STORE_STATUS(word, value) cluda_atomic_exchange64(word, value)
#endif

// Tiles are handed out in the order that work-groups start, so one only ever waits for another that
// is running. The last ticket puts the counter back.
CLUDA_FUNCTION index_t draw_ticket(PARAMETERS) {
    const uint ticket = cluda_atomic_add32((GLOBAL_MEM uint*)status, 1u);
    if (ticket + 1 == tiles) cluda_atomic_exchange32((GLOBAL_MEM uint*)status, 0u);
    return ticket;
}

CLUDA_FUNCTION void publish(PARAMETERS, index_t tile, uint tag, state_t state) {
    const words_t pieces = to_words(state);
    UNROLL for (int w = 0; w < STATE_WORDS; w++)
        STORE_STATUS(SLOT(tile) + w, (ga_ulong)tag << 32 | pieces.words[w]);
}

// Waits until the tile `back` places before `tile` has published something, and returns its tag. It
// may give up, returning 0, once a nearer tile is known to have a prefix.
CLUDA_FUNCTION uint await(PARAMETERS, index_t tile, int back, state_t* state, LOCAL_MEM_ARG int* nearest) {
    for (;;) {
        words_t pieces;
        uint tag = 0;
        bool agree = true;
        UNROLL for (int w = 0; w < STATE_WORDS; w++) {
            const ga_ulong word = LOAD_STATUS(SLOT(tile - 1 - back) + w);
            pieces.words[w] = (uint)word;
            agree &= w == 0 || tag == (uint)(word >> 32);
            tag = word >> 32;
        }
        if (agree && (tag | 1) == PREFIX_TAG) {
            *state = pieces.state;
            return tag;
        }
#if CLUDA_PTX >= 70
        if (*(LOCAL_MEM_ARG volatile int*)nearest < back) return 0;
        asm volatile("nanosleep.u32 100;");
#endif
    }
}

// The state of the `earlier` tiles before this one in its row, if there are any. The whole work-group
// calls this, with `*nearest` set to WINDOW.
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
        UNROLL_BY_8 for (int i = from - 1; i >= 0; i--) prefix = COMBINE(prefix, seen[i]);
    }
    return prefix;
}

