% from "blocks/cooperation.cl" import team_fold
% from "blocks/lanes.cl" import lanes
% if joins
%   include "blocks/tiles.cl"
%   include "blocks/status.cl"
% endif
// A reduction along the axes that are contiguous in memory. Each row is cut into chunks, and a team
// of neighbouring work-items folds one chunk. Nothing here needs a neutral element.

#define BATCH ${batch}
// An operator that commutes has a running state for each item of a packet.
#define STATES ${"PACKET" if commutative else 1}

${lanes("lanes", "state_t", state, "STATES")}
CLUDA_FUNCTION void absorb(PARAMETERS, lanes_t* states, bool started, const packet_t* packet) {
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

// Folds the totals of a team's first `members` into that of its first.
CLUDA_FUNCTION state_t fold_team(PARAMETERS, LOCAL_MEM_ARG state_t* totals, state_t total, int team, int members) {
    const int id = LID_0, member = id & (team - 1);
    totals[id] = total;
% call team_fold("member", "team", "member + distance < members")
            totals[id] = total = COMBINE(total, totals[id + distance]);
% endcall
    return total;
}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void reduce_rows(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM state_t totals[GROUP_SIZE];
% if joins
    LOCAL_MEM int finished;
% endif
    FOR_EACH_GROUP(group) {
        const int id = LID_0, team = 1 << team_bits, member = id & (team - 1);
        const index_t task = group * (GROUP_SIZE >> team_bits) + (id >> team_bits);
        const index_t row = quotient(task, tiles, tiles_magic), chunk = task - row * tiles;
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), least(row, rows - 1));
        const index_t begin = chunk * chunk_length;
        const int count = row < rows ? least(chunk_length, length - begin) : 0;
        const int whole = count / PACKET, packets = (count + PACKET - 1) / PACKET;

% if commutative
        // The members take packets in turn, which keeps each load of the team contiguous.
        const int share = 1, step = team, stop = whole;
        const int members = packets;
        const bool has_tail = (whole & (team - 1)) == member;
% else
        // Each member takes a run of packets, which keeps the items in order.
        const int share = (packets + team - 1) >> team_bits, step = 1;
        const int stop = least((member + 1) * share, whole);
        const int members = share ? (packets + share - 1) / share : 0;
        const bool has_tail = member * share <= whole && whole < (member + 1) * share;
% endif
        lanes_t states = {0};
        packet_t packet[BATCH];
        bool started = false;
        int next = member * share;
% if batch > 1
        ROLLED for (; next + (BATCH - 1) * step < stop; next += BATCH * step) {
            UNROLL for (int b = 0; b < BATCH; b++) {
                const index_t index = begin + (next + b * step) * PACKET;
                load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, index), &packet[b]);
            }
            UNROLL for (int b = 0; b < BATCH; b++) absorb(ARGUMENTS, &states, started || b, &packet[b]);
            started = true;
        }
% endif
        ROLLED for (; next < stop; next += step) {
            load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, begin + next * PACKET), packet);
            absorb(ARGUMENTS, &states, started, packet);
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
        ROLLED for (int i = whole * PACKET; has_tail && i < count; i++) {
            const place_t here = along_inner(ARGUMENTS, start, begin + i);
            const state_t item = read_state(ARGUMENTS, load_item(ARGUMENTS, here));
            total = started ? COMBINE(total, item) : item;
            started = true;
        }
% endif

        total = fold_team(ARGUMENTS, totals, total, team, members);
% if joins
        // The last work-group to finish folds every chunk's total, in order, which saves a launch.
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
        if (member == 0 && started) {
            const item_t e = load_item(ARGUMENTS, start);
            store_item(ARGUMENTS, start, write_state(ARGUMENTS, e, total, chunk));
        }
    }
}
