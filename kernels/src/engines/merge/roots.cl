% from "blocks/state_type.cl" import state_type
% set last = types.entry | length - 1
#define ITEMS ${items}

${state_type("entry_t", types.entry)}
CLUDA_FUNCTION place_t place_of(PARAMETERS, index_t row, int index) {
    return along_inner(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), row), index);
}

CLUDA_FUNCTION entry_t read_entry(PARAMETERS, index_t row, int index) {
    typedef entry_t state_t;
    const item_t e = load_item(ARGUMENTS, place_of(ARGUMENTS, row, index));
${code.entry}
}

CLUDA_FUNCTION int index_of(entry_t entry) { return (uint)entry.f${last}; }

// What fills a row up. It follows every real entry, since no index is so high.
CLUDA_FUNCTION entry_t filler() {
    const entry_t entry = {<%% for type in types.entry %%>~(${type})0, <%% endfor %%>};
    return entry;
}

CLUDA_FUNCTION bool precedes(entry_t a, entry_t b) {
    bool result = a.f${last} < b.f${last};
% for field in range(last) | reverse
    result = (a.f${field} < b.f${field}) | ((a.f${field} == b.f${field}) & result);
% endfor
    return result;
}

// Field by field, since a compiler would choose between whole structures by their addresses.
CLUDA_FUNCTION entry_t either(bool is_first, entry_t first, entry_t second) {
% for field in range(last + 1)
    first.f${field} = is_first ? first.f${field} : second.f${field};
% endfor
    return first;
}

CLUDA_FUNCTION void put_in_order(entry_t* low, entry_t* high) {
    const entry_t a = *low, b = *high;
    const bool swaps = precedes(b, a);
    *low = either(swaps, b, a);
    *high = either(swaps, a, b);
}

CLUDA_FUNCTION void sort_items(entry_t* held) {
% for low, high in network | batch(2)
    put_in_order(&held[${low}], &held[${high}]);
% endfor
}

// Two sorted runs of a row that are being merged: where each has got to, its entry there, and its end.
typedef struct {
    int left, left_end, right, right_end;
    entry_t left_entry, right_entry;
} merger_t;

// The row has one more entry after the runs, which is read but not used.
CLUDA_FUNCTION merger_t start_merging(LOCAL_MEM_ARG const entry_t* row, int left, int middle, int right, int end) {
    const merger_t merger = {left, middle, right, end, row[left], row[right]};
    return merger;
}

CLUDA_FUNCTION entry_t merge_next(LOCAL_MEM_ARG const entry_t* row, merger_t* m) {
    const bool is_right = (m->right < m->right_end) & ((m->left >= m->left_end) | precedes(m->right_entry, m->left_entry));
    const entry_t taken = either(is_right, m->right_entry, m->left_entry);
    m->right += is_right;
    m->left += !is_right;
    const entry_t next = row[is_right ? m->right : m->left];
    m->right_entry = either(is_right, next, m->right_entry);
    m->left_entry = either(is_right, m->left_entry, next);
    return taken;
}

% if code.ranks is defined
${state_type("ranks_t", types.ranks)}
${state_type("picked_t", types.value * types.ranks | length)}
CLUDA_FUNCTION ranks_t wanted_ranks(PARAMETERS) {
    typedef ranks_t state_t;
${code.ranks}
}

CLUDA_FUNCTION ${types.value[0]} read_value(PARAMETERS, index_t row, entry_t entry) {
    const item_t e = load_item(ARGUMENTS, place_of(ARGUMENTS, row, index_of(entry)));
${code.value}
}

CLUDA_FUNCTION void write_row(PARAMETERS, index_t row, LOCAL_MEM_ARG const entry_t* sorted) {
    const ranks_t ranks = wanted_ranks(ARGUMENTS);
    picked_t picked;
%   for field in range(types.ranks | length)
    picked.f${field} = read_value(ARGUMENTS, row, sorted[ranks.f${field}]);
%   endfor
    const place_t start = place_of(ARGUMENTS, row, 0);
    item_t e = load_item(ARGUMENTS, start);
${code.output}
    store_item(ARGUMENTS, start, e);
}
% else
// `e` has the operands of the point that has this rank.
CLUDA_FUNCTION void write_point(PARAMETERS, item_t e, index_t rank) {
${code.output}
}
% endif

