% from "blocks/walk.cl" import define_walk
% include "blocks/state.cl"
% include "blocks/staging.cl"
// A work-item's task is a block of BLOCK results that are neighbours along one axis.

#define BLOCK ${block}
#define along_block along_axis${block_axis}
// The last of the folded axes.
#define along_window along_axis${inner | last}
#define ALWAYS_UNROLL _Pragma("unroll")
% if group_size == 1
#define EACH_RESULT EACH_LANE
% else
#define EACH_RESULT UNROLL
% endif

// Results past the end of an axis are written too, to a part of the buffer that is never stored, because a branch would
// cost more. An output with side effects has to branch.
#define IS_WRITTEN(task, result) ${"((result) < (task).left)" if has_effects else "true"}

${define_walk("visit_task", task_walk)}
// Loads the operands at one tap of one result's window. `start` is where the window of the block's first result starts.
CLUDA_FUNCTION item_t load_tap(PARAMETERS, local_t memory, place_t start, int result, int tap) {
    place_t at = along_block(ARGUMENTS, along_window(ARGUMENTS, start, tap), result);
% for number in sliding_streams
%   if loop.first
    // Written so, a compiler sees which elements neighbouring results share, and loads each once.
    const place_t shared = along_window(ARGUMENTS, start, result * ${step} + tap);
%   endif
    at.a${number} = shared.a${number};
% endfor
    return load_staged(ARGUMENTS, memory, at);
}

CLUDA_FUNCTION void write_result(PARAMETERS, local_t memory, place_t start, int result, state_t total, index_t chunk) {
    const place_t at = along_block(ARGUMENTS, start, result);
    item_t e = load_staged(ARGUMENTS, memory, at);
${code.output}
    store_staged(ARGUMENTS, memory, at, e);
}

