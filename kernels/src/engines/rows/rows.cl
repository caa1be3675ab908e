// Several folds of each row, and then an output. A team of work-items takes a row, and each work-item holds up to SLOTS
// of the row's packets in registers. A row that is too long for that is read again for each phase.

#define SLOTS ${slots}
#define BATCH ${batch}
% set written = streams | selectattr("role", "eq", "write") | list

// What a work-group has in local memory: any results that it collects, and the states that its teams exchange.
typedef struct {
% for s in written if collects
    ${s.type} ${s.name}[BATCH * SLOTS * GROUP_SIZE];
% endfor
    uint words[${state_words} * GROUP_SIZE];
} shared_t;

// A work-item's share of a row: `count` packets, from the row's packet `first` on and `step` apart.
typedef struct {
    place_t start;
    int team_size, rank, first, step, count;
    // The ranks that have a packet, and the distance in the work-group between two neighbouring ranks.
    int active, spread;
    // The number of its row's first packet, among those of the work-group.
    int row_start;
    bool has_row;
} position_t;

CLUDA_FUNCTION position_t find_position(PARAMETERS, index_t group) {
    const int id = LID_0, teams = GROUP_SIZE >> team_bits;
    position_t position;
    position.team_size = 1 << team_bits;
% if across
    // Neighbouring work-items take neighbouring rows, as memory has them.
    position.spread = teams;
    position.rank = (id << team_bits) / GROUP_SIZE;
    const index_t row = group * teams + (id & (teams - 1));
% else
    position.spread = 1;
    position.rank = id & (position.team_size - 1);
    const index_t row = group * teams + (id >> team_bits);
% endif
    position.has_row = row < rows;
    position.row_start = ((int)(group % BATCH) * teams + (id >> team_bits)) * packets;
    position.start = along_outer(ARGUMENTS, origin(ARGUMENTS), least(row, rows - 1));
% if commutative
    // The ranks take packets in turn, which keeps each load of the team contiguous.
    position.first = position.rank;
    position.step = position.team_size;
    position.count = (packets - position.rank + position.team_size - 1) >> team_bits;
    position.active = packets;
% else
    // Each rank takes a run of packets, which keeps the operands in order.
    const int share = (packets + position.team_size - 1) >> team_bits;
    position.first = position.rank * share;
    position.step = 1;
    position.count = least(packets - position.first, share);
    position.active = (packets + share - 1) / share;
% endif
    return position;
}

// Where one of a work-item's packets is. A packet past the row's end repeats the last one, so that folding needs no
// branch, and a compiler can keep what one phase has computed for the next.
CLUDA_FUNCTION place_t place_of(PARAMETERS, position_t position, int number) {
    return along_inner(ARGUMENTS, position.start, least(position.first + number * position.step, packets - 1) * PACKET);
}

CLUDA_FUNCTION void load_slots(PARAMETERS, position_t position, int done, packet_t* held) {
    UNROLL for (int b = 0; b < SLOTS; b++) load_packet(ARGUMENTS, place_of(ARGUMENTS, position, done + b), &held[b]);
}

% for phase in range(phases)
%   set state_t = "state" ~ phase ~ "_t"
// Folds the first `count` packets that a work-item holds.
CLUDA_FUNCTION ${state_t} fold_slots${phase}(PARAMETERS, const packet_t* held, int count, totals_t totals) {
    ${state_t} total = {0};
    UNROLL for (int b = 0; b < SLOTS; b++) {
        ${state_t} part = read_state${phase}(ARGUMENTS, get_item(&held[b], 0), totals);
        UNROLL for (int j = 1; j < PACKET; j++)
            part = combine${phase}(ARGUMENTS, part, read_state${phase}(ARGUMENTS, get_item(&held[b], j), totals));
        if (b == 0) total = part;
        else part = combine${phase}(ARGUMENTS, total, part);
        if (b < count) total = part;
    }
    return total;
}

// Swaps a state with the work-item whose number differs in one bit. The state's words are reached only through the
// union, because strict aliasing lets a compiler assume that a `uint*` cannot change the state.
CLUDA_FUNCTION ${state_t} swap_state${phase}(LOCAL_MEM_ARG uint* scratch, ${state_t} state, int bit) {
    union { uint words[(sizeof(state) + 3) / 4]; ${state_t} state; } both = {{0}};
    const int id = LID_0, count = sizeof(both) / 4;
    both.state = state;
    if (CLUDA_SHUFFLES(2 * bit)) {
        UNROLL for (int w = 0; w < count; w++) both.words[w] = cluda_native_shuffle(both.words[w], id ^ bit, 2 * bit);
        return both.state;
    }
    UNROLL for (int w = 0; w < count; w++) scratch[w * GROUP_SIZE + id] = both.words[w];
    LOCAL_BARRIER;
    UNROLL for (int w = 0; w < count; w++) both.words[w] = scratch[w * GROUP_SIZE + (id ^ bit)];
    LOCAL_BARRIER;
    return both.state;
}

// Gives every rank the team's total, by a butterfly all-reduce. All ranks combine the same operands in the same order,
// so they get the same bits.
CLUDA_FUNCTION ${state_t} fold_team${phase}(PARAMETERS, LOCAL_MEM_ARG uint* scratch, position_t position, ${state_t} total) {
    for (int distance = 1; distance < position.team_size; distance *= 2) {
        const ${state_t} other = swap_state${phase}(scratch, total, distance * position.spread);
        const bool is_later = (position.rank & distance) != 0;
        const ${state_t} earlier = is_later ? other : total, later = is_later ? total : other;
        const ${state_t} both = combine${phase}(ARGUMENTS, earlier, later);
        total = ((position.rank & -distance) | distance) < position.active ? both : earlier;
    }
    return total;
}

% endfor
// Runs every phase of one row, and its output. If the row fits in registers, `held` has the work-item's packets
// already.
CLUDA_FUNCTION void fold_row(PARAMETERS, LOCAL_MEM_ARG shared_t* shared, position_t position, packet_t* held) {
    totals_t totals = {0};
% for phase in range(phases)
%   set total = "totals.phase" ~ phase

%   if is_held
    ${total} = fold_slots${phase}(ARGUMENTS, held, position.count, totals);
%   else
    ROLLED for (int done = 0; done < position.count; done += SLOTS) {
        load_slots(ARGUMENTS, position, done, held);
        const state${phase}_t part = fold_slots${phase}(ARGUMENTS, held, position.count - done, totals);
        ${total} = done ? combine${phase}(ARGUMENTS, ${total}, part) : part;
    }
%   endif
    ${total} = fold_team${phase}(ARGUMENTS, shared->words, position, ${total});
% endfor

% if once_a_row
    if (position.has_row && position.rank == 0)
        store_item(ARGUMENTS, position.start, compute_item(ARGUMENTS, load_item(ARGUMENTS, position.start), totals));
% else
    const int count = position.has_row ? position.count : 0;
%   if is_held
    const int done = 0;
    {
%   else
    ROLLED for (int done = 0; done < count; done += SLOTS) {
        load_slots(ARGUMENTS, position, done, held);
%   endif
        UNROLL for (int b = 0; b < SLOTS; b++) {
            // Leaving the loop, rather than skipping a slot, lets a compiler compute what depends only on the totals
            // once for all slots.
            if (done + b >= count) break;
            // What only the output reads is loaded now. A compiler drops the loads that are not used.
            const place_t at = place_of(ARGUMENTS, position, done + b);
            packet_t packet;
            load_packet(ARGUMENTS, at, &packet);
            UNROLL for (int j = 0; j < PACKET; j++) {
                item_t e = get_item(&packet, j);
%   for number in held_streams
                e.a${number} = held[b].a${number}[j];
%   endfor
                set_item(&packet, j, compute_item(ARGUMENTS, e, totals));
            }
%   for s in written if collects
            shared->${s.name}[position.row_start + position.first + b * position.step] = packet.${s.name}[0];
%   else
            store_packet(ARGUMENTS, at, &packet);
%   endfor
        }
    }
% endif
}

% if collects
// Stores a work-group's results in their order, whoever computed them.
CLUDA_FUNCTION void store_collected(PARAMETERS, LOCAL_MEM_ARG const shared_t* shared, index_t group) {
    const int id = LID_0, own_rows = BATCH * (GROUP_SIZE >> team_bits);
    const index_t first_row = group * own_rows;
    const int count = least(rows - first_row, own_rows) * packets - id;
%   if writes_one_run
    const place_t at = along_inner(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), first_row), id);
%   endif
    UNROLL for (int i = 0; i < BATCH * SLOTS * GROUP_SIZE; i += GROUP_SIZE) {
        if (i >= count) continue;
%   if not writes_one_run
        const index_t row = quotient(id + i, packets, packets_magic);
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), first_row + row);
        const place_t at = along_inner(ARGUMENTS, start, id + i - row * packets);
%   endif
%   for s in written
        (${s.name} + at.${s.name})[${"i" if writes_one_run else 0}] = shared->${s.name}[id + i];
%   endfor
    }
}

% endif
// At least two work-groups share a compute unit, so that one loads while another computes.
KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${[512 // group_size, 1] | max}) void fold_rows(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM shared_t shared;
    FOR_EACH_GROUP(group) {
        position_t position[BATCH];
        packet_t held[BATCH][SLOTS];
        UNROLL for (int r = 0; r < BATCH; r++) {
            position[r] = find_position(ARGUMENTS, group * BATCH + r);
% if is_held
            load_slots(ARGUMENTS, position[r], 0, held[r]);
% endif
        }
        UNROLL for (int r = 0; r < BATCH; r++) fold_row(ARGUMENTS, &shared, position[r], held[r]);
% if collects
        LOCAL_BARRIER;
        store_collected(ARGUMENTS, &shared, group);
% endif
    }
}
