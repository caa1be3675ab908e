// A segmented reduction of a vector, with one tile of the merge path for each work-group. The work-group computes its
// points' states with coalesced loads, and keeps them in local memory. Each work-item then folds whole segments from there.

% if group_size > 1
#define BATCH ${batch}
// So that one long segment does not hold the work-group up, `states` is a tree of three levels: single points, then
// from RUNS on the totals of each BATCH points, and from BLOCKS on the totals of each FAN runs.
#define FAN 16
#define RUNS TILE
#define BLOCKS (TILE + GROUP_SIZE)

// A streaming load (ld.global.cs), for a point that will not be needed again. It leaves the cache to what the input
// gathers, such as the vector of a sparse product.
CLUDA_FUNCTION item_t load_once(PARAMETERS, place_t at) {
    item_t e = load_item(ARGUMENTS, at);
#if CLUDA_PTX
% for s in streams if s.role == "read" and s.size in [4, 8]
    union { ${s.type} value; ${"uint" if s.size == 4 else "ga_ulong"} bits; } ${s.name}_once;
    asm("ld.global.cs.b${8 * s.size} %0, [%1];" : "=${"r" if s.size == 4 else "l"}"(${s.name}_once.bits) : "l"(${s.name} + at.${s.name}));
    e.${s.name} = ${s.name}_once.value;
% endfor
#endif
    return e;
}

// Folds a range of the tile's points into `total`, taking at each step the largest node of the tree that fits.
CLUDA_FUNCTION state_t fold_range(PARAMETERS, GROUP_MEM_ARG const state_t* states, state_t total, uint at, uint end) {
    if (end - at < 2 * BATCH) {
        ROLLED for (; at < end; at++) total = COMBINE(total, states[at]);
        return total;
    }
    while (at < end) {
        const uint run = at / BATCH;
        const bool is_run = at == run * BATCH && at + BATCH <= end;
        const bool is_block = is_run && run % FAN == 0 && at + FAN * BATCH <= end;
        total = COMBINE(total, states[is_block ? BLOCKS + run / FAN : is_run ? RUNS + run : at]);
        at += is_block ? FAN * BATCH : is_run ? BATCH : 1;
    }
    return total;
}

% endif
% include "entry.cl"
{
    UNPACK_INDICES;
% if group_size > 1
    GROUP_MEM state_t states[BLOCKS + GROUP_SIZE / FAN];
% endif
    FOR_EACH_GROUP(number) {
        const place_t start = origin(ARGUMENTS);
        const item_t none = {0};
        const state_t neutral = neutral_state(ARGUMENTS, none);
        const tile_t tile = find_tile(ARGUMENTS, number);
        const int id = ITEM_ID;

% if group_size > 1
        // Padding repeats the tile's last point, so that no load needs a branch and all can be in flight at once.
        item_t items[BATCH];
        UNROLL for (int b = 0; b < BATCH; b++) {
            const index_t point = least(tile.begin + b * GROUP_SIZE + id, tile.end - (tile.end > 0));
            items[b] = load_once(ARGUMENTS, along_inner(ARGUMENTS, start, point));
        }
        UNROLL for (int b = 0; b < BATCH; b++) states[b * GROUP_SIZE + id] = read_state(ARGUMENTS, items[b]);
        GROUP_BARRIER;
        state_t run = states[id * BATCH];
        UNROLL for (int b = 1; b < BATCH; b++) run = COMBINE(run, states[id * BATCH + b]);
        states[RUNS + id] = run;
        GROUP_BARRIER;
        if (id < GROUP_SIZE / FAN) {
            state_t block = states[RUNS + id * FAN];
            UNROLL for (int r = 1; r < FAN; r++) block = COMBINE(block, states[RUNS + id * FAN + r]);
            states[BLOCKS + id] = block;
        }
        GROUP_BARRIER;

% endif
        ROLLED for (index_t segment = tile.first + id; segment <= tile.last; segment += GROUP_SIZE) {
            const index_t from = start_within(ARGUMENTS, tile, segment), to = start_within(ARGUMENTS, tile, segment + 1);
% if group_size > 1
            const state_t total = fold_range(ARGUMENTS, states, neutral, from - tile.begin, to - tile.begin);
% else
            state_t total = neutral;
            for (index_t point = from; point < to; point++)
                total = COMBINE(total, read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, start, point))));
% endif
            write_total(ARGUMENTS, tile, segment, 0, total);
        }
    }
}
