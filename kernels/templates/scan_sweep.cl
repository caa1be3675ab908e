% include "columns.cl"
// A scan that sweeps down a chunk with a running state for each column. In every round each layer of
// the work-group scans BATCH neighbouring points. On a CPU the work-group is one work-item.

#define BATCH ${batch}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void scan_sweep(PARAMETERS) {
% if group_size > 1
    LOCAL_MEM state_t totals[PACKET][GROUP_SIZE];
% endif
    FOR_EACH_GROUP(group) {
        const seat_t seat = take_seat(ARGUMENTS, group);
        packet_t packet[BATCH];
        state_t carry[PACKET];
        bool has_carry = seat.chunk > 0;
% if code.carry
        if (has_carry) {
            load_packet(ARGUMENTS, seat.start, packet);
            UNROLL for (int j = 0; j < PACKET; j++)
                carry[j] = read_carry(ARGUMENTS, get_item(packet, j), seat.chunk);
        }
% endif

        ROLLED for (index_t round = seat.begin; round < seat.end; round += seat.depth * BATCH) {
            const index_t first = round + seat.layer * BATCH;
            const int count = seat.in_range ? least(seat.end - first, BATCH) : 0;
            state_t items[BATCH][PACKET];
            UNROLL for (int b = 0; b < BATCH; b++)
                if (b < count) load_packet(ARGUMENTS, along_inner(ARGUMENTS, seat.start, first + b), &packet[b]);
            UNROLL for (int b = 0; b < BATCH; b++) {
                if (b < count) {
                    UNROLL for (int j = 0; j < PACKET; j++) {
                        const state_t item = read_state(ARGUMENTS, get_item(&packet[b], j));
                        items[b][j] = b ? COMBINE(items[b ? b - 1 : 0][j], item) : item;
                    }
                }
            }

            // What comes before this work-item's points, and then the carry for the next round.
            state_t before[PACKET], upto[PACKET];
            const bool has_before = has_carry || seat.layer > 0;
            UNROLL for (int j = 0; j < PACKET; j++) {
                before[j] = carry[j];
                upto[j] = items[BATCH - 1][j];
                if (count == BATCH && has_carry && seat.layer == 0) upto[j] = COMBINE(carry[j], upto[j]);
                carry[j] = upto[j];
            }
% if group_size > 1
            for (int distance = 1; distance < seat.depth; distance *= 2) {
                UNROLL for (int j = 0; j < PACKET; j++) totals[j][LID_0] = upto[j];
                LOCAL_BARRIER;
                if (count == BATCH && seat.layer >= distance) {
                    UNROLL for (int j = 0; j < PACKET; j++)
                        upto[j] = COMBINE(totals[j][LID_0 - distance * seat.width], upto[j]);
                }
                LOCAL_BARRIER;
            }
            UNROLL for (int j = 0; j < PACKET; j++) totals[j][LID_0] = upto[j];
            LOCAL_BARRIER;
            UNROLL for (int j = 0; j < PACKET; j++) {
                if (seat.layer > 0) before[j] = totals[j][LID_0 - seat.width];
                carry[j] = totals[j][LID_0 | (GROUP_SIZE - seat.width)];
            }
            LOCAL_BARRIER;
% endif
            has_carry = true;

            UNROLL for (int j = 0; j < PACKET; j++) upto[j] = before[j];
            UNROLL for (int b = 0; b < BATCH; b++) {
                if (b < count) {
                    UNROLL for (int j = 0; j < PACKET; j++) {
                        const state_t total = has_before ? COMBINE(before[j], items[b][j]) : items[b][j];
                        const item_t e = get_item(&packet[b], j);
                        set_item(&packet[b], j, write_state(ARGUMENTS, e, total, upto[j], has_before || b, seat.chunk));
                        upto[j] = total;
                    }
                    store_packet(ARGUMENTS, along_inner(ARGUMENTS, seat.start, first + b), &packet[b]);
                }
            }
        }
    }
}
