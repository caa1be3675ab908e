// A merge sort of rows in local memory. A work-group takes `group_rows` rows, with a team of work-items for each.
//
// 1. The work-group loads its rows' entries into the tile, in the order that coalesces.
// 2. Each work-item sorts ITEMS consecutive entries in its registers.
// 3. Each team merges its sorted runs in pairs, until one is left. Every work-item makes ITEMS entries of each merge.
// 4. The work-group runs the output, again in the order that coalesces.

#define MOVE_BATCH ${move_batch}

// A point of a work-group's rows. Padding has `is_real` false, and the row and index of a real point, so that it is
// safe to load.
typedef struct {
    int row, index;
    bool is_real;
} point_t;

// Point `number` among the first `count` points of each of the work-group's rows. Points are numbered in the order of
// their memory, so that neighbouring work-items' accesses coalesce.
CLUDA_FUNCTION point_t find_point(PARAMETERS, int number, int own_rows, int count, index_t count_magic) {
% if across
    const int index = quotient(number, group_rows, group_rows_magic), row = number - index * group_rows;
% else
    const int row = quotient(number, count, count_magic), index = number - row * count;
% endif
    const point_t point = {(int)least(row, own_rows - 1), (int)least(index, count - 1), row < own_rows && index < count};
    return point;
}

// Computes a work-item's ITEMS entries of the merge of two sorted runs, each of which `width` work-items have made.
CLUDA_FUNCTION void merge_part(PARAMETERS, LOCAL_MEM_ARG const entry_t* row, int team_rank, int width, entry_t* held) {
    const int first = team_rank & -2 * width, diagonal = (team_rank - first) * ITEMS;
    const int begin = first * ITEMS, middle = least(first + width, team_size) * ITEMS, end = least(first + 2 * width, team_size) * ITEMS;
    // Merge path (Odeh and others, 2012): a binary search for how many of the merge's first `diagonal` entries come
    // from the left run. The answer is always from `low` to `high`.
    int low = diagonal - least(diagonal, end - middle), high = least(diagonal, middle - begin);
    while (low < high) {
        const int taken = (low + high) / 2;
        const bool is_enough = precedes(row[middle + diagonal - taken - 1], row[begin + taken]);
        high = is_enough ? taken : high;
        low = is_enough ? low : taken + 1;
    }
    merger_t merger = start_merging(row, begin + low, middle, middle + diagonal - low, end);
    UNROLL for (int b = 0; b < ITEMS; b++) held[b] = merge_next(row, &merger);
}

KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${groups_per_unit}) void merge_rows(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
    LOCAL_MEM entry_t tile[GROUP_SIZE * ITEMS + 1];
    const int id = LID_0, stride = team_size * ITEMS;
    const index_t first_row = (index_t)GID_0 * group_rows;
    const int own_rows = least(rows - first_row, group_rows);

    entry_t held[ITEMS];
% for first in range(0, items, load_batch)
%   set end = [first + load_batch, items] | min
    UNROLL for (int b = ${first}; b < ${end}; b++) {
        const point_t point = find_point(ARGUMENTS, b * GROUP_SIZE + id, own_rows, length, length_magic);
        held[b] = read_entry(ARGUMENTS, first_row + point.row, point.index);
    }
    UNROLL for (int b = ${first}; b < ${end}; b++) {
        const point_t point = find_point(ARGUMENTS, b * GROUP_SIZE + id, own_rows, length, length_magic);
        if (point.is_real) tile[point.row * stride + point.index] = held[b];
    }
% endfor
    LOCAL_BARRIER;

    const int row = quotient(id, team_size, team_size_magic), team_rank = id - row * team_size;
    const int own_items = row < own_rows ? length - team_rank * ITEMS : 0;
    UNROLL for (int b = 0; b < ITEMS; b++) held[b] = either(b < own_items, tile[id * ITEMS + b], padding());
    sort_items(held);
    UNROLL for (int b = 0; b < ITEMS; b++) tile[id * ITEMS + b] = held[b];
    LOCAL_BARRIER;
    for (int width = 1; width < team_size; width *= 2) {
        if (row < own_rows) merge_part(ARGUMENTS, tile + row * stride, team_rank, width, held);
        LOCAL_BARRIER;
        UNROLL for (int b = 0; b < ITEMS; b++) tile[id * ITEMS + b] = held[b];
        LOCAL_BARRIER;
    }

% if code.ranks is defined
    const ranks_t ranks = wanted_ranks(ARGUMENTS);
    if (id < own_rows) write_row(ARGUMENTS, first_row + id<%% for field in range(types.ranks | length) %%>, tile[id * stride + ranks.f${field}]<%% endfor %%>);
% else
%   if move_batch == items
    const int first = id;
    {
%   else
    ROLLED for (int first = id; first < group_rows * kept; first += MOVE_BATCH * GROUP_SIZE) {
%   endif
        item_t moved[MOVE_BATCH];
        UNROLL for (int b = 0; b < MOVE_BATCH; b++) {
            const point_t point = find_point(ARGUMENTS, b * GROUP_SIZE + first, own_rows, kept, kept_magic);
            const int from = index_of(tile[point.row * stride + point.index]);
            moved[b] = load_item(ARGUMENTS, place_of(ARGUMENTS, first_row + point.row, from));
        }
%   if move_batch == items
        // All is read before any is written, since a row may be sorted in place.
        CLUDA_FULL_BARRIER;
%   endif
        UNROLL for (int b = 0; b < MOVE_BATCH; b++) {
            const point_t point = find_point(ARGUMENTS, b * GROUP_SIZE + first, own_rows, kept, kept_magic);
            if (point.is_real) write_point(ARGUMENTS, moved[b], point.index);
        }
    }
% endif
}
