#define ITEMS ${items}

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

