% from "blocks/state_type.cl" import state_type
// The gathering core: each result is a function of all the points of its window at once.

${state_type("points_t", state * (fixed_rows * taps))}
CLUDA_FUNCTION state_t pick(PARAMETERS, points_t points) {
${code.pick}
}

CLUDA_FUNCTION void run_task(PARAMETERS, local_t memory, tile_t tile, visit_t task) {
    // No result is written before all are known, so that a compiler can share their loads.
    ${state[0]} totals[BLOCK];
% for row in range(fixed_rows)
    const place_t row${row} = along_inner(ARGUMENTS, task.at, ${row * taps});
% endfor
    EACH_RESULT for (int result = 0; result < BLOCK; result++) {
        const points_t points = {
% for row in range(fixed_rows)
%   for tap in range(taps)
            read_state(ARGUMENTS, load_tap(ARGUMENTS, memory, row${row}, result, ${tap})).f0,
%   endfor
% endfor
        };
        totals[result] = pick(ARGUMENTS, points).f0;
    }
    EACH_RESULT for (int result = 0; result < BLOCK; result++) {
        const state_t total = {totals[result]};
        if (IS_WRITTEN(task, result)) write_result(ARGUMENTS, memory, task.at, result, total, 0);
    }
}

