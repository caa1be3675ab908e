// Elementwise work on operands that disagree about which axis is contiguous. A work-item takes a square of PACKET by
// PACKET points, so that it loads whole vectors along either axis, and transposes them in its registers. No local
// memory is needed: a work-group's squares make a tile that is long enough both ways to use whole cache lines.

#define TILE_COLUMNS ${tile_columns}
#define TILE_ROWS ${tile_rows}
#define along_rows along_axis${inner[0]}

// `height` and `width` are the points from the square's corner to the ends of the two axes.
CLUDA_FUNCTION void compute_square(PARAMETERS, place_t corner, index_t height, index_t width) {
    if (height < PACKET || width < PACKET) {
        ROLLED for (int r = 0; r < least(height, PACKET); r++) {
            ROLLED for (int j = 0; j < least(width, PACKET); j++) {
                const place_t here = along_packet(ARGUMENTS, along_rows(ARGUMENTS, corner, r), j);
                store_item(ARGUMENTS, here, compute_item(ARGUMENTS, load_item(ARGUMENTS, here)));
            }
        }
        return;
    }

    packet_t packet[PACKET];
    UNROLL for (int r = 0; r < PACKET; r++)
        load_packet(ARGUMENTS, along_rows(ARGUMENTS, corner, r), &packet[r]);
% for s in streams if s.spacing == "transposed"
    UNROLL for (int j = 0; j < PACKET; j++) {
        ${s.type} column[PACKET];
        load_aligned_${s.suffix}(${s.name}, along_packet(ARGUMENTS, corner, j).${s.name}, column);
        UNROLL for (int r = 0; r < PACKET; r++) packet[r].${s.name}[j] = column[r];
    }
% endfor
    UNROLL for (int r = 0; r < PACKET; r++) {
        UNROLL for (int j = 0; j < PACKET; j++)
            set_item(&packet[r], j, compute_item(ARGUMENTS, get_item(&packet[r], j)));
        store_packet(ARGUMENTS, along_rows(ARGUMENTS, corner, r), &packet[r]);
    }
}

KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void transpose(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const index_t band = quotient(group, tiles_across, across_magic);
        const index_t plane = quotient(band, tiles_down, down_magic);
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), plane);
        for (int square = LID_0; square < TILE_ROWS * TILE_COLUMNS; square += GROUP_SIZE) {
            const index_t row = ((band - plane * tiles_down) * TILE_ROWS + square / TILE_COLUMNS) * PACKET;
            const index_t column = ((group - band * tiles_across) * TILE_COLUMNS + square % TILE_COLUMNS) * PACKET;
            const place_t corner = along_packet(ARGUMENTS, along_rows(ARGUMENTS, start, row), column);
            compute_square(ARGUMENTS, corner, rows - row, columns - column);
        }
    }
}
