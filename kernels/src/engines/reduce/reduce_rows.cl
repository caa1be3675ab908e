% from "blocks/lanes.cl" import lanes
% if is_single_pass
%   include "blocks/tiles.cl"
%   include "blocks/status.cl"
% endif
// A reduction of rows, for an input that is contiguous along the folded axes. Each row is cut into `tiles` chunks, and
// a team of neighbouring work-items folds one chunk: each work-item its own share, and then all together in a tree
// through local memory. The operator needs no neutral element, since a state starts as its first point's.

#define BATCH ${batch}
// If the operator commutes, each point of a packet goes to a running state of its own, so that the operations are
// independent.
#define STATES ${"PACKET" if commutative else 1}

${lanes("lanes", "state_t", state, "STATES")}
// Folds a packet into a work-item's states. Until `started`, the states hold nothing.
CLUDA_FUNCTION void accumulate(PARAMETERS, lanes_t* states, bool started, const packet_t* packet) {
    if (started) {
        UNROLL for (int j = 0; j < PACKET; j++) {
            const state_t item = read_state(ARGUMENTS, get_item(packet, j));
            set_lanes(states, j % STATES, COMBINE(get_lanes(states, j % STATES), item));
        }
    } else {
        UNROLL for (int j = 0; j < PACKET; j++) {
            const state_t item = read_state(ARGUMENTS, get_item(packet, j));
            set_lanes(states, j % STATES, j < STATES ? item : COMBINE(get_lanes(states, j % STATES), item));
        }
    }
}

// Combines the totals of a team's first `active_ranks` work-items, and returns the result to rank 0. The tree combines
// neighbours first, which keeps the operands in order. The whole work-group must call it.
CLUDA_FUNCTION state_t fold_team(PARAMETERS, LOCAL_MEM_ARG state_t* totals, state_t total, int team_size, int active_ranks) {
    const int id = LID_0, rank = id & (team_size - 1);
    totals[id] = total;
    for (int distance = 1; distance < team_size; distance *= 2) {
        LOCAL_BARRIER;
        if ((rank & (2 * distance - 1)) == 0 && rank + distance < active_ranks)
            totals[id] = total = COMBINE(total, totals[id + distance]);
    }
    return total;
}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void reduce_rows(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM state_t totals[GROUP_SIZE];
% if is_single_pass
    LOCAL_MEM int finished;
% endif
    FOR_EACH_GROUP(group) {
        const int id = LID_0, team_size = 1 << team_bits, rank = id & (team_size - 1);
        const index_t task = group * (GROUP_SIZE >> team_bits) + (id >> team_bits);
        const index_t row = quotient(task, tiles, tiles_magic), chunk = task - row * tiles;
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), least(row, rows - 1));
        const index_t begin = chunk * chunk_length;
        const int count = row < rows ? least(chunk_length, length - begin) : 0;
        const int whole_packets = count / PACKET, packets = (count + PACKET - 1) / PACKET;

% if commutative
        // The work-items take packets in turn, so that each load of the team is coalesced. `has_tail` is true for the
        // one whose turn it is at a partial last packet.
        const int share = 1, step = team_size, stop = whole_packets;
        const int active_ranks = packets;
        const bool has_tail = (whole_packets & (team_size - 1)) == rank;
% else
        // Each work-item takes consecutive packets, which keeps the operands in order.
        const int share = (packets + team_size - 1) >> team_bits, step = 1;
        const int stop = least((rank + 1) * share, whole_packets);
        const int active_ranks = share ? (packets + share - 1) / share : 0;
        const bool has_tail = rank * share <= whole_packets && whole_packets < (rank + 1) * share;
% endif
        lanes_t states = {0};
        packet_t packet[BATCH];
        bool started = false;
        int next = rank * share;
% if batch > 1
        ROLLED for (; next + (BATCH - 1) * step < stop; next += BATCH * step) {
            UNROLL for (int b = 0; b < BATCH; b++) {
                const index_t index = begin + (next + b * step) * PACKET;
                load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, index), &packet[b]);
            }
            UNROLL for (int b = 0; b < BATCH; b++) accumulate(ARGUMENTS, &states, started || b, &packet[b]);
            started = true;
        }
% endif
        ROLLED for (; next < stop; next += step) {
            load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, begin + next * PACKET), packet);
            accumulate(ARGUMENTS, &states, started, packet);
            started = true;
        }
        if (started) {
            UNROLL for (int width = STATES / 2; width > 0; width /= 2) {
                UNROLL for (int j = 0; j < STATES / 2; j++)
                    if (j < width) set_lanes(&states, j, COMBINE(get_lanes(&states, j), get_lanes(&states, j + width)));
            }
        }
        state_t total = get_lanes(&states, 0);
% if packet > 1
        ROLLED for (int i = whole_packets * PACKET; has_tail && i < count; i++) {
            const place_t here = along_inner(ARGUMENTS, start, begin + i);
            const state_t item = read_state(ARGUMENTS, load_item(ARGUMENTS, here));
            total = started ? COMBINE(total, item) : item;
            started = true;
        }
% endif

        total = fold_team(ARGUMENTS, totals, total, team_size, active_ranks);
% if is_single_pass
        // A single-pass reduction, as in CUDA's sample threadFenceReduction: each work-group publishes its total and
        // draws a ticket, and the one with the last ticket folds all the totals in order. Status words need no fence,
        // so it polls for any that have not arrived yet.
        if (id == 0) {
            publish(ARGUMENTS, chunk, TOTAL_TAG, total);
            finished = draw_ticket(ARGUMENTS) + 1;
        }
        LOCAL_BARRIER;
        started = finished == tiles;
        const int each = (tiles + GROUP_SIZE - 1) / GROUP_SIZE, last = started ? least((id + 1) * each, tiles) : 0;
        ROLLED for (int tile = id * each; tile < last;) {
            state_t state;
            if (peek(ARGUMENTS, tile, &state)) total = tile++ == id * each ? state : COMBINE(total, state);
        }
        total = fold_team(ARGUMENTS, totals, total, started ? GROUP_SIZE : 1, (tiles + each - 1) / each);
% endif
        if (rank == 0 && started) {
            const item_t e = load_item(ARGUMENTS, start);
            store_item(ARGUMENTS, start, write_state(ARGUMENTS, e, total, chunk));
        }
    }
}
