% from "blocks/lanes.cl" import lanes
% include "blocks/runs.cl"
${lanes("lanes", "state_t", state, "PACKET")}
% if fixed_width is defined and is_for_cpu
// A loop over columns takes one vector at a time, so that a narrow strip has a short remainder.
#define EACH_STATE _Pragma("clang loop vectorize_width(CLUDA_LANES) interleave_count(1) unroll(disable)")
% else
#define EACH_STATE EACH_LANE
% endif

// The state of point `j` of a run.
CLUDA_FUNCTION state_t state_in_run(PARAMETERS, place_t at, const packet_t* run, const lanes_t* computed, int j) {
% if is_heavy
    return get_lanes(computed, j);
% else
    return read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, run, j));
% endif
}

// Folds each point of a run into the lane of the same number. Only the first `filled` lanes have a state yet.
CLUDA_FUNCTION void accumulate(PARAMETERS, lanes_t* states, int filled, place_t at, int width) {
    packet_t run;
    lanes_t items;
    open_run(ARGUMENTS, at, width, &run);
% if is_heavy
    // A heavy input is computed in a loop of its own, so that its code is compiled only once.
    EACH_STATE for (int j = 0; j < width; j++) set_lanes(&items, j, read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j)));
% endif
% if fixed_width is defined and fixed_width
    // These few states stay in registers. Either all of them are filled, or none is.
    _Pragma("unroll") for (int j = 0; j < ${fixed_width}; j++) {
        if (filled) set_lanes(states, j, COMBINE(get_lanes(states, j), state_in_run(ARGUMENTS, at, &run, &items, j)));
        else set_lanes(states, j, state_in_run(ARGUMENTS, at, &run, &items, j));
    }
% else
    EACH_STATE for (int j = 0; j < least(filled, width); j++)
        set_lanes(states, j, COMBINE(get_lanes(states, j), state_in_run(ARGUMENTS, at, &run, &items, j)));
    EACH_STATE for (int j = filled; j < width; j++) set_lanes(states, j, state_in_run(ARGUMENTS, at, &run, &items, j));
% endif
}

