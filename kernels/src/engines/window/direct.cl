% from "blocks/lanes.cl" import lanes
% from "blocks/state_type.cl" import state_type
// The direct core: each result takes in every point of its window, TAPS at a time.

#define TAPS ${taps}
% if code.quick_step is defined
${state_type("sum_t", state[:1])}
// A bit for each result of a block.
typedef ${"uint" if block <= 32 else "ga_ulong"} result_mask_t;

CLUDA_FUNCTION ${state[0]} quick_step(PARAMETERS, item_t e, sum_t left) {
${code.quick_step}
}

CLUDA_FUNCTION bool is_final(PARAMETERS, sum_t left) {
${code.is_final}
}

CLUDA_FUNCTION sum_t take_in(PARAMETERS, sum_t sum, item_t e, bool is_first) {
    sum.f0 = quick_step(ARGUMENTS, e, sum);
    return sum;
}
% else
typedef state_t sum_t;

CLUDA_FUNCTION sum_t take_in(PARAMETERS, sum_t sum, item_t e, bool is_first) {
    const state_t item = read_state(ARGUMENTS, e);
    return is_first ? item : COMBINE(sum, item);
}
% endif

${lanes("sums", "sum_t", state[:1] if code.quick_step is defined else state, "BLOCK")}
% for name, count in [("take_taps", "TAPS"), ("take_tap", 1)]
CLUDA_FUNCTION void ${name}(PARAMETERS, local_t memory, place_t start, bool is_first, sums_t* sums) {
    EACH_RESULT for (int result = 0; result < BLOCK; result++) {
        sum_t sum = get_sums(sums, result);
        ALWAYS_UNROLL for (int tap = 0; tap < ${count}; tap++)
            sum = take_in(ARGUMENTS, sum, load_tap(ARGUMENTS, memory, start, result, tap), is_first && tap == 0);
        set_sums(sums, result, sum);
    }
}

% endfor
// Folds a block's windows, whose rows have `length` points in this tile. `sums` starts as zeros. Returning it instead would
// take an intrinsic that Oclgrind lacks.
CLUDA_FUNCTION void fold_block(PARAMETERS, local_t memory, place_t start, int length, sums_t* sums) {
    ROLLED for (int row = 0; row < ${"window_rows" if inner | length > 1 else 1}; row++) {
        const place_t at = along_inner(ARGUMENTS, start, row * window_length);
% if takes_whole_rows
        take_taps(ARGUMENTS, memory, at, row == 0, sums);
% else
        int tap = 0;
        ROLLED for (; tap + TAPS <= length; tap += TAPS)
            take_taps(ARGUMENTS, memory, along_window(ARGUMENTS, at, tap), row + tap == 0, sums);
        ROLLED for (; tap < length; tap++)
            take_tap(ARGUMENTS, memory, along_window(ARGUMENTS, at, tap), row + tap == 0, sums);
% endif
    }
}

// Writes the results of a block that exist.
CLUDA_FUNCTION void write_block(PARAMETERS, local_t memory, visit_t task, const sums_t* sums, index_t chunk) {
% if code.quick_step is defined
    // The quick sums are written first. Any that `is_final` rejects, such as one that overflowed, is then folded again in full.
    result_mask_t in_doubt = 0;
    EACH_RESULT for (int result = 0; result < BLOCK; result++) {
        const sum_t sum = get_sums(sums, result);
        state_t total = {0};
        total.f0 = sum.f0;
        if (IS_WRITTEN(task, result)) write_result(ARGUMENTS, memory, task.at, result, total, chunk);
        in_doubt |= (result_mask_t)!is_final(ARGUMENTS, sum) << result;
    }
    ROLLED for (int result = 0; in_doubt && result < task.left; result++, in_doubt >>= 1) {
        if (!(in_doubt & 1)) continue;
        const place_t start = along_block(ARGUMENTS, task.at, result);
        state_t total = {0};
        ROLLED for (int point = 0; point < window_rows * window_length; point++) {
            const state_t item = read_state(ARGUMENTS, load_staged(ARGUMENTS, memory, along_inner(ARGUMENTS, start, point)));
            total = point ? COMBINE(total, item) : item;
        }
        write_result(ARGUMENTS, memory, task.at, result, total, chunk);
    }
% else
    EACH_RESULT for (int result = 0; result < BLOCK; result++)
        if (IS_WRITTEN(task, result)) write_result(ARGUMENTS, memory, task.at, result, get_sums(sums, result), chunk);
% endif
}

CLUDA_FUNCTION void run_task(PARAMETERS, local_t memory, tile_t tile, visit_t task) {
    sums_t sums = {0};
    fold_block(ARGUMENTS, memory, task.at, window_length, &sums);
    write_block(ARGUMENTS, memory, task, &sums, 0);
}

