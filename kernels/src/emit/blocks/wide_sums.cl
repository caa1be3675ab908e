// Atomic sums of 64-bit integers, for a device that has only 32-bit atomic operations. The low half is added first, and
// then the high half with any carry. The total is right only once every addition has finished.
#if !CLUDA_ATOMICS64
#define CLUDA_ADD_BY_HALVES(suffix, SPACE, T) \
    CLUDA_FUNCTION void atom_add_##suffix(SPACE T* at, T value) { \
        const uint low = (uint)value, old = cluda_atomic_add32((SPACE uint*)at, low); \
        const uint high = (uint)((ga_ulong)value >> 32) + (old + low < old); \
        if (high) cluda_atomic_add32((SPACE uint*)at + 1, high); \
    }

CLUDA_ADD_BY_HALVES(lg, GLOBAL_MEM, ga_long)
CLUDA_ADD_BY_HALVES(ll, LOCAL_MEM_ARG, ga_long)
CLUDA_ADD_BY_HALVES(Lg, GLOBAL_MEM, ga_ulong)
CLUDA_ADD_BY_HALVES(Ll, LOCAL_MEM_ARG, ga_ulong)
#endif
