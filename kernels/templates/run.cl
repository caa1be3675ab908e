% set T = run.type
% if run.access == "aligned"
// A packet of ${T} as whole vectors.
typedef union {
    ${run.vector} vectors[${run.vectors}];
    ${T} items[PACKET];
} run_${run.suffix};

CLUDA_FUNCTION void load_aligned_${run.suffix}(GLOBAL_MEM const ${T}* from, index_t at, ${T}* to) {
    run_${run.suffix} run;
    UNROLL for (int v = 0; v < ${run.vectors}; v++)
        run.vectors[v] = ((GLOBAL_MEM const ${run.vector}*)(from + at))[v];
    UNROLL for (int j = 0; j < PACKET; j++) to[j] = run.items[j];
}

CLUDA_FUNCTION void store_aligned_${run.suffix}(GLOBAL_MEM ${T}* to, index_t at, const ${T}* from) {
    run_${run.suffix} run;
    UNROLL for (int j = 0; j < PACKET; j++) run.items[j] = from[j];
    UNROLL for (int v = 0; v < ${run.vectors}; v++)
        ((GLOBAL_MEM ${run.vector}*)(to + at))[v] = run.vectors[v];
}
% else
// Loads a packet of ${T} at any offset, from the aligned words that overlap it.
CLUDA_FUNCTION void load_shifted_${run.suffix}(GLOBAL_MEM const ${T}* from, index_t at, ${T}* to) {
    const int per_word = 4 / sizeof(${T}), shift = (at & (per_word - 1)) * 8 * sizeof(${T});
    GLOBAL_MEM const uint* words = (GLOBAL_MEM const uint*)(from + (at & -per_word));
    union { uint words[${run.words}]; ${T} items[PACKET]; } run;
    UNROLL for (int w = 0; w < ${run.words}; w++) {
        const uint next = w + 1 < ${run.words} || shift ? words[w + 1] : 0;
        run.words[w] = (uint)(((ga_ulong)next << 32 | words[w]) >> shift);
    }
    UNROLL for (int j = 0; j < PACKET; j++) to[j] = run.items[j];
}
% endif

