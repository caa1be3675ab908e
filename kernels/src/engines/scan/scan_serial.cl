// A scan on a CPU. A work-item runs down one chunk, with a running state for each of PACKET columns. A contiguous row
// is a single column.

#define BATCH ${batch}

// Scans the next `count` points, at most BATCH. They are scanned among themselves first, so that the chain of dependent
// operations through the running state has only one link for each batch.
CLUDA_FUNCTION void advance(PARAMETERS, position_t position, index_t first, int count, state_t* running, bool started) {
    packet_t packet[BATCH];
    state_t items[BATCH][PACKET];
    _Pragma("unroll") for (int b = 0; b < BATCH && b < count; b++) {
        load_packet(ARGUMENTS, along_inner(ARGUMENTS, position.start, first + b), &packet[b]);
        for (int j = 0; j < PACKET; j++) {
            const state_t item = read_state(ARGUMENTS, get_item(&packet[b], j));
            items[b][j] = b ? COMBINE(items[b ? b - 1 : 0][j], item) : item;
        }
    }
    for (int j = 0; j < PACKET; j++) {
        const state_t before = running[j];
        _Pragma("unroll") for (int b = 0; b < BATCH && b < count; b++) {
            const state_t total = started ? COMBINE(before, items[b][j]) : items[b][j];
            const item_t e = get_item(&packet[b], j);
            set_item(&packet[b], j, write_state(ARGUMENTS, e, total, running[j], started || b));
            running[j] = total;
        }
    }
    _Pragma("unroll") for (int b = 0; b < BATCH && b < count; b++)
        store_packet(ARGUMENTS, along_inner(ARGUMENTS, position.start, first + b), &packet[b]);
}

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const position_t position = find_position(ARGUMENTS, group);
        state_t running[PACKET] = {0};
        index_t next = position.begin;
        if (!read_carries(ARGUMENTS, position, running)) advance(ARGUMENTS, position, next++, 1, running, false);
% if batch > 1
        for (; next + BATCH <= position.end; next += BATCH) advance(ARGUMENTS, position, next, BATCH, running, true);
% endif
        for (; next < position.end; next++) advance(ARGUMENTS, position, next, 1, running, true);
    }
}
