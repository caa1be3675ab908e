// Atomic sums of 64-bit integers, for a device whose atomic operations have only 32 bits. Each half is
// added to alone, with any carry, so the total is right once every addition is over.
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
