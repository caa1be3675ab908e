// The inclusive prefix sum of a value over the lanes of a subgroup. The whole work-group must call it.
CLUDA_FUNCTION uint subgroup_prefix_sum(LOCAL_MEM_ARG uint* scratch, uint sum, int lane) {
    UNROLL for (int distance = 1; distance < SUBGROUP_SIZE; distance *= 2) {
        const uint earlier = cluda_partner(scratch, sum, distance);
        if (CLUDA_HAS_PARTNER(lane, distance)) sum += earlier;
    }
    return sum;
}

