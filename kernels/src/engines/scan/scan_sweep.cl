// A scan of columns, for an input that is contiguous along an axis that is not scanned. A work-group sweeps down one
// chunk of a strip of columns in rounds, with a running state for each column. In a round, each work-item scans BATCH
// consecutive points in its registers, and then each team scans its work-items' totals through local memory.

#define BATCH ${batch}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void scan_sweep(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM state_t totals[PACKET][GROUP_SIZE];
    const int id = LID_0;
    const position_t position = find_position(ARGUMENTS, GID_0);
    state_t running[PACKET] = {0};
    bool started = read_carries(ARGUMENTS, position, running);

    ROLLED for (index_t round = position.begin; round < position.end; round += position.team_size * BATCH) {
        const index_t first = round + position.rank * BATCH;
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

        // A Hillis-Steele scan of the team's totals, of which rank 0's includes the earlier rounds. Only the last round
        // has partial batches, and nothing uses their totals.
        state_t upto[PACKET], before[PACKET];
        UNROLL for (int j = 0; j < PACKET; j++) {
            upto[j] = items[BATCH - 1][j];
            if (count == BATCH && started && position.rank == 0) upto[j] = COMBINE(running[j], upto[j]);
            totals[j][id] = upto[j];
        }
        LOCAL_BARRIER;
        for (int distance = 1; distance < position.team_size; distance *= 2) {
            if (count == BATCH && position.rank >= distance) {
                UNROLL for (int j = 0; j < PACKET; j++)
                    upto[j] = COMBINE(totals[j][id - distance * position.width], upto[j]);
            }
            LOCAL_BARRIER;
            UNROLL for (int j = 0; j < PACKET; j++) totals[j][id] = upto[j];
            LOCAL_BARRIER;
        }
        const bool has_before = started || position.rank > 0;
        UNROLL for (int j = 0; j < PACKET; j++) {
            upto[j] = before[j] = position.rank > 0 ? totals[j][id - position.width] : running[j];
            running[j] = totals[j][id + (position.team_size - 1 - position.rank) * position.width];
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
