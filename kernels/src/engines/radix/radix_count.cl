// The histogram of a radix sort. A work-group counts the digits of its chunk's keys in local memory, at PLACES places
// from `first_place` on. It then adds those counts to a table that has a row of `row_length` for each place and digit.

#define PLACES ${places}

% include "entry.cl"
{
    UNPACK_INDICES;
    GROUP_MEM uint counts[PLACES * RADIX];
    const int id = ITEM_ID;
    FOR_EACH_GROUP(group) {
        for (int slot = id; slot < PLACES * RADIX; slot += GROUP_SIZE) counts[slot] = 0;
        GROUP_BARRIER;
        const index_t begin = group * chunk_length, end = begin + least(length - begin, chunk_length);
        UNROLL_BY_8 for (index_t i = begin + id; i < end; i += GROUP_SIZE) {
            const state_t item = read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, origin(ARGUMENTS), i)));
            UNROLL for (int place = 0; place < PLACES; place++) {
                GROUP_MEM_ARG uint* count = counts + place * RADIX + read_digit(ARGUMENTS, item, first_place + place);
% if group_size == 1
                ++*count;
% else
                cluda_atomic_add32(count, 1u);
% endif
            }
        }
        GROUP_BARRIER;
        for (int slot = id; slot < PLACES * RADIX; slot += GROUP_SIZE)
            cluda_atomic_add32(digit_counts(ARGUMENTS) + slot * row_length + (row_length > 1 ? group : 0), counts[slot]);
    }
}
