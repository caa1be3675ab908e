% from "blocks/each_point.cl" import each_point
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
// Adds values to a few bins. A work-group adds its chunk up in local memory, where neighbouring
// work-items have their own copies of each bin, and only then touches the real ones. A point's state
// is its bin, its value, and whether it counts.

#define BATCH ${batch}
typedef ${state[1]} value_t;

CLUDA_FUNCTION void deposit(PARAMETERS, GROUP_MEM_ARG value_t* copies, item_t e) {
    const state_t point = read_state(ARGUMENTS, e);
    if (point.f2) atom_add_${letter}l(copies + (point.f0 << copy_bits), point.f1);
}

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

    // The first work-group to start clears the real bins, long before the others need them.
    if (is_first) {
        for (int bin = id; bin < bin_count; bin += GROUP_SIZE) STORE_STATUS((GLOBAL_MEM ga_ulong*)bins_to_clear(ARGUMENTS) + bin, 0);
        STATUS_FENCE;
    }
    CLUDA_FULL_BARRIER;
    if (is_first && id == 0) STORE_STATUS(SLOT(0), (ga_ulong)PREFIX_TAG << 32);
% endif

    GROUP_MEM_ARG value_t* const copies = slots + (id & last_copy);
    const place_t start = origin(ARGUMENTS);
    {
        FOR_EACH_GROUP(group) {
% call(e) each_point("group * chunk_length", "least(length - group * chunk_length, chunk_length) + group * chunk_length")
deposit(ARGUMENTS, copies, ${e});
% endcall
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
