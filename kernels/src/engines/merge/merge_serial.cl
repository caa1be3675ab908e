// Sorts LANES short rows at once on a CPU, by Batcher's merge exchange (Knuth, volume 3, algorithm 5.2.2M). A sorting
// network compares the same indices whatever the data, so each lane of a vector can have a row of its own.

#define LANES ${lanes}
#define CAPACITY ${capacity}

// The entries at one index of each row.
typedef struct {
% for type in types.entry
    ${type} f${loop.index0}[LANES];
% endfor
} column_t;

CLUDA_FUNCTION entry_t get_entry(LOCAL_MEM_ARG const column_t* at, int lane) {
    const entry_t entry = {<%% for field in range(last + 1) %%>at->f${field}[lane], <%% endfor %%>};
    return entry;
}

CLUDA_FUNCTION void set_entry(LOCAL_MEM_ARG column_t* at, int lane, entry_t entry) {
% for field in range(last + 1)
    at->f${field}[lane] = entry.f${field};
% endfor
}

CLUDA_FUNCTION void exchange(LOCAL_MEM_ARG column_t* low, LOCAL_MEM_ARG column_t* high) {
    entry_t lows[LANES], highs[LANES];
    _Pragma("unroll") for (int lane = 0; lane < LANES; lane++) {
        lows[lane] = get_entry(low, lane), highs[lane] = get_entry(high, lane);
        put_in_order(&lows[lane], &highs[lane]);
    }
    _Pragma("unroll") for (int lane = 0; lane < LANES; lane++) set_entry(low, lane, lows[lane]);
    _Pragma("unroll") for (int lane = 0; lane < LANES; lane++) set_entry(high, lane, highs[lane]);
}

% if in_place
// Permutes a row in place by following each cycle, so that every point is read before it is overwritten. An entry that
// has been moved is replaced by padding, whose index is negative.
CLUDA_FUNCTION void write_cycles(PARAMETERS, index_t row, LOCAL_MEM_ARG column_t* sorted, int lane) {
    for (int first = 0; first < length; first++) {
        const item_t displaced = load_item(ARGUMENTS, place_of(ARGUMENTS, row, first));
        for (int to = first, from; (from = index_of(get_entry(sorted + to, lane))) >= 0; to = from) {
            set_entry(sorted + to, lane, padding());
            item_t e = displaced;
            if (from != first) e = load_item(ARGUMENTS, place_of(ARGUMENTS, row, from));
            write_point(ARGUMENTS, e, to);
        }
    }
}

% endif
KERNEL REQD_WG_SIZE(1, 1, 1) void merge_serial(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    const index_t launched = GID_0;
    LOCAL_MEM column_t sorted[CAPACITY];
    FOR_EACH_GROUP(group) {
        const index_t first_row = group * LANES;
        const int count = least(rows - first_row, LANES);
        for (int lane = 0; lane < LANES; lane++) {
            const index_t row = first_row + least(lane, count - 1);
            for (int i = 0; i < length; i++) set_entry(sorted + i, lane, read_entry(ARGUMENTS, row, i));
        }

        for (int bit = top_bit; bit > 0; bit /= 2) {
            for (int span = 2 * top_bit; span > bit; span /= 2) {
                // In Knuth's terms `bit` is p, `span` is q, `distance` is d and `side` is r.
                const int side = span > top_bit ? 0 : bit, distance = side ? span - bit : bit;
                for (int low = side; low + distance < length; low = (((low | bit) + 1) & ~bit) | side)
                    exchange(sorted + low, sorted + low + distance);
            }
        }

        for (int lane = 0; lane < count; lane++) {
            const index_t row = first_row + lane;
% if code.ranks is defined
            const ranks_t ranks = wanted_ranks(ARGUMENTS);
            write_row(ARGUMENTS, row<%% for field in range(types.ranks | length) %%>, get_entry(sorted + ranks.f${field}, lane)<%% endfor %%>);
% elif in_place
            write_cycles(ARGUMENTS, row, sorted, lane);
% else
            for (int rank = 0; rank < kept; rank++)
                write_point(ARGUMENTS, load_item(ARGUMENTS, place_of(ARGUMENTS, row, index_of(get_entry(sorted + rank, lane)))), rank);
% endif
        }
    }
}
