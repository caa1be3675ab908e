% from "blocks/lanes.cl" import lanes
% include "blocks/columns.cl"
// A reduction of columns, for an input that is contiguous along an axis that is kept. Each work-item folds its share of
// one chunk of its columns, and then each team combines its work-items' states in a tree through local memory.

#define BATCH ${batch}

${lanes("lanes", "state_t", state, "PACKET")}
// Folds one point of each of a packet's columns into its state. Until `started`, the states hold nothing.
CLUDA_FUNCTION void accumulate(PARAMETERS, lanes_t* states, bool started, const packet_t* packet) {
    UNROLL for (int j = 0; j < PACKET; j++) {
        const state_t item = read_state(ARGUMENTS, get_item(packet, j));
        set_lanes(states, j, started ? COMBINE(get_lanes(states, j), item) : item);
    }
}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void reduce_columns(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM state_t totals[PACKET][GROUP_SIZE];
    FOR_EACH_GROUP(group) {
        const position_t position = find_position(ARGUMENTS, group);
        const int count = position.in_range ? position.end - position.begin : 0;
% if commutative
        const int share = 1, step = position.team_size, stop = count;
% else
        // Each work-item takes consecutive points, which keeps the operands in order.
        const int share = (count + position.team_size - 1) / position.team_size, step = 1;
        const int stop = least((position.rank + 1) * share, count);
% endif
        const int id = LID_0;
        lanes_t states = {0};
        packet_t packet[BATCH];
        bool started = false;
        int next = position.rank * share;
% if batch > 1
        ROLLED for (; next + (BATCH - 1) * step < stop; next += BATCH * step) {
            UNROLL for (int b = 0; b < BATCH; b++) {
                const index_t index = position.begin + next + b * step;
                load_packet(ARGUMENTS, along_inner(ARGUMENTS, position.start, index), &packet[b]);
            }
            UNROLL for (int b = 0; b < BATCH; b++) accumulate(ARGUMENTS, &states, started || b, &packet[b]);
            started = true;
        }
% endif
        ROLLED for (; next < stop; next += step) {
            load_packet(ARGUMENTS, along_inner(ARGUMENTS, position.start, position.begin + next), packet);
            accumulate(ARGUMENTS, &states, started, packet);
            started = true;
        }

        UNROLL for (int j = 0; j < PACKET; j++) totals[j][id] = get_lanes(&states, j);
        // The tree combines neighbouring ranks first, which keeps the operands in order.
        for (int distance = 1; distance < position.team_size; distance *= 2) {
            LOCAL_BARRIER;
            if ((position.rank & (2 * distance - 1)) == 0 && (position.rank + distance) * share < count) {
                UNROLL for (int j = 0; j < PACKET; j++) {
                    set_lanes(&states, j, COMBINE(get_lanes(&states, j), totals[j][id + distance * position.width]));
                    totals[j][id] = get_lanes(&states, j);
                }
            }
        }
        if (position.rank == 0 && started) {
            load_packet(ARGUMENTS, position.start, packet);
            UNROLL for (int j = 0; j < PACKET; j++) {
                const item_t e = get_item(packet, j);
                set_item(packet, j, write_state(ARGUMENTS, e, get_lanes(&states, j), position.chunk));
            }
            store_packet(ARGUMENTS, position.start, packet);
        }
    }
}
