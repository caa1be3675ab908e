% from "blocks/cooperation.cl" import status_access, subgroup_scan
// One pass of a radix sort, with a tile for each work-group. The tile is sorted by the digit in local
// memory, so that each digit's items leave as one run. Where those runs go comes from looking back at
// earlier tiles' counts, or from an earlier pass.

#define BATCH ${batch}
#define SUBGROUPS (GROUP_SIZE / SUBGROUP_SIZE)
#define TILE (GROUP_SIZE * BATCH)
// Each work-item looks after this many neighbouring digits.
#define SHARE (256 / GROUP_SIZE)

// A status word is a count and one of these. The table is cleared before the launch.
#define IS_COUNT 0x40000000u
#define IS_PREFIX 0x80000000u
${status_access(32)}
% include "blocks/subgroup_barrier.cl"

// Without ballots, each subgroup has a mask of lanes for each digit, until the tile needs the room.
#define HAS_BALLOTS (CLUDA_BALLOT_LANES == SUBGROUP_SIZE)
typedef union {
    state_t sorted[TILE];
    uint masks[CLUDA_PTX_SUBGROUPS ? 1 : SUBGROUPS][256];
} room_t;
#define MASK(digit) (&room->masks[LID_0 / SUBGROUP_SIZE][digit])

// The lanes of the subgroup that have the same digit as this one.
CLUDA_FUNCTION uint lanes_with(LOCAL_MEM_ARG room_t* room, uint digit) {
    if (!HAS_BALLOTS) {
        cluda_atomic_add32(MASK(digit), 1u << LID_0 % SUBGROUP_SIZE);
        LOCAL_BARRIER;
        return *MASK(digit);
    }
    uint lanes = ~0u;
    UNROLL for (uint bit = 1; bit < 256; bit *= 2) {
#if CLUDA_PTX_SUBGROUPS
        uint agree;
        asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;"
                     "vote.sync.ballot.b32 %0, p, -1; @!p not.b32 %0, %0; }" : "=r"(agree) : "r"(digit), "r"(bit));
#else
        const uint agree = cluda_native_ballot(digit & bit) ^ (digit & bit ? 0 : ~0u);
#endif
        lanes &= agree;
    }
    return lanes;
}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void radix_tiles(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    GROUP_SCRATCH(scratch, GROUP_SIZE);
    LOCAL_MEM room_t memory;
    // First how many of each digit each subgroup has, and then where in the tile they go.
    LOCAL_MEM ushort counts[SUBGROUPS][256];
    LOCAL_MEM uint totals[SUBGROUPS];
    // What to add to an item's place in the tile, by its digit, for its place in the result.
    LOCAL_MEM index_t shifts[256];
    LOCAL_MEM_ARG room_t* const room = &memory;
    const int id = LID_0, lane = id % SUBGROUP_SIZE, subgroup = id / SUBGROUP_SIZE;
    UNROLL for (int digit = lane; digit < 256; digit += SUBGROUP_SIZE) {
        counts[subgroup][digit] = 0;
        if (!HAS_BALLOTS) *MASK(digit) = 0;
    }
% if look_back
    // Tiles are handed out in the order that work-groups start, so one waits only for those that run.
    LOCAL_MEM index_t ticket;
    GLOBAL_MEM uint* const status = digit_status(ARGUMENTS);
    if (id == 0) ticket = cluda_atomic_add32(status + 256 * chunks, 1u);
    LOCAL_BARRIER;
    const index_t tile = ticket;
% else
    LOCAL_BARRIER;
    const index_t tile = GID_0;
% endif
    const int count = least(length - tile * TILE, TILE), first = subgroup * BATCH * SUBGROUP_SIZE + lane;
    const place_t start = origin(ARGUMENTS);

    // Points past the end repeat the last one with the highest digit, so they sort after all the rest.
    state_t items[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
        const index_t index = tile * TILE + least(first + b * SUBGROUP_SIZE, count - 1);
        items[b] = read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, start, index)));
    }
#define DIGIT(b) (first + (b) * SUBGROUP_SIZE < count ? read_digit(ARGUMENTS, items[b], place) : 255)

    // Each item's rank among its subgroup's items of the same digit.
    int ranks[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
        const uint digit = DIGIT(b), peers = lanes_with(room, digit);
        ranks[b] = counts[subgroup][digit] + cluda_popcount32(peers & ((1u << lane) - 1));
        SUBGROUP_BARRIER;
        if (peers >> lane == 1) {
            counts[subgroup][digit] = ranks[b] + 1;
            if (!HAS_BALLOTS) *MASK(digit) = 0;
        }
        SUBGROUP_BARRIER;
    }
    LOCAL_BARRIER;

    uint own[SHARE], begins[SHARE], sum = 0;
    UNROLL for (int k = 0; k < SHARE; k++) {
        own[k] = 0;
        UNROLL for (int s = 0; s < SUBGROUPS; s++) own[k] += counts[s][id * SHARE + k];
        sum += own[k];
% if look_back
        // Only the last tile has points past the end, and nothing reads its counts.
        STORE_STATUS(status + 256 * tile + id * SHARE + k, own[k] | (tile ? IS_COUNT : IS_PREFIX));
% endif
    }
    uint upto = sum;
${subgroup_scan("uint")}
    if (lane == SUBGROUP_SIZE - 1) totals[subgroup] = upto;
    LOCAL_BARRIER;
    uint next = upto - sum;
    UNROLL for (int s = 0; s < SUBGROUPS; s++) next += s < subgroup ? totals[s] : 0;
    UNROLL for (int k = 0; k < SHARE; k++) {
        begins[k] = next;
        UNROLL for (int s = 0; s < SUBGROUPS; s++) {
            const uint held = counts[s][id * SHARE + k];
            counts[s][id * SHARE + k] = next;
            next += held;
        }
    }
    LOCAL_BARRIER;
    UNROLL for (int b = 0; b < BATCH; b++) room->sorted[counts[subgroup][DIGIT(b)] + ranks[b]] = items[b];

    UNROLL for (int k = 0; k < SHARE; k++) {
        const int digit = id * SHARE + k;
% if look_back
        // Two tiles' words are asked for at once, since each takes a trip to memory.
        uint before = 0, word = tile ? 0 : IS_PREFIX;
        for (GLOBAL_MEM uint* back = status + 256 * tile + digit; !(word & IS_PREFIX);) {
            const uint near = LOAD_STATUS(back - 256), far = back - 256 > status + digit ? LOAD_STATUS(back - 512) : 0;
            const uint second = near & IS_COUNT ? far : 0;
            before += (near & (IS_COUNT - 1)) + (second & (IS_COUNT - 1));
            back -= 256 * ((near != 0) + (second != 0));
            word = near | second;
        }
        STORE_STATUS(status + 256 * tile + digit, (before + own[k]) | IS_PREFIX);
        shifts[digit] = run_start(ARGUMENTS, digit) + (index_t)before - (index_t)begins[k];
% else
        shifts[digit] = run_start(ARGUMENTS, digit * chunks + tile) - (index_t)begins[k];
% endif
    }
    LOCAL_BARRIER;

    UNROLL for (int b = 0; b < BATCH; b++) {
        const int at = b * GROUP_SIZE + id;
        const state_t item = room->sorted[at];
        const item_t none = {0};
        if (at < count) write_state(ARGUMENTS, none, item, shifts[read_digit(ARGUMENTS, item, place)] + at);
    }
}
