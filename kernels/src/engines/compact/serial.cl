% include "blocks/status.cl"
% include "blocks/runs.cl"
// Stream compaction on a CPU. A work-item lists the chosen points of its tile without a branch, learns by look-back how
// many the earlier tiles have, and runs the output down its list. Tiles are handed out by ticket, so a work-item only
// ever waits for one that is already running.

#define TILE ${tile}

% include "entry.cl"
{
    UNPACK_INDICES;
    const index_t tile = draw_ticket(ARGUMENTS), begin = tile * TILE, end = begin + least(length - begin, TILE);
    const place_t start = origin(ARGUMENTS);
    ushort chosen[TILE];
    state_t own = {0};
    for (index_t next = begin; next < end;) {
        const place_t at = along_inner(ARGUMENTS, start, next);
        const int width = run_width(ARGUMENTS, next, end);
        packet_t run;
        uchar keeps[PACKET];
        open_run(ARGUMENTS, at, width, &run);
        EACH_LANE for (int j = 0; j < width; j++) keeps[j] = read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j)).f0 != 0;
        for (int j = 0; j < width; j++) {
            chosen[own.f0] = next - begin + j;
            own.f0 += keeps[j];
        }
        next += width;
    }

    publish(ARGUMENTS, tile, TOTAL_TAG, own);
    state_t count = {0};
    for (index_t earlier = tile - 1; earlier >= 0;) {
        state_t state;
        const uint tag = peek(ARGUMENTS, earlier, &state);
        if (tag) count.f0 += state.f0, earlier = tag == PREFIX_TAG ? -1 : earlier - 1;
    }
    publish(ARGUMENTS, tile, PREFIX_TAG, COMBINE(count, own));

    for (int k = 0; k < (int)own.f0; k++) {
        count.f0++;
        write_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, start, begin + chosen[k])), count, false);
    }
    if (tile + 1 == tiles) write_state(ARGUMENTS, load_item(ARGUMENTS, start), count, true);
}
