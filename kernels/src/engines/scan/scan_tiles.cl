% include "blocks/tiles.cl"
// The subgroup's shuffles, for a whole state.
% for name in ["shuffle", "shuffle_up", "partner"]
CLUDA_FUNCTION state_t ${name}_state(LOCAL_MEM_ARG uint* scratch, state_t state, int by) {
    words_t pieces = to_words(state);
    UNROLL for (int w = 0; w < STATE_WORDS; w++) pieces.words[w] = cluda_${name}(scratch, pieces.words[w], by);
    return pieces.state;
}

% endfor
% if look_back
%   include "blocks/look_back.cl"
% endif
// A scan of rows that are contiguous in memory, with one tile of a row for each work-group.
//
// 1. Each subgroup loads its stripes, and scans them in registers with shuffles.
// 2. The subgroups exchange their totals through local memory.
// 3. The state before the tile comes from decoupled look-back, or from an earlier pass.
// 4. Each work-item combines those prefixes with its own points, and runs the output.

#define BATCH ${batch}
% include "blocks/striped_tile.cl"
// Whether step 1 replaces each point's state with its prefix within the subgroup. That is quicker for a state of one
// field. States of several fields stay as they were read and are combined again in step 4, which saves a third of their registers.
#define SCANS_EARLY ${1 if state | length == 1 else 0}

// Guards work on the padding past the end of the row, which repeats the tile's first point and is never stored.
% if guarded
#define REAL(condition) (condition)
% else
// The graph only does arithmetic, so it is quicker to run it on the padding too.
#define REAL(condition) true
% endif

// The inclusive scan of a state over the lanes of a subgroup. A lane that has padding keeps its own.
CLUDA_FUNCTION state_t scan_lanes(PARAMETERS, LOCAL_MEM_ARG uint* scratch, state_t upto, int lane, int points) {
    UNROLL for (int distance = 1; distance < SUBGROUP_SIZE; distance *= 2) {
        const state_t earlier = partner_state(scratch, upto, distance);
        if (CLUDA_HAS_PARTNER(lane, distance) && REAL(PACKET <= points)) upto = COMBINE(earlier, upto);
    }
    return upto;
}

// Stores the first `count` points of a packet.
CLUDA_FUNCTION void store_some(PARAMETERS, place_t at, const packet_t* packet, int count) {
    if (count >= PACKET) {
        store_packet(ARGUMENTS, at, packet);
        return;
    }
    UNROLL for (int j = 0; j < PACKET - 1; j++) {
        item_t e;
% for s in streams if s.role == "write"
        e.${s.name} = packet->${s.name}[j];
% endfor
        if (j < count) store_item(ARGUMENTS, along_packet(ARGUMENTS, at, j), e);
    }
}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void scan_tiles(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    GROUP_SCRATCH(scratch, GROUP_SIZE);
    LOCAL_MEM state_t totals[SUBGROUPS];
    const int id = LID_0, lane = id % SUBGROUP_SIZE, subgroup = id / SUBGROUP_SIZE;
% if look_back
    LOCAL_MEM state_t seen[WINDOW];
    LOCAL_MEM int nearest;
    LOCAL_MEM index_t ticket;
    if (id == 0) {
        ticket = row_tiles > 1 ? draw_ticket(ARGUMENTS) : (index_t)GID_0;
        nearest = WINDOW;
    }
    LOCAL_BARRIER;
    const index_t tile = ticket;
% else
    const index_t tile = GID_0;
% endif
% if outer
    const index_t row = quotient(tile, row_tiles, row_magic);
% else
    const index_t row = 0;
% endif
    const index_t chunk = tile - row * row_tiles;
    const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), row);
    const int count = least(length - chunk * TILE, TILE);
    const packets_t own = {start, chunk * TILE, count, subgroup * BATCH * STRIPE + lane * PACKET};

    // Each branch computes the states itself, so that the loaded packets need not stay in registers where the branches meet.
    packet_t packet[BATCH];
    state_t items[BATCH][PACKET] = {0};
    if (count == TILE) {
        UNROLL for (int b = 0; b < BATCH; b++) load_packet(ARGUMENTS, PACKET_START(own, b), &packet[b]);
        UNROLL for (int b = 0; b < BATCH; b++) {
            UNROLL for (int j = 0; j < PACKET; j++) items[b][j] = read_state(ARGUMENTS, get_item(&packet[b], j));
        }
    } else {
        const place_t filler = along_inner(ARGUMENTS, start, chunk * TILE);
        UNROLL for (int b = 0; b < BATCH; b++) {
            load_some(ARGUMENTS, PACKET_START(own, b), filler, &packet[b], POINTS_LEFT(own, b));
            UNROLL for (int j = 0; j < PACKET; j++)
                if (REAL(j < POINTS_LEFT(own, b))) items[b][j] = read_state(ARGUMENTS, get_item(&packet[b], j));
        }
    }

    // Scan the subgroup's stripes. `before[b]` is the exclusive prefix, within the subgroup, of the work-item's packet b.
    state_t before[BATCH], running = {0};
    UNROLL for (int b = 0; b < BATCH; b++) {
        state_t upto = items[b][0];
        UNROLL for (int j = 1; j < PACKET; j++) {
            if (REAL(j < POINTS_LEFT(own, b))) upto = COMBINE(upto, items[b][j]);
            if (SCANS_EARLY) items[b][j] = upto;
        }
        upto = scan_lanes(ARGUMENTS, scratch, upto, lane, POINTS_LEFT(own, b));
        const state_t neighbour = shuffle_up_state(scratch, upto, 1);
        const state_t stripe = shuffle_state(scratch, upto, SUBGROUP_SIZE - 1);
        before[b] = neighbour;
        if (b > 0 && REAL(0 < POINTS_LEFT(own, b))) before[b] = lane ? COMBINE(running, neighbour) : running;
        UNROLL for (int j = 0; j < PACKET; j++)
            if (SCANS_EARLY && (b > 0 || lane > 0) && REAL(j < POINTS_LEFT(own, b))) items[b][j] = COMBINE(before[b], items[b][j]);
        if (REAL(STRIPE <= POINTS_LEFT(own, b) + lane * PACKET)) running = b ? COMBINE(running, stripe) : stripe;
    }
    if (lane == 0) totals[subgroup] = running;
    // This barrier orders global memory too: a scan in place overwrites the point that other work-items read as padding.
    CLUDA_FULL_BARRIER;

    // The subgroup's exclusive prefix: the earlier tiles, and then the earlier subgroups.
    state_t prefix = {0};
% if look_back
    const bool publishes = id == 0 && chunk + 1 < row_tiles;
    state_t total = totals[0];
    if (publishes) {
        UNROLL for (int s = 1; s < SUBGROUPS; s++) total = COMBINE(total, totals[s]);
%   if segmented
        // If a segment starts in the tile, nothing before that matters, so the tile's total is its prefix already.
        publish(ARGUMENTS, tile, chunk && !total.f${state | length - 1} ? TOTAL_TAG : PREFIX_TAG, total);
%   else
        publish(ARGUMENTS, tile, chunk ? TOTAL_TAG : PREFIX_TAG, total);
%   endif
    }
    prefix = look_back(ARGUMENTS, tile, chunk, seen, &nearest);
    if (publishes && chunk) publish(ARGUMENTS, tile, PREFIX_TAG, COMBINE(prefix, total));
% elif code.carry is defined
    if (chunk) prefix = read_carry(ARGUMENTS, load_item(ARGUMENTS, start), chunk);
% endif
    UNROLL for (int s = 0; s < SUBGROUPS - 1; s++)
        if (s < subgroup && REAL(0 < POINTS_LEFT(own, 0))) prefix = chunk || s ? COMBINE(prefix, totals[s]) : totals[s];
    const bool has_prefix = chunk || subgroup;

    UNROLL for (int b = 0; b < BATCH; b++) {
        const bool has_before = b > 0 || lane > 0;
        state_t previous = has_before ? before[b] : prefix;
        if (has_prefix && has_before && REAL(0 < POINTS_LEFT(own, b))) previous = COMBINE(prefix, before[b]);
        UNROLL for (int j = 0; j < PACKET; j++) {
% if scatters
            // A scatter writes at once, so it must never run on the padding.
            if (j < POINTS_LEFT(own, b)) {
% else
            if (REAL(j < POINTS_LEFT(own, b))) {
% endif
                const bool has_previous = has_prefix || has_before || j > 0;
                const state_t upto = (SCANS_EARLY ? has_prefix : has_previous)
                    ? COMBINE(SCANS_EARLY ? prefix : previous, items[b][j]) : items[b][j];
                const item_t e = get_item(&packet[b], j);
                set_item(&packet[b], j, write_state(ARGUMENTS, e, upto, previous, has_previous));
                previous = upto;
            }
        }
    }
    if (count == TILE) {
        UNROLL for (int b = 0; b < BATCH; b++) store_packet(ARGUMENTS, PACKET_START(own, b), &packet[b]);
    } else {
        UNROLL for (int b = 0; b < BATCH; b++) store_some(ARGUMENTS, PACKET_START(own, b), &packet[b], POINTS_LEFT(own, b));
    }
}
