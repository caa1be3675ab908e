% from "blocks/local_memory.cl" import local_memory
// Attention on a GPU. Each subgroup has some of the tile's queries to itself, so it holds their scores, weights and sums in registers.
//
// Local memory has one k-tile each of the queries, the keys and the values. The values arrive while the queries and the keys are
// multiplied, and the next keys while the weights and the values are.

% for factor in factors
// Starts to bring a k-tile of the ${factor.name} factor, from `mn` and `k` on, to local memory.
CLUDA_FUNCTION void fetch_${factor.name}(PARAMETERS, place_t at, index_t mn, index_t k, index_t mn_end, index_t k_end, stage_t memory) {
    const k_tile_t k_tile = {
        along_${factor.name}(ARGUMENTS, at, mn, k), (int)least(mn_end - mn, ${factor.span}), (int)least(k_end - k, ${factor.depth})};
%   if factor.uses_cp_async
    copy_whole_${factor.name}(ARGUMENTS, k_tile, memory, 0, 1);
    copy_ragged_${factor.name}(ARGUMENTS, k_tile, memory);
%   else
    vector_t held[${factor.accesses}];
    load_${factor.name}(ARGUMENTS, k_tile, held);
    store_${factor.name}(memory, held);
%   endif
}

% endfor
// Waits for this work-item's fetches. They are everyone's after a barrier.
CLUDA_FUNCTION void await_fetches(void) {
    commit_copies();
    await_oldest_copies();
}

// Starts to fetch some keys, from `k` on along the depth. The queries come too, unless they are the same as before.
CLUDA_FUNCTION void fetch_for_scores(PARAMETERS, tile_t tile, index_t key, index_t k, stage_t memory) {
    if (HAS_DEPTH_TILES || key == tile.key_begin) fetch_query(ARGUMENTS, tile.at, 0, k, tile.height, depth, memory);
    fetch_key(ARGUMENTS, tile.at, key, k, tile.key_end, depth, memory);
}

// The same number of another lane of the quad, which shares a lane's queries. The whole work-group must call it.
CLUDA_FUNCTION real_t from_quad(LOCAL_MEM_ARG uint* scratch, real_t number, uint lane) {
    union { real_t number; uint words[sizeof(real_t) / 4]; } both;
    both.number = number;
    UNROLL for (int w = 0; w < (int)sizeof(real_t) / 4; w++) both.words[w] = cluda_shuffle_within(scratch, both.words[w], lane, 4);
    return both.number;
}

// Turns a lane's products into scores. Keys from `inside` on get minus infinity, and queries past the edge repeat the last.
CLUDA_FUNCTION void score_keys(PARAMETERS, tile_t tile, index_t key, int inside, int top, uint lane, const products_t* products,
                               weights_t* scores) {
    UNROLL for (int i = 0; i < LANE_QUERIES; i++) {
        const place_t query = along_queries(ARGUMENTS, tile.at, min(top + LANE_QUERY(lane, i), tile.height - 1));
        const place_t first = along_keys(ARGUMENTS, query, key + LANE_COLUMN(lane, 0));
        UNROLL for (int j = 0; j < LANE_KEYS; j++) {
            const int step = LANE_ACROSS(0, j);
            scores->of[i][j] = (int)LANE_COLUMN(lane, 0) + step < inside
                ? score_at(ARGUMENTS, along_keys(ARGUMENTS, first, step), SUM_OF(products, KEY_BLOCKS, i, j)) : MINUS_INFINITY;
        }
    }
}

KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${resident_groups}) void ${kernel}(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
    LOCAL_MEM_ARG uint* const scratch = (LOCAL_MEM_ARG uint*)(memory + ${scratch_offset});
    const uint lane = (uint)LID_0 % SUBGROUP_SIZE;
    // The subgroup's first query within the tile.
    const int top = (uint)LID_0 / SUBGROUP_SIZE * 16 * BLOCKS_DOWN;
    const tile_t tile = find_tile(ARGUMENTS, GID_0);

    // A quad agrees on each query's largest score, but each lane sums only its own weights until the end.
    real_t largest[LANE_QUERIES], weight_sums[LANE_QUERIES];
    totals_t totals;
    UNROLL for (int i = 0; i < LANE_QUERIES; i++) {
        largest[i] = MINUS_INFINITY;
        weight_sums[i] = 0;
        UNROLL for (int j = 0; j < LANE_WIDTH; j++) SUM_OF(&totals, WIDTH_BLOCKS, i, j) = 0;
    }

    if (tile.key_begin < tile.key_end) fetch_for_scores(ARGUMENTS, tile, tile.key_begin, 0, memory);
    ROLLED for (index_t key = tile.key_begin; key < tile.key_end; key += KEY_TILE) {
        products_t products;
        UNROLL for (int i = 0; i < LANE_QUERIES; i++)
            UNROLL for (int j = 0; j < LANE_KEYS; j++) SUM_OF(&products, KEY_BLOCKS, i, j) = 0;
% if has_depth_tiles
        ROLLED for (index_t k = DEPTH_TILE; k < depth; k += DEPTH_TILE) {
            await_fetches();
            LOCAL_BARRIER;
            if (top < tile.height) multiply_keys(&products, memory, top, lane);
            LOCAL_BARRIER;
            fetch_for_scores(ARGUMENTS, tile, key, k, memory);
        }
% endif
        await_fetches();
        LOCAL_BARRIER;
        fetch_value(ARGUMENTS, tile.at, tile.column, key, width, tile.key_end, memory);
        if (top < tile.height) multiply_keys(&products, memory, top, lane);

        await_fetches();
        LOCAL_BARRIER;
        if (key + KEY_TILE < tile.key_end) fetch_for_scores(ARGUMENTS, tile, key + KEY_TILE, 0, memory);

        // A whole tile of keys gets code of its own, which checks no bounds.
        weights_t weights;
        if (tile.key_end - key >= KEY_TILE) score_keys(ARGUMENTS, tile, key, KEY_TILE, top, lane, &products, &weights);
        else score_keys(ARGUMENTS, tile, key, tile.key_end - key, top, lane, &products, &weights);

        // The online softmax. `fmax` passes over NaN, whose weight then spoils both sums.
        UNROLL for (int i = 0; i < LANE_QUERIES; i++) {
            real_t most = largest[i];
            UNROLL for (int j = 0; j < LANE_KEYS; j++) most = fmax(most, weights.of[i][j]);
            UNROLL for (uint apart = 1; apart < 4; apart *= 2) most = fmax(most, from_quad(scratch, most, lane ^ apart));
            const real_t scale = weight_of(ARGUMENTS, largest[i], most);
            real_t added = 0;
            UNROLL for (int j = 0; j < LANE_KEYS; j++) {
                weights.of[i][j] = weight_of(ARGUMENTS, weights.of[i][j], most);
                added += weights.of[i][j];
            }
            largest[i] = most;
            weight_sums[i] = weight_sums[i] * scale + added;
            UNROLL for (int j = 0; j < LANE_WIDTH; j++) SUM_OF(&totals, WIDTH_BLOCKS, i, j) *= scale;
        }
        multiply_values(&totals, &weights, memory, top, top < tile.height, lane);
    }

    // The results are copied out of the accumulators, so that a loop can index them and the epilogue is compiled once.
    total_t of_queries[LANE_QUERIES];
    real_t finished[LANE_QUERIES][LANE_WIDTH];
    UNROLL for (int i = 0; i < LANE_QUERIES; i++) {
        UNROLL for (uint apart = 1; apart < 4; apart *= 2) weight_sums[i] += from_quad(scratch, weight_sums[i], lane ^ apart);
        of_queries[i].f0 = largest[i];
        of_queries[i].f1 = weight_sums[i];
        UNROLL for (int j = 0; j < LANE_WIDTH; j++) finished[i][j] = SUM_OF(&totals, WIDTH_BLOCKS, i, j);
    }
    ROLLED for (int i = 0; i < LANE_QUERIES && top + LANE_QUERY(lane, i) < tile.height; i++) {
        const place_t at = along_queries(ARGUMENTS, tile.at, top + LANE_QUERY(lane, i));
        ROLLED for (int j = 0; j < LANE_WIDTH && LANE_ACROSS(lane, j) < tile.width; j++) {
            const total_t total = {of_queries[i].f0, of_queries[i].f1, finished[i][j]};
            write_total(ARGUMENTS, at, tile.column + LANE_ACROSS(lane, j), total);
        }
    }
}
