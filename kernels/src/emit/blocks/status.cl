% from "blocks/status_access.cl" import status_access
// Tile status: how work-groups publish states to each other within one launch, through global memory.
//
// Each 32 bits of a state share a 64-bit word with a tag, so each word shows by itself whether it is valid, and no
// fence is needed. The tag says whether the state is a tile's own total or its inclusive prefix. It also holds the
// launch's epoch, so that the words of earlier launches need not be cleared.

#define TOTAL_TAG (2 * (uint)epoch)
#define PREFIX_TAG (2 * (uint)epoch + 1)
// The first slot holds the ticket counter.
#define SLOT(tile) (status + ${slot_words} + (ga_ulong)(tile) * ${slot_pitch | default(slot_words)})

${status_access(64)}
// Numbers the work-groups in the order that they call this. Whoever draws the last ticket resets the counter for the
// next launch.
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

// Reads a tile's state without waiting. It returns the tag, or 0 unless every word has the same tag of this epoch.
CLUDA_FUNCTION uint peek(PARAMETERS, index_t tile, state_t* state) {
    words_t pieces;
    uint tag = 0;
    bool agree = true;
    UNROLL for (int w = 0; w < STATE_WORDS; w++) {
        const ga_ulong word = LOAD_STATUS(SLOT(tile) + w);
        pieces.words[w] = (uint)word;
        agree &= w == 0 || tag == (uint)(word >> 32);
        tag = word >> 32;
    }
    *state = pieces.state;
    return agree && (tag | 1) == PREFIX_TAG ? tag : 0;
}

