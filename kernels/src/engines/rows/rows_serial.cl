// Several folds of each row, and then an output, by one work-item. The cache keeps the row between stages.
// A packet lies along a row, or else across PACKET neighbouring rows.

#define ROWS ${"PACKET" if across else 1}
// The points of a row in each packet.
#define STEP (PACKET / ROWS)
// Packets are folded in blocks, so that no chain of additions is long.
#define BLOCK ${block}

% for stage in range(stages)
%   set state_t = "state" ~ stage ~ "_t"
CLUDA_FUNCTION void fold_stage${stage}(PARAMETERS, place_t start, totals_t* totals) {
    const index_t packets = length / STEP;
    ${state_t} lanes[PACKET], block[PACKET];
    packet_t packet;
    for (index_t first = 0; first < packets; first += BLOCK) {
        load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, first * STEP), &packet);
        UNROLL for (int j = 0; j < PACKET; j++)
            block[j] = read_state${stage}(ARGUMENTS, get_item(&packet, j), totals[j % ROWS]);
        for (index_t next = first + 1; next < least(first + BLOCK, packets); next++) {
            load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, next * STEP), &packet);
            UNROLL for (int j = 0; j < PACKET; j++) {
                const ${state_t} item = read_state${stage}(ARGUMENTS, get_item(&packet, j), totals[j % ROWS]);
                block[j] = combine${stage}(ARGUMENTS, block[j], item);
            }
        }
        UNROLL for (int j = 0; j < PACKET; j++)
            lanes[j] = first ? combine${stage}(ARGUMENTS, lanes[j], block[j]) : block[j];
    }
%   if not across
    if (packets > 0) {
        UNROLL for (int width = PACKET / 2; width > 0; width /= 2) {
            UNROLL for (int j = 0; j < width; j++) lanes[j] = combine${stage}(ARGUMENTS, lanes[j], lanes[j + width]);
        }
    }
    ROLLED for (index_t i = packets * STEP; i < length; i++) {
        const item_t e = load_item(ARGUMENTS, along_inner(ARGUMENTS, start, i));
        const ${state_t} item = read_state${stage}(ARGUMENTS, e, totals[0]);
        lanes[0] = i ? combine${stage}(ARGUMENTS, lanes[0], item) : item;
    }
%   endif
    UNROLL for (int j = 0; j < ROWS; j++) totals[j].stage${stage} = lanes[j];
}

% endfor
KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void fold_rows(PARAMETERS) {
    FOR_EACH_GROUP(group) {
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), group * ROWS);
        totals_t totals[ROWS] = {0};
% for stage in range(stages)
        fold_stage${stage}(ARGUMENTS, start, totals);
% endfor

        const index_t outputs = ${1 if once_a_row else "length"}, packets = outputs / STEP;
        for (index_t next = 0; next < packets; next++) {
            const place_t at = along_inner(ARGUMENTS, start, next * STEP);
            packet_t packet;
            load_packet(ARGUMENTS, at, &packet);
            UNROLL for (int j = 0; j < PACKET; j++)
                set_item(&packet, j, compute_item(ARGUMENTS, get_item(&packet, j), totals[j % ROWS]));
            store_packet(ARGUMENTS, at, &packet);
        }
        ROLLED for (index_t i = packets * STEP; i < outputs; i++) {
            const place_t at = along_inner(ARGUMENTS, start, i);
            store_item(ARGUMENTS, at, compute_item(ARGUMENTS, load_item(ARGUMENTS, at), totals[0]));
        }
    }
}
