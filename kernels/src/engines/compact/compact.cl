% from "blocks/cooperation.cl" import striped_tile, subgroup_scan, take_tile
% if waits
%   include "blocks/look_back.cl"
% endif
// Runs the output only at the points whose input is 1, each with the number of such points up to and
// including itself. A subgroup first packs its chosen points in local memory, so that it then writes
// neighbours with every lane. Last of all, the output runs once with `is_final` and the total.

#define BATCH ${batch}
${striped_tile()}
#define COUNT_BITS ${8 if packet <= 4 else 10}
#define COUNTS_IN_WORD (CLUDA_PTX_SUBGROUPS ? 1 : 32 / COUNT_BITS)
#define COUNT(word, k) (int)(COUNTS_IN_WORD == 1 ? (word) : (word) >> (k) * COUNT_BITS & ((1 << COUNT_BITS) - 1))

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void compact(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    GROUP_SCRATCH(scratch, GROUP_SIZE);
% for number in staged
    LOCAL_MEM ${streams[number].type} packed${number}[TILE];
% endfor
    LOCAL_MEM int totals[SUBGROUPS], nearest${"" if waits else ", silent, recounted"};
    LOCAL_MEM state_t seen[WINDOW];
    LOCAL_MEM index_t ticket;
    const int id = LID_0, lane = id % SUBGROUP_SIZE, subgroup = id / SUBGROUP_SIZE;
${take_tile("tiles > 1 ? draw_ticket(ARGUMENTS) : 0")}
    const place_t start = origin(ARGUMENTS);
    const int count = least(length - tile * TILE, TILE), own = subgroup * BATCH * STRIPE;
#define PLACE(b) along_inner(ARGUMENTS, start, tile * TILE + own + (b) * STRIPE + lane * PACKET)
#define LEFT(b) (count - own - (b) * STRIPE - lane * PACKET)

    packet_t packet[BATCH];
    if (count == TILE) {
        UNROLL for (int b = 0; b < BATCH; b++) load_packet(ARGUMENTS, PLACE(b), &packet[b]);
    } else {
        UNROLL for (int b = 0; b < BATCH; b++) load_some(ARGUMENTS, PLACE(b), start, &packet[b], LEFT(b));
    }

    // Where shuffles are slow, one scan serves several stripes, whose counts lie side by side in a word.
    int chosen = 0;
    UNROLL for (int first = 0; first < BATCH; first += COUNTS_IN_WORD) {
        bool keeps[COUNTS_IN_WORD][PACKET];
        uint counts = 0;
        UNROLL for (int k = 0; k < COUNTS_IN_WORD && first + k < BATCH; k++) {
            UNROLL for (int j = 0; j < PACKET; j++) {
                keeps[k][j] = (read_state(ARGUMENTS, get_item(&packet[first + k], j)).f0 != 0) & (j < LEFT(first + k));
                counts += (uint)keeps[k][j] << k * COUNT_BITS;
            }
        }
        uint upto = counts;
${subgroup_scan("uint")}
        const uint before = upto - counts, all = cluda_shuffle(scratch, upto, SUBGROUP_SIZE - 1);
        UNROLL for (int k = 0; k < COUNTS_IN_WORD && first + k < BATCH; k++) {
            int next = own + chosen + COUNT(before, k);
            chosen += COUNT(all, k);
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
        e.a${number} = packed${number}[own + k];
% endfor
        const state_t upto = {prefix.f0 + before.f0 + k + 1};
        write_state(ARGUMENTS, e, upto, false);
    }
    if (id == 0 && tile + 1 == tiles) write_state(ARGUMENTS, load_item(ARGUMENTS, start), total, true);
}
