// Subgroups: runs of 32 work-items that exchange values. Without hardware for that they go through
// local memory, so the kernel declares scratch and the whole work-group makes each call.

#define CLUDA_FUNCTION static WITHIN_KERNEL INLINE
#define SUBGROUP_SIZE 32

#if CLUDA_NATIVE_SUBGROUPS

#define SUBGROUP_SCRATCH(name, group_size) LOCAL_MEM_ARG uint* const name = 0

CLUDA_FUNCTION uint cluda_shuffle(LOCAL_MEM_ARG uint* scratch, uint word, uint lane) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(lane));
    return word;
}

CLUDA_FUNCTION uint cluda_shuffle_up(LOCAL_MEM_ARG uint* scratch, uint word, uint distance) {
    asm volatile("shfl.sync.up.b32 %0, %0, %1, 0, -1;" : "+r"(word) : "r"(distance));
    return word;
}

#else

#define SUBGROUP_SCRATCH(name, group_size) LOCAL_MEM uint name[group_size]

CLUDA_FUNCTION uint cluda_shuffle(LOCAL_MEM_ARG uint* scratch, uint word, uint lane) {
    scratch[LID_0] = word;
    LOCAL_BARRIER;
    word = scratch[LID_0 / SUBGROUP_SIZE * SUBGROUP_SIZE + lane % SUBGROUP_SIZE];
    LOCAL_BARRIER;
    return word;
}

CLUDA_FUNCTION uint cluda_shuffle_up(LOCAL_MEM_ARG uint* scratch, uint word, uint distance) {
    const uint lane = LID_0 % SUBGROUP_SIZE;
    return cluda_shuffle(scratch, word, lane >= distance ? lane - distance : lane);
}

#endif
