// What the kernels that work on tiles share.

// A state as words, to pass it between work-items.
#define STATE_WORDS ((int)((sizeof(state_t) + 3) / 4))
typedef union { state_t state; uint words[STATE_WORDS]; } words_t;

CLUDA_FUNCTION words_t to_words(state_t state) {
    words_t pieces;
    UNROLL for (int w = 0; w < STATE_WORDS; w++) pieces.words[w] = 0;
    pieces.state = state;
    return pieces;
}

// Loads the first `count` points of a packet, and repeats `filler` for the rest.
CLUDA_FUNCTION void load_some(PARAMETERS, place_t at, place_t filler, packet_t* packet, int count) {
    UNROLL for (int j = 0; j < PACKET; j++) {
        const item_t e = load_item(ARGUMENTS, j < count ? along_packet(ARGUMENTS, at, j) : filler);
% for s in streams if s.role != "write"
        packet->${s.name}[j] = e.${s.name};
% endfor
    }
}

