% from "blocks/local_memory.cl" import local_memory
% if is_for_cpu
%   include "entry.cl"
{
    uint4 vectors[${local_bytes // 16}];
    const local_t memory = (local_t)vectors;
% else
KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${groups_per_unit * 256 // group_size if group_size > 1 else 1}) void ${kernel}(KERNEL_PARAMETERS) {
${local_memory(local_bytes, exact_architecture)}
% endif
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
% if streams_tiles
        // The tiles of a chunk follow one another along the folded axis, and each work-item has one task in all of them.
        const index_t strip = quotient(group, chunks, chunks_magic), chunk = group - strip * chunks;
        const index_t first = chunk * chunk_tiles, end = least(first + chunk_tiles, row_tiles);
        tile_t tile;
        visit_t task;
        sums_t totals = {0};
        ROLLED for (index_t number = first; number < end; number++) {
            tile = find_tile(ARGUMENTS, strip * row_tiles + number);
            task = visit_task(ARGUMENTS, tile, LID_0);
            LOCAL_BARRIER;
            fetch_tile(ARGUMENTS, memory, tile);
            if (task.exists && task.left > 0) {
                sums_t sums = {0};
                fold_block(ARGUMENTS, memory, task.at, number + 1 < row_tiles ? window_length : last_window_length, &sums);
                UNROLL for (int result = 0; result < BLOCK; result++) {
                    const state_t own = get_sums(&sums, result);
                    set_sums(&totals, result, number > first ? COMBINE(get_sums(&totals, result), own) : own);
                }
            }
        }
        if (task.exists && task.left > 0) write_block(ARGUMENTS, memory, task, &totals, chunk);
% else
        const tile_t tile = find_tile(ARGUMENTS, group);
        fetch_tile(ARGUMENTS, memory, tile);
        ROLLED for (int number = ITEM_ID; number < ${task_walk.visits}; number += GROUP_SIZE) {
            const visit_t task = visit_task(ARGUMENTS, tile, number);
            if (task.exists && task.left > 0) run_task(ARGUMENTS, memory, tile, task);
        }
% endif
        store_tile(ARGUMENTS, memory, tile);
    }
}
