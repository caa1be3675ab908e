% from "blocks/lanes.cl" import lanes
% include "blocks/runs.cl"
${lanes("lanes", "state_t", state, "PACKET")}
// Takes a run into as many lanes. Only the first `filled` have a state yet.
CLUDA_FUNCTION void absorb(PARAMETERS, lanes_t* states, int filled, place_t at, int width) {
    packet_t run;
    open_run(ARGUMENTS, at, width, &run);
% if is_heavy
    lanes_t items;
    EACH_LANE for (int j = 0; j < width; j++) set_lanes(&items, j, read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j)));
#define ITEM(j) get_lanes(&items, j)
% else
#define ITEM(j) read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j))
% endif
    EACH_LANE for (int j = 0; j < least(filled, width); j++) set_lanes(states, j, COMBINE(get_lanes(states, j), ITEM(j)));
    EACH_LANE for (int j = filled; j < width; j++) set_lanes(states, j, ITEM(j));
}

