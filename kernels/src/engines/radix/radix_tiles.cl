% from "blocks/status_access.cl" import status_access
// One pass of a radix sort, with a tile for each work-group. With look-back it is a pass of Onesweep (Adinets and
// Merrill, 2022).
//
// 1. Each subgroup ranks its items among those of the same digit, by matching digits across its lanes.
// 2. A scan of the subgroups' counts turns those ranks into indices in the tile.
// 3. The items are scattered to those indices in local memory, which sorts the tile by the digit.
// 4. Each digit's offset in the result comes from decoupled look-back at earlier tiles' counts, or from an earlier pass.
// 5. The tile is written out in order, so that each digit's items are one coalesced run.

#define BATCH ${batch}
#define SUBGROUPS (GROUP_SIZE / SUBGROUP_SIZE)
#define TILE (GROUP_SIZE * BATCH)
// Each work-item looks after this many neighbouring digits.
#define SHARE (RADIX / GROUP_SIZE)

// A status word is a count of 30 bits and one of these flags, which say whether it covers one tile or also all the
// earlier ones. The words are cleared before the launch.
#define IS_COUNT 0x40000000u
#define IS_PREFIX 0x80000000u
${status_access(32)}
% include "blocks/subgroup_barrier.cl"
% include "blocks/subgroup_sum.cl"

// Without hardware ballots, each subgroup matches digits through a mask of lanes for each digit. The masks are dead
// before the sorted tile is written, so the two share their local memory.
#define HAS_BALLOTS (CLUDA_BALLOT_LANES == SUBGROUP_SIZE)
typedef union {
    state_t sorted[TILE];
    uint masks[CLUDA_PTX_SUBGROUPS ? 1 : SUBGROUPS][RADIX];
} storage_t;
#define MASK_OF(storage, digit) (&(storage)->masks[LID_0 / SUBGROUP_SIZE][digit])

// The digit of the item at an index of a tile that has `count` items. Padding has the highest digit, so it sorts last.
#define PADDED_DIGIT(item, index, count) ((index) < (count) ? read_digit(ARGUMENTS, item, place) : RADIX - 1)

// A bit for each lane of the subgroup that has the same digit as this one, like CUDA's __match_any_sync. It takes a
// ballot for each bit of the digit.
CLUDA_FUNCTION uint lanes_with(LOCAL_MEM_ARG storage_t* storage, uint digit) {
    if (!HAS_BALLOTS) {
        cluda_atomic_add32(MASK_OF(storage, digit), 1u << LID_0 % SUBGROUP_SIZE);
        LOCAL_BARRIER;
        return *MASK_OF(storage, digit);
    }
    uint lanes = ~0u;
    UNROLL for (uint bit = 1; bit < RADIX; bit *= 2) {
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
    LOCAL_MEM storage_t memory;
    // At first, how many items of each digit each subgroup has. After step 2, the index in the tile at which those
    // items start.
    LOCAL_MEM ushort counts[SUBGROUPS][RADIX];
    LOCAL_MEM uint totals[SUBGROUPS];
    // For each digit: what to add to an item's index in the sorted tile, to get its index in the result.
    LOCAL_MEM index_t offsets[RADIX];
    LOCAL_MEM_ARG storage_t* const storage = &memory;
    const int id = LID_0, lane = id % SUBGROUP_SIZE, subgroup = id / SUBGROUP_SIZE;
    UNROLL for (int digit = lane; digit < RADIX; digit += SUBGROUP_SIZE) {
        counts[subgroup][digit] = 0;
        if (!HAS_BALLOTS) *MASK_OF(storage, digit) = 0;
    }
% if look_back
    // Tiles are handed out by ticket, so a work-group only ever waits for one that is already running.
    LOCAL_MEM index_t ticket;
    GLOBAL_MEM uint* const status = digit_status(ARGUMENTS);
    if (id == 0) ticket = cluda_atomic_add32(status + RADIX * chunks, 1u);
    LOCAL_BARRIER;
    const index_t tile = ticket;
% else
    LOCAL_BARRIER;
    const index_t tile = GID_0;
% endif
    const int count = least(length - tile * TILE, TILE), first = subgroup * BATCH * SUBGROUP_SIZE + lane;
    const place_t start = origin(ARGUMENTS);

    // The padding past the end repeats the last item.
    state_t items[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
        const index_t index = tile * TILE + least(first + b * SUBGROUP_SIZE, count - 1);
        items[b] = read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, start, index)));
    }

    // Each item's rank among its subgroup's items of the same digit. The last lane that has a digit updates its count.
    int ranks[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
        const uint digit = PADDED_DIGIT(items[b], first + b * SUBGROUP_SIZE, count);
        const uint peers = lanes_with(storage, digit);
        ranks[b] = counts[subgroup][digit] + cluda_popcount32(peers & ((1u << lane) - 1));
        SUBGROUP_BARRIER;
        if (peers >> lane == 1) {
            counts[subgroup][digit] = ranks[b] + 1;
            if (!HAS_BALLOTS) *MASK_OF(storage, digit) = 0;
        }
        SUBGROUP_BARRIER;
    }
    LOCAL_BARRIER;

    // The tile's count of each of the work-item's digits, and by an exclusive scan, where that digit begins in the
    // sorted tile.
    uint tile_counts[SHARE], begins[SHARE], sum = 0;
    UNROLL for (int k = 0; k < SHARE; k++) {
        tile_counts[k] = 0;
        UNROLL for (int s = 0; s < SUBGROUPS; s++) tile_counts[k] += counts[s][id * SHARE + k];
        sum += tile_counts[k];
% if look_back
        // These counts include any padding. Only the last tile has some, and nothing reads its counts.
        STORE_STATUS(status + RADIX * tile + id * SHARE + k, tile_counts[k] | (tile ? IS_COUNT : IS_PREFIX));
% endif
    }
    const uint upto = subgroup_prefix_sum(scratch, sum, lane);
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
    UNROLL for (int b = 0; b < BATCH; b++)
        storage->sorted[counts[subgroup][PADDED_DIGIT(items[b], first + b * SUBGROUP_SIZE, count)] + ranks[b]] = items[b];

    UNROLL for (int k = 0; k < SHARE; k++) {
        const int digit = id * SHARE + k;
% if look_back
        // Look back, until a prefix is found. Two tiles' words are loaded at once, to overlap their latencies. A word
        // of 0 has not been published yet, and is polled again.
        uint before = 0, word = tile ? 0 : IS_PREFIX;
        for (GLOBAL_MEM uint* back = status + RADIX * tile + digit; !(word & IS_PREFIX);) {
            const uint near = LOAD_STATUS(back - RADIX), far = back - RADIX > status + digit ? LOAD_STATUS(back - 2 * RADIX) : 0;
            const uint second = near & IS_COUNT ? far : 0;
            before += (near & (IS_COUNT - 1)) + (second & (IS_COUNT - 1));
            back -= RADIX * ((near != 0) + (second != 0));
            word = near | second;
        }
        STORE_STATUS(status + RADIX * tile + digit, (before + tile_counts[k]) | IS_PREFIX);
        offsets[digit] = bucket_start(ARGUMENTS, digit) + (index_t)before - (index_t)begins[k];
% else
        offsets[digit] = bucket_start(ARGUMENTS, digit * chunks + tile) - (index_t)begins[k];
% endif
    }
    LOCAL_BARRIER;

    UNROLL for (int b = 0; b < BATCH; b++) {
        const int at = b * GROUP_SIZE + id;
        const state_t item = storage->sorted[at];
        const item_t none = {0};
        if (at < count) write_state(ARGUMENTS, none, item, offsets[read_digit(ARGUMENTS, item, place)] + at);
    }
}
