// Elementwise work on a CPU. A work-item takes a tile, which is one run, or a run in each of several rows.

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const index_t band = quotient(group, tiles_across, across_magic), column = (group - band * tiles_across) * tile_columns;
        const int width = least(columns - column, tile_columns);
% if inner | length > 1
        const index_t plane = quotient(band, tiles_down, down_magic), top = (band - plane * tiles_down) * tile_rows;
        const place_t corner = along_packet(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), plane), column);
%   if transposed
        strip_t strip;
%   endif
        for (index_t row = top; row < least(top + tile_rows, rows); row++) {
            const place_t at = along_axis${inner[0]}(ARGUMENTS, corner, row);
% else
        {
            const place_t at = along_packet(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), band), column);
% endif
            packet_t run VECTOR_ALIGNED;
% if transposed
            if (row % STRIP_ROWS == 0) open_strip(ARGUMENTS, at, least(rows - row, STRIP_ROWS), width, &strip);
            take_from_strip(ARGUMENTS, at, &strip, row % STRIP_ROWS, &run);
% endif
            open_run(ARGUMENTS, at, width, &run);
            compute_run(ARGUMENTS, at, width, &run);
            close_run(ARGUMENTS, at, width, &run);
        }
    }
}
