% from "blocks/cooperation.cl" import striped_tile, subgroup_scan, take_tile
% include "blocks/tiles.cl"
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
// A scan along the axes that are contiguous in memory, with one tile of a row for each work-group.
// A subgroup loads BATCH stripes of packets and scans them in its registers. The state before the
// tile comes from looking back, or from an earlier pass.

#define BATCH ${batch}
${striped_tile()}
// Whether items take in their subgroup's earlier ones before the tile's prefix is known. That is quicker
// for one field. States of several stay as they were read, which saves a third of their registers.
#define SCANS_EARLY ${1 if state | length == 1 else 0}

// Guards work on points past the end of the row. They repeat the tile's first, and their results are not kept.
% if guarded
#define REAL(condition) (condition)
% else
// This code only does arithmetic, so it is quicker to let it run.
#define REAL(condition) true
% endif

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
${take_tile("row_tiles > 1 ? draw_ticket(ARGUMENTS) : (index_t)GID_0")}
% else
    const index_t tile = GID_0;
% endif
    const index_t row = ${"quotient(tile, row_tiles, row_magic)" if outer else 0};
    const index_t chunk = tile - row * row_tiles;
    const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), row);
    const int count = least(length - chunk * TILE, TILE);
    const int first = subgroup * BATCH * STRIPE + lane * PACKET;
#define PLACE(b) along_inner(ARGUMENTS, start, chunk * TILE + first + (b) * STRIPE)
#define LEFT(b) (count - first - (b) * STRIPE)

    // Each path reads its own states, so that only those stay in registers where the paths meet.
    packet_t packet[BATCH];
    state_t items[BATCH][PACKET] = {0};
    if (count == TILE) {
        UNROLL for (int b = 0; b < BATCH; b++) load_packet(ARGUMENTS, PLACE(b), &packet[b]);
        UNROLL for (int b = 0; b < BATCH; b++) {
            UNROLL for (int j = 0; j < PACKET; j++) items[b][j] = read_state(ARGUMENTS, get_item(&packet[b], j));
        }
    } else {
        const place_t filler = along_inner(ARGUMENTS, start, chunk * TILE);
        UNROLL for (int b = 0; b < BATCH; b++) {
            load_some(ARGUMENTS, PLACE(b), filler, &packet[b], LEFT(b));
            UNROLL for (int j = 0; j < PACKET; j++)
                if (REAL(j < LEFT(b))) items[b][j] = read_state(ARGUMENTS, get_item(&packet[b], j));
        }
    }

    // Scan the subgroup's stripes. `before` is what precedes each packet among them.
    state_t before[BATCH], running = {0};
    UNROLL for (int b = 0; b < BATCH; b++) {
        state_t upto = items[b][0];
        UNROLL for (int j = 1; j < PACKET; j++) {
            if (REAL(j < LEFT(b))) upto = COMBINE(upto, items[b][j]);
            if (SCANS_EARLY) items[b][j] = upto;
        }
${subgroup_scan("state_t", "partner_state", "upto = COMBINE(other, upto)", "REAL(PACKET <= LEFT(b))")}
        const state_t neighbour = shuffle_up_state(scratch, upto, 1);
        const state_t stripe = shuffle_state(scratch, upto, SUBGROUP_SIZE - 1);
        before[b] = neighbour;
        if (b > 0 && REAL(0 < LEFT(b))) before[b] = lane ? COMBINE(running, neighbour) : running;
        UNROLL for (int j = 0; j < PACKET; j++)
            if (SCANS_EARLY && (b > 0 || lane > 0) && REAL(j < LEFT(b))) items[b][j] = COMBINE(before[b], items[b][j]);
        if (REAL(STRIPE <= LEFT(b) + lane * PACKET)) running = b ? COMBINE(running, stripe) : stripe;
    }
    if (lane == 0) totals[subgroup] = running;
    // A scan in place overwrites the filler, so this orders global memory too.
    CLUDA_FULL_BARRIER;

    // What precedes the subgroup: earlier tiles, then earlier subgroups.
    state_t prefix = {0};
% if look_back
    const bool publishes = id == 0 && chunk + 1 < row_tiles;
    state_t total = totals[0];
    if (publishes) {
        UNROLL for (int s = 1; s < SUBGROUPS; s++) total = COMBINE(total, totals[s]);
        // Nothing before the start of a segment matters after it.
        publish(ARGUMENTS, tile, chunk${" && !total.f" ~ (state | length - 1) if segmented else ""} ? TOTAL_TAG : PREFIX_TAG, total);
    }
    prefix = look_back(ARGUMENTS, tile, chunk, seen, &nearest);
    if (publishes && chunk) publish(ARGUMENTS, tile, PREFIX_TAG, COMBINE(prefix, total));
% elif code.carry is defined
    if (chunk) prefix = read_carry(ARGUMENTS, load_item(ARGUMENTS, start), chunk);
% endif
    UNROLL for (int s = 0; s < SUBGROUPS - 1; s++)
        if (s < subgroup && REAL(0 < LEFT(0))) prefix = chunk || s ? COMBINE(prefix, totals[s]) : totals[s];
    const bool has_prefix = chunk || subgroup;

    UNROLL for (int b = 0; b < BATCH; b++) {
        const bool has_before = b > 0 || lane > 0;
        state_t previous = has_before ? before[b] : prefix;
        if (has_prefix && has_before && REAL(0 < LEFT(b))) previous = COMBINE(prefix, before[b]);
        UNROLL for (int j = 0; j < PACKET; j++) {
            if (${"j < LEFT(b)" if scatters else "REAL(j < LEFT(b))"}) {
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
        UNROLL for (int b = 0; b < BATCH; b++) store_packet(ARGUMENTS, PLACE(b), &packet[b]);
    } else {
        UNROLL for (int b = 0; b < BATCH; b++) store_some(ARGUMENTS, PLACE(b), &packet[b], LEFT(b));
    }
}
