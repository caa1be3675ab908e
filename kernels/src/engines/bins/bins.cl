% include "blocks/state.cl"
% if clears
CLUDA_FUNCTION GLOBAL_MEM uint* bins_to_clear(PARAMETERS) {
${code.bins_to_clear}
}

% endif
// Adds a work-group's sum to one of the real bins.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t sum, index_t bin) {
${code.output}
    return e;
}

% if clears
%   include "blocks/tiles.cl"
%   include "blocks/status.cl"
% endif
// A privatised histogram. A work-group sums its chunk into 2^copy_bits copies of the bins in local memory, and only
// then adds to the real bins. Neighbouring work-items use different copies, and the copies of one bin lie side by side,
// so they are in different banks.
//
// A point's state is its bin (f0), its value (f1), and whether it counts (f2).

#define BATCH ${batch}
typedef ${state[1]} value_t;

// The first bin of the work-item's copy.
typedef GROUP_MEM_ARG value_t* visitor_t;

CLUDA_FUNCTION void visit_point(PARAMETERS, visitor_t copy, item_t e) {
    const state_t point = read_state(ARGUMENTS, e);
% if group_size == 1
    if (point.f2) copy[point.f0 << copy_bits] += point.f1;
% else
    if (point.f2) atom_add_${letter}l(copy + (point.f0 << copy_bits), point.f1);
% endif
}

% include "blocks/each_point.cl"
% include "entry.cl"
{
    UNPACK_INDICES;
    GROUP_MEM value_t slots[${slots}];
    const int id = ITEM_ID, last_copy = (1 << copy_bits) - 1;
% if clears
    GROUP_MEM bool is_first;
    if (id == 0) is_first = draw_ticket(ARGUMENTS) == 0;
% endif
    for (int slot = id; slot < bin_count << copy_bits; slot += GROUP_SIZE) slots[slot] = 0;
    GROUP_BARRIER;
% if clears

    // The first work-group to start clears the real bins, and then sets a flag. The others wait for that flag only once
    // they have summed their chunks, by when it has long been set.
    if (is_first) {
        for (int bin = id; bin < bin_count; bin += GROUP_SIZE) STORE_STATUS((GLOBAL_MEM ga_ulong*)bins_to_clear(ARGUMENTS) + bin, 0);
        STATUS_FENCE;
    }
    CLUDA_FULL_BARRIER;
    if (is_first && id == 0) STORE_STATUS(SLOT(0), (ga_ulong)PREFIX_TAG << 32);
% endif

    GROUP_MEM_ARG value_t* const own_copy = slots + (id & last_copy);
    const place_t start = origin(ARGUMENTS);
    {
        FOR_EACH_GROUP(group) {
            visit_chunk(ARGUMENTS, own_copy, start, group * chunk_length, id);
        }
    }
% if clears
    if (id == 0) {
        while (LOAD_STATUS(SLOT(0)) >> 32 != PREFIX_TAG) {}
        STATUS_FENCE;
    }
% endif
    CLUDA_FULL_BARRIER;

    for (int bin = id; bin < bin_count; bin += GROUP_SIZE) {
        state_t total = {0};
        // Each work-item starts at its own copy, so that they read different banks.
        for (int copy = 0; copy <= last_copy; copy++) total.f1 += slots[(bin << copy_bits) + ((copy + id) & last_copy)];
        if (total.f1 != 0) write_state(ARGUMENTS, load_item(ARGUMENTS, start), total, bin);
    }
}
