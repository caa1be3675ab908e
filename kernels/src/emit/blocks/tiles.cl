// Helpers for kernels in which each work-group takes one tile.

// A state as 32-bit words, which is how shuffles and status words carry it.
#define STATE_WORDS ((int)((sizeof(state_t) + 3) / 4))
typedef union { state_t state; uint words[STATE_WORDS]; } words_t;

CLUDA_FUNCTION words_t to_words(state_t state) {
    words_t pieces;
    UNROLL for (int w = 0; w < STATE_WORDS; w++) pieces.words[w] = 0;
    pieces.state = state;
    return pieces;
}

// Loads a packet that crosses the end of a row: its first `count` points, and then the point at `filler` for the rest.
CLUDA_FUNCTION void load_some(PARAMETERS, place_t at, place_t filler, packet_t* packet, int count) {
    UNROLL for (int j = 0; j < PACKET; j++) {
        const item_t e = load_item(ARGUMENTS, j < count ? along_packet(ARGUMENTS, at, j) : filler);
% for s in streams if s.role != "write"
        packet->${s.name}[j] = e.${s.name};
% endfor
    }
}

