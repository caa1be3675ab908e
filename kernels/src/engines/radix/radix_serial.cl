// One pass of a radix sort on a CPU, in which a work-item moves one chunk. It uses software write-combining: each
// digit's items gather in a small buffer that is written when it is full, since a cache cannot follow 256 streams of
// writes at once.

#define BUFFER_ITEMS ((int)(sizeof(state_t) < 128 ? 128 / sizeof(state_t) : 1))

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        state_t buffers[RADIX][BUFFER_ITEMS];
        index_t next[RADIX];
        uchar held[RADIX] = {0};
        const item_t none = {0};
        for (int digit = 0; digit < RADIX; digit++) next[digit] = bucket_start(ARGUMENTS, digit * chunks + group);

        const index_t begin = group * chunk_length, end = begin + least(length - begin, chunk_length);
        for (index_t i = begin; i < end; i++) {
            const state_t item = read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, origin(ARGUMENTS), i)));
            const uint digit = read_digit(ARGUMENTS, item, place), count = held[digit] + 1;
            buffers[digit][count - 1] = item;
            held[digit] = count % BUFFER_ITEMS;
            if (count < BUFFER_ITEMS) continue;
            for (int k = 0; k < BUFFER_ITEMS; k++) write_state(ARGUMENTS, none, buffers[digit][k], next[digit] + k);
            next[digit] += BUFFER_ITEMS;
        }
        for (int digit = 0; digit < RADIX; digit++) {
            for (int k = 0; k < held[digit]; k++)
                write_state(ARGUMENTS, none, buffers[digit][k], next[digit] + k);
        }
    }
}
