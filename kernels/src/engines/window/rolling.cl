// The rolling core, by van Herk's and Gil and Werman's method. Each of a block's BLOCK windows is folded in three
// parts: a suffix of the first BLOCK points, the middle that all the windows share, and a prefix of the points after
// the middle. Nothing is ever subtracted from a running total, so NaN or a huge value affects only the windows that
// hold it.

% if code.middle is defined
// The last BLOCK points of each window, which are too far from its first for one tile to hold all between.
CLUDA_FUNCTION state_t read_far(PARAMETERS, item_t e) {
${code.far}
}

// The whole blocks of a block's middle, which an earlier pass has folded.
CLUDA_FUNCTION state_t read_middle(PARAMETERS, item_t e, index_t block) {
${code.middle}
}

% else
#define read_far read_state

% endif
CLUDA_FUNCTION void run_task(PARAMETERS, local_t memory, tile_t tile, visit_t task) {
    state_t suffixes[BLOCK];
    ALWAYS_UNROLL for (int result = BLOCK - 1; result >= 0; result--) {
        const state_t item = read_state(ARGUMENTS, load_tap(ARGUMENTS, memory, task.at, 0, result));
        suffixes[result] = result == BLOCK - 1 ? item : COMBINE(item, suffixes[least(result + 1, BLOCK - 1)]);
    }
% if code.middle is defined
    const index_t block = ${"tile.number" ~ block_axis if block_axis in grid | map(attribute="axis") else 0} * tile_blocks + task.done / BLOCK;
    state_t rest = read_middle(ARGUMENTS, load_staged(ARGUMENTS, memory, task.at), block);
% else
    state_t rest = read_far(ARGUMENTS, load_tap(ARGUMENTS, memory, task.at, 0, BLOCK));
% endif
    UNROLL_BY_4 for (int tap = middle_start; tap < window_length; tap++)
        rest = COMBINE(rest, read_far(ARGUMENTS, load_tap(ARGUMENTS, memory, task.at, 0, tap)));

    const place_t end = along_window(ARGUMENTS, task.at, window_length - 1);
    ALWAYS_UNROLL for (int result = 0; result < BLOCK; result++) {
        if (result > 0) rest = COMBINE(rest, read_far(ARGUMENTS, load_tap(ARGUMENTS, memory, end, 0, result)));
        if (IS_WRITTEN(task, result)) write_result(ARGUMENTS, memory, task.at, result, COMBINE(suffixes[result], rest), 0);
    }
}

