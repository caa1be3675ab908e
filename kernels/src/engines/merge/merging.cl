#define ITEMS ${items}

// Sorts a work-item's entries by a sorting network. Its indices are constants, so the entries stay in registers.
CLUDA_FUNCTION void sort_items(entry_t* held) {
% for comparator in network
    put_in_order(&held[${comparator.low}], &held[${comparator.high}]);
% endfor
}

// A serial merge of two sorted runs of a row: for each run, the index of its next entry, its end, and that entry.
typedef struct {
    int left, left_end, right, right_end;
    entry_t left_entry, right_entry;
} merger_t;

// There must be one more entry after the runs, which is read but not used.
CLUDA_FUNCTION merger_t start_merging(LOCAL_MEM_ARG const entry_t* row, int left, int middle, int right, int end) {
    const merger_t merger = {left, middle, right, end, row[left], row[right]};
    return merger;
}

// Takes the lesser of the two runs' next entries, with no branch.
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

