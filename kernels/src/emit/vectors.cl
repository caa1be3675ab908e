<%# Vector loads and stores of a packet, for one element type and spacing (`move`). #%>
% set T = move.type
% if move.spacing == "aligned"
// A packet of ${T} as whole vectors.
typedef union {
    ${move.vector} vectors[${move.vectors}];
    ${T} items[PACKET];
} vectors_${move.suffix};

CLUDA_FUNCTION void load_aligned_${move.suffix}(GLOBAL_MEM const ${T}* from, index_t at, ${T}* to) {
    vectors_${move.suffix} both;
    UNROLL for (int v = 0; v < ${move.vectors}; v++)
        both.vectors[v] = ((GLOBAL_MEM const ${move.vector}*)(from + at))[v];
    UNROLL for (int j = 0; j < PACKET; j++) to[j] = both.items[j];
}

CLUDA_FUNCTION void store_aligned_${move.suffix}(GLOBAL_MEM ${T}* to, index_t at, const ${T}* from) {
    vectors_${move.suffix} both;
    UNROLL for (int j = 0; j < PACKET; j++) both.items[j] = from[j];
    UNROLL for (int v = 0; v < ${move.vectors}; v++)
        ((GLOBAL_MEM ${move.vector}*)(to + at))[v] = both.vectors[v];
}
% else
// Loads a packet of ${T} at any offset, by funnel shifts of the aligned words that overlap it.
CLUDA_FUNCTION void load_shifted_${move.suffix}(GLOBAL_MEM const ${T}* from, index_t at, ${T}* to) {
    const int per_word = 4 / sizeof(${T}), shift = (at & (per_word - 1)) * 8 * sizeof(${T});
    GLOBAL_MEM const uint* words = (GLOBAL_MEM const uint*)(from + (at & -per_word));
    union { uint words[${move.words}]; ${T} items[PACKET]; } both;
    UNROLL for (int w = 0; w < ${move.words}; w++) {
        const uint next = w + 1 < ${move.words} || shift ? words[w + 1] : 0;
        both.words[w] = (uint)(((ga_ulong)next << 32 | words[w]) >> shift);
    }
    UNROLL for (int j = 0; j < PACKET; j++) to[j] = both.items[j];
}
% endif

