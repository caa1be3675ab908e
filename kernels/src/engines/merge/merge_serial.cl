// Sorts rows, each by one work-item: runs of ITEMS in registers, and then by merging back and forth in local memory.

#define CAPACITY ${capacity}

% if in_place
// Moves a row's points round each cycle of their order, so that each is read before another takes its place.
CLUDA_FUNCTION void write_cycles(PARAMETERS, index_t row, LOCAL_MEM_ARG const entry_t* sorted, LOCAL_MEM_ARG entry_t* ranks) {
    for (int rank = 0; rank < length; rank++) ranks[index_of(sorted[rank])].f0 = rank;
    for (int first = 0; first < length; first++) {
        item_t e = load_item(ARGUMENTS, place_of(ARGUMENTS, row, first));
        for (int from = first; ranks[from].f0 != CAPACITY;) {
            const int to = ranks[from].f0;
            const item_t displaced = load_item(ARGUMENTS, place_of(ARGUMENTS, row, to));
            write_point(ARGUMENTS, e, to);
            ranks[from].f0 = CAPACITY;
            e = displaced;
            from = to;
        }
    }
}

% endif
KERNEL REQD_WG_SIZE(1, 1, 1) void merge_serial(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM entry_t room[2 * CAPACITY + 1];
    FOR_EACH_GROUP(row) {
        LOCAL_MEM_ARG entry_t* sorted = room;
        LOCAL_MEM_ARG entry_t* spare = room + CAPACITY;
        for (int i = 0; i < length; i++) sorted[i] = read_entry(ARGUMENTS, row, i);
        for (int first = 0; first < length; first += ITEMS) {
            entry_t held[ITEMS];
            for (int b = 0; b < ITEMS; b++) held[b] = either(first + b < length, sorted[first + b], filler());
            sort_items(held);
            for (int b = 0; b < ITEMS; b++) sorted[first + b] = held[b];
        }
        for (int width = ITEMS; width < length; width *= 2) {
            for (int begin = 0; begin < length; begin += 2 * width) {
                const int middle = least(begin + width, length), end = least(middle + width, length);
                merger_t merger = start_merging(sorted, begin, middle, middle, end);
                for (int i = begin; i < end; i++) spare[i] = merge_next(sorted, &merger);
            }
            LOCAL_MEM_ARG entry_t* const merged = spare;
            spare = sorted;
            sorted = merged;
        }

% if code.ranks is defined
        write_row(ARGUMENTS, row, sorted);
% elif in_place
        write_cycles(ARGUMENTS, row, sorted, spare);
% else
        for (int rank = 0; rank < kept; rank++)
            write_point(ARGUMENTS, load_item(ARGUMENTS, place_of(ARGUMENTS, row, index_of(sorted[rank]))), rank);
% endif
    }
}
