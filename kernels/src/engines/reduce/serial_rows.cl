% if is_single_pass
%   include "blocks/tiles.cl"
%   include "blocks/status.cl"
// Folds every chunk's published total, in two levels so that rounding errors do not build up along one long chain.
CLUDA_FUNCTION state_t fold_chunks(PARAMETERS) {
    state_t total = {0}, block = {0};
    for (index_t chunk = 0; chunk < tiles; chunk++) {
        state_t state;
        while (!peek(ARGUMENTS, chunk, &state)) {}
        if (chunk % ${block}) block = COMBINE(block, state);
        else block = state;
        if ((chunk + 1) % ${block} && chunk + 1 < tiles) continue;
        if (chunk >= ${block}) total = COMBINE(total, block);
        else total = block;
    }
    return total;
}

% endif
// A reduction of rows on a CPU, for an input that is contiguous along the folded axes. A work-item folds one chunk of a
// row into up to `lane_count` lanes, and then halves the lanes until one is left.

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(task) {
        const index_t row = quotient(task, tiles, tiles_magic), chunk = task - row * tiles;
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), row);
        const index_t begin = chunk * chunk_length, end = begin + least(chunk_length, length - begin);
% if packet > 1
        lanes_t states;
        int filled = 0;
        for (index_t next = begin; next < end;) {
            const int width = least(run_width(ARGUMENTS, next, end), lane_count);
            const place_t at = along_inner(ARGUMENTS, start, next);
            prefetch_run(ARGUMENTS, at, width);
            accumulate(ARGUMENTS, &states, filled, at, width);
            filled = filled > width ? filled : width;
            next += width;
        }
        for (int pairs = filled / 2; pairs > 0; pairs = filled / 2) {
            filled -= pairs;
            EACH_LANE for (int j = 0; j < pairs; j++)
                set_lanes(&states, j, COMBINE(get_lanes(&states, j), get_lanes(&states, filled + j)));
        }
        state_t total = get_lanes(&states, 0);
% else
        state_t total = {0};
        for (index_t next = begin; next < end; next++) {
            const state_t item = read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, start, next)));
            if (next > begin) total = COMBINE(total, item);
            else total = item;
        }
% endif
% if is_single_pass
        // The last work-item to finish goes on to fold all the chunks, which saves a launch and a kernel to compile.
        if (tiles > 1) {
            publish(ARGUMENTS, chunk, TOTAL_TAG, total);
            if (draw_ticket(ARGUMENTS) + 1 < tiles) continue;
            total = fold_chunks(ARGUMENTS);
        }
% endif
        store_item(ARGUMENTS, start, write_state(ARGUMENTS, load_item(ARGUMENTS, start), total, chunk));
    }
}
