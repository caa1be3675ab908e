// Subgroups: runs of 32 work-items that exchange values. Without hardware for that they go through
// local memory, so the kernel declares scratch and the whole work-group makes each call.

#ifdef __CUDACC__
// NVRTC would warn of each unused `static` function, and bury the user's own errors.
#define CLUDA_FUNCTION WITHIN_KERNEL INLINE
#define CLUDA_CALLED WITHIN_KERNEL __noinline__ __attribute__((const))
#else
#define CLUDA_FUNCTION static WITHIN_KERNEL INLINE
#define CLUDA_CALLED static __attribute__((noinline, const))
#endif
#define SUBGROUP_SIZE 32
#define GROUP_SCRATCH(name, group_size) LOCAL_MEM_DECL uint name[group_size]

#if CLUDA_NATIVE_SUBGROUPS

CLUDA_FUNCTION uint cluda_shuffle(LOCAL_MEM_ARG uint* scratch, uint word, uint lane) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(lane));
    return word;
}

CLUDA_FUNCTION uint cluda_shuffle_up(LOCAL_MEM_ARG uint* scratch, uint word, uint distance) {
    asm volatile("shfl.sync.up.b32 %0, %0, %1, 0, -1;" : "+r"(word) : "r"(distance));
    return word;
}

#else

CLUDA_FUNCTION uint cluda_shuffle(LOCAL_MEM_ARG uint* scratch, uint word, uint lane) {
    scratch[CLUDA_LOCAL_INDEX] = word;
    LOCAL_BARRIER;
    word = scratch[CLUDA_LOCAL_INDEX / SUBGROUP_SIZE * SUBGROUP_SIZE + lane % SUBGROUP_SIZE];
    LOCAL_BARRIER;
    return word;
}

CLUDA_FUNCTION uint cluda_shuffle_up(LOCAL_MEM_ARG uint* scratch, uint word, uint distance) {
    const uint lane = CLUDA_LOCAL_INDEX % SUBGROUP_SIZE;
    return cluda_shuffle(scratch, word, lane >= distance ? lane - distance : lane);
}

#endif
