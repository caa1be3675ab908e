% from "blocks/local_memory.cl" import local_memory
// The product's kernel on a GPU: a multistage software pipeline over k-tiles, and then the epilogue.
//
// Local memory is a ring of STAGES stages, followed by each subgroup's buffer for the epilogue. While the core
// multiplies the k-tiles in one stage, the loader fills the stage that is LOOKAHEAD further round the ring. That stage
// is free: the core last read it one iteration ago, or two if the core is asynchronous, and `await_earlier_stages` ends
// that read before the barrier.
//
// Each work-group takes every `groups`-th tile. On NVIDIA's GPUs the work-groups are persistent, and take many. The
// pipeline does not drain between tiles, so the next tile's first k-tiles arrive during this one's epilogue.

#define TILE_ROWS ${left.span}
#define TILE_COLUMNS ${right.span}
#define SUBGROUPS_ACROSS ${subgroups_across}
#define STAGES ${stages}
#define STAGE_BYTES ${stage_bytes}
#define LOOKAHEAD ${lookahead}

// The k-steps over which a stage's copies are spread.
% if core_is_asynchronous
// Only a few multiplications can be queued, so the tensor cores would run dry while all the copies were being started.
// The last k-step starts none, which leaves the copies time to land.
#define COPYING_K_STEPS (K_STEPS - 1)
% else
#define COPYING_K_STEPS 1
% endif

// The pair of k-tiles that the loader will fetch next.
typedef struct {
    index_t tile_number;
% if folds
    // The next tile's first column within the strip that has that number, or 0 if this is the strip's last.
    index_t following_column;
% endif
    // The tile's k-tiles and values of K, from this pair on. Every tile takes `k_tiles` iterations, so `k_remaining`
    // can reach zero or less in the last split-K chunk, as it does after the last tile. The loader then reads nothing,
    // and writes zeros.
    index_t k_tiles_remaining, k_remaining;
    place_t left, right;
    int rows_inside, columns_inside;
} cursor_t;

% if folds
CLUDA_FUNCTION tile_t find_strip(PARAMETERS, index_t number) { return find_tile(ARGUMENTS, number, TILE_ROWS, strip_length); }

CLUDA_FUNCTION index_t strip_width(PARAMETERS, tile_t strip) { return least(columns - strip.column, strip_length); }

% endif
CLUDA_FUNCTION cursor_t start_of_tile(PARAMETERS, index_t number, index_t column_in_strip) {
    cursor_t next;
% if folds
    tile_t tile = find_strip(ARGUMENTS, least(number, tiles - 1));
    next.following_column = column_in_strip + TILE_COLUMNS < strip_width(ARGUMENTS, tile) ? column_in_strip + TILE_COLUMNS : 0;
    tile.column += column_in_strip;
% else
    const tile_t tile = find_tile(ARGUMENTS, least(number, tiles - 1), TILE_ROWS, TILE_COLUMNS);
% endif
    next.tile_number = number;
    next.k_tiles_remaining = k_tiles;
    next.k_remaining = number < tiles ? tile.k_end - tile.k_begin : 0;
    next.left = along_left(ARGUMENTS, tile.at, tile.row, tile.k_begin);
    next.right = along_right(ARGUMENTS, tile.at, tile.column, tile.k_begin);
    next.rows_inside = least(rows - tile.row, TILE_ROWS);
    next.columns_inside = least(columns - tile.column, TILE_COLUMNS);
    return next;
}

// Moves one k-tile along K, or from a tile's last k-tile to the start of this work-group's next tile.
CLUDA_FUNCTION cursor_t advance(PARAMETERS, cursor_t next) {
% if folds
    if (--next.k_tiles_remaining == 0)
        return start_of_tile(ARGUMENTS, next.tile_number + (next.following_column ? 0 : groups), next.following_column);
% else
    if (--next.k_tiles_remaining == 0) return start_of_tile(ARGUMENTS, next.tile_number + groups, 0);
% endif
    next.k_remaining -= K_TILE_DEPTH;
    next.left = along_left(ARGUMENTS, next.left, 0, K_TILE_DEPTH);
    next.right = along_right(ARGUMENTS, next.right, 0, K_TILE_DEPTH);
    return next;
}

CLUDA_FUNCTION k_tile_t left_k_tile(const cursor_t* next) {
    const k_tile_t k_tile = {next->left, next->rows_inside, (int)least(next->k_remaining, K_TILE_DEPTH)};
    return k_tile;
}

CLUDA_FUNCTION k_tile_t right_k_tile(const cursor_t* next) {
    const k_tile_t k_tile = {next->right, next->columns_inside, (int)least(next->k_remaining, K_TILE_DEPTH)};
    return k_tile;
}

// The loader's entry points: two for the factors that go by `cp.async`, and two for those that go through registers.

CLUDA_FUNCTION void copy_whole_k_tiles(PARAMETERS, const cursor_t* next, stage_t stage, int batch, int batches) {
% for factor in factors if factor.uses_cp_async
    copy_whole_${factor.name}(ARGUMENTS, ${factor.name}_k_tile(next), stage, batch, batches);
% endfor
}

CLUDA_FUNCTION void copy_ragged_k_tiles(PARAMETERS, const cursor_t* next, stage_t stage) {
% for factor in factors if factor.uses_cp_async
    copy_ragged_${factor.name}(ARGUMENTS, ${factor.name}_k_tile(next), stage);
% endfor
}

// A work-item's vectors, on their way through registers.
typedef struct { vector_t left[${left.accesses}], right[${right.accesses}]; } held_t;

CLUDA_FUNCTION void load_k_tiles(PARAMETERS, const cursor_t* next, held_t* held) {
% for factor in factors if not factor.uses_cp_async
    load_${factor.name}(ARGUMENTS, ${factor.name}_k_tile(next), held->${factor.name});
% endfor
}

CLUDA_FUNCTION void store_k_tiles(stage_t stage, const held_t* held) {
% for factor in factors if not factor.uses_cp_async
    store_${factor.name}(stage, held->${factor.name});
% endfor
}

<%# Multiplies the k-tiles of one tile into `sums`. #%>
% macro multiply_tile()
        accumulators_t sums;
        clear_accumulators(&sums);
        ROLLED for (index_t k_tile = 0; k_tile < k_tiles; k_tile++) {
            const stage_t ready = memory + stage * STAGE_BYTES;
            const stage_t filling = memory + (stage < STAGES - LOOKAHEAD ? stage + LOOKAHEAD : stage + LOOKAHEAD - STAGES) * STAGE_BYTES;

            // Wait until every work-item's part of `ready` has arrived, and none is still reading `filling`.
            await_oldest_copies();
            fence_stage_writes();
            LOCAL_BARRIER;

            // Multiply the k-tiles in `ready` while those for `filling` are on their way. Loads into registers start
            // here. `cp.async` copies start after the first k-step, or under `wgmma` are spread over all but the last.
            // Those of a ragged k-tile start after all the steps.
            load_k_tiles(ARGUMENTS, &next, &held);
            UNROLL for (int k_step = 0; k_step < K_STEPS; k_step++) {
                multiply_k_step(&sums, ready, own, lane, k_step);
                if (k_step < COPYING_K_STEPS) copy_whole_k_tiles(ARGUMENTS, &next, filling, k_step, COPYING_K_STEPS);
            }
            copy_ragged_k_tiles(ARGUMENTS, &next, filling);
            commit_copies();
            store_k_tiles(filling, &held);

            next = advance(ARGUMENTS, next);
            stage = stage + 1 < STAGES ? stage + 1 : 0;
            await_earlier_stages();
        }
        await_accumulators(&sums);
% endmacro
KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${resident_groups}) void ${kernel}(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
    const uint subgroup = (uint)LID_0 / SUBGROUP_SIZE;
    const int lane = (uint)LID_0 % SUBGROUP_SIZE;
    subgroup_tile_t own;
    own.row = subgroup / SUBGROUPS_ACROSS * 16 * BLOCKS_DOWN;
    own.column = subgroup % SUBGROUPS_ACROSS * 16 * BLOCKS_ACROSS;
% if folds
    LOCAL_MEM_ARG state_t* const slots = (LOCAL_MEM_ARG state_t*)(memory + STAGES * STAGE_BYTES);
% else
    LOCAL_MEM_ARG finished_sum_t* const epilogue_buffer = (LOCAL_MEM_ARG finished_sum_t*)(memory + STAGES * STAGE_BYTES) + subgroup * SUBTILE_BUFFER_LEN;
% endif

    // Fill the pipeline.
    held_t held;
    cursor_t next = start_of_tile(ARGUMENTS, GID_0, 0);
    ROLLED for (int stage = 0; stage < LOOKAHEAD; stage++) {
        const stage_t filling = memory + stage * STAGE_BYTES;
        copy_whole_k_tiles(ARGUMENTS, &next, filling, 0, 1);
        copy_ragged_k_tiles(ARGUMENTS, &next, filling);
        load_k_tiles(ARGUMENTS, &next, &held);
        store_k_tiles(filling, &held);
        commit_copies();
        next = advance(ARGUMENTS, next);
    }

    uint stage = 0;
    ROLLED for (index_t number = GID_0; number < tiles; number += groups) {
% if folds
        const tile_t strip = find_strip(ARGUMENTS, number);
        const index_t width = strip_width(ARGUMENTS, strip);
        folded_t folded;
        ROLLED for (index_t column = 0; column < width; column += TILE_COLUMNS) {
${multiply_tile() | indent(4, true)}
            tile_t tile = strip;
            tile.column += column;
            // A whole tile gets code of its own, which checks no bounds.
            if (width - column >= TILE_COLUMNS) fold_tile(ARGUMENTS, tile, TILE_COLUMNS, column == 0, &sums, own, lane, &folded);
            else fold_tile(ARGUMENTS, tile, width - column, column == 0, &sums, own, lane, &folded);
        }
        write_strip(ARGUMENTS, strip, least(width, TILE_COLUMNS), &folded, own, lane, slots);
% else
${multiply_tile()}
        write_tile(ARGUMENTS, find_tile(ARGUMENTS, number, TILE_ROWS, TILE_COLUMNS), &sums, own, lane, epilogue_buffer);
% endif
    }
}
