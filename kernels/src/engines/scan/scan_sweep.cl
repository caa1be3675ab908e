// A scan in which a work-group sweeps down a chunk, with a running state for each column. In every
// round, each of its layers scans BATCH neighbouring points.

#define BATCH ${batch}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void scan_sweep(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM state_t totals[PACKET][GROUP_SIZE];
    const int id = LID_0;
    const position_t position = find_position(ARGUMENTS, GID_0);
    state_t running[PACKET] = {0};
    bool started = read_carries(ARGUMENTS, position, running);

    ROLLED for (index_t round = position.begin; round < position.end; round += position.depth * BATCH) {
        const index_t first = round + position.layer * BATCH;
        const int count = position.in_range ? least(position.end - first, BATCH) : 0;
        packet_t packet[BATCH];
        state_t items[BATCH][PACKET] = {0};
        UNROLL for (int b = 0; b < BATCH; b++)
            if (b < count) load_packet(ARGUMENTS, along_inner(ARGUMENTS, position.start, first + b), &packet[b]);
        UNROLL for (int b = 0; b < BATCH; b++) {
            if (b >= count) continue;
            UNROLL for (int j = 0; j < PACKET; j++) {
                const state_t item = read_state(ARGUMENTS, get_item(&packet[b], j));
                items[b][j] = b ? COMBINE(items[b ? b - 1 : 0][j], item) : item;
            }
        }

        // Scan the layers' totals, the first of which takes in the earlier rounds.
        state_t upto[PACKET], before[PACKET];
        UNROLL for (int j = 0; j < PACKET; j++) {
            upto[j] = items[BATCH - 1][j];
            if (count == BATCH && started && position.layer == 0) upto[j] = COMBINE(running[j], upto[j]);
            totals[j][id] = upto[j];
        }
        LOCAL_BARRIER;
        for (int distance = 1; distance < position.depth; distance *= 2) {
            if (count == BATCH && position.layer >= distance) {
                UNROLL for (int j = 0; j < PACKET; j++)
                    upto[j] = COMBINE(totals[j][id - distance * position.width], upto[j]);
            }
            LOCAL_BARRIER;
            UNROLL for (int j = 0; j < PACKET; j++) totals[j][id] = upto[j];
            LOCAL_BARRIER;
        }
        const bool has_before = started || position.layer > 0;
        UNROLL for (int j = 0; j < PACKET; j++) {
            upto[j] = before[j] = position.layer > 0 ? totals[j][id - position.width] : running[j];
            running[j] = totals[j][id + (position.depth - 1 - position.layer) * position.width];
        }
        started = true;
        LOCAL_BARRIER;

        UNROLL for (int b = 0; b < BATCH; b++) {
            if (b >= count) continue;
            UNROLL for (int j = 0; j < PACKET; j++) {
                const state_t total = has_before ? COMBINE(before[j], items[b][j]) : items[b][j];
                const item_t e = get_item(&packet[b], j);
                set_item(&packet[b], j, write_state(ARGUMENTS, e, total, upto[j], has_before || b));
                upto[j] = total;
            }
            store_packet(ARGUMENTS, along_inner(ARGUMENTS, position.start, first + b), &packet[b]);
        }
    }
}
