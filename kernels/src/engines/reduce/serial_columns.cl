// A reduction of columns on a CPU, for an input that is contiguous along an axis that is kept. A work-item folds one
// chunk of a strip of neighbouring columns, with a lane for each column.

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(task) {
        const index_t line = quotient(task, strips, strips_magic), column = (task - line * strips) * strip_width;
        const index_t band = quotient(line, tiles, tiles_magic), chunk = line - band * tiles;
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), band * columns + column);
% if fixed_width
        const int width = ${fixed_width};
% else
        const int width = least(columns - column, strip_width);
% endif
        const index_t begin = chunk * chunk_length, end = begin + least(chunk_length, length - begin);
        lanes_t states;
% if fixed_width
        accumulate(ARGUMENTS, &states, 0, along_inner(ARGUMENTS, start, begin), width);
        ONE_BY_ONE for (index_t next = begin + 1; next < end; next++) accumulate(ARGUMENTS, &states, width, along_inner(ARGUMENTS, start, next), width);
% else
        for (index_t next = begin; next < end; next++)
            accumulate(ARGUMENTS, &states, next > begin ? width : 0, along_inner(ARGUMENTS, start, next), width);
% endif
        for (int j = 0; j < width; j++) {
            const place_t here = along_packet(ARGUMENTS, start, j);
            store_item(ARGUMENTS, here, write_state(ARGUMENTS, load_item(ARGUMENTS, here), get_lanes(&states, j), chunk));
        }
    }
}
