% from "blocks/lanes.cl" import lanes
% include "blocks/runs.cl"
// A segmented reduction of a dense matrix's rows on a CPU. A work-item has one tile of the merge path and a strip of up
// to PACKET columns, with a lane for each column.

${lanes("lanes", "state_t", state, "PACKET")}
% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const index_t number = quotient(group, strips, strips_magic), column = (group - number * strips) * PACKET;
        const tile_t tile = find_tile(ARGUMENTS, number);
        const place_t start = along_axis1(ARGUMENTS, origin(ARGUMENTS), column);
        const int count = least(columns - column, PACKET);
        const item_t none = {0};
        for (index_t segment = tile.first; segment <= tile.last; segment++) {
            const index_t from = start_within(ARGUMENTS, tile, segment), to = start_within(ARGUMENTS, tile, segment + 1);
            lanes_t totals;
            for (int j = 0; j < count; j++) set_lanes(&totals, j, neutral_state(ARGUMENTS, none));
            for (index_t row = from; row < to; row++) {
                const place_t at = along_axis0(ARGUMENTS, start, row);
                packet_t run;
                open_run(ARGUMENTS, at, count, &run);
                EACH_LANE for (int j = 0; j < count; j++)
                    set_lanes(&totals, j, COMBINE(get_lanes(&totals, j), read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j))));
            }
            for (int j = 0; j < count; j++) write_total(ARGUMENTS, tile, segment, column + j, get_lanes(&totals, j));
        }
    }
}
