% set T = types.output[0]
// Concatenation on a CPU. A work-item fills one tile of the result, taking the parts that overlap it in turn.

// A part with fewer columns than this in the tile is copied column by column, so that the inner loop is the long one.
#define SHORTEST_RUN 8

CLUDA_FUNCTION place_t place_of(PARAMETERS, index_t row, index_t column) {
    return along_inner(ARGUMENTS, origin(ARGUMENTS), row * joined_length + column);
}

CLUDA_FUNCTION void write_point(PARAMETERS, place_t at, ${T} element) {
    const struct { ${T} f0; } joined = {element};
    item_t e = load_item(ARGUMENTS, at);
${code.output}
    store_item(ARGUMENTS, at, e);
}

% include "entry.cl"
{
    UNPACK_INDICES;
    GLOBAL_MEM const ${T}* const starts[] = {
% for part in range(parts)
        p${part} + ${part_offset(part)},
% endfor
    };
    const index_t edges[] = {0<%% for part in range(parts) %%>, ${part_end(part)}<%% endfor %%>};
    FOR_EACH_GROUP(group) {
        const index_t band = quotient(group, tiles_across, across_magic);
        const index_t top = band * tile_rows, height = least(rows - top, tile_rows);
        const index_t left = (group - band * tiles_across) * tile_columns, right = left + least(joined_length - left, tile_columns);
        for (int part = 0; part < ${parts}; part++) {
            const index_t begin = edges[part] > left ? edges[part] : left, width = least(edges[part + 1], right) - begin;
            const index_t pitch = edges[part + 1] - edges[part];
            GLOBAL_MEM const ${T}* const from = starts[part] + (top * pitch + begin - edges[part]);
            if (width < SHORTEST_RUN) {
                for (index_t column = 0; column < width; column++) {
                    for (index_t row = 0; row < height; row++)
                        write_point(ARGUMENTS, place_of(ARGUMENTS, top + row, begin + column), from[row * pitch + column]);
                }
            } else {
                for (index_t row = 0; row < height; row++) {
                    const place_t at = place_of(ARGUMENTS, top + row, begin);
                    for (index_t column = 0; column < width; column++)
                        write_point(ARGUMENTS, along_packet(ARGUMENTS, at, column), from[row * pitch + column]);
                }
            }
        }
    }
}
