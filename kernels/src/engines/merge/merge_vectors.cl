% include "blocks/prefetch.cl"
// A bottom-up merge sort on a CPU, which merges a block at a time with a bitonic network (as in Chhugani and others,
// "Efficient implementation of sorting on multi-core SIMD CPU architecture", 2008). A work-item takes some rows, or one
// piece of a long row. A row's entries go back and forth between two buffers, and are padded to whole blocks with the
// greatest entry.

#if CLUDA_UNROLLS
#define EACH_POINT
#else
// One vector at a time, so that a short row has a short remainder.
#define EACH_POINT _Pragma("clang loop vectorize_width(CLUDA_LANES) interleave_count(1) unroll(disable)")
#endif

CLUDA_FUNCTION GLOBAL_MEM word_t* scratch(PARAMETERS) {
${code.scratch}
}

// Writes the blocks from `first` up to `end` of the merge of two neighbouring runs, which are `left` up to `right`, and
// `right` up to `right_end`. All of these count entries, and are multiples of BLOCK.
//
// The runs' blocks are taken in the order of their first entries, except that the left run's first is taken first. The
// highest BLOCK entries of those taken stay in registers, and no entry that is yet to come is below any of the others.
CLUDA_FUNCTION void merge_runs(GLOBAL_MEM const word_t* from, GLOBAL_MEM word_t* to, index_t pitch,
                               index_t left, index_t right, index_t right_end, index_t first, index_t end) {
    // Merge path: a binary search for how many of the blocks that precede `first` are the right run's.
    const index_t left_end = right, taken = (first - left) / BLOCK;
    index_t fewest = taken - least(taken, (left_end - left) / BLOCK - 1), most = least(taken, (right_end - right) / BLOCK);
    while (fewest < most) {
        const index_t middle = (fewest + most) / 2;
        if (starts_lower(from + right + middle * BLOCK, from + left + (taken - middle) * BLOCK, pitch)) fewest = middle + 1;
        else most = middle;
    }

    // The highest entries so far are in the latest block of each run. To rebuild `kept`, the loop starts one block
    // early, and merges the right run's latest block again. What that step stores is overwritten by the next.
    const index_t again = fewest > 0 ? BLOCK : 0;
    left += (taken - fewest) * BLOCK;
    block_t kept = load_block(from + left, pitch);
    // Where each run's next block is. A compiler would turn a choice between two variables into a branch.
    index_t heads[2] = {left + BLOCK, right + fewest * BLOCK - again};
    for (index_t next = first - again; next < least(end, right_end - BLOCK); next += BLOCK) {
        const int is_left_over = heads[0] == left_end, is_right_over = heads[1] == right_end;
        const int is_lower = starts_lower(from + heads[1] - is_right_over, from + heads[0] - is_left_over, pitch);
        const int side = !is_right_over & (is_left_over | is_lower);
        const block_t lower = merge_blocks(&kept, load_block(from + heads[side], pitch));
% for word in range(words)
        prefetch_bytes(from + ${word} * pitch + heads[side], PAGE_BYTES / 4, sizeof(block_t) / ${words});
        prefetch_bytes(to + ${word} * pitch + next, PAGE_BYTES / 4, sizeof(block_t) / ${words});
% endfor
        heads[side] += BLOCK;
        store_block(to + (next < first ? first : next), pitch, lower);
    }
    if (end == right_end) store_block(to + end - BLOCK, pitch, kept);
}

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const index_t band = quotient(group, pieces, pieces_magic);
        const index_t begin = (group - band * pieces) * piece_length, end = begin + least(pitch - begin, piece_length);
        const ga_long buffer_words = (ga_long)${words} * pitch;
        GLOBAL_MEM word_t* const buffers = scratch(ARGUMENTS) + band * 2 * buffer_words;
        for (index_t number = band * band_rows; number < least((band + 1) * band_rows, rows); number++) {
            const place_t row = along_outer(ARGUMENTS, origin(ARGUMENTS), number);
            GLOBAL_MEM word_t* from = buffers + first_level % 2 * buffer_words;
            GLOBAL_MEM word_t* to = buffers + (first_level + 1) % 2 * buffer_words;
            if (loads) {
                if (end == pitch) {
% for word in range(words)
                    for (int i = 0; i < BLOCK; i++) from[${word} * pitch + (pitch - BLOCK) + i] = ~(word_t)0;
% endfor
                }
                const index_t last = least(end, length);
                EACH_POINT for (index_t i = begin; i < last; i++) load_entry(ARGUMENTS, row, i, from + i);
                for (index_t i = begin; i < end; i += BLOCK) store_block(from + i, pitch, sorted_block(load_block(from + i, pitch)));
            }

            for (index_t level = first_level; level < end_level; level++) {
                const index_t run = (index_t)BLOCK << level;
                for (index_t first = begin, stop; first < end; first = stop) {
                    const index_t left = first & -2 * run, right = left + least(run, pitch - left);
                    const index_t right_end = right + least(run, pitch - right);
                    merge_runs(from, to, pitch, left, right, right_end, first, stop = least(end, right_end));
                }
                GLOBAL_MEM word_t* const merged = to;
                to = from, from = merged;
            }

% if has_ties
            if (restores_ties && begin == 0) restore_ties(ARGUMENTS, row, from);
% endif
            const index_t last = writes ? least(end, kept) : 0;
            EACH_POINT for (index_t rank = begin; rank < last; rank++) write_entry(ARGUMENTS, row, rank, from + rank);
        }
    }
}
