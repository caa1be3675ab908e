// Operations that a whole work-group makes together. Its size must be a multiple of SUBGROUP_SIZE,
// and each takes the kernel's GROUP_SCRATCH.

#define SUBGROUP_LANE ((uint)(CLUDA_LOCAL_INDEX % SUBGROUP_SIZE))
#define SUBGROUP_ID ((uint)(CLUDA_LOCAL_INDEX / SUBGROUP_SIZE))

// A bit for each lane of the subgroup, set where `condition` holds.
CLUDA_FUNCTION uint subgroup_ballot(LOCAL_MEM_ARG uint* scratch, bool condition) {
    uint bits = cluda_native_ballot(condition);
    if (CLUDA_BALLOT_LANES == SUBGROUP_SIZE) return bits;
    scratch[CLUDA_LOCAL_INDEX] = bits;
    LOCAL_BARRIER;
    for (uint lane = 0; lane < SUBGROUP_SIZE; lane += CLUDA_BALLOT_LANES) bits |= scratch[SUBGROUP_ID * SUBGROUP_SIZE + lane];
    LOCAL_BARRIER;
    return bits;
}

#define CLUDA_WORDS(T) ((sizeof(T) + 3) / 4)

// Defines subgroup_shuffle_NAME, which gives the value of any lane, for a type of up to 128 bytes.
#define DEFINE_SHUFFLE(NAME, T) \
    CLUDA_FUNCTION T subgroup_shuffle_##NAME(LOCAL_MEM_ARG uint* scratch, T value, uint lane) { \
        union { uint words[CLUDA_WORDS(T)]; T value; } pieces = {{0}}; \
        pieces.value = value; \
        for (uint w = 0; w < CLUDA_WORDS(T); w++) pieces.words[w] = cluda_shuffle(scratch, pieces.words[w], lane); \
        return pieces.value; \
    }

// Defines subgroup_scan_NAME, subgroup_reduce_NAME, group_scan_NAME and group_reduce_NAME, for an
// associative function or macro COMBINE(earlier, later). Scans are inclusive.
#define DEFINE_COLLECTIVES(NAME, T, COMBINE) \
    DEFINE_SHUFFLE(for_##NAME, T) \
    CLUDA_FUNCTION T subgroup_scan_##NAME(LOCAL_MEM_ARG uint* scratch, T value) { \
        for (uint distance = 1; distance < SUBGROUP_SIZE; distance *= 2) { \
            union { uint words[CLUDA_WORDS(T)]; T value; } pieces = {{0}}; \
            pieces.value = value; \
            for (uint w = 0; w < CLUDA_WORDS(T); w++) pieces.words[w] = cluda_partner(scratch, pieces.words[w], distance); \
            const T earlier = pieces.value; \
            if (CLUDA_HAS_PARTNER(SUBGROUP_LANE, distance)) value = COMBINE(earlier, value); \
        } \
        return value; \
    } \
    CLUDA_FUNCTION T subgroup_reduce_##NAME(LOCAL_MEM_ARG uint* scratch, T value) { \
        return subgroup_shuffle_for_##NAME(scratch, subgroup_scan_##NAME(scratch, value), SUBGROUP_SIZE - 1); \
    } \
    /* The combined totals of the first `count` subgroups, or of one if that is zero. */ \
    CLUDA_FUNCTION T cluda_totals_##NAME(LOCAL_MEM_ARG uint* scratch, T scanned, uint count) { \
        union { uint words[CLUDA_WORDS(T)]; T value; } pieces = {{0}}; \
        pieces.value = scanned; \
        for (uint w = 0; w < CLUDA_WORDS(T); w++) \
            if (SUBGROUP_LANE == SUBGROUP_SIZE - 1) scratch[SUBGROUP_ID * CLUDA_WORDS(T) + w] = pieces.words[w]; \
        LOCAL_BARRIER; \
        for (uint s = 0; s < count; s++) { \
            for (uint w = 0; w < CLUDA_WORDS(T); w++) pieces.words[w] = scratch[s * CLUDA_WORDS(T) + w]; \
            scanned = s ? COMBINE(scanned, pieces.value) : pieces.value; \
        } \
        LOCAL_BARRIER; \
        return scanned; \
    } \
    CLUDA_FUNCTION T group_scan_##NAME(LOCAL_MEM_ARG uint* scratch, T value) { \
        value = subgroup_scan_##NAME(scratch, value); \
        const T earlier = cluda_totals_##NAME(scratch, value, SUBGROUP_ID); \
        return SUBGROUP_ID ? COMBINE(earlier, value) : value; \
    } \
    CLUDA_FUNCTION T group_reduce_##NAME(LOCAL_MEM_ARG uint* scratch, T value) { \
        const uint subgroups = LDIM_0 * LDIM_1 * LDIM_2 / SUBGROUP_SIZE; \
        return cluda_totals_##NAME(scratch, subgroup_scan_##NAME(scratch, value), subgroups); \
    }

#define CLUDA_ADD(a, b) ((a) + (b))
#define CLUDA_MIN(a, b) ((a) <= (b) || (a) != (a) ? (a) : (b))
#define CLUDA_MAX(a, b) ((a) >= (b) || (a) != (a) ? (a) : (b))
#define CLUDA_COLLECTIVES_OF(NAME, T) \
    DEFINE_SHUFFLE(NAME, T) \
    DEFINE_COLLECTIVES(add_##NAME, T, CLUDA_ADD) \
    DEFINE_COLLECTIVES(min_##NAME, T, CLUDA_MIN) \
    DEFINE_COLLECTIVES(max_##NAME, T, CLUDA_MAX)

CLUDA_COLLECTIVES_OF(int, int)
CLUDA_COLLECTIVES_OF(uint, uint)
CLUDA_COLLECTIVES_OF(long, ga_long)
CLUDA_COLLECTIVES_OF(ulong, ga_ulong)
CLUDA_COLLECTIVES_OF(float, float)
#if CLUDA_FP64
CLUDA_COLLECTIVES_OF(double, double)
#endif
