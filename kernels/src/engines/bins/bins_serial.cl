% from "blocks/lanes.cl" import lanes
% include "blocks/state.cl"
% include "blocks/runs.cl"
${lanes("lanes", "state_t", state, "PACKET")}
// A privatised histogram on a CPU. A work-item has a chunk of the points and a copy of the bins to itself, so it needs
// no atomic operations. It computes the states of a run in a loop that vectorises, and then updates the bins one by one.
//
// A point's state is its bin (f0) and its value (f1).

typedef ${state[1]} value_t;

CLUDA_FUNCTION GLOBAL_MEM value_t* first_copy(PARAMETERS) {
${code.copies}
}

CLUDA_FUNCTION value_t neutral(PARAMETERS) {
${code.neutral}
}

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        GLOBAL_MEM value_t* const bins = first_copy(ARGUMENTS) + (ga_long)group * unset_bins;
        EACH_LANE for (index_t bin = 0; bin < unset_bins; bin++) bins[bin] = neutral(ARGUMENTS);

        const index_t begin = group * chunk_length, end = begin + least(length - begin, chunk_length);
        for (index_t next = begin, width; next < end; next += width) {
            const place_t at = along_inner(ARGUMENTS, origin(ARGUMENTS), next);
            packet_t run;
            lanes_t points;
            width = run_width(ARGUMENTS, next, end);
            prefetch_run(ARGUMENTS, at, width);
            open_run(ARGUMENTS, at, width, &run);
            EACH_LANE for (int j = 0; j < width; j++) set_lanes(&points, j, read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j)));
            for (int j = 0; j < width; j++) {
                const state_t point = get_lanes(&points, j), so_far = {point.f0, bins[point.f0]};
                bins[point.f0] = COMBINE(so_far, point).f1;
            }
        }
    }
}
