% include "blocks/subgroup_sum.cl"
% if waits
%   include "blocks/look_back.cl"
% endif
// Stream compaction, with one tile for each work-group. Each subgroup first packs its chosen points in local memory.
// Look-back then gives the number of chosen points before the tile, and the subgroup runs the output down its packed
// list, so that every lane is busy and the writes coalesce. The last tile runs the output once more, with `is_final`
// and the total.

#define BATCH ${batch}
% include "blocks/striped_tile.cl"
// Where shuffles are slow, one prefix sum serves several stripes, whose counts lie side by side in a word.
#define COUNT_BITS ${8 if packet <= 4 else 10}
#define COUNTS_IN_WORD (CLUDA_PTX_SUBGROUPS ? 1 : 32 / COUNT_BITS)

CLUDA_FUNCTION int count_in(uint word, int k) {
    return COUNTS_IN_WORD == 1 ? word : word >> k * COUNT_BITS & ((1 << COUNT_BITS) - 1);
}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void compact(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    GROUP_SCRATCH(scratch, GROUP_SIZE);
% for number in staged
    LOCAL_MEM ${streams[number].type} packed${number}[TILE];
% endfor
    LOCAL_MEM int totals[SUBGROUPS], nearest;
% if not waits
    LOCAL_MEM int silent, recounted;
% endif
    LOCAL_MEM state_t seen[WINDOW];
    LOCAL_MEM index_t ticket;
    const int id = LID_0, lane = id % SUBGROUP_SIZE, subgroup = id / SUBGROUP_SIZE;
    if (id == 0) {
        ticket = tiles > 1 ? draw_ticket(ARGUMENTS) : 0;
        nearest = WINDOW;
    }
    LOCAL_BARRIER;
    const index_t tile = ticket;
    const place_t start = origin(ARGUMENTS);
    const int count = least(length - tile * TILE, TILE), subgroup_first = subgroup * BATCH * STRIPE;
    const packets_t own = {start, tile * TILE, count, subgroup_first + lane * PACKET};

    packet_t packet[BATCH];
    if (count == TILE) {
        UNROLL for (int b = 0; b < BATCH; b++) load_packet(ARGUMENTS, PACKET_START(own, b), &packet[b]);
    } else {
        UNROLL for (int b = 0; b < BATCH; b++) load_some(ARGUMENTS, PACKET_START(own, b), start, &packet[b], POINTS_LEFT(own, b));
    }

    // Pack the subgroup's chosen points, in order. `chosen` counts them.
    int chosen = 0;
    UNROLL for (int first = 0; first < BATCH; first += COUNTS_IN_WORD) {
        bool keeps[COUNTS_IN_WORD][PACKET];
        uint counts = 0;
        UNROLL for (int k = 0; k < COUNTS_IN_WORD && first + k < BATCH; k++) {
            UNROLL for (int j = 0; j < PACKET; j++) {
                keeps[k][j] = (read_state(ARGUMENTS, get_item(&packet[first + k], j)).f0 != 0) & (j < POINTS_LEFT(own, first + k));
                counts += (uint)keeps[k][j] << k * COUNT_BITS;
            }
        }
        const uint upto = subgroup_prefix_sum(scratch, counts, lane);
        const uint before = upto - counts, all = cluda_shuffle(scratch, upto, SUBGROUP_SIZE - 1);
        UNROLL for (int k = 0; k < COUNTS_IN_WORD && first + k < BATCH; k++) {
            int next = subgroup_first + chosen + count_in(before, k);
            chosen += count_in(all, k);
            UNROLL for (int j = 0; j < PACKET; j++) {
% for number in staged
                if (keeps[k][j]) packed${number}[next] = packet[first + k].a${number}[j];
% endfor
                next += keeps[k][j];
            }
        }
    }
    if (lane == 0) totals[subgroup] = chosen;
    LOCAL_BARRIER;

    state_t total = {0}, before = {0};
    UNROLL for (int s = 0; s < SUBGROUPS; s++) {
        total.f0 += totals[s];
        before.f0 += s < subgroup ? totals[s] : 0;
    }
    if (id == 0) publish(ARGUMENTS, tile, tile ? TOTAL_TAG : PREFIX_TAG, total);
% if waits
    const state_t prefix = look_back(ARGUMENTS, tile, tile, seen, &nearest);
% else
    const state_t prefix = count_before(ARGUMENTS, tile, seen, &nearest, &silent, &recounted);
% endif
    total = COMBINE(prefix, total);
    if (id == 0) publish(ARGUMENTS, tile, PREFIX_TAG, total);

    UNROLL_BY_8 for (int k = lane; k < chosen; k += SUBGROUP_SIZE) {
        item_t e = {0};
% for number in staged
        e.a${number} = packed${number}[subgroup_first + k];
% endfor
        const state_t upto = {prefix.f0 + before.f0 + k + 1};
        write_state(ARGUMENTS, e, upto, false);
    }
    if (id == 0 && tile + 1 == tiles) write_state(ARGUMENTS, load_item(ARGUMENTS, start), total, true);
}
