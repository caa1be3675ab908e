KERNEL void collectives(GLOBAL_MEM const uint* values, GLOBAL_MEM uint* results) {
    GROUP_SCRATCH(scratch, 64);
    const uint at = GID_0 * 64 + LID_0, value = values[at];
    results[4 * at] = subgroup_shuffle_uint(scratch, value, 31 - SUBGROUP_LANE);
    results[4 * at + 1] = subgroup_ballot(scratch, value & 1);
    results[4 * at + 2] = group_scan_add_uint(scratch, value);
    uint lanes = 1;
    while (CLUDA_SHUFFLES(2 * lanes)) lanes *= 2;
    results[4 * at + 3] = lanes;
}
