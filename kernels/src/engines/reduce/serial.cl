% from "blocks/lanes.cl" import lanes
% include "blocks/runs.cl"
${lanes("lanes", "state_t", state, "PACKET")}
% if fixed_width is defined and is_for_cpu
// Across columns: one vector at a time, which leaves few of a narrow strip over.
#define EACH_STATE _Pragma("clang loop vectorize_width(CLUDA_LANES) interleave_count(1) unroll(disable)")
% else
#define EACH_STATE EACH_LANE
% endif

// Takes a run into as many lanes. Only the first `filled` have a state yet.
CLUDA_FUNCTION void absorb(PARAMETERS, lanes_t* states, int filled, place_t at, int width) {
    packet_t run;
    open_run(ARGUMENTS, at, width, &run);
% if is_heavy
    lanes_t items;
    EACH_STATE for (int j = 0; j < width; j++) set_lanes(&items, j, read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j)));
#define ITEM(j) get_lanes(&items, j)
% else
#define ITEM(j) read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j))
% endif
% if fixed_width is defined and fixed_width
    // So few states stay in registers. All are filled, or none.
    _Pragma("unroll") for (int j = 0; j < ${fixed_width}; j++) {
        if (filled) set_lanes(states, j, COMBINE(get_lanes(states, j), ITEM(j)));
        else set_lanes(states, j, ITEM(j));
    }
% else
    EACH_STATE for (int j = 0; j < least(filled, width); j++) set_lanes(states, j, COMBINE(get_lanes(states, j), ITEM(j)));
    EACH_STATE for (int j = filled; j < width; j++) set_lanes(states, j, ITEM(j));
% endif
}

