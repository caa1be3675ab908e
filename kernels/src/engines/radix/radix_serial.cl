// One pass of a radix sort, in which one work-item moves a chunk alone. Each digit's items gather in
// a short run before they are written, since 256 places at once are more than a cache can follow.

#define RUN ((int)(sizeof(state_t) < 128 ? 128 / sizeof(state_t) : 1))

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        state_t runs[256][RUN];
        index_t next[256];
        uchar held[256] = {0};
        const item_t none = {0};
        for (int digit = 0; digit < 256; digit++) next[digit] = run_start(ARGUMENTS, digit * chunks + group);

        const index_t begin = group * chunk_length, end = begin + least(length - begin, chunk_length);
        for (index_t i = begin; i < end; i++) {
            const state_t item = read_state(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, origin(ARGUMENTS), i)));
            const uint digit = read_digit(ARGUMENTS, item, place), count = held[digit] + 1;
            runs[digit][count - 1] = item;
            held[digit] = count % RUN;
            if (count < RUN) continue;
            for (int k = 0; k < RUN; k++) write_state(ARGUMENTS, none, runs[digit][k], next[digit] + k);
            next[digit] += RUN;
        }
        for (int digit = 0; digit < 256; digit++) {
            for (int k = 0; k < held[digit]; k++)
                write_state(ARGUMENTS, none, runs[digit][k], next[digit] + k);
        }
    }
}
